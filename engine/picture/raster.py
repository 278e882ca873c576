"""A depth-buffered rasteriser for meshes of small triangles.

It interpolates in screen space: at a few pixels a triangle, perspective makes no difference.
"""

from typing import NamedTuple, Self

import numpy as np

from engine.kernel import kernel

FAR = np.float32(-1e9)
HALF, ONE = np.float32(0.5), np.float32(1)
SLACK = np.float32(1e-4)  # closes the pinholes that rounding leaves between triangles


class Fragments(NamedTuple):
    """The nearest triangle at each pixel. Where `depth` is FAR, the rest means nothing."""

    depth: np.ndarray  # (height, width) float32, larger is nearer
    triangle: np.ndarray  # (height, width) uint32
    weights: np.ndarray  # (height, width, 2) float32, of its second and third corners

    @classmethod
    def empty(cls, height: int, width: int) -> Self:
        return cls(
            np.full((height, width), FAR),
            np.zeros((height, width), np.uint32),
            np.zeros((height, width, 2), np.float32),
        )


def interpolate(fragments: Fragments, triangles: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values of the vertices at each covered pixel, in row order."""
    covered = fragments.depth > FAR
    a, b, c = values[triangles[fragments.triangle[covered]].T]
    weights = fragments.weights[covered]
    return a + weights[:, :1] * (b - a) + weights[:, 1:] * (c - a)


@kernel
def rasterise(
    screen: np.ndarray, triangles: np.ndarray, both_sides: bool, out: Fragments
) -> np.ndarray:
    """Draws over `out`, and returns which triangles face the camera."""
    depth, nearest, weights = out
    height, width = depth.shape
    facing = np.empty(len(triangles), np.bool_)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay = screen[a, 0], screen[a, 1]
        bx, by, cx, cy = screen[b, 0], screen[b, 1], screen[c, 0], screen[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        facing[t] = area < 0
        if area == 0 or (area > 0 and not both_sides):
            continue
        left = max(int(np.ceil(min(ax, bx, cx) - HALF)), 0)
        right = min(int(np.floor(max(ax, bx, cx) - HALF)), width - 1)
        top = max(int(np.ceil(min(ay, by, cy) - HALF)), 0)
        bottom = min(int(np.floor(max(ay, by, cy) - HALF)), height - 1)
        if left > right or top > bottom:
            continue
        scale = ONE / area
        ux, uy, vx, vy = (cy - ay) * scale, (ax - cx) * scale, (ay - by) * scale, (bx - ax) * scale
        az = screen[a, 2]
        uz, vz = screen[b, 2] - az, screen[c, 2] - az
        # Unsigned indices spare Numba's check for negative ones.
        for y in range(np.uint64(top), np.uint64(bottom + 1)):
            dy = np.float32(y) + HALF - ay
            first, last = left, right
            if right - left > 3:
                first, last = _span(left, right, ax, ux, uy * dy, vx, vy * dy)
            for x in range(np.uint64(first), np.uint64(last + 1)):
                dx = np.float32(x) + HALF - ax
                u, v = ux * dx + uy * dy, vx * dx + vy * dy
                if min(u, v, ONE - u - v) >= -SLACK:
                    z = az + u * uz + v * vz
                    if z > depth[y, x]:
                        depth[y, x], nearest[y, x] = z, t
                        weights[y, x, 0], weights[y, x, 1] = u, v
    return facing


@kernel
def _span(
    left: int, right: int, origin: float, ux: float, u: float, vx: float, v: float
) -> tuple[int, int]:
    """The columns of a row that can lie inside a triangle, from its weights and their slopes."""
    low, high = np.float32(left) + HALF - origin, np.float32(right) + HALF - origin
    for slope, value in ((ux, u), (vx, v), (-ux - vx, ONE - u - v)):
        crossing = -(value + SLACK + SLACK) / slope
        low = max(low, crossing) if slope > 0 else low
        high = min(high, crossing) if slope < 0 else high
    if low > high:
        return left, left - 1
    return max(int(low + origin + np.float32(0.49)), left), min(
        int(high + origin - np.float32(0.49)), right
    )


@kernel
def sample_texture(texture: np.ndarray, u: float, v: float) -> tuple[np.floating, ...]:
    """Bilinear, from a (height, width, 3) uint8 picture, on its scale of 0 to 255."""
    x = min(
        max(u * np.float32(texture.shape[1]) - HALF, np.float32(0)),
        np.float32(texture.shape[1] - 1.01),
    )
    y = min(
        max(v * np.float32(texture.shape[0]) - HALF, np.float32(0)),
        np.float32(texture.shape[0] - 1.01),
    )
    left, top = np.uint32(x), np.uint32(y)
    right, low = left + np.uint32(1), top + np.uint32(1)
    s, t = x - np.float32(left), y - np.float32(top)
    a, b, c, d = (ONE - s) * (ONE - t), s * (ONE - t), (ONE - s) * t, s * t

    def channel(i: int) -> np.floating:
        upper = a * np.float32(texture[top, left, i]) + b * np.float32(texture[top, right, i])
        return (
            upper + c * np.float32(texture[low, left, i]) + d * np.float32(texture[low, right, i])
        )

    return channel(0), channel(1), channel(2)
