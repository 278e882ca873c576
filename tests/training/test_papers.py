"""The papers' models at a small width, on takes of the made-up signs."""

import asyncio
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision

from benchmarks.gpu import check
from engine import Engine
from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.forecaster import Forecaster
from engine.generator import load_generator
from engine.labels import Labels
from engine.lexicon import Lexicon
from engine.networks.catalogue import build_network
from engine.networks.cui import roi_align
from engine.networks.heatmaps import heatmaps
from engine.notation.planner import Planner
from engine.performer import perform
from engine.runtimes.onnx import OnnxGraph, OnnxRuntime
from engine.studio import Setup, Studio
from exporters.plans import add_plans, half_precision
from exporters.to_onnx import export
from training.about import About
from training.evaluation.features import frechet_distance, inception_score
from training.evaluation.metrics import Metrics
from training.evaluation.poses import plot
from training.lexicon import build as lexicons
from training.loop import Budget
from training.papers.cui import CuiLesson
from training.papers.design import ABLATIONS, SYNTHSL, Design
from training.papers.samples import Samples
from training.papers.synthsl import SynthSlLesson
from training.signer.build import Recipe, build_signer
from training.synthetic.look import Look
from training.synthetic.synthesis import Order, synthesise

SMALL = {"width": 0.1, "side": 64, "batch": 2}
SIZE = 96, 96


@pytest.fixture(scope="module")
def words(made):
    return Lexicon(open_bundle("lexicon", made.lexicon))


@pytest.fixture(scope="module")
def takes(rig, made, tmp_path_factory):
    order = Order(SIZE, frames=3, look=Look(), maps=False, takes=2)
    return synthesise([str(rig), str(made.lexicon)], tmp_path_factory.mktemp("takes"), order, 1)


@pytest.fixture(scope="module")
def samples(takes, words):
    return Samples.read(takes.split("train"), 64, words)


@pytest.fixture(autouse=True)
def small_vgg(monkeypatch):
    """Stands in for the download."""
    torch.manual_seed(0)
    layers = torchvision.models.vgg.make_layers([4, "M", 8]).requires_grad_(False)
    for module in ("cui", "synthsl"):
        monkeypatch.setattr(f"training.papers.{module}.vgg_layers", lambda count: layers)


def lesson_for(design, samples, words):
    labels = Labels(list(words.signs))
    network = build_network(design.network(len(labels)))
    if design.model == "cui":
        return CuiLesson(network, samples, labels, design, "cpu")
    return SynthSlLesson(network, samples, design, "cpu")


LOSSES = ["vanilla", "least-squares", "hinge", "wgan-gp", "none", "vanilla", "hinge"]
DESIGNS = [
    Design(m, **SMALL, rate=0.01, adversarial=a) for m, a in zip(SYNTHSL, LOSSES, strict=True)
]
DESIGNS += [Design("cui", 0.1, 64, 1, rate=1e-3, without=w) for w in [(), *zip(ABLATIONS)]]


@pytest.mark.parametrize("design", DESIGNS, ids=lambda d: "-".join([d.model, *d.without]))
def test_each_model_learns(design, samples, words):
    lesson, frames = lesson_for(design, samples, words), torch.arange(4)

    optimiser, true = lesson.optimiser(), samples.at(frames, "cpu")[0]
    for _ in range(100 if "features" in design.without else 40 if design.model == "cui" else 15):
        optimiser.zero_grad()
        lesson().backward()
        optimiser.step()
    made = lesson.network(**lesson.inputs(frames))
    matte = (made[0] if design.model == "cui" else made)[:, 3].detach()
    # An empty picture has a low error too, so it is the figure that must have been found.
    assert matte[true[:, 3] > 0].mean() > matte[true[:, 3] < 0].mean() + 0.5


@pytest.mark.parametrize(
    ("part", "name"),
    [
        ("label", "label"),
        ("progress", "progress"),
        ("sequence", "memory"),
        ("roi-module", "base_points"),
    ],
)
def test_an_ablation_removes_its_input_and_no_other(samples, words, part, name):
    for without, matters in (((), True), ((part,), False)):
        lesson = lesson_for(Design("cui", **SMALL, without=without), samples, words)
        inputs = lesson.inputs(torch.arange(2))
        changed = inputs | {name: inputs[name] + 0.3}
        assert torch.equal(lesson.network(**inputs)[0], lesson.network(**changed)[0]) != matters
    examples = {key: value.contiguous().numpy() for key, value in inputs.items()}
    graph = OnnxGraph(export(lesson.network.eval(), examples, ["picture", "next_memory"]))
    assert graph.run(examples)["picture"].shape == (2, 4, 64, 64)


def test_heatmaps_and_roi_align_match_their_definitions():
    point, pixels = torch.tensor([[[0.25, -0.5]]]), torch.arange(32) + 0.5
    squares = (pixels[None] - 20).square() + (pixels[:, None] - 8).square()
    torch.testing.assert_close(heatmaps(point, 32, 4)[0, 0], torch.exp(-squares / 16))
    features, box = torch.rand(1, 3, 32, 32), torch.tensor([[0.0, 16, 4, 24, 12]])
    expected = torchvision.ops.roi_align(features, box, 5, sampling_ratio=2, aligned=True)
    torch.testing.assert_close(roi_align(features, point, 1 / 4)[0], expected)


