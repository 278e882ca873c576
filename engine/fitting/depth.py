"""A wrist's depth and the elbow's swivel, from how the arm is foreshortened."""

import numpy as np

from engine.body.arm import elbow_of, forearm_twist, limb_frames
from engine.body.geometry import dot, length, minus, vector
from engine.body.skeleton import VIEWER_DISTANCE
from engine.kernel import kernel

FOREARM_SHARE = 0.9  # of the upper arm
USUAL_DEPTH = 0.7


@kernel
def fit_arm(
    shoulder: np.ndarray, elbow: np.ndarray, wrist: np.ndarray, hand: np.ndarray, upper: float
) -> tuple[float, float]:
    """The mean of all depths and swivels, each weighed by how well it explains the picture."""
    fore = FOREARM_SHARE * upper
    base = vector(shoulder[0], shoulder[1], 0.0)
    total, mean_depth, mean_swivel = 1e-300, USUAL_DEPTH * 1e-300, 0.0
    for depth in np.arange(0.1, 1.45, 0.05):
        shrink = 1 - depth / VIEWER_DISTANCE
        end = vector(wrist[0] * shrink, wrist[1] * shrink, depth)
        overreach = max(length(minus(end, base)) - 0.98 * (upper + fore), 0.0)
        for swivel in np.arange(-0.3, 2.0, 0.08):
            joint = elbow_of(base, end, upper, fore, swivel)
            grow = 1 / (1 - joint[2] / VIEWER_DISTANCE)
            miss = np.hypot(joint[0] * grow - elbow[0], joint[1] * grow - elbow[1])
            _, forearm = limb_frames(base, joint, end)
            bend = np.arccos(min(dot(forearm[:, 1].copy(), hand[:, 1].copy()), 1.0))
            twist = abs(forearm_twist(forearm, hand))
            in_torso = max(min(joint[0] + 0.45, 0.4 - joint[2]), 0.0)
            cost = (miss / 0.06) ** 2 + (bend / 0.55) ** 2 + (max(twist - 1.6, 0.0) / 0.4) ** 2
            cost += (in_torso / 0.06) ** 2 + (overreach / 0.04) ** 2
            cost += ((depth - USUAL_DEPTH) / 0.35) ** 2 + (min(joint[2], 0.0) / 0.2) ** 2
            weight = np.exp(-0.5 * cost)
            total += weight
            mean_depth += weight * depth
            mean_swivel += weight * swivel
    return mean_depth / total, mean_swivel / total
