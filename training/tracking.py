"""Runs MediaPipe over video, and caches the result by the file's content."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import av
import mediapipe as mp
import numpy as np
import platformdirs
import pooch
from mediapipe.tasks.python import BaseOptions, vision

from engine.errors import GlosscastError, SetupError
from engine.fitting.track import FACE_POINTS, Track

MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/holistic_landmarker/"
    "holistic_landmarker/float16/1/holistic_landmarker.task"
)
CACHE_VERSION = 1
MAX_CLIP_SECONDS = 30


def cache_folder() -> Path:
    return Path(os.environ.get("GLOSSCAST_CACHE") or platformdirs.user_cache_dir("glosscast"))


def holistic_model() -> Path:
    if named := os.environ.get("GLOSSCAST_HOLISTIC_MODEL"):
        if not Path(named).is_file():
            raise SetupError(f"GLOSSCAST_HOLISTIC_MODEL names {named}, which is not a file")
        return Path(named)
    try:
        return Path(pooch.retrieve(MODEL_URL, None, "holistic_landmarker.task", cache_folder()))
    except OSError as error:
        raise SetupError(
            f"cannot download MediaPipe's model ({error}); "
            f"save {MODEL_URL} and set GLOSSCAST_HOLISTIC_MODEL to its path"
        ) from error


def read_video(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    """Seconds and upright RGB pictures with square pixels."""
    try:
        with av.open(path) as container:
            if not container.streams.video:
                raise GlosscastError("it has no video stream")
            stream = container.streams.video[0]
            aspect = stream.sample_aspect_ratio or 1
            for frame in container.decode(stream):
                picture = frame.to_ndarray(width=round(frame.width * aspect), format="rgb24")
                yield frame.time, np.ascontiguousarray(np.rot90(picture, frame.rotation // 90))
    except av.FFmpegError as error:
        raise GlosscastError(f"it cannot be read as video ({error.strerror})") from error


def track_pictures(pictures: Iterable[tuple[float, np.ndarray]]) -> Track:
    options = vision.HolisticLandmarkerOptions(
        BaseOptions(model_asset_path=str(holistic_model())),
        running_mode=vision.RunningMode.VIDEO,
        output_face_blendshapes=True,
    )
    rows = []
    start = None
    with vision.HolisticLandmarker.create_from_options(options) as landmarker:
        last_stamp = -1
        for time, picture in pictures:
            start = time if start is None else start
            if time - start > MAX_CLIP_SECONDS:
                raise GlosscastError(f"it is longer than {MAX_CLIP_SECONDS} s")
            last_stamp = max(last_stamp + 1, round(1000 * (time - start)))
            found = landmarker.detect_for_video(mp.Image(mp.ImageFormat.SRGB, picture), last_stamp)
            height, width = picture.shape[:2]
            rows.append((time - start, *_landmarks(found, np.array([width, height, width]))))
    if not rows:
        raise GlosscastError("it has no frames")
    times, *columns = (np.array(column, np.float32) for column in zip(*rows, strict=True))
    return Track(times, np.array([width, height]), *columns)


def track_video(path: Path) -> Track:
    return track_once(digest(path), lambda: read_video(path))


def track_once(key: str, pictures: Callable[[], Iterable[tuple[float, np.ndarray]]]) -> Track:
    """`key` must change whenever the pictures do."""
    name = f"{key}-{_model_digest(holistic_model())}-{CACHE_VERSION}.safetensors"
    cached = cache_folder() / "tracks" / name
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        track_pictures(pictures()).save(cached)
    return Track.load(cached)


def _landmarks(found: Any, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
    def points(marks: list[Any], count: int) -> np.ndarray:
        return np.array([(m.x, m.y, m.z) for m in marks]) if marks else np.full((count, 3), np.nan)

    hands = found.right_hand_landmarks, found.left_hand_landmarks
    return (
        points(found.pose_landmarks, 33) * pixels,
        np.array([points(hand, 21) for hand in hands]) * pixels,
        points(found.face_landmarks, FACE_POINTS) * pixels,
        np.array([shape.score for shape in found.face_blendshapes or ()] or [np.nan] * 52),
    )


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


_model_digest = cache(digest)
