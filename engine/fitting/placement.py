"""Where the hands are, against the face, the chest and each other."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from engine import pose
from engine.body.hand import FOCUS_POINTS, KNUCKLE, NEUTRAL
from engine.body.skeleton import VIEWER_DISTANCE
from engine.fitting.depth import fit_arm
from engine.fitting.hand_solver import USUAL_STRETCH
from engine.fitting.hands import HandFit
from engine.fitting.repair import Landmarks, sided
from engine.fitting.series import ramp, smooth

FOCUS_CANDIDATES = [*FOCUS_POINTS, KNUCKLE]
WIDEST = 1.5  # shoulder widths from the middle
FACE_RADII = np.array([0.24, 0.34])  # an oval around the nose, in face units


@dataclass
class Arm:
    """One arm as the tracker saw it; the left one is mirrored."""

    side: int
    fit: HandFit
    points: np.ndarray  # (frames, 21, 2), without gaps
    depth: np.ndarray  # (frames, 21)
    swivel: np.ndarray


def trace_arm(marks: Landmarks, side: int, fit: HandFit) -> Arm:
    times = marks.times
    shoulder, elbow = sided(marks.shoulders[:, side], side), sided(marks.elbows[:, side], side)
    hand = smooth(times, sided(marks.hand_points(side), side), 0.022)
    upper_arms = np.linalg.norm((marks.shoulders - marks.elbows)[..., :2], axis=2)
    upper = float(np.clip(np.percentile(upper_arms, 80), 0.78, 1.0))
    frames = Rotation.from_rotvec(fit.rotations).as_matrix() @ NEUTRAL
    joints = zip(shoulder, elbow, hand[:, 0].copy(), frames, strict=True)
    depth, swivel = smooth(times, np.array([fit_arm(*frame, upper) for frame in joints]), 0.07).T
    # A hand that grows has come forward, which the arm shows poorly when it points at the camera.
    growth = fit.sizes - np.average(fit.sizes, weights=fit.trust)
    by_size = np.average(depth, weights=fit.trust) + (VIEWER_DISTANCE - 1) * growth
    depth += 0.25 * np.clip(by_size - depth, -0.6, 0.6)
    relative = USUAL_STRETCH * (hand[..., 2] - hand[:, :1, 2])
    return Arm(side, fit, hand[..., :2], smooth(times, depth[:, None] + relative, 0.04), swivel)


def place_arms(marks: Landmarks, traced: list[Arm], unit: np.ndarray, poses: np.ndarray) -> None:
    noses = [sided(marks.nose, arm.side)[:, None, :2] for arm in traced]
    # 1 on the face's outline, for each point of each hand.
    from_face = [
        np.linalg.norm((arm.points - nose) / unit / FACE_RADII, axis=2)
        for arm, nose in zip(traced, noses, strict=True)
    ]
    near = [ramp(distance.min(axis=1), 2.1, 1.25) for distance in from_face]
    pulls = [
        closeness[:, None]
        * np.exp(
            -(
                distance[:, FOCUS_CANDIDATES]
                - distance[:, FOCUS_CANDIDATES].min(axis=1, keepdims=True)
            )
            / 0.15
        )
        for closeness, distance in zip(near, from_face, strict=True)
    ]
    poses[:, pose.FRONT] = 1 - 2 * traced[0].side
    if len(traced) == 2:
        near, pulls = _join_hands(marks, traced, near, pulls, poses)
    for arm, nose, distance, closeness, pull in zip(
        traced, noses, from_face, near, pulls, strict=True
    ):
        # The part of the hand that meets something is placed, so that hands of any size meet it.
        focus = pull.mean(axis=0) + 0.05 * (np.array(FOCUS_CANDIDATES) == KNUCKLE)
        focus /= focus.sum()
        point = np.einsum("k,fki->fi", focus, arm.points[:, FOCUS_CANDIDATES])
        closeness = smooth(marks.times, closeness, 0.08)[:, None]
        chest = sided(marks.chest, arm.side)[:, :2]
        anchor = chest + closeness * (nose[:, 0] - chest)
        values = pose.arms(poses)[:, arm.side]
        values[:, pose.PLACE][:, :2] = (point - anchor) / (1 + closeness * (unit - 1))
        values[:, pose.PLACE][:, 2] = arm.depth[:, FOCUS_CANDIDATES] @ focus
        # A reach past the signing space is drawn in, so that the hand stays in the picture.
        beyond = np.maximum(-arm.points[..., 0].min(axis=1) - WIDEST, 0)
        values[:, pose.PLACE.start] += beyond - 0.15 * np.tanh(beyond / 0.15)
        values[:, pose.NEAR_FACE] = closeness[:, 0]
        values[:, pose.FOCUS] = focus[:-1]
        values[:, pose.TOUCH] = smooth(marks.times, _touch(arm, distance, chest), 0.06)
        values[:, pose.ROTATION], values[:, pose.FINGERS] = arm.fit.rotations, arm.fit.angles
        values[:, pose.SWIVEL] = arm.swivel


def _touch(arm: Arm, from_face: np.ndarray, chest: np.ndarray) -> np.ndarray:
    """One camera cannot see contact. A hand over the face is taken to touch where it is nearest."""
    back = arm.depth.min(axis=1)
    over_face = ramp(from_face.min(axis=1), 1.2, 0.9)
    nearest = np.min(back, where=over_face > 0.5, initial=9)
    on_face = over_face * ramp(back - nearest, 0.3, 0.08) * ramp(back, 1.0, 0.75)
    x, y = (arm.points.mean(axis=1) - chest).T
    on_chest = ramp(np.abs(x), 0.5, 0.35) * ramp(y, 0.15, 0.0) * ramp(back, 0.55, 0.35)
    return np.maximum(on_face, on_chest)


def _join_hands(
    marks: Landmarks,
    traced: list[Arm],
    near: list[np.ndarray],
    pulls: list[np.ndarray],
    poses: np.ndarray,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Hands that meet share an anchor and a depth, and one of them is in front."""
    right, left = traced
    gaps = np.linalg.norm(right.points[:, :, None] - left.points[:, None] * (-1, 1), axis=3)
    together = smooth(marks.times, ramp(gaps.min(axis=(1, 2)), 0.3, 0.08), 0.06)
    # The tracker is surer of the hand that it sees whole.
    lead = np.average(right.fit.trust - left.fit.trust, weights=together + 1e-6)
    lead += np.average(right.depth.mean(axis=1) - left.depth.mean(axis=1), weights=together + 1e-6)
    poses[:, pose.FRONT] = 1 if lead > 0 else -1
    poses[:, pose.JOIN] = smooth(marks.times, ramp(gaps.min(axis=(1, 2)), 0.14, 0.07), 0.03)

    contact = np.exp(-(gaps - gaps.min(axis=(1, 2), keepdims=True)) / 0.03)
    contact /= contact.sum(axis=(1, 2), keepdims=True)
    apart = (contact * (right.depth[:, :, None] - left.depth[:, None])).sum(axis=(1, 2))
    shift = smooth(marks.times, together * apart / 2, 0.08)[:, None]
    right.depth -= shift
    left.depth += shift

    shared = np.maximum(*near)
    for index, others in enumerate((2, 1)):
        reach = gaps.min(axis=others)[:, FOCUS_CANDIDATES]
        meeting = np.exp(-(reach - reach.min(axis=1, keepdims=True)) / 0.04)
        pulls[index] = pulls[index] + 2 * together[:, None] * meeting
    return [own + together * (shared - own) for own in near], pulls
