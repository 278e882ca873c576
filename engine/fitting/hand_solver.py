"""Fits the hand's angles to one frame's 21 points, by Levenberg-Marquardt."""

import numpy as np

from engine.body.geometry import chain, put, rotation_of
from engine.body.hand import HIGHEST, LOWEST, TRACKED_HAND, HandShape, bone_frames, hand_points
from engine.kernel import kernel

ANGLES = 22
# After the angles: a small turn of the whole hand, its size, and the stretch of the tracker's z.
TURN, SIZE, STRETCH, UNKNOWNS = 22, 25, 26, 27
USUAL_STRETCH = 1.6
DEPTH_WEIGHT = 0.45
# The tracker is least sure of joints that lie inside the palm.
POINT_WEIGHTS = np.array([0.9, 0.5, 0.7, 1.0, 1.4] + [1.0, 1.0, 1.0, 1.2] * 4)
RESIDUALS = 63 + 4 + 2 * ANGLES + 12 + 2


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
        tip, fitted, tracked = 8 + 4 * finger, 0.0, 0.0
        for axis in range(3):
            fitted += (points[tip, axis] - points[4, axis]) ** 2
            tracked += (seen[tip, axis] - seen[4, axis]) ** 2
        tracked = np.sqrt(tracked) / size
        # A pinch must close, and the tracker leaves a gap between fingertips that touch.
        out[63 + finger] = (
            1.5 * np.exp(-((tracked / 0.28) ** 4)) * (np.sqrt(fitted) - 0.6 * tracked)
        )

        first = 6 + 4 * finger
        knuckle, spread, middle, last = unknowns[first : first + 4]
        row = 67 + 2 * ANGLES + 3 * finger
        out[row] = 0.25 * (last - 0.62 * middle)
        out[row + 1] = 0.3 * max(knuckle - 0.5, 0.0) * (spread - 0.04 * (1 - finger))
        out[row + 2] = 0.0 if finger == 0 else 0.03 * (knuckle - unknowns[first - 4])
    for i in range(ANGLES):
        out[67 + i] = 3 * (max(unknowns[i] - HIGHEST[i], 0.0) + min(unknowns[i] - LOWEST[i], 0.0))
        out[67 + ANGLES + i] = prior[1, i] * (unknowns[i] - prior[0, i])
    out[-2] = prior[1, ANGLES] * (unknowns[SIZE] - prior[0, ANGLES])
    out[-1] = 0.35 * (unknowns[STRETCH] - USUAL_STRETCH)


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
