"""Where each vertex would have to move, in pixels, for a drawing to match a frame.

It is Lucas and Kanade's linearisation, summed by vertex, so that shape and pose can both use it.
"""

import cv2
import numpy as np

from engine.kernel import kernel
from engine.picture.guide import MATTE, Canvas
from engine.picture.raster import FAR, Fragments
from training.dataset import Window

OUTLIER = 0.15


def pulls(
    canvas: Canvas,
    triangles: np.ndarray,
    frame: np.ndarray,
    known: Window,
    step: int,
    colour: float,
    out: np.ndarray,
) -> None:
    """Adds to (vertices, 2, 3) each one's normal equations: a 2 by 2 matrix, and its right side.

    Pictures are compared at one `step`th of their size, and `colour` weighs it against the matte.
    """
    height, width = np.array(frame.shape[:2]) // step
    drawing = canvas.pixels[: len(frame), : frame.shape[1], : MATTE + 1].copy()
    # What the camera did not see pulls no way.
    seen = drawing.copy()
    seen[known] = frame[known] * np.float32(1 / 255)
    drawn, true = (
        cv2.GaussianBlur(
            cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), (5, 5), 0.9
        )
        for picture in (
            drawing[: height * step, : width * step],
            seen[: height * step, : width * step],
        )
    )
    _add_pulls(drawn, true, canvas.fragments, triangles, step, colour, out)


@kernel
def _add_pulls(
    drawn: np.ndarray,
    true: np.ndarray,
    fragments: Fragments,
    triangles: np.ndarray,
    step: int,
    colour: float,
    out: np.ndarray,
) -> None:
    depth = fragments.depth
    for y in range(1, drawn.shape[0] - 1):
        for x in range(1, drawn.shape[1] - 1):
            if drawn[y, x, MATTE] < 0.02:
                continue
            # An edge belongs to the nearer surface.
            nearest, row, column = FAR, 0, 0
            for v in range((y - 1) * step + step // 2, (y + 2) * step, step):
                for u in range((x - 1) * step + step // 2, (x + 2) * step, step):
                    if depth[v, u] > nearest:
                        nearest, row, column = depth[v, u], v, u
            if nearest == FAR:
                continue
            xx = xy = yy = xe = ye = size = 0.0
            for i in range(MATTE + 1):
                weight, error = 1.0 if i == MATTE else colour, drawn[y, x, i] - true[y, x, i]
                across = (
                    drawn[y, x + 1, i] - drawn[y, x - 1, i] + true[y, x + 1, i] - true[y, x - 1, i]
                )
                down = (
                    drawn[y + 1, x, i] - drawn[y - 1, x, i] + true[y + 1, x, i] - true[y - 1, x, i]
                )
                across, down, error = weight * across / 4, weight * down / 4, weight * error * step
                xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
                xe, ye, size = xe + across * error, ye + down * error, size + error * error
            trust = OUTLIER / max(np.sqrt(size) / step, OUTLIER) * step
            s, t = fragments.weights[row, column, 0], fragments.weights[row, column, 1]
            for corner, part in enumerate((1.0 - s - t, s * 1.0, t * 1.0)):
                vertex, share = triangles[fragments.triangle[row, column], corner], part * trust
                out[vertex, 0, 0] += share * xx
                out[vertex, 0, 1] += share * xy
                out[vertex, 0, 2] += share * xe
                out[vertex, 1, 0] += share * xy
                out[vertex, 1, 1] += share * yy
                out[vertex, 1, 2] += share * ye
