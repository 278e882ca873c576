"""The pose: one vector that lexicons write and signers read. docs/formats.md describes it.

Axes: x to the signer's left, y up, z toward the viewer. The left arm is stored as its mirror
image, so that both arms are solved, fitted and blended by the same code.
"""

import numpy as np

FACE_NAMES = """
    _neutral browDownLeft browDownRight browInnerUp browOuterUpLeft browOuterUpRight cheekPuff
    cheekSquintLeft cheekSquintRight eyeBlinkLeft eyeBlinkRight eyeLookDownLeft eyeLookDownRight
    eyeLookInLeft eyeLookInRight eyeLookOutLeft eyeLookOutRight eyeLookUpLeft eyeLookUpRight
    eyeSquintLeft eyeSquintRight eyeWideLeft eyeWideRight jawForward jawLeft jawOpen jawRight
    mouthClose mouthDimpleLeft mouthDimpleRight mouthFrownLeft mouthFrownRight mouthFunnel
    mouthLeft mouthLowerDownLeft mouthLowerDownRight mouthPressLeft mouthPressRight mouthPucker
    mouthRight mouthRollLower mouthRollUpper mouthShrugLower mouthShrugUpper mouthSmileLeft
    mouthSmileRight mouthStretchLeft mouthStretchRight mouthUpperUpLeft mouthUpperUpRight
    noseSneerLeft noseSneerRight
""".split()  # noqa: SIM905

# Within one arm.
PLACE = slice(0, 3)  # of the focus, from the anchor; x and y as the viewer sees them
ROTATION = slice(3, 6)  # rotation vector from the neutral hand
FINGERS = slice(6, 28)
FOCUS = slice(28, 34)  # weights of five fingertips and the wrist; the rest is the middle knuckle
NEAR_FACE = 34  # moves the anchor from the chest (0) to the nose (1)
TOUCH = 35  # 1 lays the hand on the body
SWIVEL = 36
SHRUG = 37
ARM_SIZE = 38

# The right arm comes first, then the left, then these.
SPINE = slice(76, 79)
HEAD = slice(79, 82)
GAZE = slice(82, 84)  # pitch and yaw, away from the viewer
FRONT = 84  # where the hands overlap, 1 keeps the right one in front and -1 the left
JOIN = 85  # 1 brings the hands into contact
FACE = slice(86, 138)
POSE_SIZE = 138

RIGHT, LEFT = 0, 1
RELAXED_FINGERS = np.array(
    [0.05, -0.15, 0, 0.25, 0, 0.2]
    + [0.25, -0.02, 0.4, 0.2]
    + [0.3, 0.03, 0.5, 0.25]
    + [0.35, 0.07, 0.55, 0.3]
    + [0.4, 0.12, 0.55, 0.3]
)


def arms(poses: np.ndarray) -> np.ndarray:
    """A writable view, (..., 2, ARM_SIZE)."""
    return poses[..., : 2 * ARM_SIZE].reshape(*poses.shape[:-1], 2, ARM_SIZE)


def face_index(*prefixes: str) -> list[int]:
    """Where in a pose the face weights lie whose names start with any of the prefixes."""
    return [FACE.start + i for i, name in enumerate(FACE_NAMES) if name.startswith(prefixes)]


def _other_side(name: str) -> str:
    return name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left")


_MIRRORED_FACE = [FACE_NAMES.index(_other_side(name)) for name in FACE_NAMES]


def mirror(poses: np.ndarray) -> np.ndarray:
    mirrored = poses.copy()
    arms(mirrored)[:] = arms(poses)[..., ::-1, :]
    mirrored[..., SPINE] *= (1, -1, -1)
    mirrored[..., HEAD] *= (1, -1, -1)
    mirrored[..., GAZE] *= (1, -1)
    mirrored[..., FRONT] *= -1
    mirrored[..., FACE] = poses[..., FACE][..., _MIRRORED_FACE]
    return mirrored


def sample(motion: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Poses at fractional frame numbers, on a Catmull-Rom curve so that slow signing is smooth."""
    last = len(motion) - 1
    frames = np.clip(frames, 0, last)
    whole = frames.astype(int)
    t = (frames - whole)[:, None].astype(np.float32)
    a, b, c, d = (motion[np.clip(whole + step, 0, last)] for step in (-1, 0, 1, 2))
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def _rest() -> np.ndarray:
    pose = np.zeros(POSE_SIZE, np.float32)
    arms(pose)[:, PLACE] = -0.6, -1.68, 0.32
    arms(pose)[:, ROTATION] = 1.9, -0.25, -0.35
    arms(pose)[:, FINGERS] = RELAXED_FINGERS
    # A hanging hand's thumb lies along the fingers.
    arms(pose)[:, FINGERS.start : FINGERS.start + 2] = 0, 0.3
    arms(pose)[:, SWIVEL] = 0.35
    pose.flags.writeable = False
    return pose


REST = _rest()
