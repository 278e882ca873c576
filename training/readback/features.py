"""Describes a stretch of raw tracking by handshape, palm direction, place and movement.

It works on landmarks alone, and shares no fitting with the product that it judges.
"""

import numpy as np
from scipy import ndimage

from engine.fitting.series import present, resample
from engine.fitting.stroke import main_bout
from engine.fitting.track import NOSE, SHOULDERS, WRISTS, Track

SAMPLES = 16
SHAPE, PALM, PLACE, MOVEMENT = slice(0, 22), slice(22, 28), slice(28, 30), slice(30, 32)
GROUPS = (SHAPE, PALM, PLACE, MOVEMENT)
RAISED = 32
LOWEST_RAISED = -1.2  # shoulder widths, for the wrist
NOSE_HEIGHT = 0.58
DEPTH_STRETCH = 1.8
RISING = 1.0  # shoulder widths a second

_TIPS, _KNUCKLES = (4, 8, 12, 16, 20), (2, 5, 9, 13, 17)
_PALM_POINTS = [0, 5, 9, 13, 17]
_SPANS = np.array(
    [(tip, 0) for tip in _TIPS]
    + list(zip(_TIPS, _KNUCKLES, strict=True))
    + [(4, tip) for tip in _TIPS[1:]]
    + [(8, 12), (12, 16), (16, 20), (8, 20), (4, 6), (4, 10), (4, 14), (4, 17)]
)

Window = tuple[float, float]


class Observation:
    """A track in shoulder widths from the chest, with y up."""

    def __init__(self, track: Track) -> None:
        shown = present(track.body[:, SHOULDERS])
        self.times = track.times[shown].astype(float)
        shoulders = track.body[shown][:, SHOULDERS, :2]
        width = np.median(np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=1))
        chest = np.pad(shoulders.mean(axis=1), ((0, 0), (0, 1)))
        scale = np.array([1, -1, -DEPTH_STRETCH]) / width
        self.hands = (track.hands[shown] - chest[:, None, None]) * scale
        body = (track.body[shown] - chest[:, None]) * scale
        self.wrists = np.nan_to_num(body[:, WRISTS, :2], nan=-2)
        self.hands[np.linalg.norm(self.hands[:, :, 0, :2] - self.wrists, axis=2) > 0.5] = np.nan
        nose = np.where(
            np.isfinite(body[:, NOSE]), body[:, NOSE], (track.face[shown, 4] - chest) * scale
        )
        self.nose = np.nan_to_num(nose[:, :2] - (0, NOSE_HEIGHT))

    def sign_window(self) -> Window:
        """The main bout, without its rise from rest and its fall."""
        bout = main_bout(self.times, self.wrists[..., 1])
        times, height = self.times[bout], self.wrists[bout, :, 1].max(axis=1)
        if len(times) < 3:
            return self.times[0], self.times[-1]
        # A resting wrist out of the picture wanders, so only the run around the peak counts.
        runs = ndimage.label(height > min(LOWEST_RAISED - 0.05, height.max() - 0.1))[0]
        speed, raised = np.gradient(height, times), runs == runs[np.argmax(height)]
        first = np.argmax(raised & (speed < RISING))
        last = len(times) - 1 - np.argmax((raised & (speed > -RISING))[::-1])
        return times[min(first, last)], times[max(first, last)]

    def describe(self, window: Window) -> np.ndarray:
        """(SAMPLES, 2, 33). What the tracker never saw is NaN."""
        wanted = np.linspace(*window, SAMPLES)
        near = (self.times > window[0] - 0.1) & (self.times < window[1] + 0.1)
        features = np.full((SAMPLES, 2, RAISED + 1), np.nan, np.float32)
        if not near.any():
            return features
        times, nose = self.times[near], resample(self.times, self.nose, wanted)
        for side, own in enumerate(features.transpose(1, 0, 2)):
            hand, wrist = self.hands[near, side], self.wrists[near, side]
            centre = resample(times, wrist, wanted)
            own[:, RAISED] = np.clip(0.5 + (centre[:, 1] - LOWEST_RAISED) / 0.2, 0, 1)
            if present(hand).any():
                own[:, : PALM.stop] = resample(times, _shape_and_palm(hand), wanted)
                centre += resample(times, hand[:, _PALM_POINTS, :2].mean(axis=1) - wrist, wanted)
            # People's necks differ, so place is from the chest below and from the nose above.
            own[:, PLACE] = centre - nose * np.clip(centre[:, 1:] / NOSE_HEIGHT, 0, 1)
            own[:, MOVEMENT] = centre - centre.mean(axis=0)
        return features

    def hands_found(self, window: Window) -> tuple[int, int]:
        """How many raised hands the tracker found, of how many."""
        within = (self.times >= window[0]) & (self.times <= window[1])
        raised = self.wrists[within, :, 1] > LOWEST_RAISED
        return int((raised & np.isfinite(self.hands[within, :, 0, 0])).sum()), int(raised.sum())


def _shape_and_palm(hand: np.ndarray) -> np.ndarray:
    fingers = hand[:, _PALM_POINTS[1:]] - hand[:, :1]
    size = np.linalg.norm(fingers, axis=2).mean(axis=1, keepdims=True)
    spans = np.linalg.norm(hand[:, _SPANS[:, 0]] - hand[:, _SPANS[:, 1]], axis=2) / size
    directions = np.stack([fingers.mean(axis=1), np.cross(fingers[:, 0], fingers[:, 3])], axis=1)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    return np.hstack([spans, directions.reshape(-1, 6)])
