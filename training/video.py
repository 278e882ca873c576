"""Reads footage: a video file, or a folder of numbered frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from engine.errors import GlosscastError
from engine.picture.background import read_picture
from engine.rates import FPS
from training.clips import PICTURE_SUFFIXES, Span, digest, files_in

EVERYTHING = 0.0, np.inf
FOLDER_FPS = 25
SEEK_LEAD = 2  # seconds
# PHOENIX's frames are stored squeezed.
TRUE_SIZES = {(210, 260): (210, 300)}

Pictures = Iterator[tuple[float, np.ndarray]]


def read_video(path: Path, span: Span = EVERYTHING) -> Pictures:
    """Seconds from its first frame, and upright RGB with square pixels, at about 30 fps at most."""
    if path.is_dir() or path.suffix.lower() in PICTURE_SUFFIXES:
        yield from _read_pictures(files_in(path, PICTURE_SUFFIXES), span)
        return
    with _opened(path) as (container, stream):
        aspect, shown = stream.sample_aspect_ratio or 1, -np.inf
        for time, frame in _frames_from(path, container, stream, max(span[0], 0)):
            if time >= span[1]:
                break
            if time >= span[0] and time - shown > 0.7 / FPS:
                shown = time
                picture = frame.to_ndarray(width=round(frame.width * aspect), format="rgb24")
                yield time, np.ascontiguousarray(np.rot90(picture, frame.rotation // 90))


def seconds_of(path: Path) -> float:
    """From its packets, since a browser's recording does not state it."""
    if path.is_dir() or path.suffix.lower() in PICTURE_SUFFIXES:
        return len(files_in(path, PICTURE_SUFFIXES)) / FOLDER_FPS
    return _seconds_of(path, digest(path))


@lru_cache(16)
def _seconds_of(path: Path, version: str) -> float:
    with _opened(path) as (container, stream):
        stamps = [packet.pts for packet in container.demux(stream) if packet.pts is not None]
        return float((max(stamps, default=0) - min(stamps, default=0)) * stream.time_base)


def _frames_from(
    path: Path, container: Any, stream: Any, start: float
) -> Iterator[tuple[float, Any]]:
    """With their times, from `start` or before."""
    frames = container.decode(stream)
    first = frame = next(frames, None)
    if first is None or first.pts is None:
        raise GlosscastError("it has no frames with times")
    if start > SEEK_LEAD:
        container.seek(first.pts + int((start - SEEK_LEAD) / stream.time_base), stream=stream)
        frames = container.decode(stream)
        frame = next(frames, None)
    if frame is not None and frame.time - first.time <= start:
        yield from ((each.time - first.time, each) for each in chain([frame], frames))
        return
    # A file without an index can only seek to its next keyframe, which may be too late.
    with _opened(path) as (again, stream):
        yield from _frames_from(path, again, stream, 0)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        # Absolute, or FFmpeg would take a name with a colon for a protocol.
        with av.open(path.absolute()) as container:
            if not container.streams.video:
                raise GlosscastError("it has no video stream")
            yield container, container.streams.best("video")
    except av.FFmpegError as error:
        raise GlosscastError(f"it cannot be read as video ({error.strerror})") from error


def _read_pictures(paths: list[Path], span: Span) -> Pictures:
    for number, path in enumerate(sorted(paths, key=lambda path: (len(path.name), path.name))):
        if span[0] <= number / FOLDER_FPS < span[1]:
            try:
                picture = read_picture(path).convert("RGB")
            except OSError as error:
                raise GlosscastError(f"{path.name} cannot be read ({error})") from error
            yield (
                number / FOLDER_FPS,
                np.array(picture.resize(TRUE_SIZES.get(picture.size, picture.size))),
            )
