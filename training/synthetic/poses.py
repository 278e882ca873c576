"""Poses to train a signer on: wider than any one lexicon, so that it can perform them all."""

import numpy as np
from scipy.spatial.transform import Rotation

from engine import pose as layout
from engine.body.hand import HIGHEST, LOWEST
from engine.body.skeleton import FOREARM, HAND, WRIST_TWIST, Skeleton, arm_bone
from engine.body.solver import solve
from engine.pose import ARM_SIZE, FACE_NAMES, LEFT, REST, RIGHT, arms, face_index, mirror

KINDS = ("signed", "mirrored", "symmetric", "two-handed", "crossing", "random", "lowered")
SHARES = (0.2, 0.1, 0.1, 0.2, 0.13, 0.2, 0.07)
# Straight, bent at the knuckle, curved, hooked and closed.
FINGER_SHAPES = np.array(
    [[0, 0, 0, 0], [1.3, 0, 0.1, 0], [0.5, 0, 0.8, 0.5], [0.1, 0, 1.5, 1], [1.5, 0, 1.8, 1.1]]
)
WRIST_BEND, WRIST_TURN = 1.3, 2.0  # radians


def draw_pose(motion: np.ndarray, skeleton: Skeleton, random: np.random.Generator) -> np.ndarray:
    """`motion` is a lexicon's frames."""
    kind = random.choice(KINDS, p=SHARES)
    pose, other = motion[random.integers(len(motion), size=2)].astype(np.float32)
    if kind == "mirrored":
        pose = mirror(pose)
    elif kind == "symmetric":
        arms(pose)[LEFT] = arms(pose)[RIGHT]
    elif kind == "two-handed":
        arms(pose)[LEFT] = arms(other)[RIGHT]
    elif kind == "lowered":
        arms(pose)[LEFT] = arms(other)[RIGHT]
        arms(pose)[:] = arms(REST) + random.uniform(0, 0.8, (2, 1)) ** 2 * (arms(pose) - arms(REST))
    elif kind in ("crossing", "random"):
        _draw_trunk(pose, random)
        meeting = random.uniform((-0.3, -0.9, 0.5), (0.3, 0.7, 1.0))
        for side in (RIGHT, LEFT):
            place = random.uniform((-1.25, -1.2, 0.3), (0.4, 1.1, 1.3))
            if kind == "crossing":
                place = meeting * (1 - 2 * side, 1, 1) + random.normal((0.1, 0, 0), 0.12)
            _draw_arm(pose, side, place, skeleton, random)
    pose[layout.FRONT] = random.choice((-1, 1))
    pose[layout.JOIN] *= kind in ("signed", "mirrored")
    if random.random() < 0.6:
        _draw_face(pose, random)
    return pose


def _draw_trunk(pose: np.ndarray, random: np.random.Generator) -> None:
    pose[layout.SPINE] = random.normal(0, (0.06, 0.16, 0.07))
    pose[layout.HEAD] = random.uniform(-1, 1, 3) * (0.35, 0.6, 0.3)
    pose[layout.GAZE] = random.normal(0, 0.25, 2)


def _draw_face(pose: np.ndarray, random: np.random.Generator) -> None:
    """A few expressions at any strength, mostly on both sides."""
    for name in random.choice(FACE_NAMES + ["jawOpen", "eyeBlinkLeft"] * 5, random.integers(1, 6)):
        if random.random() < 0.8:
            name = name.removesuffix("Left").removesuffix("Right")
        if name not in ("jaw", "mouth"):
            pose[face_index(name)] = min(random.uniform(0, 1.25), 1)


def _draw_arm(
    pose: np.ndarray, side: int, place: np.ndarray, skeleton: Skeleton, random: np.random.Generator
) -> None:
    arm = arms(pose)[side]
    arm[:] = np.zeros(ARM_SIZE)
    arm[layout.PLACE], arm[layout.SHRUG] = place, random.uniform(-0.05, 0.15)
    shapes = np.where(random.random(4) < 0.6, random.integers(5), random.integers(5, size=4))
    fingers = FINGER_SHAPES[shapes] + random.normal(0, 0.1, (4, 4))
    fingers[:, 1] = random.uniform(-0.03, 0.2) * np.array([-1.5, 0, 1, 2.2]) * (fingers[:, 0] < 0.9)
    thumb = random.uniform(LOWEST[:6], HIGHEST[:6]) * 0.8
    arm[layout.FINGERS] = np.clip(np.append(thumb, fingers), LOWEST, HIGHEST)
    while True:
        arm[layout.ROTATION], arm[layout.SWIVEL] = random.normal(0, 1, 3), random.uniform(0, 1.3)
        if is_valid(pose, side, skeleton):
            return


def is_valid(pose: np.ndarray, side: int, skeleton: Skeleton) -> bool:
    """Whether a wrist could be held like this."""
    bones = [arm_bone(side, bone) for bone in (FOREARM, WRIST_TWIST, HAND)]
    rotations = Rotation.from_matrix(solve(skeleton, pose).rotations[bones])
    twist, bend = (rotations[:2].inv() * rotations[1:]).magnitude()
    return bool(twist < WRIST_TURN and bend < WRIST_BEND)
