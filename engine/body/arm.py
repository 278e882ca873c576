"""Inverse kinematics of a right arm."""

import numpy as np

from engine.body.geometry import (
    about,
    along,
    angle_about,
    chain,
    clamp,
    cross,
    frame_of,
    length,
    minus,
    put,
    swing,
    turn,
    unit,
    vector,
)
from engine.body.skeleton import (
    ARM_BONES,
    FOREARM,
    FOREARM_TWIST,
    HAND,
    UPPER_ARM,
    UPPER_TWIST,
    WRIST_TWIST,
    Limb,
)
from engine.kernel import kernel


@kernel
def elbow_of(
    shoulder: np.ndarray, wrist: np.ndarray, upper: float, fore: float, swivel: float
) -> np.ndarray:
    """At swivel 0 the elbow hangs; a positive swivel lifts it outward."""
    axis = unit(minus(wrist, shoulder))
    reach = clamp(length(minus(wrist, shoulder)), 0.2 * upper, upper + fore)
    centre = (reach * reach + upper * upper - fore * fore) / (2 * reach)
    radius = np.sqrt(max(upper * upper - centre * centre, 1e-6 * upper * upper))
    # Carrying "down" from straight ahead has no singularity in front of the body.
    down = turn(swing(vector(0.0, 0.0, 1.0), axis), vector(0.0, -1.0, 0.0))
    return along(along(shoulder, axis, centre), turn(about(axis, -swivel), down), radius)


@kernel
def forearm_twist(forearm: np.ndarray, hand: np.ndarray) -> float:
    """How far the hand is rolled from thumb-up. Both are frames; positive turns the palm down."""
    axis = forearm[:, 1].copy()
    thumb = turn(swing(hand[:, 1].copy(), axis), hand[:, 0].copy())
    return angle_about(axis, forearm[:, 2].copy(), thumb)


@kernel
def limb_frames(
    shoulder: np.ndarray, elbow: np.ndarray, wrist: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Upper arm and forearm, whose x is the elbow's hinge."""
    upper, fore = minus(elbow, shoulder), minus(wrist, elbow)
    hinge = unit(cross(upper, fore))
    return frame_of(upper, cross(hinge, upper)), frame_of(fore, cross(hinge, fore))


@kernel
def arm_rotations(
    limb: Limb, shoulder: np.ndarray, elbow: np.ndarray, wrist: np.ndarray, hand: np.ndarray
) -> np.ndarray:
    """Rotations from the rest pose, filled in from the upper arm to the hand."""
    rotations = np.empty((ARM_BONES, 3, 3))
    upper, fore = limb_frames(shoulder, elbow, wrist)
    axis = upper[:, 1].copy()
    put(rotations[UPPER_TWIST], chain(upper, limb.unbind[UPPER_TWIST]))
    untwisted = swing(limb.unbind[UPPER_ARM, 1], axis)
    twist = angle_about(axis, turn(untwisted, limb.unbind[UPPER_ARM, 2]), upper[:, 2].copy())
    put(rotations[UPPER_ARM], chain(about(axis, -0.6 * _eased(twist)), rotations[UPPER_TWIST]))

    put(rotations[FOREARM], chain(fore, limb.unbind[FOREARM]))
    put(rotations[HAND], chain(hand, limb.unbind[HAND]))
    axis, twist = fore[:, 1].copy(), forearm_twist(fore, hand)
    put(rotations[FOREARM_TWIST], chain(about(axis, 0.5 * _eased(twist)), rotations[FOREARM]))
    put(rotations[WRIST_TWIST], chain(about(axis, twist), rotations[FOREARM]))
    return rotations


@kernel
def _eased(twist: float) -> float:
    """Falls to zero at a half turn, where a share of the twist would jump from side to side."""
    return twist * clamp((np.pi - abs(twist)) / 0.6, 0.0, 1.0)
