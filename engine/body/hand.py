"""A right hand from 22 angles, in its own axes: x to the thumb's side, y along the fingers,
z out of the palm. Its 21 points are MediaPipe's: the wrist, then four a digit.

The thumb's angles are flexion, spread and twist at its base, flexion and spread at the knuckle,
and flexion at the tip. A finger's are flexion and spread at the knuckle, then two flexions.
"""

from typing import NamedTuple

import numpy as np

from engine.body.geometry import (
    along,
    chain,
    dot,
    minus,
    plus,
    put,
    rotation_of,
    scaled,
    swing,
    turn,
    vector,
)
from engine.kernel import kernel

WRIST, KNUCKLE, THUMB_TIP = 0, 9, 4
TIPS = (4, 8, 12, 16, 20)
PALM = [0, 5, 9, 13, 17]
FOCUS_POINTS = (*TIPS, WRIST)
THUMB_PAD = np.array([-1, 0, 0.25])  # where the thumb's pad faces, in an open hand

LOWEST = np.array([-0.9, -0.8, -0.5, -0.35, -0.3, -0.5] + [-0.4, -0.42, -0.08, -0.12] * 4)
HIGHEST = np.array([0.95, 0.8, 0.7, 1.15, 0.3, 1.45] + [1.6, 0.5, 1.9, 1.35] * 4)
# The thumb lies across the fingers, which lean together.
FIST = np.array(
    [0.33, -0.24, -0.14, 0.8, 0.1, 0.73]
    + [a for f in range(4) for a in (1.42, 0.06 * (1 - f), 1.75, 1.05)]
)


def axes(y: np.ndarray, toward_z: np.ndarray) -> np.ndarray:
    """`frame_of` without the compiler, for constants made on import."""
    x = np.cross(y, toward_z)
    frame = np.column_stack([x, y, np.cross(x, y)])
    return frame / np.linalg.norm(frame, axis=0)


THUMB_BASE = axes(np.array([0.55, 0.7, 0.45]), THUMB_PAD)
# The middle of what an arm can do: rotation vectors from here blend the way that a wrist turns.
NEUTRAL = axes(np.array([0.4, 0.55, 0.75]), np.array([1.0, -0.3, 0.0]))


class HandShape(NamedTuple):
    bases: np.ndarray  # (5, 3) the first joint of each digit
    lengths: np.ndarray  # (5, 3)


# The median hand as the tracker sees it, in palm lengths. Finger angles are fitted to this one.
TRACKED_HAND = HandShape(
    np.array(
        [
            (0.25, 0.3, 0.16),
            (0.25, 1.02, 0.035),
            (0, 1, 0),
            (-0.25, 0.94, 0.005),
            (-0.48, 0.86, 0.04),
        ]
    ),
    np.array(
        [
            (0.44, 0.36, 0.3),
            (0.52, 0.3, 0.26),
            (0.56, 0.33, 0.26),
            (0.51, 0.3, 0.24),
            (0.4, 0.22, 0.2),
        ]
    ),
)


@kernel
def bone_frames(angles: np.ndarray) -> np.ndarray:
    """(15, 3, 3): each bone runs along its y and curls toward its z."""
    frames = np.empty((15, 3, 3))
    frame = chain(
        chain(THUMB_BASE.copy(), _knuckle(angles[0], angles[1])), rotation_of(0.0, angles[2], 0.0)
    )
    put(frames[0], frame)
    put(frames[1], chain(frames[0], _knuckle(angles[3], angles[4])))
    put(frames[2], chain(frames[1], rotation_of(angles[5], 0.0, 0.0)))
    for finger in range(4):
        first, bone = 6 + 4 * finger, 3 + 3 * finger
        put(frames[bone], _knuckle(angles[first], angles[first + 1]))
        for joint in range(1, 3):
            bend = rotation_of(angles[first + 1 + joint], 0.0, 0.0)
            put(frames[bone + joint], chain(frames[bone + joint - 1], bend))
    return frames


@kernel
def _knuckle(flexion: float, spread: float) -> np.ndarray:
    return chain(rotation_of(flexion, 0.0, 0.0), rotation_of(0.0, 0.0, spread))


@kernel
def hand_points(frames: np.ndarray, shape: HandShape) -> np.ndarray:
    points = np.zeros((21, 3))
    for digit in range(5):
        first = 1 + 4 * digit
        put(points[first], shape.bases[digit])
        for bone in range(3):
            for i in range(3):
                step = frames[3 * digit + bone, i, 1] * shape.lengths[digit, bone]
                points[first + bone + 1, i] = points[first + bone, i] + step
    return points


@kernel
def posed_hand(angles: np.ndarray, shape: HandShape) -> tuple[np.ndarray, np.ndarray]:
    """Frames and points of a signer's hand, whose thumb meets what the tracked hand's meets."""
    frames = bone_frames(angles)
    tracked = hand_points(frames, HandShape(TRACKED_HAND.bases.copy(), TRACKED_HAND.lengths.copy()))
    points = hand_points(frames, shape)
    palm = shape.bases[2, 1]
    target, total, nearest = vector(0.0, 0.0, 0.0), 0.0, 9.0
    for other in range(5, 21):
        offset = minus(tracked[THUMB_TIP], tracked[other])
        nearest = min(nearest, dot(offset, offset))
        weight = 1 / (0.01 + dot(offset, offset)) ** 2
        target = along(target, along(points[other], offset, palm), weight)
        total += weight
    # A thumb that is far from the fingers keeps its direction instead.
    pull = np.exp(-nearest / 0.5)
    target = along(points[THUMB_TIP], minus(scaled(target, 1 / total), points[THUMB_TIP]), pull)
    for step in range(7):
        joint = step % 2
        pivot = points[1 + joint]
        correction = swing(minus(points[THUMB_TIP], pivot), minus(target, pivot))
        for bone in range(joint, 3):
            put(frames[bone], chain(correction, frames[bone]))
            put(points[bone + 2], plus(pivot, turn(correction, minus(points[bone + 2], pivot))))
    return frames, points


@kernel
def focus_of(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The point of the hand that a pose places."""
    focus = points[KNUCKLE].copy()
    for i in range(len(FOCUS_POINTS)):
        focus = along(focus, minus(points[FOCUS_POINTS[i]], points[KNUCKLE]), weights[i])
    return focus
