"""The viewer's camera. It looks along -z and frames by shifting, so that uprights stay upright."""

from typing import NamedTuple

import numpy as np

from engine.kernel import kernel
from engine.picture.size import Size

# A portrait picture shows this much more of the body, in widths. The rest is room above the head.
PORTRAIT_DROP = 0.25


class Camera(NamedTuple):
    width: int
    height: int
    x: float
    y: float
    z: float
    focal: float  # pixels
    horizon: float  # the row straight ahead
    # The signer is turned by these, about the chest, which is how the camera goes round.
    yaw: float = 0.0
    pitch: float = 0.0

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def scale(self) -> int:
        """The pixels from above the head to the hips."""
        return min(self.size)

    def framed(self, width: int, height: int) -> "Camera":
        factor = min(width, height) / self.scale
        horizon = (self.horizon - _room_above(*self.size)) * factor + _room_above(width, height)
        return self._replace(width=width, height=height, focal=self.focal * factor, horizon=horizon)

    def magnified(self, factor: float) -> "Camera":
        return self.framed(round(self.width * factor), round(self.height * factor))

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixel x, pixel y and world z, for (count, 3 or more) points."""
        return _project(self, points)


def _room_above(width: int, height: int) -> float:
    return max(height - width * (1 + PORTRAIT_DROP), 0)


@kernel
def _project(camera: Camera, points: np.ndarray) -> np.ndarray:
    screen = np.empty((len(points), 3), np.float32)
    for i in range(len(points)):
        scale = camera.focal / (camera.z - points[i, 2])
        screen[i, 0] = camera.width / 2 + (points[i, 0] - camera.x) * scale
        screen[i, 1] = camera.horizon - (points[i, 1] - camera.y) * scale
        screen[i, 2] = points[i, 2]
    return screen
