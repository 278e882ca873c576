"""Finds the stroke: the part of a clip between raising the hands and lowering them."""

import numpy as np
from scipy import ndimage

from engine.body.hand import KNUCKLE, PALM
from engine.errors import GlosscastError
from engine.fitting.repair import FEWEST_FRAMES, Landmarks
from engine.fitting.series import present, smooth

WAIST = -1.15  # shoulder widths; a hand that stays below is not signing
LOW = -0.6
SHORTEST_SECONDS = 0.25
HOLD_SECONDS = 0.1  # kept of the stillness at each end
LEAST_TRAVEL = 0.1  # shoulder widths, of any point of a hand
UNDER_WAY = 1.2  # shoulder widths a second upward: the clip opens during the rise
STILL = 0.28  # shoulder widths a second


def is_signing(marks: Landmarks, stroke: tuple[float, float], side: int) -> bool:
    """Whether a hand takes part. A sign with one of its hands unseen would be another sign."""
    within, wrist = marks.within(*stroke), marks.wrist_heights[:, side]
    found = present(marks.hands[:, side])[within]
    height = np.fmax(wrist, marks.hands[:, side, KNUCKLE, 1] - marks.chest[:, 1])[within]
    raised = height > WAIST
    if (raised & found).sum() >= max(2, 0.25 * raised.sum(), 0.12 * len(raised)):
        return True
    # A hand that rests on the belly throughout is not missed.
    if np.mean(height > min(max(wrist.min() + 0.3, WAIST), -0.85)) > 0.6:
        name = ("right", "left")[side]
        raise GlosscastError(
            f"the {name} hand was found in too few frames ({found.sum()} of {len(found)})"
        )
    return False


def main_bout(times: np.ndarray, wrists: np.ndarray) -> slice:
    """The frames that hold the sign, from both wrists' heights above the shoulders, (frames, 2).

    A clip cut from a longer film may open on the end of the sign before, or close on the next.
    """
    height = wrists.max(axis=1)
    before, after = np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1]
    depth = np.minimum(before, after) - height
    resting = (height < WAIST - 0.1) & (depth > 0.3)
    # Between two signs the hands do not always get all the way down.
    if height[0] > WAIST and not resting.any():
        dip = np.argmin(
            np.where((times - times[0] < 1.5) & (times[-1] - times > 0.7), height, np.inf)
        )
        resting[dip] = height[dip] < -0.85 and depth[dip] > 0.45 and np.ptp(height[:3]) < 0.15
    bouts = [part for (part,) in ndimage.find_objects(ndimage.label(~resting)[0])]

    def worth(bout: slice) -> float:
        seconds = np.gradient(times)[bout] @ (height[bout] > WAIST)
        return seconds * (0.35 if bout.start == 0 and height[0] > WAIST else 1)

    best = max(bouts, key=worth)
    return slice(max(best.start - 1, 0), best.stop + 1)


def find_stroke(marks: Landmarks) -> tuple[float, float]:
    """Start and end in seconds."""
    marks = marks[main_bout(marks.times, marks.wrist_heights)]
    times = marks.times
    if len(times) < FEWEST_FRAMES:
        raise GlosscastError("no raised hand was found in it")
    hands = np.stack(
        [smooth(times, marks.hand_points(side)[..., :2], 0.03) for side in range(2)], 1
    )
    centres = hands[:, :, PALM].mean(axis=2)
    raised = np.flatnonzero(centres[..., 1].max(axis=0) > centres[..., 1].max() - 0.6)
    leading = centres[:, np.argmax(centres[..., 1].mean(axis=0))]
    first = _arrival(times, leading, LOW)
    # A low hand at the end may be holding the sign. It rests if it hangs, or is where it began.
    resting = np.clip(leading[0, 1] + 0.2, WAIST - 0.1, LOW) if leading[0, 1] < LOW else WAIST - 0.1
    last = len(times) - 1 - _arrival(-times[::-1], leading[::-1], resting)
    first, last = min(first, last), max(first, last)

    travel = np.ptp(hands[first : last + 1, raised], axis=0).max()
    if travel < LEAST_TRAVEL * (2.5 if times[last] - times[first] < 0.4 else 1):
        # Nothing happens up there, so the way up is the sign's movement.
        below = np.flatnonzero(leading[:first, 1] < max(leading[first, 1] - 0.45, LOW))
        first = below[-1] + 1 if len(below) else first
    speeds = np.linalg.norm(np.gradient(hands[:, raised], times, axis=0), axis=3).max(axis=(1, 2))
    moving = np.flatnonzero(speeds[first : last + 1] > STILL) + first
    start, end = times[first], times[last]
    if len(moving):
        start = max(start, times[moving[0]] - HOLD_SECONDS)
        end = min(end, max(times[moving[-1]] + HOLD_SECONDS, start + 2 * SHORTEST_SECONDS))
    return _lengthened(start, end, times)


def stroke_within(marks: Landmarks, span: tuple[float, float]) -> tuple[float, float]:
    """An annotation is the stroke itself, unless it is loose enough to hold the hands at rest."""
    inside = marks[marks.within(*span)]
    if not len(inside.times) and not marks.within(span[0] - 0.1, span[1] + 0.1).any():
        raise GlosscastError("no person was found at that time")
    if (inside.wrist_heights.max(axis=1) < WAIST - 0.1).sum() > 1 and len(
        inside.times
    ) > FEWEST_FRAMES:
        return find_stroke(inside)
    return _lengthened(*span, marks.times)


def _lengthened(start: float, end: float, times: np.ndarray) -> tuple[float, float]:
    missing = max(SHORTEST_SECONDS - (end - start), 0) / 2
    return max(start - missing, times[0]), min(end + missing, times[-1])


def _arrival(times: np.ndarray, centre: np.ndarray, resting: float) -> int:
    """The frame at which the first rise from rest slows down or turns into something else."""
    height = centre[:, 1]
    rise = height.max() - height[0]
    velocity = np.gradient(centre, times, axis=0)
    speed = np.linalg.norm(velocity, axis=1)
    if height[0] < resting and rise > 0.2:
        clear = max(height[0] + min(0.45 * rise, 0.25), min(WAIST - 0.1, height.max() - 0.1))
        frame = int(np.argmax(height > clear))
    elif velocity[0, 1] > UNDER_WAY:
        frame = 0
    else:
        return 0
    peak = speed[: frame + 1].max()
    while frame < len(times) - 2:
        peak = max(peak, speed[frame])
        dips = speed[frame] < 0.6 * peak and speed[frame + 1] > speed[frame]
        if dips or speed[frame] < 0.2 * peak or velocity[frame, 1] < 0:
            break
        frame += 1
    return frame