@pytest.mark.parametrize("model", ["swin-t", "unet", "resnet", "cui"])
def test_a_bundle_is_exported_planned_and_played(model, takes, words, tmp_path):
    design, lexicon = Design(model, **SMALL), words if model == "cui" else None
    build_signer(
        takes,
        tmp_path / "a",
        Recipe(Budget(2), None, design=design, lexicon=lexicon),
        {},
        tmp_path / "run",
    )
    add_plans(open_bundle("signer", tmp_path / "a"), tmp_path / "planned")
    signer = open_bundle("signer", tmp_path / "planned")
    assert signer.file("generator.plan").read_bytes()[1:4] == b"trt"
    halved = SimpleNamespace(load=lambda b, name: OnnxGraph(half_precision(b.file(f"{name}.onnx"))))
    assert check(halved, words, signer)["agrees"]

    async def live():
        async with Engine(["ase", words.bundle.folder], [signer.folder], size=(128, 96)) as engine:
            channel = engine.channel(lexicon=words.name)
            await channel.sign("KNOCK")
            if lexicon:
                with pytest.raises(GlosscastError, match="trained with words"):
                    engine.channel("other", lexicon="ase")
            return await anext(channel.frames())

    assert asyncio.run(live()).rgba.shape == (96, 128, 4)
    if lexicon:
        with pytest.raises(GlosscastError, match="trained with the lexicon words"):
            Studio(Setup("ase", signer.folder))


def test_fine_tuning_starts_from_the_pretrained_weights(command, takes, tmp_path):
    options = "--model unet --width 0.1 --side 64 --batch 2 --without features --steps 2".split()  # noqa: SIM905
    command("training", "pretrain", takes.folder, "-o", tmp_path / "start", *options, "--seed", 5)
    start, design = open_bundle("signer", tmp_path / "start"), Design("unet", **SMALL, rate=1e-6)
    build_signer(
        takes, tmp_path / "tuned", Recipe(Budget(1), start, design=design), {}, tmp_path / "run"
    )
    first, second = (
        open_bundle("signer", tmp_path / n).arrays("generator") for n in ("start", "tuned")
    )
    np.testing.assert_allclose(first["stem.0.weight"], second["stem.0.weight"], atol=1e-3)
    with pytest.raises(GlosscastError, match="another model, width or side"):
        recipe = Recipe(Budget(1), start, design=Design("unet", 0.3, 64))
        build_signer(takes, tmp_path / "wide", recipe, {}, tmp_path / "run")


def test_cuis_frames_are_drawn_segment_by_segment(words, takes, tmp_path):
    recipe = Recipe(Budget(1), None, design=Design("cui", **SMALL), lexicon=words)
    build_signer(takes, tmp_path / "a", recipe, {}, tmp_path / "run")
    generator, states, observed = (
        load_generator(open_bundle("signer", tmp_path / "a"), OnnxRuntime(), SIZE),
        [None],
        [],
    )
    plan = Planner(words).plan("KNOCK KNOCK", progress=[0, 0.8, 1])
    for moment in perform(plan, Forecaster(words.bundle, OnnxRuntime())):
        _, states = generator.step(moment.pose[None], [moment.cue], states)
        if states[0] and states[0].progress not in observed[-1:]:
            observed.append(states[0].progress)
    assert [math.ceil(4 * progress) for progress in observed] == [0, 1, 2, 3] * 2


def test_cuis_predictor_learns_the_signs_and_leaves_pointing_alone(words, takes, tmp_path):
    def hand_error(steps):
        recipe = lexicons.Recipe(
            About(), words.bundle, tmp_path, False, 0, lexicons.Predictor(steps, 0.25)
        )
        list(
            lexicons.build_lexicon(
                lexicons.Changes(None, base=str(words.bundle.folder)), tmp_path / "cui", recipe
            )
        )
        lexicon = Lexicon(open_bundle("lexicon", tmp_path / "cui"))
        return Metrics(takes, open_bundle("signer"), lexicon, tmp_path).report(["poses"])["poses"][
            "hands"
        ]

    assert hand_error(1) > 1.5 * hand_error(100)
    add_plans(open_bundle("lexicon", tmp_path / "cui"), tmp_path / "planned")
    cui = Lexicon(open_bundle("lexicon", tmp_path / "planned"))
    assert cui.fingerprint == words.fingerprint and cui.bundle.file("predictor.plan")
    usual, own = (
        [
            m.pose
            for m in perform(Planner(each).plan("IX-1p"), Forecaster(each.bundle, OnnxRuntime()))
        ]
        for each in (words, cui)
    )
    np.testing.assert_array_equal(usual, own)


def test_the_metrics_tell_the_right_signer_from_another(made, words, takes, tmp_path):
    right, wrong = (
        Metrics(takes, open_bundle("signer", name), words, tmp_path).report(
            ["regions", "videos", "poses"], 30
        )
        for name in (made.signer, "navy")
    )
    assert right["ssim"] > wrong["ssim"] and right["hand_psnr"] > wrong["hand_psnr"] + 5
    assert right["videos"]["true"]["fvd"] < 1e-3 < right["videos"]["true_poses"]["fvd"]
    assert right["videos"]["true_poses"]["fvd"] < wrong["videos"]["true_poses"]["fvd"]
    assert (np.diff(right["poses"]["accuracy"]["hands"]) >= 0).all()
    plot(right["poses"], tmp_path / "poses.png")
    assert (tmp_path / "poses.png").read_bytes()[1:4] == b"PNG"


def test_the_distances_have_their_known_values():
    vectors = torch.randn(6, 50)
    assert frechet_distance(vectors, vectors + 2) == pytest.approx(200, rel=1e-3)
    assert inception_score(30 * torch.eye(4).repeat(3, 1)) == pytest.approx(4, rel=1e-3)
