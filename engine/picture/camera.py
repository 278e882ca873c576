"""The viewer's camera. It looks along -z and frames by shifting, so that uprights stay upright."""

from typing import NamedTuple

import numpy as np

from engine.kernel import kernel


class Camera(NamedTuple):
    width: int
    height: int
    x: float
    y: float
    z: float
    focal: float  # pixels
    horizon: float  # the row straight ahead

    def magnified(self, factor: int) -> "Camera":
        return self._replace(
            width=self.width * factor,
            height=self.height * factor,
            focal=self.focal * factor,
            horizon=self.horizon * factor,
        )

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixel x, pixel y and world z, for (count, 3 or more) points."""
        return _project(self, points)


@kernel
def _project(camera: Camera, points: np.ndarray) -> np.ndarray:
    screen = np.empty((len(points), 3), np.float32)
    for i in range(len(points)):
        scale = camera.focal / (camera.z - points[i, 2])
        screen[i, 0] = camera.width / 2 + (points[i, 0] - camera.x) * scale
        screen[i, 1] = camera.horizon - (points[i, 1] - camera.y) * scale
        screen[i, 2] = points[i, 2]
    return screen
