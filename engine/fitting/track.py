"""MediaPipe's landmarks for each frame of a clip, as they come from the tracker."""

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from engine.replacing import replacing

# Indices into `Track.body`; pairs are (right, left), like the pose's hands.
NOSE = 0
SHOULDERS = (12, 11)
ELBOWS = (14, 13)
WRISTS = (16, 15)
# Indices into `Track.face`.
RIGHT_EYE, LEFT_EYE, NOSE_TIP, CHIN, FOREHEAD = [33, 133], [362, 263], 4, 152, 10
FACE_POINTS = 478
_BY_FRAME = ("times", "body", "hands", "face", "face_weights")


@dataclass
class Track:
    """Picture landmarks are in square pixels, y down and z away. What was not found is NaN."""

    times: np.ndarray  # (frames,) seconds
    size: np.ndarray  # width, height
    body: np.ndarray  # (frames, 33, 3)
    hands: np.ndarray  # (frames, 2, 21, 3) right, left
    face: np.ndarray  # (frames, FACE_POINTS, 3)
    face_weights: np.ndarray  # (frames, 52)

    def during(self, start: float, end: float) -> Self:
        kept = (self.times >= start) & (self.times <= end)
        return replace(self, **{name: getattr(self, name)[kept] for name in _BY_FRAME})

    @classmethod
    def joined(cls, tracks: list[Self]) -> Self:
        columns = {n: np.concatenate([getattr(track, n) for track in tracks]) for n in _BY_FRAME}
        return replace(tracks[0], **columns)

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            save_file({k: np.ascontiguousarray(v) for k, v in asdict(self).items()}, partial)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = load_file(path)
        return cls(*(arrays[field.name] for field in fields(cls)))
