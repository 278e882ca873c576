"""Moves a tracked pose until its drawing lies on the frame, by Gauss-Newton steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from engine import pose as layout
from engine.body import skeleton as bones
from engine.body.hand import HIGHEST, LOWEST
from engine.picture.guide import Guide
from engine.picture.proxy import Proxy
from engine.pose import FACE, POSE_SIZE, arms, face_index
from training.dataset import Window
from training.person.proportions import with_limbs
from training.signer.pulls import pulls
from training.synthetic.simplify import with_vertices

NUDGE = 0.01
CLUSTER = 0.1  # shoulder widths; vertices this close move as one. Half that on hands and face.
EXPRESSIONS = ("jawOpen", "mouthSmile", "mouthPucker", "eyeBlink", "browInnerUp", "browDown")
# The weight of one landmark against the pictures' pulls, and the miss in pixels that halves it.
FACE_WEIGHT, HAND_WEIGHT, ELBOW_WEIGHT, MISS = 0.002, 0.05, 0.008, 4.0
LIMBS, LIMB_STIFFNESS = 3, 300
LIMB_EAGERNESS = 1.5  # damped poses resist more than free ones, so the plain step falls short
_ELBOWS = [bones.arm_bone(side, bones.FOREARM) for side in range(2)]
MARK_WEIGHTS = np.concatenate([np.full(42, HAND_WEIGHT), np.full(2, ELBOW_WEIGHT)])
MARK_WEIGHTS[[0, 1, 21, 22]] *= 0.3  # the tracker's wrist is not where the joint is


@dataclass
class Sighting:
    """One frame, with its landmarks in its own pixels: the face's, both hands' and the elbows'."""

    frame: np.ndarray
    known: Window
    marks: np.ndarray
    tracked: np.ndarray  # the pose fitted to the landmarks alone
    pose: np.ndarray
    shift: np.ndarray  # pixels that the frame moves, since a pose cannot step or crouch

    def shifted(self, picture: np.ndarray, quality: int = cv2.INTER_LINEAR) -> np.ndarray:
        move = np.column_stack([np.eye(2), self.shift])
        return cv2.warpAffine(
            picture, move, picture.shape[1::-1], flags=quality, borderMode=cv2.BORDER_REPLICATE
        )


def _freedoms() -> tuple[np.ndarray, np.ndarray]:
    """Directions in which a pose may move, and how far along each it usually has to."""
    spreads = np.zeros(POSE_SIZE)
    arm = arms(spreads)
    arm[:, layout.PLACE], arm[:, layout.ROTATION], arm[:, layout.FINGERS] = 0.25, 0.4, 0.22
    arm[:, layout.SWIVEL], arm[:, layout.SHRUG] = 0.5, 0.15
    spreads[layout.SPINE], spreads[layout.HEAD] = (0.05, 0.08, 0.1), 0.2
    faces = [np.isin(np.arange(POSE_SIZE), face_index(name)) for name in EXPRESSIONS]
    directions = np.vstack([np.eye(POSE_SIZE)[spreads > 0], faces])
    return directions, np.append(spreads[spreads > 0], [0.15] * len(faces))


DIRECTIONS, SPREADS = _freedoms()


