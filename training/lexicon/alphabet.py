"""Makes letters for fingerspelling: short, still, and all at one place."""

import numpy as np
from scipy.spatial.transform import Rotation

from engine import pose as layout
from engine.body.hand import NEUTRAL
from engine.body.skeleton import USUAL_NOSE
from engine.fitting.motion import Motion
from engine.pose import REST, RIGHT, arms, sample
from engine.rates import FPS

PLACE = np.array([-0.6, 0.1, 0.72])  # beside the face, clear of it
SWIVEL = 0.35
HELD_FRAMES = 5
MOVING_SECONDS = 0.6  # at most, for a letter that is drawn in the air


def make_letter(motion: Motion, moving: bool, shape: list[float] | None) -> np.ndarray:
    """`shape` replaces the fitted finger angles."""
    stroke = motion.poses
    lifted = arms(stroke)[..., layout.PLACE.start + 1].mean(axis=0)
    arm = arms(stroke)[:, np.argmax(lifted)]
    # Placing the knuckle, from the chest, makes every letter sit alike.
    path = arm[:, layout.PLACE] + arm[:, layout.NEAR_FACE, None] * USUAL_NOSE
    shapes = arm[:, layout.ROTATION.start : layout.FINGERS.stop]
    distances = np.abs(shapes[:, None] - shapes).sum(axis=2)
    typical = arm[np.argsort(np.median(distances, axis=1))[: max(len(arm) // 3, 1)]].mean(axis=0)

    letter = np.tile(REST, (len(arm) if moving else HELD_FRAMES, 1))
    hand = arms(letter)[:, RIGHT]
    hand[:, layout.FINGERS], hand[:, layout.SWIVEL] = shape or typical[layout.FINGERS], SWIVEL
    hand[:, layout.ROTATION] = arm[:, layout.ROTATION] if moving else typical[layout.ROTATION]
    hand[:, layout.PLACE] = PLACE + ((path - path.mean(axis=0)) * (1, 1, 0) if moving else 0)
    # For a letter that points down, the forearm drops and the elbow lifts, as the wrist needs.
    drop = max(
        0.6 - Rotation.from_rotvec(typical[layout.ROTATION]).apply(NEUTRAL[:, 1].copy())[1], 0
    )
    hand[:, layout.PLACE] += drop * np.array([0.1, -0.4, 0.25])
    hand[:, layout.SWIVEL] += 0.5 * drop
    frames = min(len(letter), round(MOVING_SECONDS * FPS))
    return sample(letter, np.linspace(0, len(letter) - 1, frames))
