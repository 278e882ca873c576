"""Turns what a signer is asked to be made from into a dataset."""

import hashlib
from dataclasses import replace
from pathlib import Path

from engine.errors import GlosscastError
from training.about import About
from training.clips import PICTURE_SUFFIXES, VIDEO_SUFFIXES, digest, files_in
from training.dataset import RECORD, Dataset
from training.run import Team
from training.signer.build import USUAL_SCALES, Recipe, check_scales
from training.synthetic import gltf
from training.synthetic.look import read_look
from training.synthetic.synthesis import Order, synthesise

# Portrait shows all that any framing does, and this reduces exactly to both usual scales.
MASTER_SIZE = 1440, 1920
SQUARE_SIZE, TAKES = (512, 512), 4  # for the papers' models


def dataset_for(
    source: Path, run: Path, about: About, consent: str, recipe: Recipe, workers: int | None
) -> Dataset:
    """Frames that have to be made go into the run's folder, under a name that their inputs give."""
    if not source.exists():
        raise GlosscastError(f"there is no {source}")
    if (source / RECORD).is_file():
        return Dataset.open(source)
    check_scales(recipe.scales, MASTER_SIZE)
    if source.suffix.lower() in gltf.SUFFIXES:
        order = Order(
            MASTER_SIZE, look=read_look(about.look), scatter=True, maps=False, seed=recipe.seed
        )
        sources = [str(source)]
        if recipe.design.model != "guided":
            order = replace(order, size=SQUARE_SIZE)
        if recipe.lexicon:
            order = replace(order, scatter=False, takes=TAKES)
            sources.append(str(recipe.lexicon.bundle.folder))
        settings = (order, recipe.lexicon.fingerprint) if recipe.lexicon else order
        with Team().leader_first():
            folder = _frames(run, [source, *gltf.linked_files(source)], settings)
            return synthesise(sources, folder, order, workers)
    paths = files_in(source, VIDEO_SUFFIXES) or files_in(source, PICTURE_SUFFIXES)
    if not paths:
        raise GlosscastError(f"{source} is not videos, a photograph, a glTF human or a dataset")
    if not consent.strip():
        raise GlosscastError(
            "a real person's likeness needs their consent. State it with --consent, saying who "
            "agreed, when, and to what use; it is stored in the bundle's manifest"
        )
    from training.person.capture import capture

    scale = max(recipe.scales or USUAL_SCALES[:1])
    size = round(scale * 2 / 3) * 2, scale
    with Team().leader_first():
        return capture(paths, _frames(run, paths, size), consent, size, workers)


def _frames(run: Path, paths: list[Path], settings: object) -> Path:
    inputs = repr(([digest(path) for path in paths], settings))
    return run / f"frames-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
