"""From datasets to the bundle of a paper's generator."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from engine.bundle import check_replaceable, writing_bundle
from engine.errors import GlosscastError
from engine.generator import load_generator
from engine.labels import Labels
from engine.lexicon import Lexicon
from engine.networks.catalogue import build_network, load_network
from engine.networks.cui import Synthesiser
from engine.runtimes.onnx import OnnxRuntime
from exporters.to_onnx import store_network
from training.dataset import Dataset
from training.loop import Budget, train
from training.papers.cui import CuiLesson, start_from_vgg
from training.papers.samples import Samples
from training.papers.synthsl import SynthSlLesson
from training.run import Run
from training.sheets import contact_sheet, flattened
from training.signer.build import Recipe, own_proxy
from training.signer.quality import measure

SHOWN = 8


def build_paper_signer(
    datasets: list[Dataset], folder: Path, recipe: Recipe, about: dict[str, Any], runs: Path
) -> dict[str, Any]:
    """It learns from everyone in them, and shows the first. Returns its quality, by scale."""
    check_replaceable("signer", folder)
    design, start, lexicon = recipe.design, recipe.start, recipe.lexicon
    sequences = [sequence for dataset in datasets for sequence in dataset.split("train")]
    samples = Samples.read(sequences, design.pixels, lexicon)
    # One photograph would only teach the network to copy it.
    budget = recipe.budget if len(samples.points) > 1 else Budget(0)
    if not (budget.steps or start):
        raise GlosscastError(
            f"one picture needs a trained {design.model} to start from, with --from"
        )
    manifest = about | {"model": design.model}
    if lexicon:
        manifest |= _conditioning(samples, recipe, lexicon, bool(budget.steps))
    labels = Labels(manifest.get("labels", ()))
    description = design.network(len(labels)) | {"half": True}
    settings = recipe.describe() | {
        "data": [d.summary() for d in datasets],
        "design": asdict(design),
    }
    run = Run(runs, settings | {"lexicon": manifest.get("lexicon")}, recipe.seed)
    network, device = _starting_network(description, manifest, recipe), run.team.device
    lesson = (
        CuiLesson(network, samples, labels, design, device)
        if isinstance(network, Synthesiser)
        else SynthSlLesson(network, samples, design, device)
    )
    lesson.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    shown = torch.linspace(0, len(samples.points) - 1, SHOWN).long()

    @torch.no_grad()
    def review(steps: int) -> None:
        made = network.eval()(**lesson.inputs(shown))
        rows = samples.at(shown, device)[0], made[0] if isinstance(made, tuple) else made
        pictures = flattened(127.5 * (torch.cat(rows) + 1).permute(0, 2, 3, 1).cpu().numpy())
        run.show("generator", contact_sheet(list(pictures), SHOWN))
        network.train()

    steps = train("generator", lesson.train(), lesson, lesson.optimiser(), budget, run, review)
    if not run.team.leads:
        return {}
    passes = round(steps * lesson.frames_a_step * run.team.size / len(samples.points), 1)
    manifest["recipe"] = settings | {"steps": {"generator": steps}, "passes": passes}
    first, real = datasets[0], "consent" in datasets[0].record
    manifest |= {"consent": first.record["consent"]} if real else {}
    own = [each for each in first.sequences if each.person_file == sequences[0].person_file]
    with writing_bundle("signer", folder, manifest) as bundle:
        proxy, base = own[0].shape() if real else own_proxy(own), samples.bases[0]
        bundle.save_arrays("proxy", proxy.to_arrays())
        bundle.save_arrays(
            "base",
            {"picture": samples.pictures[base].numpy(), "points": samples.points[base].numpy()},
        )
        examples = {k: v.cpu().contiguous().numpy() for k, v in lesson.inputs(shown[:3]).items()}
        store_network(bundle, "generator", description, network, examples)
        quality = bundle.manifest["quality"] = {}
        if unseen := [each for each in own if each.record["split"] != "train"]:
            generator = load_generator(bundle, OnnxRuntime(), proxy.camera.size)
            sheet = run.folder / "worst.png"
            quality[str(proxy.camera.scale)] = measure(generator, unseen, sheet, real, lexicon)
    return quality


def _conditioning(
    samples: Samples, recipe: Recipe, lexicon: Lexicon, trains: bool
) -> dict[str, Any]:
    signs = {sign for sign, _ in samples.actions if sign}
    if trains and not signs:
        raise GlosscastError(
            f"no frame is known to show a sign of {lexicon.name}. Render that lexicon with "
            "`synth --takes`, or name the one that was made from these clips with --lexicon"
        )
    if recipe.start and lexicon.suits(recipe.start):
        signs |= set(recipe.start.manifest.get("labels", ()))
    elif recipe.start and not trains:
        lexicon.require_suits(recipe.start)
    learned = {"name": lexicon.name, "fingerprint": lexicon.fingerprint}
    return {"lexicon": learned, "labels": sorted(signs)}


def _starting_network(
    description: dict[str, Any], manifest: dict[str, Any], recipe: Recipe
) -> torch.nn.Module:
    torch.manual_seed(recipe.seed)
    network, start = build_network(description), recipe.start
    if not start:
        if isinstance(network, Synthesiser) and recipe.design.width == 1:
            start_from_vgg(network)
        return network
    theirs = start.manifest["networks"].get("generator", {}).get("options", {})
    if start.manifest["model"] != manifest["model"] or (
        theirs | {"labels": 0} != description["options"] | {"labels": 0}
    ):
        raise GlosscastError(
            f"{start.name} is another model, width or side: {start.manifest['model']} {theirs}"
        )
    weights = load_network(start, "generator").state_dict()
    if recipe.lexicon:
        # A sign keeps its vector if the start learned it from this same lexicon.
        key, same = "state.of_label.weight", recipe.lexicon.suits(start)
        learned, own = Labels(start.manifest["labels"]), network.state_dict()[key].clone()
        for number, sign in enumerate([None, *manifest["labels"]]):
            if sign is None or (same and sign in learned):
                own[:, number] = weights[key][:, learned.number(sign)]
        weights[key] = own
    network.load_state_dict(weights)
    return network
