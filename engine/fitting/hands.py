"""Finger angles and rotation of one hand, over a whole clip."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from engine.body.hand import HIGHEST, LOWEST, NEUTRAL, TRACKED_HAND
from engine.fitting.hand_solver import ANGLES, SIZE, STRETCH, UNKNOWNS, USUAL_STRETCH, refine
from engine.fitting.series import present, resample, smooth, steady
from engine.pose import FPS, RELAXED_FINGERS

PALM = [0, 5, 9, 13, 17]
PALM_POINTS = np.vstack([np.zeros(3), TRACKED_HAND.bases[1:]])
CLOSED_FINGER = np.array([1.5, 0.0, 1.8, 1.1])
FIST = np.concatenate([[0.4, 0.2, 0.2, 0.6, 0, 0.5], np.tile(CLOSED_FINGER, 4)])
DIGITS = [slice(0, 6), *(slice(first, first + 4) for first in range(6, ANGLES, 4))]
WEAK_PULL = np.array([0.06, 0.06, 0.2, 0.08, 0.25, 0.05] + [0.025, 0.08, 0.025, 0.025] * 4)


@dataclass
class HandFit:
    angles: np.ndarray  # (frames, 22)
    rotations: np.ndarray  # (frames, 3) as a pose holds them
    sizes: np.ndarray  # (frames,) the logarithm of the palm's apparent length
    trust: np.ndarray  # (frames,) 0 where the hand was not found


def fit_hand(times: np.ndarray, points: np.ndarray) -> HandFit:
    """From (frames, 21, 3) points of a right hand, with gaps."""
    found = present(points)
    seen = points[found] - points[found].mean(axis=1, keepdims=True)
    palm = np.linalg.norm((seen[:, PALM[1:]] - seen[:, :1]) * (1, 1, USUAL_STRETCH), axis=2)
    seen /= np.median(palm)
    unknowns, rotations, costs = _fit_each_frame(seen)

    # A sign holds a shape or two, so each frame is fitted again near what its neighbours show.
    stiffness = (len(times) / max(times[-1] - times[0], 1e-3) / FPS) ** 2
    for pull in (0.15, 0.3):
        trust = 1 / (1 + (costs / (1.5 * np.median(costs))) ** 2)
        angles = _steady_angles(unknowns[:, :ANGLES], trust, stiffness)
        sizes = smooth(times[found], unknowns[:, SIZE], 0.1)
        for frame, expected in enumerate(np.column_stack([angles, sizes])):
            unknowns[frame, :ANGLES] = expected[:ANGLES]
            prior = np.array([expected, [*np.full(ANGLES, pull), 1.5]])
            costs[frame] = refine(unknowns[frame], rotations[frame], seen[frame], prior, 5)
    angles = _close_fingers(_steady_angles(unknowns[:, :ANGLES], trust, stiffness))

    all_trust = np.zeros(len(times))
    all_trust[found] = trust
    turns = steady(_rotation_vectors(rotations, trust), trust, 0.15 * stiffness)
    return HandFit(
        smooth(times, resample(times[found], angles, times), 0.025),
        smooth(times, resample(times[found], turns, times), 0.03),
        resample(times[found], sizes, times),
        all_trust,
    )


def _fit_each_frame(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    prior = np.array([[*RELAXED_FINGERS, 0], [*WEAK_PULL, 1.0]])
    fits: list[tuple[np.ndarray, np.ndarray, float]] = []
    for points in seen:
        palm = points[PALM] * (1, 1, USUAL_STRETCH)
        aligned = Rotation.align_vectors(
            palm - palm.mean(axis=0), PALM_POINTS - PALM_POINTS.mean(axis=0)
        )
        starts = [
            (_unknowns(angles), aligned[0].as_matrix().copy()) for angles in (RELAXED_FINGERS, FIST)
        ]
        starts += [(unknowns.copy(), rotation.copy()) for unknowns, rotation, _ in fits[-1:]]
        tries = [(*start, refine(*start, points, prior, 14)) for start in starts]
        fits.append(min(tries, key=lambda attempt: attempt[2]))
    unknowns, rotations, costs = map(np.array, zip(*fits, strict=True))
    return unknowns, rotations, costs


def _unknowns(angles: np.ndarray) -> np.ndarray:
    unknowns = np.zeros(UNKNOWNS)
    unknowns[:ANGLES], unknowns[STRETCH] = angles, USUAL_STRETCH
    return unknowns


def _steady_angles(angles: np.ndarray, trust: np.ndarray, stiffness: float) -> np.ndarray:
    return np.hstack([steady(angles[:, digit], trust, 0.6 * stiffness) for digit in DIGITS])


def _close_fingers(angles: np.ndarray) -> np.ndarray:
    """The tracker draws a closed finger, which it cannot see, as a loosely curled one."""
    return np.clip(angles, LOWEST, HIGHEST)


def _rotation_vectors(rotations: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Continuous over the clip, even where the hand passes a half turn from neutral."""
    quaternions = Rotation.from_matrix(rotations @ NEUTRAL.T).as_quat()
    typical = np.linalg.eigh((quaternions.T * trust) @ quaternions)[1][:, -1]
    quaternions *= np.where(quaternions @ typical * typical[3] < 0, -1, 1)[:, None]
    sines = np.linalg.norm(quaternions[:, :3], axis=1, keepdims=True)
    return quaternions[:, :3] * 2 * np.arctan2(sines, quaternions[:, 3:]) / np.maximum(sines, 1e-9)
