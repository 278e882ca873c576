"""Finds video and `.pose` files, and gets their tracks."""

import hashlib
import os
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from engine.bundle import MANIFEST
from engine.errors import GlosscastError, LimitError, SetupError
from engine.fitting.track import Track

VIDEO_SUFFIXES: tuple[str, ...] = (
    ".mp4",
    ".m4v",
    ".mov",
    ".webm",
    ".mkv",
    ".avi",
    ".mpg",
    ".mpeg",
    ".ogv",
    ".wmv",
)
VIDEO_SUFFIXES += (".3gp", ".mts", ".m2ts", ".ts", ".mxf", ".flv", ".gif")
CLIP_SUFFIXES = (*VIDEO_SUFFIXES, ".pose")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".avif")
SIGN_SECONDS, MOST_SECONDS = 30, 600  # the longest clip of one sign, and of anything
REVIEW_MEDIA = "review-videos"

Span = tuple[float, float]  # seconds
Item = TypeVar("Item")
Result = TypeVar("Result")


def files_in(source: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """A folder's files, without hidden ones and what training wrote. A file stands for itself."""
    paths, visited = [] if source.is_dir() else [source], set()
    for parent, folders, names in os.walk(source, followlinks=True):
        place = Path(parent)
        if place.resolve() in visited or (place != source and _is_ours(place, names)):
            folders.clear()
            continue
        visited.add(place.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths += [place / name for name in names if not name.startswith(".")]
    return sorted(path for path in paths if suffixes is None or path.suffix.lower() in suffixes)


def _is_ours(folder: Path, names: list[str]) -> bool:
    holds_bundle = MANIFEST in names and any(name.endswith(".onnx") for name in names)
    return (
        holds_bundle
        or folder.name == REVIEW_MEDIA
        or not {"review.html", "dataset.json"}.isdisjoint(names)
    )


def track_clip(path: Path, longest: float = SIGN_SECONDS, span: Span | None = None) -> Track:
    """With a span the file may have any length, and the track covers at least that."""
    if not path.exists():
        raise GlosscastError("there is no such file")
    if path.suffix.lower() == ".pose":
        track = _pose_track(path, digest(path))
        if span is None and track.times[-1] > longest:
            raise LimitError(f"it is longer than {longest:g} s")
        return track
    from training.tracking import track_video

    return track_video(path, longest, span)


def attempt(work: Callable[[Item], Result], item: Item) -> Result | str:
    """The result, or why there is none. Only what every other item would meet too is raised."""
    try:
        return work(item)
    except SetupError:
        raise
    except GlosscastError as error:
        return str(error)
    except OSError as error:
        return f"it cannot be read ({error.strerror or type(error).__name__})"
    except (ArithmeticError, LookupError, RuntimeError, ValueError) as error:
        return f"it could not be processed ({error!r})"


def digest(path: Path) -> str:
    """Of a file's content, or of a folder's pictures."""
    if path.is_dir():
        digests = "".join(map(digest, files_in(path, PICTURE_SUFFIXES)))
        return hashlib.sha256(digests.encode()).hexdigest()[:24]
    try:
        return _digest(path.absolute(), path.stat().st_mtime_ns, path.stat().st_size)
    except OSError:
        # Whatever goes on to read it will say why it cannot.
        return "unreadable"


@lru_cache(16)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@lru_cache(1)
def _pose_track(path: Path, version: str) -> Track:
    from engine.pose_files import read_pose_file

    return read_pose_file(path)
