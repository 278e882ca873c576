"""Fits a track: all of it, or the one sign that it holds."""

from dataclasses import dataclass

import numpy as np

from engine.errors import GlosscastError
from engine.fitting.hands import fit_hand
from engine.fitting.placement import place_arms, trace_arm
from engine.fitting.repair import Landmarks, repair, sided
from engine.fitting.series import present, ramp
from engine.fitting.stroke import WAIST, find_stroke, is_signing, stroke_within
from engine.fitting.track import Track
from engine.fitting.trunk import face_unit, fit_trunk
from engine.pose import REST, arms, sample
from engine.rates import FPS

MARGIN_SECONDS = 0.1  # fitted on each side of a stroke, so that smoothing does not shrink it


@dataclass
class Motion:
    poses: np.ndarray  # at the engine's frame rate
    span: tuple[float, float]  # in the clip's seconds
    seen: dict[int, float]  # for each hand that signs, the share of frames that showed it well


def fit_motion(track: Track) -> Motion:
    marks = repair(track)
    sides = [side for side in range(2) if present(marks.hands[:, side]).sum() > 1]
    return _fit(marks, (marks.times[0], marks.times[-1]), sides)


def fit_sign(
    track: Track,
    stroke: tuple[float, float] | None = None,
    one_handed: bool = False,
    within: tuple[float, float] | None = None,
) -> Motion:
    """Finds the stroke, unless it is given. `within` is where a longer track has the sign."""
    marks = repair(track)
    stroke = stroke or (stroke_within(marks, within) if within else find_stroke(marks))
    if stroke[1] > marks.times[-1] + MARGIN_SECONDS:
        raise GlosscastError(f"its stroke is given to {stroke[1]} s, after the clip has ended")
    found = [present(marks.hands[marks.within(*stroke), side]).sum() for side in range(2)]
    candidates = [int(np.argmax(found))] if one_handed else [0, 1]
    return _fit(marks, stroke, [side for side in candidates if is_signing(marks, stroke, side)])


def _fit(whole: Landmarks, span: tuple[float, float], sides: list[int]) -> Motion:
    if not sides:
        raise GlosscastError("no raised hand was found in it")
    poses = np.tile(REST.astype(float), (len(whole.times), 1))
    fit_trunk(whole, poses)
    kept = whole.within(span[0] - MARGIN_SECONDS, span[1] + MARGIN_SECONDS)
    marks, poses = whole[kept], poses[kept]
    traced = [
        trace_arm(marks, side, fit_hand(marks.times, sided(marks.hands[:, side], side)))
        for side in sides
    ]
    place_arms(marks, traced, face_unit(whole), poses)
    for arm in traced:
        # Below the waist the tracker loses the hand, and what stands there is the rest pose.
        lowered = ramp(arm.points[..., 1].max(axis=1), WAIST - 0.1, WAIST - 0.4)[:, None]
        values = arms(poses)[:, arm.side]
        values += lowered * (arms(REST)[arm.side] - values)
    wanted = np.linspace(*span, max(round((span[1] - span[0]) * FPS), 1) + 1)
    # Cubic, since straight lines between a slow camera's frames would jerk at each one.
    frames = np.interp(wanted, marks.times, np.arange(len(poses)))
    seen = {arm.side: float(np.mean(arm.fit.trust > 0)) for arm in traced}
    return Motion(sample(poses, frames).astype(np.float32), (float(span[0]), float(span[1])), seen)
