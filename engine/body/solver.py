"""Turns a pose into one skeleton's joints."""

from typing import NamedTuple

import numpy as np

from engine import pose as layout
from engine.body.arm import arm_rotations, elbow_of
from engine.body.contact import body_depth, body_overlap, hand_gap, hand_overlap
from engine.body.geometry import (
    along,
    chain,
    clamp,
    length,
    minus,
    plus,
    put,
    rotation_of,
    scaled,
    swing,
    turn,
    unit,
    vector,
)
from engine.body.hand import HIGHEST, LOWEST, NEUTRAL, focus_of, posed_hand
from engine.body.skeleton import (
    ARM_BONES,
    ARMS,
    BONES,
    CHEST,
    CLAVICLE,
    DIGITS,
    EYES,
    FOREARM,
    HAND,
    NECK,
    SKULL,
    UPPER_ARM,
    Skeleton,
)
from engine.kernel import kernel
from engine.pose import ARM_SIZE, FRONT, JOIN, NEAR_FACE, SHRUG, SWIVEL, TOUCH

# Kernels take plain numbers, not slices.
PLACE, ROTATION, FINGERS, FOCUS, SPINE, HEAD, GAZE = (
    getattr(layout, name).start
    for name in ("PLACE", "ROTATION", "FINGERS", "FOCUS", "SPINE", "HEAD", "GAZE")
)
FOREARM_POINTS = 3
LONGEST_JOIN = 0.25  # shoulder widths
HIGHEST_REACH = 0.76  # above the eyes
EYE_RANGE = 0.45  # radians


class Body(NamedTuple):
    rotations: np.ndarray  # (BONES, 3, 3) from the rest pose
    joints: np.ndarray  # (BONES, 3)
    hands: np.ndarray  # (2, 21 + FOREARM_POINTS, 3)


def solve(skeleton: Skeleton, pose: np.ndarray) -> Body:
    body = Body(
        np.empty((BONES, 3, 3)), np.empty((BONES, 3)), np.empty((2, 21 + FOREARM_POINTS, 3))
    )
    _solve(skeleton, pose.astype(float), body)
    return body


@kernel
def _solve(skeleton: Skeleton, pose: np.ndarray, body: Body) -> None:
    _pose_trunk(skeleton, pose, body)
    # Corrections to each hand's place: x and y as the viewer sees them, and depth.
    shifts = np.zeros((2, 3))
    for side in range(2):
        pull = clamp(pose[side * ARM_SIZE + TOUCH], 0.0, 1.0)
        _pose_arm(skeleton, pose, side, shifts, body)
        _clear_body(skeleton, pose, side, pull, shifts, body)
        _keep_in_view(skeleton, pose, side, shifts, body)
    _part_hands(skeleton, pose, shifts, body)
    join = clamp(pose[JOIN], 0.0, 1.0)
    for _ in range(2 if join > 0.01 else 0):
        gap = hand_gap(body.hands[0], body.hands[1], skeleton.width)
        share = 0.5 * join * min(1.0, LONGEST_JOIN * skeleton.width / max(length(gap), 1e-9))
        for side in range(2):
            put(shifts[side], along(shifts[side], gap, share * (1 - 2 * side)))
            _pose_arm(skeleton, pose, side, shifts, body)
            _clear_body(skeleton, pose, side, 0.0, shifts, body)
        _part_hands(skeleton, pose, shifts, body)


@kernel
def _clear_body(
    skeleton: Skeleton, pose: np.ndarray, side: int, pull: float, shifts: np.ndarray, body: Body
) -> None:
    """Lifts a hand out of the body, and by `pull` draws it back onto it."""
    for _ in range(5):
        overlap = body_overlap(skeleton, body.rotations, body.joints, body.hands[side])
        step = max(overlap, pull * max(overlap, -0.5 * skeleton.width))
        if step == 0:
            return
        shifts[side, 2] += step
        pull = 0.0
        _pose_arm(skeleton, pose, side, shifts, body)


@kernel
def _keep_in_view(
    skeleton: Skeleton, pose: np.ndarray, side: int, shifts: np.ndarray, body: Body
) -> None:
    above = left = right = 0.0
    for point in body.hands[side, :21]:
        seen = _at_depth(skeleton.viewer, point, skeleton.chest[2])
        above = max(above, seen[1] - skeleton.joints[EYES, 1] - HIGHEST_REACH * skeleton.width)
        left = max(left, seen[0] - skeleton.chest[0] - skeleton.reach)
        right = max(right, skeleton.chest[0] - seen[0] - skeleton.reach)
    if above + left + right > 0:
        shifts[side, 0] += right - left
        shifts[side, 1] -= above
        _pose_arm(skeleton, pose, side, shifts, body)
        _clear_body(skeleton, pose, side, 0.0, shifts, body)


