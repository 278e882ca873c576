"""Cleans a track, and measures it in the signer's shoulder widths."""

from dataclasses import dataclass, fields

import numpy as np

from engine.body.skeleton import MIRROR, USUAL_NOSE
from engine.errors import GlosscastError
from engine.fitting.series import present, resample, smooth
from engine.fitting.track import (
    CHIN,
    ELBOWS,
    LEFT_EYE,
    NOSE,
    NOSE_TIP,
    RIGHT_EYE,
    SHOULDERS,
    WRISTS,
    Track,
)

FEWEST_FRAMES = 4


@dataclass
class Landmarks:
    """In a pose's axes, around where the chest usually is. Only hands and face have gaps."""

    times: np.ndarray
    shoulders: np.ndarray  # (frames, 2, 3); right then left, as are the next three
    elbows: np.ndarray
    wrists: np.ndarray
    hands: np.ndarray  # (frames, 2, 21, 3); z is from each hand's wrist
    nose: np.ndarray  # (frames, 3)
    face: np.ndarray
    face_weights: np.ndarray

    @property
    def chest(self) -> np.ndarray:
        return self.shoulders.mean(axis=1)

    @property
    def wrist_heights(self) -> np.ndarray:
        return self.wrists[..., 1] - self.chest[:, None, 1]

    def within(self, start: float, end: float) -> np.ndarray:
        return (self.times >= start) & (self.times <= end)

    def hand_points(self, side: int) -> np.ndarray:
        """Without gaps: through one, the hand rides on the body's wrist."""
        wrist = self.wrists[:, side, None] * (1, 1, 0)
        offsets = self.hands[:, side] - wrist
        return wrist + (
            resample(self.times, offsets, self.times)
            if present(offsets).any()
            else np.zeros((21, 3))
        )

    def __getitem__(self, frames: np.ndarray | slice) -> "Landmarks":
        return Landmarks(*(getattr(self, field.name)[frames] for field in fields(self)))


def sided(points: np.ndarray, side: int) -> np.ndarray:
    """As the right arm would see them."""
    return points * MIRROR if side else points


def repair(track: Track) -> Landmarks:
    shown = present(track.body[:, SHOULDERS])
    if shown.sum() < FEWEST_FRAMES:
        raise GlosscastError("no person was found in it")
    times = track.times[shown].astype(float)
    shoulders = track.body[shown][:, SHOULDERS, :2]
    width = np.percentile(np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=1), 60)
    origin = np.append(np.median(shoulders.mean(axis=1), axis=0), 0)
    body, hands, face = (
        (points[shown] - origin) / width * (1, -1, -1)
        for points in (track.body, track.hands, track.face)
    )
    for side in range(2):
        _complete_arm(body, hands[:, side, 0], side)
    wrists = smooth(times, body[:, WRISTS], 0.03)
    _drop_false_hands(hands, wrists)
    return Landmarks(
        times,
        smooth(times, body[:, SHOULDERS], 0.08),
        smooth(times, body[:, ELBOWS], 0.05),
        wrists,
        hands,
        smooth(times, _nose(body, face), 0.05),
        face,
        track.face_weights[shown],
    )


def _complete_arm(body: np.ndarray, hand_wrist: np.ndarray, side: int) -> None:
    """Where a pose file lacks a joint, the hand has the wrist, or else the arm is hanging."""
    shoulder, elbow, wrist = (body[:, joints[side]] for joints in (SHOULDERS, ELBOWS, WRISTS))
    for joint, guess in (
        (wrist, hand_wrist),
        (wrist, shoulder - (0, 1.5, 0)),
        (elbow, shoulder - (0, 0.8, 0)),
    ):
        joint[:] = np.where(np.isnan(joint), guess, joint)


def _nose(body: np.ndarray, face: np.ndarray) -> np.ndarray:
    """Pose files often keep only the face's outlines, and sometimes no face."""
    right, left = face[:, RIGHT_EYE].mean(axis=1), face[:, LEFT_EYE].mean(axis=1)
    down = face[:, CHIN] - (right + left) / 2
    ahead = np.cross(down, left - right) / np.linalg.norm(down, axis=1, keepdims=True)
    implied = (right + left) / 2 + 0.31 * down + 0.55 * ahead
    usual = body[:, SHOULDERS].mean(axis=1) + USUAL_NOSE
    return next(
        nose for nose in (face[:, NOSE_TIP], implied, body[:, NOSE], usual) if present(nose).any()
    )


def _drop_false_hands(hands: np.ndarray, wrists: np.ndarray) -> None:
    strayed = np.linalg.norm(hands[:, :, 0, :2] - wrists[..., :2], axis=2)
    # Where the hands are close, the tracker may report one of them twice.
    twice = np.linalg.norm(hands[:, 0, :, :2] - hands[:, 1, :, :2], axis=2).mean(axis=1) < 0.045
    hands[twice, np.argmax(strayed[twice], axis=1)] = np.nan
    extent = np.ptp(hands[..., :2], axis=2).max(axis=2)
    hands[(strayed > 0.5) | (extent < 0.08)] = np.nan
