"""The two small videos that the review page shows for a sign."""

import hashlib
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.fitting.track import ELBOWS, SHOULDERS, WRISTS, Track
from engine.generator import Generator, load_generator
from engine.rates import FPS
from engine.replacing import replacing
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import AT_REST
from training.clips import Span, attempt, digest
from training.lexicon.clip import Clip
from training.sheets import flattened, premultiplied
from training.tracking import Box, cropped, signing_space
from training.video import Pictures, read_video

SOURCE_SIDE, RESULT_SIZE = 360, (400, 320)
CLOCK = Fraction(1, 1000)
_ARMS = [WRISTS[0], ELBOWS[0], *SHOULDERS, ELBOWS[1], WRISTS[1]]
_DIGITS = [[0, *range(first, first + 4)] for first in range(1, 21, 4)]


def previews(folder: Path, job: tuple[Clip, np.ndarray | None]) -> dict[str, object]:
    """Their names, and the file's times that the source's covers. Those that exist are kept."""
    clip, poses = job
    source = attempt(lambda clip: _source(folder, clip), clip)
    shown: dict[str, object] = (
        {} if isinstance(source, str) else {"source": source[0], "covers": source[1]}
    )
    if poses is not None:
        shown["result"] = _video(folder, poses.tobytes(), _performed(poses))
    return shown


def _source(folder: Path, clip: Clip) -> tuple[str, Span]:
    track = clip.track()
    if not (box := signing_space(track)):
        raise GlosscastError("there is no one to show")
    # Closer than the tracker needs.
    box = box[0] + 0.08 * box[2], box[1] + 0.1 * box[2], 0.84 * box[2]
    covers = float(track.times[0]), float(track.times[-1])
    if clip.is_filmed:
        frames = read_video(clip.path, (covers[0] - 1e-3, covers[1] + 1e-3))
        pictures = ((time, cropped(picture, box, SOURCE_SIDE)) for time, picture in frames)
    else:
        pictures = (frame for frame in _stick_figures(track, box))
    return _video(folder, f"{digest(clip.path)}{covers}".encode(), pictures), covers


def _video(folder: Path, identity: bytes, pictures: Iterable[tuple[float, np.ndarray]]) -> str:
    path = folder / f"{hashlib.sha256(identity).hexdigest()[:20]}.mp4"
    if not path.exists():
        with (
            replacing(path) as partial,
            av.open(partial, "w", "mp4", {"movflags": "faststart"}) as file,
        ):
            stream = file.add_stream(
                "libx264", FPS, {"preset": "veryfast", "crf": "23", "bf": "0", "threads": "1"}
            )
            stream.cctx.time_base, first = CLOCK, None
            for time, picture in pictures:
                if first is None:
                    first, (stream.cctx.height, stream.cctx.width) = time, picture.shape[:2]
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts, frame.time_base = round((time - first) / CLOCK), CLOCK
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
    return path.name


@cache
def _generator() -> Generator:
    return load_generator(open_bundle("signer"), OnnxRuntime(), RESULT_SIZE)


def _performed(poses: np.ndarray) -> Pictures:
    for number, pose in enumerate(poses):
        rgba = _generator().step(pose[None], [AT_REST], [None])[0][0]
        yield number / FPS, flattened(premultiplied(rgba)).astype(np.uint8)


def _stick_figures(track: Track, box: Box) -> Pictures:
    for time, body, hands, face in zip(
        track.times, track.body, track.hands, track.face, strict=True
    ):
        picture = np.full((SOURCE_SIDE, SOURCE_SIDE, 3), 245, np.uint8)
        dots = face[np.isfinite(face[:, 0])][:, None].repeat(2, axis=1)
        strokes = [body[None, _ARMS], dots, hands[0, _DIGITS], hands[1, _DIGITS]]
        for lines, colour in zip(
            strokes, ((130,) * 3, (90,) * 3, (200, 60, 20), (20, 90, 200)), strict=True
        ):
            lines = lines[np.isfinite(lines).all(axis=(1, 2)), :, :2]
            places = (lines - box[:2]) * (16 * SOURCE_SIDE / box[2])
            cv2.polylines(picture, list(places.astype(np.int32)), False, colour, 2, cv2.LINE_AA, 4)
        yield float(time), picture