@kernel
def _part_hands(skeleton: Skeleton, pose: np.ndarray, shifts: np.ndarray, body: Body) -> None:
    front, firmness = 0 if pose[FRONT] >= 0 else 1, min(abs(pose[FRONT]), 1.0)
    before, behind, viewer, width = (
        body.hands[front],
        body.hands[1 - front],
        skeleton.viewer,
        skeleton.width,
    )
    overlap = hand_overlap(before, behind, viewer, width)
    if overlap <= 0:
        return
    if firmness < 0.99:
        # Hands that are changing places go round each other.
        sideways = (1 - firmness) * clamp(
            min(overlap, hand_overlap(behind, before, viewer, width)), 0.0, 0.3 * width
        )
        for side in range(2):
            shifts[side, 0] += sideways * (2 * side - 1)
            _pose_arm(skeleton, pose, side, shifts, body)
    # What the front arm cannot reach, the other gives way for.
    for side in (front, front, 1 - front):
        overlap = firmness * hand_overlap(before, behind, viewer, width)
        if overlap <= 0:
            return
        shifts[side, 2] += overlap if side == front else -overlap
        _pose_arm(skeleton, pose, side, shifts, body)
    _clear_body(skeleton, pose, 1 - front, 0.0, shifts, body)


@kernel
def carried(skeleton: Skeleton, body: Body, bone: int, point: np.ndarray) -> np.ndarray:
    """Where a point of the rest pose goes when it moves with a bone."""
    return plus(body.joints[bone], turn(body.rotations[bone], minus(point, skeleton.joints[bone])))


@kernel
def _pose_trunk(skeleton: Skeleton, pose: np.ndarray, body: Body) -> None:
    spine, head = pose[SPINE : SPINE + 3], pose[HEAD : HEAD + 3]
    put(body.joints[0], skeleton.joints[0])
    for bone in range(SKULL + 1):
        if bone > 0:
            put(body.joints[bone], carried(skeleton, body, bone - 1, skeleton.joints[bone]))
        share = 0.5 if bone == NECK else 1.0 if bone == SKULL else 0.0
        angles = along(scaled(spine, min(bone / CHEST, 1.0) * (1 - share)), head, share)
        put(body.rotations[bone], rotation_of(angles[0], angles[1], angles[2]))
    pitch = clamp(pose[GAZE] - head[0], -EYE_RANGE / 4, EYE_RANGE / 2)
    yaw = clamp(pose[GAZE + 1] - head[1], -EYE_RANGE, EYE_RANGE)
    for eye in range(EYES, EYES + 2):
        put(body.joints[eye], carried(skeleton, body, SKULL, skeleton.joints[eye]))
        put(body.rotations[eye], chain(body.rotations[SKULL], rotation_of(pitch, yaw, 0.0)))


@kernel
def _sided(point: np.ndarray, side: int) -> np.ndarray:
    return vector(point[0] * (1 - 2 * side), point[1], point[2])


@kernel
def _sided_rotation(rotation: np.ndarray, side: int) -> np.ndarray:
    result = rotation.copy()
    for i in range(1, 3):
        result[0, i] *= 1 - 2 * side
        result[i, 0] *= 1 - 2 * side
    return result


@kernel
def _at_depth(viewer: np.ndarray, point: np.ndarray, z: float) -> np.ndarray:
    """Slides a point along the viewer's line of sight, so that it looks unmoved."""
    return along(viewer, minus(point, viewer), (viewer[2] - z) / (viewer[2] - point[2]))


@kernel
def _target(skeleton: Skeleton, arm: np.ndarray, side: int, body: Body) -> np.ndarray:
    viewer, plane = _sided(skeleton.viewer, side), skeleton.chest[2]
    chest = _sided(carried(skeleton, body, CHEST, skeleton.chest), side)
    nose = _sided(carried(skeleton, body, SKULL, skeleton.nose), side)
    near = clamp(arm[NEAR_FACE], 0.0, 1.0)
    seen_chest, seen_nose = _at_depth(viewer, chest, plane), _at_depth(viewer, nose, plane)
    seen = along(seen_chest, minus(seen_nose, seen_chest), near)
    magnified = (viewer[2] - plane) / (viewer[2] - skeleton.joints[EYES, 2])
    for i in range(2):
        seen[i] += arm[PLACE + i] * (
            (1 - near) * skeleton.width + near * skeleton.face_unit[i] * magnified
        )
    return _at_depth(viewer, seen, chest[2] + arm[PLACE + 2] * skeleton.width)