def mark_pulls(misses: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """Landmarks as pulls. One that was not found has none."""
    trust = np.nan_to_num(weights / (1 + np.square(misses).sum(axis=1) / MISS**2) ** 0.5)
    sides = np.concatenate(
        [np.broadcast_to(np.eye(2), (len(misses), 2, 2)), np.nan_to_num(misses)[..., None]], 2
    )
    return trust[:, None, None] * sides


class Refiner:
    def __init__(self, guide: Guide, face_vertices: np.ndarray) -> None:
        self.guide, self.canvas, mesh = guide, guide.canvas(), guide.proxy.mesh
        owners = mesh.bones[:, :1]
        sizes = CLUSTER * guide.proxy.skeleton.width / (1 + (bones.IN_HAND | bones.IN_HEAD)[owners])
        cells = np.hstack([np.floor(mesh.points[:, :3] / sizes), owners])
        _, first, cluster = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        used = np.union1d(first, face_vertices)
        self._probes = replace(guide.proxy, mesh=with_vertices(mesh, used))
        self._probe_of, self._face = (
            np.searchsorted(used, first[cluster]),
            np.searchsorted(used, face_vertices),
        )

    def refine(self, sighting: Sighting, steps: Sequence[int], colour: float) -> None:
        """A step of 0 uses the landmarks alone."""
        for step in steps:
            change = np.linalg.solve(*self._equations(sighting, step, colour, []))
            pose = sighting.pose + np.clip(change[:-2], -SPREADS, SPREADS) @ DIRECTIONS
            fingers = arms(pose)[:, layout.FINGERS]
            fingers[:] = np.clip(fingers, LOWEST, HIGHEST - 2 * NUDGE)
            pose[FACE] = np.clip(pose[FACE], 0, 1 - 2 * NUDGE)
            sighting.pose, sighting.shift = pose.astype(np.float32), sighting.shift + change[-2:]

    def limb_factors(self, sightings: list[Sighting], step: int, colour: float) -> np.ndarray:
        """How the upper arms, forearms and hands should grow, with each pose free to follow."""
        nudged = [with_limbs(self._probes, 1 + NUDGE * limb) for limb in np.eye(LIMBS)]
        normal, wanted = LIMB_STIFFNESS * np.eye(LIMBS), np.zeros(LIMBS)
        for sighting in sightings:
            matrix, side = self._equations(sighting, step, colour, nudged)
            following = np.linalg.solve(matrix[:-LIMBS, :-LIMBS], matrix[:-LIMBS, -LIMBS:]).T
            normal += matrix[-LIMBS:, -LIMBS:] - following @ matrix[:-LIMBS, -LIMBS:]
            wanted += side[-LIMBS:] - following @ side[:-LIMBS]
        return 1 + np.clip(LIMB_EAGERNESS * np.linalg.solve(normal, wanted), -0.08, 0.08)

    def _equations(
        self, sighting: Sighting, step: int, colour: float, others: list[Proxy]
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the pose's directions, the shift, and the way to each of the other proxies."""
        pose = sighting.pose
        places = _places(self._probes, pose)
        found = self._pulls(sighting, places, step, colour)
        used = np.flatnonzero(found[:, 0, 0] + found[:, 1, 1] > 1e-5)
        moved = [_places(self._probes, pose + NUDGE * direction) for direction in DIRECTIONS]
        moved += [places - NUDGE * axis for axis in np.eye(2, dtype=np.float32)]
        moved += [_places(other, pose) for other in others]
        # A nudge that tips a hand past a contact says nothing of its neighbourhood.
        slopes = np.clip((np.array(moved)[:, used] - places[used]) / NUDGE, -400, 400)
        jacobian = np.ascontiguousarray(slopes.transpose(1, 2, 0))
        flat = jacobian.reshape(-1, len(moved))
        normal = flat.T @ (found[used, :, :2].astype(np.float32) @ jacobian).reshape(flat.shape)
        stiffness = np.pad(np.append(0.12 / SPREADS**2, [0.002] * 2), (0, len(others)))
        strayed = DIRECTIONS @ (pose - sighting.tracked) / DIRECTIONS.sum(axis=1)
        strayed = np.pad(np.append(strayed, sighting.shift), (0, len(others)))
        damped = normal + np.diag(1.3 * stiffness + 0.003 * np.diag(normal))
        return damped, flat.T @ found[used, :, 2].ravel() - stiffness * strayed

    def _pulls(
        self, sighting: Sighting, places: np.ndarray, step: int, colour: float
    ) -> np.ndarray:
        mesh, found = self.guide.proxy.mesh, np.zeros((len(places), 2, 3))
        if step:
            self.guide.draw(sighting.pose, self.canvas)
            by_vertex, frame = np.zeros((len(mesh.points), 2, 3)), sighting.shifted(sighting.frame)
            pulls(self.canvas, mesh.triangles, frame, sighting.known, step, colour, by_vertex)
            moved = np.flatnonzero(by_vertex[:, 0, 0])
            np.add.at(found, self._probe_of[moved], by_vertex[moved])
        marked = np.append(self._face, np.arange(len(self._probes.mesh.points), len(places)))
        weights = np.append(np.full(len(self._face), FACE_WEIGHT), MARK_WEIGHTS)
        misses = sighting.marks + sighting.shift - places[marked]
        np.add.at(found, marked, mark_pulls(misses, weights))
        return found


def _places(probes: Proxy, pose: np.ndarray) -> np.ndarray:
    """The probes, the hands' points and the elbows, in pixels."""
    body, points = probes.pose(pose)
    joints = np.vstack([*body.hands[:, :21], body.joints[_ELBOWS]], dtype=np.float32)
    return np.vstack([probes.camera.project(points), probes.camera.project(joints)])[:, :2]
