"""One person's proportions: joints in the rest pose, and what the solver derives from them."""

from typing import NamedTuple

import numpy as np

from engine.body.hand import THUMB_PAD, HandShape, axes

HIPS, SPINE_LOW, SPINE_MIDDLE, CHEST, NECK, SKULL, EYES = range(7)
ARMS = 8
# Within one arm. Twist bones spread a turn along the limb, which keeps the skin from pinching.
CLAVICLE, UPPER_ARM, UPPER_TWIST, FOREARM, FOREARM_TWIST, WRIST_TWIST, HAND, DIGITS = range(8)
ARM_BONES = 22
BONES = ARMS + 2 * ARM_BONES

_DIGIT_PARENTS = [
    HAND if joint == 0 else DIGITS + 3 * digit + joint - 1
    for digit in range(5)
    for joint in range(3)
]
PARENTS = [HIPS, *range(SKULL + 1), SKULL] + [
    bone
    for first in (ARMS, ARMS + ARM_BONES)
    for bone in (CHEST, *(first + p for p in (*range(HAND), *_DIGIT_PARENTS)))
]
LAST_DIGITS = ARMS + DIGITS + 2 + np.add.outer((0, ARM_BONES), 3 * np.arange(5))
# For each bone. An arm starts at the shoulder.
_WITHIN_ARM = np.append(np.full(ARMS, -1), np.tile(np.arange(ARM_BONES), 2))
IN_ARM, IN_HAND = _WITHIN_ARM >= UPPER_ARM, _WITHIN_ARM >= HAND
IN_HEAD, IN_EYE = (np.isin(np.arange(BONES), range(first, ARMS)) for first in (SKULL, EYES))

MIRROR = np.array([-1.0, 1.0, 1.0])
SURFACE_CELLS = 96
SURFACE_CELL = 1 / 28  # shoulder widths

# Where the tracker sees the shoulders, against the joints; measured on renders.
SHOULDER_SPREAD = 1.01
SHOULDER_RISE = -0.03
VIEWER_DISTANCE = 6.0  # shoulder widths
USUAL_NOSE = np.array([0, 0.58, 0])  # as seen from the front, from the chest
# An average adult's shoulder width in eye distances, and in heights from the eyes to the chin.
FACE_SCALE = np.array([5.6, 3.1])


class Limb(NamedTuple):
    """An arm at rest. The left one is mirrored."""

    joints: np.ndarray  # (ARM_BONES, 3)
    unbind: np.ndarray  # (ARM_BONES, 3, 3) from the model's axes to each bone's own
    hand: HandShape


class Skeleton(NamedTuple):
    joints: np.ndarray  # (BONES, 3)
    limbs: tuple[Limb, Limb]
    chest: np.ndarray  # between the shoulders
    nose: np.ndarray
    viewer: np.ndarray
    width: float  # between the shoulders
    face_unit: np.ndarray  # the width that this face implies, across and down
    surfaces: np.ndarray  # (2, cells, cells) how far forward torso and head reach, around `chest`
    reach: float = np.inf  # how far to the side a hand stays in the picture


def arm_bone(side: int, bone: int) -> int:
    return ARMS + side * ARM_BONES + bone


def shoulder_line(joints: np.ndarray) -> tuple[np.ndarray, float]:
    right, left = joints[arm_bone(0, UPPER_ARM)], joints[arm_bone(1, UPPER_ARM)]
    width = SHOULDER_SPREAD * float(np.linalg.norm(right - left))
    return (right + left) / 2 + (0, SHOULDER_RISE * width, 0), width


def build_skeleton(arrays: dict[str, np.ndarray]) -> Skeleton:
    """From `joints`, `fingertips` (2, 5, 3), `nose`, `chin` and `surfaces`."""
    joints, tips, nose, chin, surfaces = (
        arrays[name].astype(float) for name in ("joints", "fingertips", "nose", "chin", "surfaces")
    )
    chest, width = shoulder_line(joints)
    eyes = joints[EYES : EYES + 2]
    face = np.array([np.linalg.norm(eyes[0] - eyes[1]), eyes[:, 1].mean() - chin[1]])
    right, left = joints[ARMS:].reshape(2, ARM_BONES, 3)
    limbs = _limb(right.copy(), tips[0]), _limb(left * MIRROR, tips[1] * MIRROR)
    viewer = chest + np.array([0, 0.25, VIEWER_DISTANCE]) * width
    return Skeleton(joints, limbs, chest, nose, viewer, width, face * FACE_SCALE, surfaces)


def _limb(joints: np.ndarray, tips: np.ndarray) -> Limb:
    digits = np.concatenate([joints[DIGITS:].reshape(5, 3, 3), tips[:, None]], axis=1)
    bones = np.diff(digits, axis=1)
    forward = digits[2, 0] - joints[HAND]
    palm = axes(forward, np.cross(digits[1, 0] - digits[4, 0], forward))
    frames = np.tile(np.eye(3), (ARM_BONES, 1, 1))
    # Elbows bend toward the viewer in the rest pose.
    frames[UPPER_ARM:FOREARM] = axes(joints[FOREARM] - joints[UPPER_ARM], np.eye(3)[2])
    frames[FOREARM:HAND] = axes(joints[HAND] - joints[FOREARM], np.eye(3)[2])
    frames[HAND] = palm
    for index, bone in enumerate(bones.reshape(15, 3)):
        pad = palm @ THUMB_PAD if index < 3 else np.cross(palm[:, 0], bone)
        frames[DIGITS + index] = axes(bone, pad)
    hand = HandShape((digits[:, 0] - joints[HAND]) @ palm, np.linalg.norm(bones, axis=2))
    return Limb(joints, frames.transpose(0, 2, 1).copy(), hand)
