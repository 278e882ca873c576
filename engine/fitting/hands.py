"""Finger angles and rotation of one hand, over a whole clip."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from engine.body.hand import FIST, HIGHEST, LOWEST, NEUTRAL, PALM, TRACKED_HAND
from engine.fitting.hand_solver import ANGLES, SIZE, STRETCH, UNKNOWNS, USUAL_STRETCH, refine
from engine.fitting.series import present, ramp, resample, smooth, steady
from engine.pose import RELAXED_FINGERS
from engine.rates import FPS

PALM_POINTS = np.vstack([np.zeros(3), TRACKED_HAND.bases[1:]])
LONGEST_FLIP = 30  # frames
WRIST_SPEED = 6.5  # radians a second
FLIP_SECONDS = 0.18  # of good frames, to believe each radian beyond that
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
    kept = _unflipped(times[found], rotations, _trust(costs), np.median(np.diff(times)))
    found[found] = kept
    seen, unknowns, rotations, costs = seen[kept], unknowns[kept], rotations[kept], costs[kept]

    # A sign holds a shape or two, so each frame is fitted again near what its neighbours show.
    stiffness = (len(times) / max(times[-1] - times[0], 1e-3) / FPS) ** 2
    for pull in (0.15, 0.3):
        trust = _trust(costs)
        angles = _steady_angles(unknowns[:, :ANGLES], trust, stiffness)
        sizes = smooth(times[found], unknowns[:, SIZE], 0.1)
        expected, pulls = _clear_shapes(angles, pull)
        for frame, size in enumerate(sizes):
            unknowns[frame, :ANGLES] = expected[frame]
            prior = np.array([[*expected[frame], size], [*pulls[frame], 1.5]])
            # A thumb that starts inside a closing fist cannot find its way out.
            across = np.append(FIST[:6], unknowns[frame, 6:])
            starts = [(start, rotations[frame].copy()) for start in (unknowns[frame], across)]
            unknowns[frame], rotations[frame], costs[frame] = _best(starts, seen[frame], prior, 6)
    angles = np.clip(_steady_angles(unknowns[:, :ANGLES], trust, stiffness), LOWEST, HIGHEST)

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
        fits.append(_best(starts, points, prior, 14))
    unknowns, rotations, costs = map(np.array, zip(*fits, strict=True))
    return unknowns, rotations, costs


def _trust(costs: np.ndarray) -> np.ndarray:
    return 1 / (1 + (costs / (1.5 * np.median(costs))) ** 2)


def _unflipped(
    times: np.ndarray, rotations: np.ndarray, trust: np.ndarray, step: float
) -> np.ndarray:
    """Which frames to keep. The tracker can take a palm for the back of the hand for a moment.

    The best chain of frames earns their time, and pays for each turn too quick for a wrist.
    """
    worth, previous = step * (0.3 + trust), np.full(len(times), -1)
    for frame in range(1, len(times)):
        earlier = np.arange(max(frame - LONGEST_FLIP, 0), frame)
        cosines = (np.einsum("kij,ij->k", rotations[earlier], rotations[frame]) - 1) / 2
        possible = np.minimum(0.45 + WRIST_SPEED * (times[frame] - times[earlier]), 1.7)
        totals = worth[earlier] - FLIP_SECONDS * np.maximum(
            np.arccos(np.clip(cosines, -1, 1)) - possible, 0
        )
        if totals.max() > 0:
            worth[frame], previous[frame] = worth[frame] + totals.max(), earlier[np.argmax(totals)]
    kept, frame = np.zeros(len(times), bool), int(np.argmax(worth))
    while frame >= 0:
        kept[frame], frame = True, previous[frame]
    return kept | (kept.sum() < 2)


def _best(
    starts: list[tuple[np.ndarray, np.ndarray]], seen: np.ndarray, prior: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray, float]:
    tries = [(*start, refine(*start, seen, prior, steps)) for start in starts]
    return min(tries, key=lambda attempt: attempt[2])


def _unknowns(angles: np.ndarray) -> np.ndarray:
    unknowns = np.zeros(UNKNOWNS)
    unknowns[:ANGLES], unknowns[STRETCH] = angles, USUAL_STRETCH
    return unknowns


def _steady_angles(angles: np.ndarray, trust: np.ndarray, stiffness: float) -> np.ndarray:
    return np.hstack([steady(angles[:, digit], trust, 0.6 * stiffness) for digit in DIGITS])


def _clear_shapes(angles: np.ndarray, pull: float) -> tuple[np.ndarray, np.ndarray]:
    """The angles to expect, and how firmly.

    Signers' fingers are mostly quite closed or quite straight. The tracker draws a closed finger,
    whose tip it cannot see, as a loosely curled one.
    """
    expected, pulls = angles.copy(), np.full_like(angles, pull)
    curls = angles[:, 6::4] + angles[:, 8::4]
    # Beside a finger that stands out, a half-curled one is meant to be out of the way.
    contrast = ramp(curls.min(axis=1, keepdims=True), 1.1, 0.7)
    # So are all four when they are folded at the knuckles and not flat: a fist seen end-on.
    folded = ramp(angles[:, 6::4].min(axis=1), 0.9, 1.1) * ramp(
        angles[:, 8::4].mean(axis=1), 0.45, 0.65
    )
    contrast = np.maximum(contrast, 2 * folded[:, None])
    for digit in DIGITS[1:]:
        finger, firmness = expected[:, digit], pulls[:, digit]
        knuckle, middle = finger[:, :1].copy(), finger[:, 2:3].copy()
        closed = ramp(knuckle + middle + 0.25 * contrast, 1.9, 2.25) * ramp(knuckle, 0.4, 0.7)
        closed *= ramp(middle + 0.45 * contrast, 0.65, 0.9)
        finger += closed * (FIST[digit] - finger)
        straight = ramp(middle, 0.4, 0.2) * (1 - closed)
        finger[:, 2:] *= 1 - straight
        firmness += 0.6 * closed
        firmness[:, 2:] += 0.4 * straight
    pulls[:, :6] *= 1 - 0.7 * ramp(curls[:, :2].max(axis=1, keepdims=True), 1.9, 2.3)
    return expected, pulls


def _rotation_vectors(rotations: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Continuous over the clip, even where the hand passes a half turn from neutral."""
    quaternions = Rotation.from_matrix(rotations @ NEUTRAL.T).as_quat()
    typical = np.linalg.eigh((quaternions.T * trust) @ quaternions)[1][:, -1]
    quaternions *= np.where(quaternions @ typical * typical[3] < 0, -1, 1)[:, None]
    sines = np.linalg.norm(quaternions[:, :3], axis=1, keepdims=True)
    return quaternions[:, :3] * 2 * np.arctan2(sines, quaternions[:, 3:]) / np.maximum(sines, 1e-9)
