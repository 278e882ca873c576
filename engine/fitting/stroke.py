"""Finds the stroke: the part of a clip between raising the hands and lowering them."""

import numpy as np
from scipy import ndimage

from engine.fitting.series import smooth

WAIST = -1.15  # shoulder widths; a hand that stays below is not signing
SHORTEST_SECONDS = 0.25
HOLD_SECONDS = 0.1  # kept of the stillness at each end
STILL = 0.28  # shoulder widths a second


def is_signing(heights: np.ndarray) -> bool:
    """Whether a hand, at these heights above the shoulders, takes part."""
    peak = np.sort(heights)[-3]
    lifted = peak - min(heights[0], heights[-1])
    return bool(peak > -0.6 or (peak > WAIST and lifted > 0.2))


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


def find_stroke(times: np.ndarray, hands: list[np.ndarray]) -> tuple[float, float]:
    """Start and end in seconds, from (frames, 21, 2) points of each hand that signs."""
    leading = max(hands, key=lambda points: points[..., 1].mean())
    centre = smooth(times, leading[:, [0, 5, 9, 13, 17]].mean(axis=1), 0.03)
    first = _arrival(times, centre)
    last = len(times) - 1 - _arrival(-times[::-1], centre[::-1])
    first, last = min(first, last), max(first, last)

    speeds = [
        np.linalg.norm(np.gradient(smooth(times, h, 0.04), times, axis=0), axis=2) for h in hands
    ]
    moving = np.flatnonzero(np.hstack(speeds).max(axis=1)[first : last + 1] > STILL) + first
    start, end = times[first], times[last]
    if len(moving):
        start = max(start, times[moving[0]] - HOLD_SECONDS)
        end = min(end, max(times[moving[-1]] + HOLD_SECONDS, start + 2 * SHORTEST_SECONDS))
    missing = max(SHORTEST_SECONDS - (end - start), 0) / 2
    return max(start - missing, times[0]), min(end + missing, times[-1])


def _arrival(times: np.ndarray, centre: np.ndarray) -> int:
    """The frame at which the first rise from rest slows down or turns into something else."""
    height = centre[:, 1]
    rise = height.max() - height[0]
    if rise < 0.2 or height[0] > -0.6:
        return 0
    velocity = np.gradient(centre, times, axis=0)
    speed = np.linalg.norm(velocity, axis=1)
    frame = int(np.argmax(height > height[0] + min(0.45 * rise, 0.55)))
    peak = speed[: frame + 1].max()
    while frame < len(times) - 2:
        peak = max(peak, speed[frame])
        dips = speed[frame] < 0.6 * peak and speed[frame + 1] > speed[frame]
        if dips or speed[frame] < 0.2 * peak or velocity[frame, 1] < 0:
            break
        frame += 1
    return frame
