"""From ordinary footage of one person to a dataset, with a proxy that has their shape."""

import hashlib
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from safetensors.numpy import load_file

from engine.errors import GlosscastError
from engine.fitting.track import SHOULDERS, Track
from engine.generator import load_guide
from engine.parallel import in_parallel
from engine.picture.guide import Guide
from engine.picture.proxy import Proxy
from engine.picture.size import Size
from engine.picture.surface import Surface
from training import dataset as files
from training.clips import MOST_SECONDS, attempt, digest, track_clip
from training.dataset import Dataset, Sequence
from training.person import selection
from training.person.colouring import FEW_FRAMES, key_light_of, personal_surface
from training.person.excerpts import Excerpt, cut
from training.person.proportions import measures, proportioned, survey, with_limbs
from training.person.refinement import FACE_WEIGHT, Refiner, Sighting, mark_pulls
from training.signer.footage import Footage
from training.signer.template import figure_of, fit_outline, pretrained
from training.synthetic.anatomy import bind

FRAMES, FRAMES_A_SECOND, HELD_OUT_FRAMES = 400, 4, 8
EXCERPT_SECONDS = 8
HELD_OUT_PERIOD = 20
SHAPE_FRAMES, TEXTURE_FRAMES, JOB_FRAMES = 70, 140, 70
# For each round, the steps that the poses take and then those that the shape takes.
ROUNDS = (
    ((0, 0, 0, 0), (8, 8, 4, 4, 2)),
    ((8, 4, 4, 2), (4, 2, 2)),
    ((4, 2, 2), (2, 2, 1)),
    ((2, 2, 1), (2, 1, 1)),
)
LAST_STEPS = (0, 0, 0, 4, 4, 2, 2, 1)


def capture(
    paths: list[Path], folder: Path, consent: str, size: Size, workers: int | None
) -> Dataset:
    """Each stage is kept in the folder, so the same call resumes."""
    inputs = hashlib.sha256("".join(map(digest, paths)).encode()).hexdigest()[:24]
    identity = {"inputs": inputs, "size": list(size)}
    files.start_dataset(folder, identity)
    identity |= {"consent": consent}
    if "splits" in files.read_record(folder / files.RECORD):
        return files.finish_dataset(folder, identity, Dataset.open(folder).sequences)
    excerpts = _excerpts(paths, folder / "excerpts", workers)
    template = load_guide(pretrained(), (960, 960))
    seen, face_vertices = survey(template)
    face_points, face_vertices = (
        np.flatnonzero(face_vertices >= 0),
        face_vertices[face_vertices >= 0],
    )
    measured = np.concatenate([measures(e.track) for e in excerpts if e.split == "train"])
    proxy = proportioned(template.proxy, measures(seen), measured, size)
    shoulders = _shoulders(template.proxy, seen, proxy)
    results = in_parallel(
        partial(attempt, partial(cut, size, shoulders)), excerpts, "matting", workers
    )
    excerpts = _without_failures(excerpts, [excerpt.path for excerpt in excerpts], results)

    sightings = [excerpt.sightings(face_points) for excerpt in excerpts]
    training = [
        s for e, own in zip(excerpts, sightings, strict=True) if e.split == "train" for s in own
    ]
    if not training:
        raise GlosscastError("the footage has no sharp frame of a person who faces the camera")
    guide = _fit_person(
        proxy, template.surface, _spread(training, TEXTURE_FRAMES), face_vertices, folder, workers
    )
    files.write_arrays(folder / "people/00000.safetensors", guide.proxy.to_arrays())
    jobs = [(excerpt, folder / "sequences" / excerpt.cache.stem) for excerpt in excerpts]
    finish = partial(_finish, guide.proxy, guide.surface, face_points, face_vertices)
    return files.finish_dataset(
        folder, identity, in_parallel(finish, jobs, "refining poses", workers)
    )


def _excerpts(paths: list[Path], cache: Path, workers: int | None) -> list[Excerpt]:
    """Long footage is cut up, so that some of it can be held out."""
    results = in_parallel(
        partial(attempt, partial(track_clip, longest=MOST_SECONDS)), paths, "tracking", workers
    )
    pieces = []
    for path, track in _without_failures(list(zip(paths, results, strict=True)), paths, results):
        edges = np.linspace(
            0, track.times[-1] + 1e-3, max(round(track.times[-1] / EXCERPT_SECONDS), 1) + 1
        )
        parts = [track.during(*span) for span in pairwise(edges)]
        pieces += (
            own := [
                (path, part)
                for part in parts
                if len(part.times) and len(selection.facing_frames(part))
            ]
        )
        if not own:
            print(
                f"left out {path.name}: it shows no face and shoulders from the front",
                file=sys.stderr,
            )
    if not pieces:
        raise GlosscastError("the footage shows no one's face and shoulders from the front")
    total, excerpts = sum(len(track.times) for _, track in pieces), []
    for index, (path, track) in enumerate(pieces):
        split = files.split_of(index, HELD_OUT_PERIOD) if len(pieces) > 3 else "train"
        count = min(FRAMES * len(track.times) / total, FRAMES_A_SECOND * np.ptp(track.times))
        if split == "train":
            frames = selection.sharp_and_varied(track, max(round(count), 1))
        else:
            frames = selection.evenly(track, HELD_OUT_FRAMES)
        if len(frames):
            excerpts.append(Excerpt(path, track, frames, split, cache / f"{index:05}.safetensors"))
        else:
            print(f"left out part of {path.name}: the hands are blurred or lost", file=sys.stderr)
    if not any(excerpt.split == "train" for excerpt in excerpts):
        raise GlosscastError("every frame is blurred; record with more light, or sign more slowly")
    return excerpts


