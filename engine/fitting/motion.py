"""Fits a whole track."""

from dataclasses import dataclass

import numpy as np

from engine.errors import GlosscastError
from engine.fitting.hands import fit_hand
from engine.fitting.placement import place_arms, trace_arm
from engine.fitting.repair import FEWEST_FRAMES, repair, sided
from engine.fitting.series import present, ramp, resample
from engine.fitting.stroke import WAIST, find_stroke, is_signing
from engine.fitting.track import Track
from engine.fitting.trunk import face_unit, fit_trunk
from engine.pose import FPS, REST, arms


@dataclass
class Motion:
    times: np.ndarray
    poses: np.ndarray
    stroke: tuple[float, float]
    found: float  # the share of the stroke in which the signing hands were tracked

    def between(self, start: float, end: float) -> np.ndarray:
        """Poses at the engine's frame rate."""
        wanted = np.linspace(start, end, max(round((end - start) * FPS), 1) + 1)
        return resample(self.times, self.poses, wanted).astype(np.float32)


def fit_motion(track: Track) -> Motion:
    marks = repair(track)
    traced = []
    for side in range(2):
        hand = sided(marks.hands[:, side], side)
        if present(hand).sum() >= FEWEST_FRAMES:
            heights = np.fmax(hand[:, 9, 1], marks.wrists[:, side, 1]) - marks.chest[:, 1]
            if is_signing(heights):
                traced.append(trace_arm(marks, side, fit_hand(marks.times, hand)))
    if not traced:
        raise GlosscastError("no raised hand was found in it")
    poses = np.tile(REST.astype(float), (len(marks.times), 1))
    fit_trunk(marks, poses)
    place_arms(marks, traced, face_unit(marks), poses)
    for arm in traced:
        # Below the waist the tracker loses the hand, and what stands there is the rest pose.
        lowered = ramp(arm.points[..., 1].max(axis=1), WAIST, WAIST - 0.35)[:, None]
        values = arms(poses)[:, arm.side]
        values += lowered * (arms(REST)[arm.side] - values)
    start, end = find_stroke(marks.times, [arm.points for arm in traced])
    within = (marks.times >= start) & (marks.times <= end)
    found = min(np.mean(arm.fit.trust[within] > 0) for arm in traced)
    return Motion(marks.times, poses, (float(start), float(end)), float(found))
