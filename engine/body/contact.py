"""How far a hand must come forward to clear the body, or the other hand."""

import numpy as np

from engine.body.geometry import clamp, inverse, length, minus, plus, scaled, turn
from engine.body.skeleton import CHEST, SKULL, SURFACE_CELL, SURFACE_CELLS, Skeleton
from engine.kernel import kernel

FINGER_RADIUS = 0.028  # shoulder widths
PALM_RADIUS = 0.05
# Obstacles fall away at this slope past their outline, so that a hand rises over them smoothly.
SLOPE = 3.0


@kernel
def radius_of(point: int) -> float:
    """A hand's point, or one on the forearm (from 21 on)."""
    if point == 0 or point > 20:
        return 1.5 * PALM_RADIUS
    return PALM_RADIUS if point % 4 == 1 else FINGER_RADIUS


@kernel
def body_depth(
    skeleton: Skeleton, rotations: np.ndarray, joints: np.ndarray, point: np.ndarray
) -> float:
    """How far behind the front of the torso or the head a point lies."""
    depth = -np.inf
    for part, bone in enumerate((CHEST, SKULL)):
        local = turn(inverse(rotations[bone]), minus(point, joints[bone]))
        offset = minus(plus(local, skeleton.joints[bone]), skeleton.chest)
        cell, last = SURFACE_CELL * skeleton.width, SURFACE_CELLS - 1.001
        x = clamp(offset[0] / cell + SURFACE_CELLS / 2, 0.0, last)
        y = clamp(offset[1] / cell + SURFACE_CELLS / 2, 0.0, last)
        column, row = int(x), int(y)
        s, t, surface = x - column, y - row, skeleton.surfaces[part]
        low = surface[row, column] * (1 - s) + surface[row, column + 1] * s
        high = surface[row + 1, column] * (1 - s) + surface[row + 1, column + 1] * s
        depth = max(depth, low * (1 - t) + high * t - offset[2])
    return depth


@kernel
def body_overlap(
    skeleton: Skeleton, rotations: np.ndarray, joints: np.ndarray, points: np.ndarray
) -> float:
    overlap = -np.inf
    for i in range(len(points)):
        depth = body_depth(skeleton, rotations, joints, points[i])
        overlap = max(overlap, depth + radius_of(i) * skeleton.width)
    return overlap


@kernel
def hand_overlap(front: np.ndarray, back: np.ndarray, viewer: np.ndarray, width: float) -> float:
    """How far `front` must move toward the viewer to lie wholly before `back`."""
    overlap = -np.inf
    # Its own forearm is left out: that runs back to the elbow, past the other hand.
    for i in range(21):
        for j in range(len(back)):
            ratio = (viewer[2] - front[i, 2]) / (viewer[2] - back[j, 2])
            dx = front[i, 0] - viewer[0] - (back[j, 0] - viewer[0]) * ratio
            dy = front[i, 1] - viewer[1] - (back[j, 1] - viewer[1]) * ratio
            touching = (radius_of(i) + radius_of(j)) * width
            clearance = touching - 2 * SLOPE * max(np.sqrt(dx * dx + dy * dy) - 0.7 * touching, 0.0)
            overlap = max(overlap, back[j, 2] + clearance - front[i, 2])
    return overlap


@kernel
def hand_gap(right: np.ndarray, left: np.ndarray, width: float) -> np.ndarray:
    """From the right hand's surface to the left's, where they are nearest.

    Pairs that are nearly as close count too, so that it does not jump from one to the next.
    """
    direction, least = np.zeros(3), np.inf
    for i in range(21):
        for j in range(21):
            x, y, z = left[j, 0] - right[i, 0], left[j, 1] - right[i, 1], left[j, 2] - right[i, 2]
            gap = np.sqrt(x * x + y * y + z * z) / width - radius_of(i) - radius_of(j)
            weight, least = np.exp(-gap / FINGER_RADIUS), min(least, gap)
            direction[0] += weight * x
            direction[1] += weight * y
            direction[2] += weight * z
    return scaled(direction, max(least, 0.0) * width / max(length(direction), 1e-300))
