"""SynthSL's rendering pipeline: characters and motion in, a dataset out."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from engine.bundle import MANIFEST, built_in, built_in_folder
from engine.errors import GlosscastError
from engine.parallel import in_parallel
from engine.picture.background import load_background
from engine.picture.background_names import read_colour
from engine.picture.size import Size
from engine.rates import FPS
from training import dataset as files
from training.clips import CLIP_SUFFIXES, PICTURE_SUFFIXES, digest, files_in
from training.dataset import Dataset, Sequence
from training.sheets import contact_sheet
from training.synthetic import gltf, truth
from training.synthetic.character import load_character
from training.synthetic.look import Look, draw_look
from training.synthetic.motions import Motion, Phrase, Recording, Take, phrases_of, usable
from training.synthetic.poses import draw_pose
from training.synthetic.teacher import Teacher

SCATTERED_SEQUENCES, SCATTERED_FRAMES = 20, 25
JOB_FRAMES = 25
SHEET_SEQUENCES, SHEET_HEIGHT = 12, 256


@dataclass(frozen=True)
class Order:
    size: Size = 512, 512
    sequences: int | None = None
    frames: int | None = None
    look: Look | None = None  # None draws one for each sequence
    backgrounds: Path | None = None
    scatter: bool = False
    maps: bool = True
    seed: int = 0
    takes: int | None = None


@dataclass(frozen=True)
class Scene:
    """All that a worker needs to render one sequence."""

    sequence: Sequence
    character: Path
    look: Look


def synthesise(
    sources: list[str], folder: Path, order: Order, workers: int | None = None
) -> Dataset:
    """Each sequence has its own seed, so asking again for more keeps those already made."""
    characters, motions = _sort_out(sources, order.seed, order.takes)
    if order.takes and (order.scatter or any(isinstance(m, Recording) for m in motions)):
        raise GlosscastError("--takes are of a lexicon's signs, and cannot be scattered")
    backdrops = files_in(order.backgrounds, PICTURE_SUFFIXES) if order.backgrounds else []
    if order.backgrounds and not backdrops:
        raise GlosscastError(f"{order.backgrounds} has no pictures")
    identity = _identity(characters, motions, backdrops, order)
    motions = usable(motions, None if order.scatter else order.sequences)
    pool = np.concatenate([motion.material for motion in motions])
    count = order.sequences or (SCATTERED_SEQUENCES if order.scatter else len(motions))
    for character in characters[:count]:
        _teacher(character, order.size, json.dumps(asdict(order.look or Look())))
    files.start_dataset(folder, identity)

    scenes = []
    for index in range(count):
        random = np.random.default_rng([order.seed, index])
        character, look = characters[index % len(characters)], order.look or draw_look(random)
        backdrop = backdrops[random.integers(len(backdrops))] if backdrops else None
        # Sequences of one motion share a split, so that no test motion is trained on.
        position = index if order.scatter else index % len(motions)
        source = pool if order.scatter else motions[position]
        record = {
            "split": source.split if isinstance(source, Take) else files.split_of(position),
            "person": f"{index % len(characters) if order.look else index:05}",
            "character": character.name,
            "look": asdict(look),
            "key_light": look.key_light,
        }
        scene = Scene(Sequence(folder / "sequences" / f"{index:05}", record), character, look)
        scenes.append(_prepared(scene, source, backdrop, order, random))

    jobs = []
    for scene in scenes:
        indices = range(scene.sequence.record["frames"])
        pending = [index for index in indices if not scene.sequence.path("rgb", index).exists()]
        jobs += [(scene, pending[i : i + JOB_FRAMES]) for i in range(0, len(pending), JOB_FRAMES)]
    in_parallel(partial(_render, order), jobs, "rendering", workers)
    _teacher.cache_clear()
    dataset = files.finish_dataset(folder, identity, [scene.sequence for scene in scenes])
    _sheet(dataset, order.maps).save(folder / "sheet.png")
    return dataset


def _sort_out(sources: list[str], seed: int, takes: int | None) -> tuple[list[Path], list[Motion]]:
    characters: list[Path] = []
    motions: list[Motion] = []
    for source in sources:
        if source in built_in("lexicon") or Path(source, MANIFEST).is_file():
            motions += phrases_of(source, seed, takes)
            continue
        if not Path(source).exists():
            raise GlosscastError(f"{source} is not a file, a folder or a built-in lexicon")
        humans, clips = (files_in(Path(source), kinds) for kinds in (gltf.SUFFIXES, CLIP_SUFFIXES))
        if not (humans or clips):
            raise GlosscastError(f"{source} holds no glTF human, lexicon, video or .pose file")
        characters += humans
        motions += map(Recording, clips)
    if not characters:
        raise GlosscastError(f"name a rigged human too ({', '.join(gltf.SUFFIXES)})")
    usual = (str(built_in_folder("lexicon", name)) for name in built_in("lexicon"))
    motions = motions or [phrase for name in usual for phrase in phrases_of(name, seed, takes)]
    return characters, [motions[i] for i in np.random.default_rng(seed).permutation(len(motions))]


def _identity(
    characters: list[Path], motions: list[Motion], backdrops: list[Path], order: Order
) -> dict[str, object]:
    parts = [part for path in characters for part in gltf.linked_files(path)]
    inputs = hashlib.sha256("".join(map(digest, characters + parts + backdrops)).encode())
    for motion in motions:
        if isinstance(motion, Recording):
            inputs.update(digest(motion.path).encode())
        else:
            inputs.update(motion.material.tobytes())
    settings = asdict(order) | {"size": list(order.size), "inputs": inputs.hexdigest()[:24]}
    del settings["sequences"], settings["backgrounds"]
    names = {"joints": truth.JOINTS, "parts": truth.PARTS} if order.maps else {}
    return settings | {"characters": [path.name for path in characters], "fps": FPS} | names


def _prepared(
    scene: Scene,
    source: Motion | np.ndarray,
    backdrop: Path | None,
    order: Order,
    random: np.random.Generator,
) -> Scene:
    """Writes all of a sequence but its pictures. Its record comes last, and marks that done."""
    folder, record = scene.sequence.folder, scene.sequence.record
    if not (folder / files.SEQUENCE_RECORD).exists():
        character = _teacher(scene.character, order.size, json.dumps(record["look"])).character
        shape = character.shape
        if isinstance(source, np.ndarray):
            count = order.frames or SCATTERED_FRAMES
            poses = np.array([draw_pose(source, shape.skeleton, random) for _ in range(count)])
        else:
            moments, record = source.perform(order.frames), record | {"source": source.name}
            poses, cues = np.array([m.pose for m in moments]), [m.cue for m in moments]
            if isinstance(source, Phrase):
                record |= {
                    "glosses": [cue.gloss for cue in cues],
                    "lexicon": source.lexicon.fingerprint,
                    "actions": [(cue.sign, round(float(cue.action[1]), 4)) for cue in cues],
                }
        if not (person := scene.sequence.person_file).exists():
            files.write_picture(person.with_suffix(".png"), Image.fromarray(character.colour))
            files.write_arrays(person, shape.to_arrays())
        files.write_arrays(folder / files.ANNOTATIONS, truth.annotations(shape, poses))
        files.write_picture(
            folder / "background.png", _background(scene.look, backdrop, order.size)
        )
        files.write_record(folder / files.SEQUENCE_RECORD, record | {"frames": len(poses)})
    sequence = Sequence(folder, files.read_record(folder / files.SEQUENCE_RECORD))
    return Scene(sequence, scene.character, scene.look)


def _background(look: Look, backdrop: Path | None, size: Size) -> Image.Image:
    if backdrop:
        return Image.fromarray(load_background(backdrop, size)[..., :3])
    colours = np.array([[read_colour(colour)] for colour in look.background], np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.BILINEAR)


@lru_cache(1)
def _teacher(character: Path, size: Size, look: str) -> Teacher:
    return Teacher(load_character(character, size, Look(**json.loads(look))))


def _render(order: Order, job: tuple[Scene, list[int]]) -> None:
    scene, indices = job
    sequence, teacher = (
        scene.sequence,
        _teacher(scene.character, order.size, json.dumps(asdict(scene.look))),
    )
    background = Image.fromarray(sequence.background()).convert("RGBA")
    for index in indices:
        pose = sequence.poses[index]
        signer = teacher.render(pose)
        pictures = truth.maps(teacher.character.shape, pose) if order.maps else {}
        pictures["matte"] = Image.fromarray(signer[..., 3])
        # The last to be written marks the frame as done.
        straight = Image.fromarray(signer, "RGBa").convert("RGBA")
        pictures["rgb"] = Image.alpha_composite(background, straight).convert("RGB")
        for layer, picture in pictures.items():
            files.write_picture(sequence.path(layer, index), picture)


def _sheet(dataset: Dataset, with_maps: bool) -> Image.Image:
    """Each sequence's middle frame, beside its maps or beside other frames."""
    size = SHEET_HEIGHT * dataset.size[0] // dataset.size[1], SHEET_HEIGHT
    pictures = []
    for sequence in dataset.sequences[:SHEET_SEQUENCES]:
        last = sequence.record["frames"] - 1
        shown = [(layer, last // 2) for layer in ("rgb", *truth.MAPS)]
        for layer, index in shown if with_maps else [("rgb", last * i // 3) for i in range(4)]:
            picture: Image.Image = Image.open(sequence.path(layer, index))
            if layer == "depth":
                depth = np.ma.masked_equal(np.asarray(picture), 0)
                nearness = (depth.max() - depth) / (depth.max() - depth.min() + 1)
                picture = Image.fromarray((60 + 195 * nearness).filled(0).astype(np.uint8))
            pictures.append(np.asarray(picture.convert("RGB").resize(size)))
    return contact_sheet(pictures, 8)
