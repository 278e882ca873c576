"""From datasets to a signer bundle."""

import math
import sys
from collections import defaultdict
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from engine.bundle import Bundle, check_replaceable, writing_bundle
from engine.errors import GlosscastError
from engine.generator import load_generator, load_proxy
from engine.lexicon import Lexicon
from engine.picture.guide import Guide
from engine.picture.proxy import Proxy
from engine.picture.size import Size
from engine.runtimes.onnx import OnnxRuntime
from training.dataset import Dataset, Sequence
from training.loop import Budget
from training.papers.design import Design
from training.person.colouring import personal_surface
from training.person.sharpening import with_sharp_hands
from training.run import Run
from training.signer.examples import Lesson
from training.signer.finishing import (
    CALIBRATION_FRAMES,
    NETWORKS,
    Finisher,
    starting_networks,
    store_networks,
)
from training.signer.footage import Footage
from training.signer.quality import measure
from training.signer.template import from_template, pretrained
from training.signer.texture import learn_surface
from training.synthetic.poses import draw_pose
from training.synthetic.simplify import simplify

USUAL_SCALES = (480, 720)
SURVEY_POSES = 200
# Larger scales start from the first one's networks, and need less.
FIRST_SHARE = 0.75


@dataclass(frozen=True)
class Recipe:
    budget: Budget
    start: Bundle | None  # whose networks to begin with
    scales: tuple[int, ...] = ()
    template: bool = False  # whether to do without the character's own mesh
    features: bool = False
    seed: int = 0
    design: Design = field(default_factory=Design)
    lexicon: Lexicon | None = None  # for a model that is conditioned on glosses

    def __post_init__(self) -> None:
        if self.design.model != "guided" and (self.scales or self.template or self.features):
            raise GlosscastError("--scale, --template and --feature-loss are for the guided model")
        if self.start and self.start.manifest["model"] != self.design.model:
            raise GlosscastError(
                f"{self.start.name} is {self.start.manifest['model']}; give that as --model"
            )

    def describe(self) -> dict[str, Any]:
        limits = {name: limit for name, limit in asdict(self.budget).items() if np.isfinite(limit)}
        start = self.start and {
            "name": self.start.name,
            "steps": self.start.manifest["recipe"]["steps"],
        }
        return {
            "budget": limits,
            "start": start,
            "template": self.template,
            "features": self.features,
            "seed": self.seed,
        }


def build_signer(
    dataset: Dataset, folder: Path, recipe: Recipe, about: dict[str, Any], runs: Path
) -> dict[str, Any]:
    """Returns its quality on the held-out sequences, by scale."""
    check_replaceable("signer", folder)
    if len(people := by_person(dataset.sequences)) > 1:
        raise GlosscastError(
            f"{dataset.folder} shows {len(people)} looks, not one; render it with --no-vary"
        )
    if recipe.design.model != "guided":
        from training.papers.signer import build_paper_signer

        return build_paper_signer([dataset], folder, recipe, about, runs)
    training, unseen = dataset.split("train"), dataset.split("validation", "test")
    real = "consent" in dataset.record
    scales = recipe.scales or tuple(s for s in USUAL_SCALES if 2 * s <= min(dataset.size))
    scales = tuple(sorted(set(scales))) or (min(dataset.size),)
    check_scales(scales, dataset.size)
    if not unseen and len(training[0].poses) > 1:
        print("there is too little to hold any out, so quality is not measured", file=sys.stderr)
    settings = recipe.describe() | {"data": dataset.summary(), "scales": scales}
    run = Run(runs, settings | {"networks": NETWORKS}, recipe.seed)
    torch.manual_seed(recipe.seed)
    networks = starting_networks(recipe.start, scales[0])

    proxy = training[0].shape() if real else own_proxy(training)
    manifest: dict[str, Any] = about | {
        "model": "guided",
        "scales": scales,
        "recipe": settings | {"processes": run.team.size, "steps": {}},
    }
    manifest |= {"consent": dataset.record["consent"]} if real else {}
    results = []
    for scale in scales:
        footage = Footage.read(training, proxy, scale)
        if recipe.template and not real and scale == scales[0]:
            footage = from_template(load_proxy(pretrained()), footage)
            proxy = footage.proxy
        lesson = (
            (Guide(footage.proxy, personal_surface(footage)), footage)
            if real
            else lesson_of(footage)
        )
        lesson = with_sharp_hands(*lesson) if real else lesson
        held_out = lesson[0], Footage.read((unseen or training)[:2], proxy, scale).some(60)
        share = FIRST_SHARE if scale == scales[0] else (1 - FIRST_SHARE) / (len(scales) - 1)
        finisher = Finisher(networks, run, str(scale), recipe.features)
        # One photograph would only teach the networks to copy it.
        budget = (
            recipe.budget.share(share if scales[1:] else 1) if len(footage.poses) > 1 else Budget(0)
        )
        steps = finisher.learn([lesson], [held_out], budget)
        manifest["recipe"]["steps"][str(scale)] = steps
        results.append((scale, networks, (lesson[0], footage.some(CALIBRATION_FRAMES))))
        networks = deepcopy(networks)
    if not run.team.leads:
        return {}
    with writing_bundle("signer", folder, manifest) as bundle:
        bundle.save_arrays("proxy", proxy.to_arrays())
        quality = bundle.manifest["quality"] = {}
        for scale, networks, lesson in results:
            lesson[0].surface.save(bundle, scale)
            store_networks(bundle, networks, lesson, scale)
            if unseen:
                generator = load_generator(bundle, OnnxRuntime(), lesson[0].proxy.camera.size)
                quality[str(scale)] = measure(
                    generator, unseen, run.folder / f"worst{scale}.png", real
                )
    return quality


