"""MediaPipe's landmarks for each frame of a clip, as they come from the tracker."""

import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

# Indices into `Track.body`; pairs are (right, left), like the pose's hands.
NOSE = 0
SHOULDERS = (12, 11)
ELBOWS = (14, 13)
WRISTS = (16, 15)
# Indices into `Track.face`.
RIGHT_EYE, LEFT_EYE, NOSE_TIP, CHIN, FOREHEAD = [33, 133], [362, 263], 4, 152, 10
FACE_POINTS = 478


@dataclass
class Track:
    """Picture landmarks are in square pixels, y down and z away. What was not found is NaN."""

    times: np.ndarray  # (frames,) seconds
    size: np.ndarray  # width, height
    body: np.ndarray  # (frames, 33, 3)
    hands: np.ndarray  # (frames, 2, 21, 3) right, left
    face: np.ndarray  # (frames, FACE_POINTS, 3)
    face_weights: np.ndarray  # (frames, 52)

    def save(self, path: Path) -> None:
        partial = path.with_name(f"{path.name}.{os.getpid()}")
        save_file({k: np.ascontiguousarray(v) for k, v in asdict(self).items()}, partial)
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = load_file(path)
        return cls(*(arrays[field.name] for field in fields(cls)))