def _without_failures(items: list[Any], paths: list[Path], results: list[Any]) -> list[Any]:
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, str):
            print(f"left out {path.name}: {result}", file=sys.stderr)
    return [
        item for item, result in zip(items, results, strict=True) if not isinstance(result, str)
    ]


def _shoulders(template: Proxy, seen: Track, proxy: Proxy) -> np.ndarray:
    """Where the tracker would see the proxy's."""
    chests = [each.camera.project(each.skeleton.chest[None])[:, :2] for each in (template, proxy)]
    return (
        seen.body[0, SHOULDERS, :2] - chests[0]
    ) * proxy.camera.focal / template.camera.focal + chests[1]


def _spread(sightings: list[Sighting], most: int) -> list[Sighting]:
    return sightings[:: -(-len(sightings) // most)]


def _footage(proxy: Proxy, sightings: list[Sighting], key_light: np.ndarray) -> Footage:
    poses, frames = np.array([s.pose for s in sightings]), [s.shifted(s.frame) for s in sightings]
    return Footage(proxy, poses, frames, [s.known for s in sightings], key_light)


def _fit_person(
    proxy: Proxy,
    surface: Surface,
    sightings: list[Sighting],
    face_vertices: np.ndarray,
    folder: Path,
    workers: int | None,
) -> Guide:
    """Poses, shape and texture in turn, each against the other two."""
    for number, (pose_steps, shape_steps) in enumerate(ROUNDS):
        saved = folder / "excerpts" / f"round{number}.safetensors"
        if not saved.exists():
            work = partial(_refined, proxy, surface, face_vertices, pose_steps, 0.7 * bool(number))
            jobs = [sightings[i : i + JOB_FRAMES] for i in range(0, len(sightings), JOB_FRAMES)]
            sightings = [
                s
                for job in in_parallel(work, jobs, f"shape, round {number + 1}", workers)
                for s in job
            ]
            few = _spread(sightings, SHAPE_FRAMES)
            marks = partial(_face_pulls, few, face_vertices)
            footage = _footage(proxy, few, surface.key_light)
            bent = fit_outline(footage, shape_steps, surface if number else None, marks)
            if number < len(ROUNDS) - 1 and len(few) > FEW_FRAMES:
                refiner = Refiner(Guide(bent, surface), face_vertices)
                bent = with_limbs(bent, refiner.limb_factors(few, pose_steps[-1], 0.7))
            proxy = replace(bind(figure_of(bent)), camera=proxy.camera)
            states = {
                "poses": np.array([s.pose for s in sightings]),
                "shifts": np.array([s.shift for s in sightings]),
            }
            files.write_arrays(saved, proxy.to_arrays() | states)
        arrays = load_file(saved)
        for sighting, pose, shift in zip(
            sightings, arrays.pop("poses"), arrays.pop("shifts"), strict=True
        ):
            sighting.pose, sighting.shift = pose, shift
        proxy = Proxy.from_arrays(arrays)
        footage = _footage(proxy, sightings, surface.key_light)
        if number == 1:
            footage = replace(footage, key_light=key_light_of(footage.some(SHAPE_FRAMES)))
        surface = personal_surface(footage)
    return Guide(proxy, surface)


def _face_pulls(
    sightings: list[Sighting],
    vertices: np.ndarray,
    index: int,
    screen: np.ndarray,
    found: np.ndarray,
) -> None:
    misses = sightings[index].marks[: len(vertices)] + sightings[index].shift - screen[vertices, :2]
    np.add.at(found, vertices, mark_pulls(misses, 30 * FACE_WEIGHT))


def _refined(
    proxy: Proxy,
    surface: Surface,
    face_vertices: np.ndarray,
    steps: tuple[int, ...],
    colour: float,
    sightings: list[Sighting],
) -> list[Sighting]:
    refiner = Refiner(Guide(proxy, surface), face_vertices)
    for sighting in sightings:
        refiner.refine(sighting, steps, colour)
    return sightings


def _finish(
    proxy: Proxy,
    surface: Surface,
    face_points: np.ndarray,
    face_vertices: np.ndarray,
    job: tuple[Excerpt, Path],
) -> Sequence:
    excerpt, folder = job
    sequence = Sequence(
        folder,
        {
            "split": excerpt.split,
            "person": "00000",
            "key_light": surface.key_light.tolist(),
            "source": excerpt.path.name,
            "content": digest(excerpt.path)[:12],
            "times": [round(float(time), 3) for time in excerpt.track.times[excerpt.frames]],
        },
    )
    if (folder / files.SEQUENCE_RECORD).exists():
        return sequence
    sightings, arrays = (
        _refined(proxy, surface, face_vertices, LAST_STEPS, 0.7, excerpt.sightings(face_points)),
        excerpt.load(),
    )
    for index, sighting in enumerate(sightings):
        layers = {
            "matte": arrays["mattes"][index],
            "background": arrays["background"],
            "rgb": arrays["pictures"][index],
        }
        for layer, picture in layers.items():
            files.write_picture(
                sequence.path(layer, index),
                Image.fromarray(sighting.shifted(picture, cv2.INTER_CUBIC)),
            )
    files.write_arrays(folder / files.ANNOTATIONS, {"poses": np.array([s.pose for s in sightings])})
    shifts, sides = (
        np.array([s.shift[::-1] for s in sightings]),
        np.repeat(proxy.camera.size[::-1], 2),
    )
    known = (
        arrays["known"]
        + np.column_stack([shifts.max(axis=0).clip(min=0), shifts.min(axis=0).clip(max=0)]).ravel()
    )
    files.write_record(
        folder / files.SEQUENCE_RECORD,
        sequence.record | {"frames": len(sightings), "known": (known / sides).round(4).tolist()},
    )
    return sequence