def pretrain(
    datasets: list[Dataset], folder: Path, recipe: Recipe, about: dict[str, Any], runs: Path
) -> None:
    """Trains one pair of networks on everyone. The bundle shows the first, who is the template.

    Each other person is a lesson twice: with their own mesh, and with the template's.
    """
    check_replaceable("signer", folder)
    if real := [dataset.folder for dataset in datasets if "consent" in dataset.record]:
        raise GlosscastError(f"{real[0]} shows a real person, and a start is made to be shared")
    if recipe.design.model != "guided":
        from training.papers.signer import build_paper_signer

        build_paper_signer(datasets, folder, recipe, about, runs)
        return
    scale = recipe.scales[0] if recipe.scales else min(*datasets[0].size, USUAL_SCALES[0])
    settings = recipe.describe() | {"data": [dataset.summary() for dataset in datasets]}
    run = Run(runs, settings | {"networks": NETWORKS, "scale": scale}, recipe.seed)
    lessons: list[Lesson] = []
    held_out: list[Lesson] = []
    for sequences in (each for dataset in datasets for each in by_person(dataset.sequences)):
        trained = [sequence for sequence in sequences if sequence.record["split"] == "train"]
        footage = Footage.read(trained or sequences, own_proxy(sequences), scale)
        views = [footage, from_template(lessons[0][1].proxy, footage)] if lessons else [footage]
        (lessons if trained else held_out).extend(map(lesson_of, views))
    torch.manual_seed(recipe.seed)
    networks = starting_networks(recipe.start, scale)
    finisher = Finisher(networks, run, str(scale), recipe.features)
    steps = finisher.learn(lessons, held_out or lessons[:1], recipe.budget)
    manifest = {
        "model": "guided",
        "scales": [scale],
        "recipe": settings | {"steps": {str(scale): steps}},
    }
    if run.team.leads:
        with writing_bundle("signer", folder, about | manifest) as bundle:
            bundle.save_arrays("proxy", lessons[0][0].proxy.to_arrays())
            lessons[0][0].surface.save(bundle, scale)
            store_networks(bundle, networks, lessons[0], scale)


def check_scales(scales: tuple[int, ...], size: Size) -> None:
    """Frames must reduce to whole, even sizes."""
    step = 2 * min(size) // math.gcd(*size)
    for scale in scales:
        if scale % step or scale > min(size):
            raise GlosscastError(
                f"a scale must be a multiple of {step}, up to {min(size)}, unlike {scale}"
            )


def by_person(sequences: list[Sequence]) -> list[list[Sequence]]:
    people = defaultdict(list)
    for sequence in sequences:
        people[sequence.record["person"]].append(sequence)
    return list(people.values())


def own_proxy(sequences: list[Sequence]) -> Proxy:
    shape, random = sequences[0].shape(), np.random.default_rng(0)
    motion = np.concatenate([sequence.poses for sequence in sequences])
    return simplify(
        shape, np.array([draw_pose(motion, shape.skeleton, random) for _ in range(SURVEY_POSES)])
    )


def lesson_of(footage: Footage) -> Lesson:
    return Guide(footage.proxy, learn_surface(footage)[0]), footage
