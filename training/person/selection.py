"""Chooses the frames to learn from, and the ones to be judged on."""

import numpy as np

from engine.body.hand import PALM
from engine.fitting.series import present, smooth
from engine.fitting.stroke import WAIST
from engine.fitting.track import LEFT_EYE, RIGHT_EYE, SHOULDERS, WRISTS, Track
from engine.pose import FACE_NAMES

FASTEST = 1.3  # shoulder widths a second; a quicker hand is blurred at usual shutter speeds
_BLINK = FACE_NAMES.index("eyeBlinkLeft")


def facing_frames(track: Track) -> np.ndarray:
    """Those that show the face, and both shoulders square to the camera."""
    right, left = track.body[:, SHOULDERS, :2].transpose(1, 0, 2)
    widths = left[:, 0] - right[:, 0]
    shown = np.isfinite(widths) & present(track.face[:, RIGHT_EYE + LEFT_EYE])
    return (
        np.flatnonzero(shown & (widths > 0.8 * np.percentile(widths[shown], 70)))
        if shown.any()
        else np.zeros(0, int)
    )


def evenly(track: Track, count: int) -> np.ndarray:
    """Blurred frames too: they are part of what a held-out clip shows."""
    frames = facing_frames(track)
    return np.unique(frames[((np.arange(count) + 0.5) / count * len(frames)).astype(int)])


def sharp_and_varied(track: Track, count: int) -> np.ndarray:
    frames = facing_frames(track)
    if len(frames) < 3:
        return frames
    times, body = track.times[frames].astype(float), track.body[frames, :, :2]
    chest = body[:, SHOULDERS].mean(axis=1, keepdims=True)
    width = np.median(np.linalg.norm(np.diff(body[:, SHOULDERS], axis=1), axis=2))
    wrists = smooth(times, (body[:, WRISTS] - chest) / width, 0.03)
    hands = (track.hands[frames, ..., :2] - chest[:, None]) / width
    found, raised = np.isfinite(hands[..., 0, 0]), -wrists[..., 1] > WAIST
    hands = np.where(found[..., None, None], hands, wrists[:, :, None])
    speeds = np.linalg.norm(np.gradient(hands[:, :, PALM].mean(axis=2), times, axis=0), axis=2)
    blinks = track.face_weights[frames, _BLINK]
    good = (found | ~raised).all(axis=1) & ((speeds * raised).max(axis=1) < FASTEST)
    good &= ~(blinks > np.median(blinks) + 0.25)
    frames, shapes = frames[good], (hands * raised[..., None, None])[good].reshape(good.sum(), 84)
    # Each next frame is the one least like those already taken, and like hands at rest.
    chosen: list[int] = []
    gaps = np.linalg.norm(shapes, axis=1) + 0.3
    while len(chosen) < min(count, len(frames)):
        chosen.append(index := int(np.argmax(gaps)))
        gaps = np.minimum(
            gaps,
            np.linalg.norm(shapes - shapes[index], axis=1)
            + 0.05 * np.abs(frames - frames[index]) ** 0.5,
        )
    return np.sort(frames[chosen])
