"""A depth-buffered rasteriser for meshes of small triangles.

It interpolates in screen space: at a few pixels a triangle, perspective makes no difference.
"""

from typing import NamedTuple, Self

import numpy as np

from engine.kernel import inlined, kernel
from engine.lanes import LANES, Lanes, choose, load, lowest, shuffler, store

FAR = np.float32(-1e9)
ZERO, HALF, ONE, LAST = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1.01)
STEPS = np.arange(LANES, dtype=np.float32)
_second_texel = shuffler(3, 4, 5, 3, 3, 3, 3, 3)
SLACK = np.float32(1e-4)  # closes the pinholes that rounding leaves between triangles


class Fragments(NamedTuple):
    """The nearest triangle at each pixel. Where `depth` is FAR, the rest means nothing."""

    depth: np.ndarray  # (height, width) float32, larger is nearer
    triangle: np.ndarray  # (height, width) uint32
    weights: np.ndarray  # (height, width, 2) float32, of its second and third corners

    @classmethod
    def empty(cls, height: int, width: int) -> Self:
        assert width >= LANES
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


def rasterise(
    screen: np.ndarray, triangles: np.ndarray, both_sides: bool, out: Fragments
) -> np.ndarray:
    """Fills an empty `out`, and returns which triangles face the camera."""
    facing = cover(screen, triangles, both_sides, out.depth, out.triangle)
    weigh(screen, triangles, out)
    return facing


@kernel
def cover(
    screen: np.ndarray,
    triangles: np.ndarray,
    both_sides: bool,
    depth: np.ndarray,
    nearest: np.ndarray,
) -> np.ndarray:
    """`rasterise` without the weights, eight pixels at a time."""
    height, width = depth.shape
    facing, drawn, boxes = _sort_out(screen, triangles, both_sides, height, width)
    steps = load(STEPS, 0)
    for i in range(len(drawn)):
        t, top, bottom, left, right = drawn[i], boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay, az = screen[a, 0], screen[a, 1], screen[a, 2]
        ux, uy, vx, vy = _slopes(screen, a, b, c)
        uz, vz = screen[b, 2] - az, screen[c, 2] - az
        while left <= right:
            x = min(left, width - LANES)
            dx, dy = steps + (np.float32(x) + HALF - ax), np.float32(top) + HALF - ay
            # Past its box, the slack could draw a sliver's point on for many pixels.
            slack = choose(np.float32(right - x) + HALF - steps, SLACK, -ONE)
            at, end = top * width + x, bottom * width + x
            while at <= end:
                u, v = dx * ux + uy * dy, dx * vx + vy * dy
                z, before = u * uz + v * vz + az, load(depth, at)
                nearer = lowest(lowest(lowest(u, v), ONE - u - v) + slack, z - before)
                store(depth, at, choose(nearer, z, before))
                store(nearest, at, choose(nearer, t, load(nearest, at)))
                at, dy = at + width, dy + ONE
            left += LANES
    return facing


@kernel
def _sort_out(
    screen: np.ndarray, triangles: np.ndarray, both_sides: bool, height: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which triangles face the camera; those that may cover a pixel, and their boxes.

    Nothing here branches: which way a small triangle faces cannot be predicted.
    """
    facing, drawn = np.empty(len(triangles), np.bool_), np.empty(len(triangles), np.uint32)
    boxes, count, kept = np.empty((len(triangles), 4), np.int32), np.uint32(0), np.uint32(0)
    for t in range(len(triangles)):
        area = _area(screen, triangles[t, 0], triangles[t, 1], triangles[t, 2])
        facing[t], drawn[count] = area < 0, t
        count += np.uint32((area < 0) | (both_sides & (area > 0)))
    for t in drawn[:count]:
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        top, bottom = _centres(screen[a, 1], screen[b, 1], screen[c, 1], height)
        left, right = _centres(screen[a, 0], screen[b, 0], screen[c, 0], width)
        drawn[kept] = t
        boxes[kept, 0], boxes[kept, 1], boxes[kept, 2], boxes[kept, 3] = top, bottom, left, right
        kept += np.uint32((top <= bottom) & (left <= right))
    return facing, drawn[:kept], boxes


@inlined
def _centres(a: np.float32, b: np.float32, c: np.float32, size: int) -> tuple[np.int32, np.int32]:
    """The first and last pixel between three values."""
    low, high = min(min(a, b), c) - HALF, max(max(a, b), c) - HALF
    end = np.float32(size)
    return np.int32(np.ceil(min(max(ZERO, low), end))), np.int32(
        np.floor(min(max(-ONE, high), end - ONE))
    )


@inlined
def _area(screen: np.ndarray, a: int, b: int, c: int) -> np.float32:
    x, y = screen[a, 0], screen[a, 1]
    return (screen[b, 0] - x) * (screen[c, 1] - y) - (screen[c, 0] - x) * (screen[b, 1] - y)


@inlined
def _slopes(screen: np.ndarray, a: int, b: int, c: int) -> tuple[np.float32, ...]:
    """Of the second and third corners' weights, along x and y."""
    x, y, scale = screen[a, 0], screen[a, 1], ONE / _area(screen, a, b, c)
    ux, uy = (screen[c, 1] - y) * scale, (x - screen[c, 0]) * scale
    return ux, uy, (y - screen[b, 1]) * scale, (screen[b, 0] - x) * scale


@inlined
def weights_at(
    screen: np.ndarray, triangles: np.ndarray, t: int, y: int, x: int
) -> tuple[np.float32, np.float32]:
    a = triangles[t, 0]
    ux, uy, vx, vy = _slopes(screen, a, triangles[t, 1], triangles[t, 2])
    dx, dy = (
        np.float32(np.int32(x)) + HALF - screen[a, 0],
        np.float32(np.int32(y)) + HALF - screen[a, 1],
    )
    return ux * dx + uy * dy, vx * dx + vy * dy


@kernel
def weigh(screen: np.ndarray, triangles: np.ndarray, out: Fragments) -> None:
    depth, nearest, weights = out
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if depth[y, x] > FAR:
                weights[y, x, 0], weights[y, x, 1] = weights_at(
                    screen, triangles, nearest[y, x], y, x
                )


@inlined
def sample_texture(texture: np.ndarray, u: float, v: float) -> Lanes:
    """Bilinear, from (height, width, 3) uint8, on its scale of 255, in the first three lanes."""
    height, width = texture.shape[0], texture.shape[1]
    x = min(max(ZERO, u * np.float32(width) - HALF), np.float32(width) - LAST)
    y = min(max(ZERO, v * np.float32(height) - HALF), np.float32(height) - LAST)
    left, top = np.int32(x), np.int32(y)
    # Two texels and two bytes more, which in the last corner would be past the end.
    at = min(3 * (top * width + left), 3 * ((height - 1) * width - 3))
    upper = load(texture, at)
    pair = upper + (load(texture, at + 3 * width) - upper) * (y - np.float32(top))
    return pair + (_second_texel(pair, pair) - pair) * (x - np.float32(left))
