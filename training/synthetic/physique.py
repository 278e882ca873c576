"""Changes a body's build, by stretching the skin about each bone."""

from typing import NamedTuple

import numpy as np

from engine.body import skeleton as bones
from engine.body.geometry import rotation_of
from engine.body.skeleton import BONES, PARENTS, arm_bone
from engine.picture.mesh import Mesh
from training.synthetic.look import Look


class Figure(NamedTuple):
    mesh: Mesh
    joints: np.ndarray  # (BONES, 3)
    tips: np.ndarray  # (2, 5, 3)


def with_build(figure: Figure, look: Look) -> Figure:
    joints, linears = figure.joints, np.tile(np.eye(3), (BONES, 1, 1))
    linears[: bones.CHEST] = np.diag([look.trunk, 1, look.trunk])
    linears[bones.CHEST] = np.diag([look.shoulders, 1, look.trunk])
    linears[bones.NECK] = np.diag([look.head, 1, look.head])
    linears[bones.SKULL : bones.ARMS] *= look.head
    for side in range(2):
        clavicle, upper, fore, hand = (
            arm_bone(side, bone)
            for bone in (bones.CLAVICLE, bones.UPPER_ARM, bones.FOREARM, bones.HAND)
        )
        fall = rotation_of(0.0, 0.0, float(look.slope) * (1 - 2 * side))
        linears[clavicle] = fall @ np.diag([look.shoulders, look.upper_arms, look.upper_arms])
        for first, end, girth in ((upper, fore, look.upper_arms), (fore, hand, look.forearms)):
            linears[first:end] = stretch(joints[end] - joints[first], look.arm_length, girth)
        linears[hand : clavicle + bones.ARM_BONES] *= look.hands
    return reshaped(figure, rejointed(joints, linears), linears)


def rejointed(joints: np.ndarray, linears: np.ndarray) -> np.ndarray:
    """Where the joints go when each bone carries its children."""
    moved = joints.copy()
    for bone in range(1, BONES):
        parent = PARENTS[bone]
        moved[bone] = moved[parent] + linears[parent] @ (joints[bone] - joints[parent])
    return moved


def stretch(axis: np.ndarray, along: float, across: float) -> np.ndarray:
    return across * np.eye(3) + (along - across) * np.outer(axis, axis) / (axis @ axis)


def reshaped(figure: Figure, joints: np.ndarray, linears: np.ndarray) -> Figure:
    """Each bone goes to its new joint, and takes its skin along through its (3, 3) matrix."""
    mesh = figure.mesh
    shifts = joints - np.einsum("bij,bj->bi", linears, figure.joints)
    blended = np.einsum("vk,vkij->vij", mesh.weights, linears[mesh.bones])
    turning = np.linalg.inv(blended).transpose(0, 2, 1)
    turning /= np.linalg.norm(turning @ mesh.points[:, 3:, None], axis=1, keepdims=True) + 1e-12

    def carried(values: np.ndarray, vertices: np.ndarray | slice) -> np.ndarray:
        halves = blended[vertices] @ values[:, :3, None], turning[vertices] @ values[:, 3:, None]
        return np.hstack(halves, dtype=np.float32)[..., 0].copy()

    points = carried(mesh.points, slice(None))
    points[:, :3] += np.einsum("vk,vki->vi", mesh.weights, shifts[mesh.bones])
    offsets = carried(mesh.shape_offsets, mesh.shape_vertices)
    tips = np.einsum("sdij,sdj->sdi", linears[bones.LAST_DIGITS], figure.tips)
    tips += shifts[bones.LAST_DIGITS]
    return Figure(mesh._replace(points=points, shape_offsets=offsets), joints, tips)