@kernel
def _pose_arm(
    skeleton: Skeleton, pose: np.ndarray, side: int, shifts: np.ndarray, body: Body
) -> None:
    arm, shift = pose[side * ARM_SIZE : (side + 1) * ARM_SIZE], _sided(shifts[side], side)
    limb, first = skeleton.limbs[side], ARMS + side * ARM_BONES
    viewer, width = _sided(skeleton.viewer, side), skeleton.width
    angles = np.empty(len(LOWEST))
    for i in range(len(angles)):
        angles[i] = clamp(arm[FINGERS + i], LOWEST[i], HIGHEST[i])
    frames, points = posed_hand(angles, limb.hand)

    target = _target(skeleton, arm, side, body)
    target = _at_depth(viewer, plus(target, vector(shift[0], shift[1], 0.0)), target[2] + shift[2])
    hand = chain(rotation_of(arm[ROTATION], arm[ROTATION + 1], arm[ROTATION + 2]), NEUTRAL.copy())
    hand = chain(swing(vector(0.0, 0.0, 1.0), minus(viewer, target)), hand)
    focus = turn(hand, focus_of(points, arm[FOCUS : FOCUS + 6]))

    # The collarbone follows a hand that goes high, or far across.
    clavicle = _sided(carried(skeleton, body, CHEST, skeleton.joints[first + CLAVICLE]), side)
    offset = scaled(minus(minus(target, focus), clavicle), 1 / width)
    lift = arm[SHRUG] - 0.16 + 0.22 * clamp(offset[1] + 0.4, 0.0, 1.5)
    ahead = 0.25 * clamp(offset[0] + 0.3, 0.0, 1.0) + 0.2 * clamp(offset[2] - 0.8, 0.0, 1.0)
    collar = chain(_sided_rotation(body.rotations[CHEST], side), rotation_of(0.0, ahead, -lift))
    shoulder = plus(clavicle, turn(collar, minus(limb.joints[UPPER_ARM], limb.joints[CLAVICLE])))

    upper = length(minus(limb.joints[FOREARM], limb.joints[UPPER_ARM]))
    fore = length(minus(limb.joints[HAND], limb.joints[FOREARM]))
    wrist = _within_reach(viewer, shoulder, target, focus, 0.985 * (upper + fore), 0.4 * width)
    swivel = arm[SWIVEL]
    elbow = elbow_of(shoulder, wrist, upper, fore, swivel)
    for _ in range(6):
        depth = body_depth(skeleton, body.rotations, body.joints, _sided(elbow, side))
        if depth <= 0:
            break
        swivel += min(0.7 * depth / width, 0.15)
        elbow = elbow_of(shoulder, wrist, upper, fore, swivel)

    rotations = arm_rotations(limb, shoulder, elbow, wrist, hand)
    put(rotations[CLAVICLE], collar)
    for i in range(21):
        put(body.hands[side, i], _sided(plus(wrist, turn(hand, points[i])), side))
    for i in range(FOREARM_POINTS):
        put(
            body.hands[side, 21 + i],
            _sided(along(wrist, minus(elbow, wrist), 0.15 * (i + 1)), side),
        )
    for bone in range(ARM_BONES):
        if bone >= DIGITS:
            digit = bone - DIGITS
            put(rotations[bone], chain(chain(hand, frames[digit]), limb.unbind[bone]))
            joint = body.hands[side, 1 + digit + digit // 3]
        elif bone == HAND:
            joint = _sided(wrist, side)
        else:
            joint = _sided(elbow if bone >= FOREARM else shoulder if bone else clavicle, side)
        put(body.joints[first + bone], joint)
        put(body.rotations[first + bone], _sided_rotation(rotations[bone], side))


@kernel
def _within_reach(
    viewer: np.ndarray,
    shoulder: np.ndarray,
    target: np.ndarray,
    focus: np.ndarray,
    reach: float,
    least_depth: float,
) -> np.ndarray:
    """The wrist. Depth is given up first, because the viewer sees it least."""
    offset = minus(minus(target, focus), shoulder)
    depth = np.sqrt(max(reach**2 - offset[0] ** 2 - offset[1] ** 2, least_depth**2))
    if offset[2] > depth:
        offset = minus(
            minus(_at_depth(viewer, target, target[2] + depth - offset[2]), focus), shoulder
        )
    return along(shoulder, unit(offset), min(length(offset), reach))
