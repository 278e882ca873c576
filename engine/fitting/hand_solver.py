"""Fits the hand's angles to one frame's 21 points, by Levenberg-Marquardt."""

import numpy as np

from engine.body.geometry import chain, put, rotation_of
from engine.body.hand import (
    FIST,
    HIGHEST,
    LOWEST,
    THUMB_TIP,
    TRACKED_HAND,
    HandShape,
    bone_frames,
    hand_points,
)
from engine.kernel import kernel

ANGLES = 22
# After the angles: a small turn of the whole hand, its size, and the stretch of the tracker's z.
TURN, SIZE, STRETCH, UNKNOWNS = 22, 25, 26, 27
USUAL_STRETCH = 1.6
DEPTH_WEIGHT = 0.45
# The tracker is least sure of joints that lie inside the palm.
POINT_WEIGHTS = np.array([0.9, 0.5, 0.7, 1.0, 1.4] + [1.0, 1.0, 1.0, 1.2] * 4)
FINGER_RESIDUALS = 7
RESIDUALS = 63 + 2 * ANGLES + 4 * FINGER_RESIDUALS + 2
FINGER_WIDTH = 0.19  # palm lengths


@kernel
def _residuals(
    unknowns: np.ndarray, rotation: np.ndarray, seen: np.ndarray, prior: np.ndarray, out: np.ndarray
) -> None:
    """`prior` holds the expected angles and size, and below them how strongly each pulls."""
    shape = HandShape(TRACKED_HAND.bases.copy(), TRACKED_HAND.lengths.copy())
    points = hand_points(bone_frames(unknowns), shape)
    turned = chain(rotation_of(unknowns[TURN], unknowns[TURN + 1], unknowns[TURN + 2]), rotation)
    size = np.exp(unknowns[SIZE])
    for axis in range(3):
        stretch = unknowns[STRETCH] if axis == 2 else 1.0
        mean = 0.0
        for i in range(21):
            place = turned[axis, 0] * points[i, 0] + turned[axis, 1] * points[i, 1]
            place += turned[axis, 2] * points[i, 2]
            out[3 * i + axis] = size * place - stretch * seen[i, axis]
            mean += out[3 * i + axis] / 21
        weight = DEPTH_WEIGHT if axis == 2 else 1.0
        for i in range(21):
            out[3 * i + axis] = (out[3 * i + axis] - mean) * POINT_WEIGHTS[i] * weight

    for finger in range(4):
        row = 63 + 2 * ANGLES + FINGER_RESIDUALS * finger
        _finger_residuals(finger, unknowns, points, seen, size, out[row : row + FINGER_RESIDUALS])
    for i in range(ANGLES):
        out[63 + i] = 3 * (max(unknowns[i] - HIGHEST[i], 0.0) + min(unknowns[i] - LOWEST[i], 0.0))
        out[63 + ANGLES + i] = prior[1, i] * (unknowns[i] - prior[0, i])
    out[-2] = prior[1, ANGLES] * (unknowns[SIZE] - prior[0, ANGLES])
    out[-1] = 0.35 * (unknowns[STRETCH] - USUAL_STRETCH)


@kernel
def _finger_residuals(
    finger: int,
    angles: np.ndarray,
    points: np.ndarray,
    seen: np.ndarray,
    size: float,
    out: np.ndarray,
) -> None:
    """What hands do that the tracker's points leave in doubt."""
    first, tip = 6 + 4 * finger, 8 + 4 * finger
    knuckle, spread, middle, last = angles[first : first + 4]
    out[0] = 0.25 * (last - 0.62 * middle)
    out[1] = 0.3 * max(knuckle - 0.5, 0.0) * (spread - FIST[first + 1])
    closed = min(max(2 * (knuckle + middle - 2.3), 0.0), 1.0)

    # The tracker leaves gaps between fingertips that touch.
    tracked = _gap(seen, tip, THUMB_TIP) / size
    pinching = (1 - closed) * np.exp(-((tracked / 0.36) ** 6))
    out[2] = 1.8 * pinching * (_gap(points, tip, THUMB_TIP) - 0.45 * tracked)
    out[3] = out[4] = 0.0
    if finger > 0:
        out[3] = 0.03 * (knuckle - angles[first - 4])
        together = np.exp(-((_gap(seen, tip, tip - 4) / size / 0.33) ** 6))
        out[4] = 1.5 * together * (_gap(points, tip, tip - 4) - FINGER_WIDTH)

    # A thumb across a closed finger lies on it, not in it.
    across = closed * np.exp(-(((points[THUMB_TIP, 1] - 0.85) / 0.42) ** 4))
    front = max(points[tip - 1, 2], points[tip - 2, 2]) + 0.8 * FINGER_WIDTH
    for back in range(2):
        x, _, z = points[THUMB_TIP - back]
        over = np.exp(-(((x - points[tip - 1, 0]) / FINGER_WIDTH) ** 2))
        out[5 + back] = 2.5 * across * over * max(front - 0.1 * back - z, 0.0)


@kernel
def _gap(points: np.ndarray, a: int, b: int) -> float:
    x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
    return np.sqrt(x * x + y * y + z * z)


@kernel
def refine(
    unknowns: np.ndarray, rotation: np.ndarray, seen: np.ndarray, prior: np.ndarray, steps: int
) -> float:
    """Improves `unknowns` and `rotation` in place, and returns the squared error that is left."""
    residuals, trial = np.empty(RESIDUALS), np.empty(RESIDUALS)
    slopes = np.empty((UNKNOWNS, RESIDUALS))
    _residuals(unknowns, rotation, seen, prior, residuals)
    cost, damping = np.dot(residuals, residuals), 0.05
    for _ in range(steps):
        for i in range(UNKNOWNS):
            unknowns[i] += 1e-5
            _residuals(unknowns, rotation, seen, prior, trial)
            unknowns[i] -= 1e-5
            for row in range(RESIDUALS):
                slopes[i, row] = (trial[row] - residuals[row]) / 1e-5
        curvature, gradient = np.dot(slopes, slopes.T), np.dot(slopes, residuals)
        gain = 0.0
        while gain <= 0 and damping < 1e4:
            moved = unknowns - np.linalg.solve(curvature + damping * np.eye(UNKNOWNS), gradient)
            _residuals(moved, rotation, seen, prior, trial)
            gain = cost - np.dot(trial, trial)
            damping *= 0.3 if gain > 0 else 5.0
            if gain > 0:
                cost -= gain
                put(residuals, trial)
                put(unknowns, moved)
                turn = rotation_of(unknowns[TURN], unknowns[TURN + 1], unknowns[TURN + 2])
                put(rotation, chain(turn, rotation))
                unknowns[TURN : TURN + 3] = 0
        if gain < 0.005 * cost:
            break
    return cost
