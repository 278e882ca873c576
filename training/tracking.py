"""Tracks footage, closing in on a distant signer, and caches the result by the file's content."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np

from engine.errors import GlosscastError, LimitError
from engine.fitting.series import present
from engine.fitting.track import SHOULDERS, Track
from engine.parallel import in_parallel
from training.clips import Span, attempt, digest
from training.holistic import cache_folder, holistic_model, track_pictures
from training.video import EVERYTHING, Pictures, read_video, seconds_of

CACHE_VERSION = 1
LONGEST_SIDE = 1280  # pixels that the tracker is given
PIECE_SECONDS = 20  # a long film is tracked in pieces, and only where it is annotated
# A signer whose shoulders span less of the picture's long side is cropped and tracked again.
DISTANT = 0.125
FEWEST_PIXELS = 45  # between the shoulders
SIGNING_SPACE = 4.4  # shoulder widths a side

Box = tuple[float, float, float]  # left, top and side


def track_video(path: Path, longest: float, span: Span | None = None) -> Track:
    """`longest` is in seconds. A span gets its surroundings too."""
    if span is None:
        if seconds_of(path) > longest:
            raise LimitError(f"it is longer than {longest:g} s")
        return _track_piece(path, EVERYTHING)
    pieces = pieces_of(path, span)
    if not pieces or span[0] >= seconds_of(path):
        raise GlosscastError(f"it ends at {seconds_of(path):.1f} s, before this annotation")
    return Track.joined([_track_piece(path, piece) for piece in pieces])


def pieces_of(path: Path, span: Span) -> list[Span]:
    first, last = (
        int(max(time, 0) // PIECE_SECONDS) for time in (span[0], min(span[1], seconds_of(path)))
    )
    return [
        (piece * PIECE_SECONDS, (piece + 1) * PIECE_SECONDS) for piece in range(first, last + 1)
    ]


def track_once(key: str, make: Callable[[], Track]) -> Track:
    """`key` must change whenever the pictures do."""
    name = f"{key}-{digest(holistic_model())}-{CACHE_VERSION}.safetensors"
    cached = cache_folder() / "tracks" / name
    if not cached.exists():
        make().save(cached)
    return Track.load(cached)


def _track_piece(path: Path, span: Span) -> Track:
    key = digest(path) + ("" if span == EVERYTHING else f"-{span[0]:g}")
    track = track_once(key, lambda: _track_closely(lambda: read_video(path, span)))
    if (box := signing_space(track)) and (width := box[2] / SIGNING_SPACE) < FEWEST_PIXELS:
        raise GlosscastError(
            f"the signer is too small to read: {width:.0f} pixels between the shoulders, "
            f"where {FEWEST_PIXELS} are needed"
        )
    return track


def signing_space(track: Track) -> Box | None:
    shoulders = track.body[:, SHOULDERS, :2]
    if not (shown := present(shoulders)).any():
        return None
    right, left = np.median(shoulders[shown], axis=0)
    side = SIGNING_SPACE * float(np.linalg.norm(left - right))
    x, y = (left + right) / 2 - side * np.array([0.5, 0.42])
    return x, y, side


def cropped(
    picture: np.ndarray,
    box: Box,
    side: int,
    rows: int | None = None,
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """The box's width becomes `side` pixels."""
    height, width = picture.shape[:2]
    scale = side / box[2]
    if scale < 0.7:
        picture = cv2.resize(
            picture, (round(width * scale), round(height * scale)), interpolation=cv2.INTER_AREA
        )
    across, down = scale * width / picture.shape[1], scale * height / picture.shape[0]
    # OpenCV counts from a pixel's centre.
    moves = [
        [across, 0, (across - 1) / 2 - scale * box[0]],
        [0, down, (down - 1) / 2 - scale * box[1]],
    ]
    return cv2.warpAffine(
        picture, np.array(moves), (side, rows or side), flags=cv2.INTER_CUBIC, borderMode=border
    )


def _track_closely(pictures: Callable[[], Pictures]) -> Track:
    track = _track_within(pictures(), None)
    box = signing_space(track)
    if (
        box
        and box[2] > SIGNING_SPACE * DISTANT * track.size.max()
        and present(track.body).mean() > 0.5
    ):
        return track
    # The detector sees a small copy of the picture, in which a distant person is a speck.
    middle = list(islice(pictures(), len(track.times) // 2, len(track.times) // 2 + 1))
    side = track.size.min() * 0.7
    for across, down in product((0.5, 0.25, 0.75, 0, 1), (0.5, 0, 1)):
        left, top = (track.size - side) * (across, down)
        box = box or signing_space(_track_within(iter(middle), (left, top, side)))
    return _track_within(pictures(), box) if box else track


def _track_within(pictures: Pictures, box: Box | None) -> Track:
    """The landmarks are in the whole picture's pixels."""
    size = np.zeros(2, np.int64)

    def shown() -> Pictures:
        for time, picture in pictures:
            size[:] = size if size.any() else picture.shape[1::-1]
            wanted = np.round(size * min(LONGEST_SIDE / size.max(), 1)).astype(int).tolist()
            if box:
                yield time, cropped(picture, box, int(np.clip(box[2], 512, LONGEST_SIDE)))
            else:
                yield time, cv2.resize(picture, wanted, interpolation=cv2.INTER_AREA)

    track = track_pictures(shown())
    left, top, side = box or (0, 0, size[0])
    moved = {
        name: (getattr(track, name) * (side / track.size[0]) + (left, top, 0)).astype(np.float32)
        for name in ("body", "hands", "face")
    }
    return replace(track, size=size, **moved)


def track_spans(spans: list[tuple[Path, Span]], workers: int | None) -> None:
    """Fills the cache. What fails is reported when a span is asked for."""
    pieces: dict[tuple[Path, Span], None] = {}
    for path, span in spans:
        found = attempt(partial(pieces_of, path), span)
        pieces |= {} if isinstance(found, str) else {(path, piece): None for piece in found}
    in_parallel(partial(attempt, _cache_piece), list(pieces), "tracking", workers)


def _cache_piece(job: tuple[Path, Span]) -> None:
    _track_piece(*job)
