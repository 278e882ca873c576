"""MediaPipe's holistic landmarker, and where its model is kept."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import pooch

from engine.errors import GlosscastError, SetupError
from engine.fitting.track import FACE_POINTS, Track

MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/holistic_landmarker/"
    "holistic_landmarker/float16/1/holistic_landmarker.task"
)
# MediaPipe sends with curl, which gives up on a proxy of an unknown kind before it opens a socket.
DEAD_END = {"https_proxy": "none://none", "no_proxy": "", "NO_PROXY": ""}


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


def track_pictures(pictures: Iterable[tuple[float, np.ndarray]]) -> Track:
    rows = []
    for time, picture, found in _detections(pictures, masks=False):
        height, width = picture.shape[:2]
        rows.append((time, *_landmarks(found, np.array([width, height, width]))))
    if not rows:
        raise GlosscastError("it has no frames")
    times, *columns = (np.array(column, np.float32) for column in zip(*rows, strict=True))
    return Track(times, np.array([width, height]), *columns)


def person_masks(pictures: Iterable[tuple[float, np.ndarray]]) -> list[np.ndarray | None]:
    """Rough ones, from 0 to 1."""
    return [
        found.segmentation_mask and np.squeeze(found.segmentation_mask.numpy_view()).copy()
        for _, _, found in _detections(pictures, masks=True)
    ]


def _detections(
    pictures: Iterable[tuple[float, np.ndarray]], masks: bool
) -> Iterator[tuple[float, np.ndarray, Any]]:
    # It takes seconds to import, and cached tracks do without it.
    import mediapipe as mp
    from mediapipe.tasks.python import BaseOptions, vision

    options = vision.HolisticLandmarkerOptions(
        BaseOptions(model_asset_path=str(holistic_model())),
        # Masks are of frames far apart, which must not be smoothed into each other.
        running_mode=vision.RunningMode.IMAGE if masks else vision.RunningMode.VIDEO,
        output_face_blendshapes=not masks,
        output_segmentation_mask=masks,
    )
    with _offline(), ExitStack() as closing:
        with _quiet():
            try:
                landmarker = vision.HolisticLandmarker.create_from_options(options)
            except (OSError, RuntimeError, ValueError) as error:
                raise SetupError(f"MediaPipe cannot start: {error}") from error
        closing.callback(_quiet()(landmarker.close))
        stamp = -1
        for time, picture in pictures:
            stamp = max(stamp + 1, round(1000 * time))
            image = mp.Image(mp.ImageFormat.SRGB, picture)
            with _quiet():
                found = (
                    landmarker.detect(image) if masks else landmarker.detect_for_video(image, stamp)
                )
            yield time, picture, found


@contextmanager
def _offline() -> Iterator[None]:
    """An open landmarker reports its use to Google each minute, and has no switch for that."""
    before = {name: os.environ[name] for name in DEAD_END if name in os.environ}
    os.environ.update(DEAD_END)
    try:
        yield
    finally:
        for name in DEAD_END:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _quiet() -> Iterator[None]:
    """MediaPipe logs a screenful for each clip, which would bury the messages that matter."""
    terminal = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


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
