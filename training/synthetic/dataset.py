"""A folder of rendered frames with their poses and the proxy: what `training signer` reads."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file

from engine.errors import GlosscastError
from engine.picture.colour import BACKGROUND
from engine.picture.proxy import Proxy
from training.synthetic.character import load_character
from training.synthetic.poses import draw_pose
from training.synthetic.simplify import simplify
from training.synthetic.teacher import Teacher
from training.workers import in_parallel

RECORD = "dataset.json"
SURVEY_POSES = 300
SHEET_FRAMES = 24
SIZE_STEP, LARGEST_SIDE = 32, 1920  # the coarse network works down to a 32nd of the picture


@dataclass
class Dataset:
    folder: Path
    record: dict[str, Any]
    proxy: Proxy
    poses: np.ndarray

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / RECORD).is_file():
            raise GlosscastError(f"{folder} has no {RECORD}; make it with `training synth`")
        poses = load_file(folder / "poses.safetensors")["poses"]
        missing = sum(not frame_path(folder, index).exists() for index in range(len(poses)))
        if missing:
            raise GlosscastError(f"{folder} lacks {missing} frames; run `training synth` again")
        proxy = Proxy.from_arrays(load_file(folder / "proxy.safetensors"))
        return cls(folder, json.loads((folder / RECORD).read_bytes()), proxy, poses)

    def frame(self, index: int) -> np.ndarray:
        return np.asarray(Image.open(frame_path(self.folder, index)))


def frame_path(folder: Path, index: int) -> Path:
    return folder / "frames" / f"{index:06}.png"


def synthesise(
    character: Path,
    motion: np.ndarray,
    folder: Path,
    frames: int,
    seed: int = 0,
    size: tuple[int, int] = (640, 480),
    workers: int | None = None,
) -> Dataset:
    """Frames that an earlier run with the same inputs left in the folder are kept."""
    if any(side % SIZE_STEP or not 0 < side <= LARGEST_SIDE for side in size):
        raise GlosscastError(
            f"width and height must be multiples of {SIZE_STEP}, up to {LARGEST_SIDE}"
        )
    shape = load_character(character, size).shape
    inputs = hashlib.sha256(character.read_bytes() + motion.tobytes()).hexdigest()
    record = {"character": character.name, "seed": seed, "size": list(size), "inputs": inputs}
    resuming = (folder / RECORD).is_file() and json.loads((folder / RECORD).read_bytes()) == record
    if not resuming and any(folder.glob("*")):
        raise GlosscastError(f"{folder} holds something else; choose another folder")
    (folder / "frames").mkdir(parents=True, exist_ok=True)
    (folder / RECORD).write_text(json.dumps(record, indent=1))

    # Each pose has its own seed, so that asking for more frames keeps the first ones.
    seeds = [np.random.default_rng([seed, index]) for index in range(max(frames, SURVEY_POSES))]
    poses = np.array([draw_pose(motion, shape.skeleton, random) for random in seeds])
    proxy = simplify(shape, poses[:SURVEY_POSES]).to_arrays()
    save_file({k: np.ascontiguousarray(v) for k, v in proxy.items()}, folder / "proxy.safetensors")
    save_file({"poses": poses[:frames]}, folder / "poses.safetensors")
    jobs = [(frame_path(folder, index), pose) for index, pose in enumerate(poses[:frames])]
    pending = [job for job in jobs if not job[0].exists()]
    in_parallel(partial(_render, character, size), pending, "rendering", workers)
    _teacher.cache_clear()

    dataset = Dataset.open(folder)
    shown = [dataset.frame(index) for index in range(min(frames, SHEET_FRAMES))]
    contact_sheet(shown, 6).reduce(2).save(folder / "sheet.png")
    return dataset


def contact_sheet(pictures: list[np.ndarray], columns: int) -> Image.Image:
    height, width = pictures[0].shape[:2]
    sheet = Image.new("RGB", (columns * width, -(-len(pictures) // columns) * height), BACKGROUND)
    for index, picture in enumerate(map(Image.fromarray, pictures)):
        sheet.paste(
            picture, (index % columns * width, index // columns * height), picture.convert("RGBA")
        )
    return sheet


@cache
def _teacher(character: Path, size: tuple[int, int]) -> Teacher:
    return Teacher(load_character(character, size))


def _render(character: Path, size: tuple[int, int], job: tuple[Path, np.ndarray]) -> None:
    path, pose = job
    partial_path = path.with_suffix(".partial")
    Image.fromarray(_teacher(character, size).render(pose)).save(partial_path, "PNG")
    partial_path.replace(path)
