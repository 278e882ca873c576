"""A folder of sequences: frames with their mattes and poses. Every generator trains on one."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save

from engine.errors import GlosscastError
from engine.picture.proxy import Proxy
from engine.picture.size import Size
from engine.replacing import replacing

RECORD, SEQUENCE_RECORD, ANNOTATIONS = "dataset.json", "sequence.json", "annotations.safetensors"
SPLITS = ("train", "validation", "test")

Window = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Sequence:
    folder: Path
    record: dict[str, Any]

    @cached_property
    def poses(self) -> np.ndarray:
        return load_file(self.folder / ANNOTATIONS)["poses"]

    @property
    def person_file(self) -> Path:
        return self.folder.parents[1] / "people" / f"{self.record['person']}.safetensors"

    def shape(self) -> Proxy:
        return Proxy.from_arrays(load_file(self.person_file))

    def albedo(self) -> np.ndarray | None:
        path = self.person_file.with_suffix(".png")
        return _read(path, None) if path.exists() else None

    def path(self, layer: str, index: int) -> Path:
        return self.folder / layer / f"{index:06}.png"

    def picture(self, layer: str, index: int, size: Size | None = None) -> np.ndarray:
        return _read(self.path(layer, index), size)

    def background(self, size: Size | None = None, index: int = 0) -> np.ndarray:
        """Real frames are moved to meet their poses, so each has its own."""
        own = self.path("background", index)
        return _read(own if own.exists() else self.folder / "background.png", size)

    def known(self, size: Size) -> Window:
        """The part of each frame that the camera saw."""
        top, bottom, left, right = np.multiply(
            self.record.get("known", (0, 1, 0, 1)), np.repeat(size[::-1], 2)
        )
        return slice(int(np.ceil(top)), int(bottom)), slice(int(np.ceil(left)), int(right))

    def frames(self, size: Size) -> list[np.ndarray]:
        """The signer alone: uint8 RGBA, with the colour multiplied by the matte."""
        shared = None if (self.folder / "background").exists() else self.background(size)
        return [
            cut_out(
                self.picture("rgb", index, size),
                self.picture("matte", index, size),
                self.background(size, index) if shared is None else shared,
            )
            for index in range(len(self.poses))
        ]


@dataclass
class Dataset:
    folder: Path
    record: dict[str, Any]
    sequences: list[Sequence]

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / RECORD).is_file():
            raise GlosscastError(f"{folder} has no {RECORD}; make it with `training synth`")
        record = read_record(folder / RECORD)
        if "splits" not in record:
            raise GlosscastError(f"{folder} is unfinished; run the command that makes it again")
        names = sorted(name for split in record["splits"].values() for name in split)
        places = [folder / "sequences" / name for name in names]
        sequences = [Sequence(place, read_record(place / SEQUENCE_RECORD)) for place in places]
        frames = (s.path("rgb", index) for s in sequences for index in range(s.record["frames"]))
        if missing := sum(not path.exists() for path in frames):
            raise GlosscastError(f"{folder} lacks {missing} frames; make it again, which resumes")
        return cls(folder, record, sequences)

    @property
    def size(self) -> Size:
        return self.record["size"][0], self.record["size"][1]

    def summary(self) -> dict[str, Any]:
        """Enough to tell it from another."""
        keys = ("inputs", "size", "seed", "characters", "look", "takes")
        kept = {key: self.record[key] for key in keys if self.record.get(key) is not None}
        return kept | {"frames": sum(sequence.record["frames"] for sequence in self.split("train"))}

    def split(self, *names: str) -> list[Sequence]:
        return [sequence for sequence in self.sequences if sequence.record["split"] in names]


def cut_out(picture: np.ndarray, matte: np.ndarray, background: np.ndarray) -> np.ndarray:
    result = np.dstack([picture, matte])
    result[matte == 0] = 0
    edge = (matte > 0) & (matte < 255)
    cover = matte[edge][:, None]
    colour = (
        picture[edge]
        - (1 - cover / np.float32(255)) * np.broadcast_to(background, picture.shape)[edge]
    )
    result[edge, :3] = np.clip(colour + 0.5, 0, cover)
    return result


def split_of(position: int, period: int = 20) -> str:
    """One in each period validates and one tests. They come early, so a small set has both."""
    return {1: "validation", 2: "test"}.get(position % period, "train")


def start_dataset(folder: Path, identity: dict[str, Any]) -> None:
    """Keeps what an earlier run with the same identity left, and refuses any other content."""
    if (folder / RECORD).is_file():
        earlier = read_record(folder / RECORD)
        if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
            raise GlosscastError(f"{folder} differs in its {changed[0]}; choose another folder")
        return
    if folder.is_file() or any(folder.glob("*")):
        raise GlosscastError(f"{folder} holds something else; choose another folder")
    write_record(folder / RECORD, identity)


def finish_dataset(folder: Path, identity: dict[str, Any], sequences: list[Sequence]) -> Dataset:
    splits = {
        split: [s.folder.name for s in sequences if s.record["split"] == split] for split in SPLITS
    }
    write_record(folder / RECORD, identity | {"splits": splits})
    return Dataset.open(folder)


def read_record(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise GlosscastError(f"{path} is damaged: {error}") from error


def write_record(path: Path, record: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(record, indent=1, ensure_ascii=False), encoding="utf-8")


def write_picture(path: Path, picture: Image.Image) -> None:
    with replacing(path) as partial:
        picture.save(partial, compress_level=1)


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(save({k: np.ascontiguousarray(v) for k, v in arrays.items()}))


def _read(path: Path, size: Size | None) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture.resize(size, Image.Resampling.BOX) if size else picture)
