"""Spine, head, gaze and face, each measured against how this person rests."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from engine.body.hand import axes
from engine.body.skeleton import FACE_SCALE, VIEWER_DISTANCE
from engine.fitting.repair import Landmarks
from engine.fitting.series import present, ramp, resample, smooth
from engine.fitting.stroke import WAIST
from engine.fitting.track import CHIN, FOREHEAD, LEFT_EYE, RIGHT_EYE
from engine.pose import FACE, GAZE, HEAD, SHRUG, SPINE, arms, face_index

SPINE_LENGTH = 1.3  # shoulder widths
BLINK_SECONDS = 0.4
# Without the tracker's face weights: two face points, and the change in their distance, in eye
# distances, that stands for a weight of 1.
MEASURES = {
    "jawOpen": (13, 14, 0.35),
    "mouthSmile": (61, 291, 0.25),
    "mouthPucker": (61, 291, -0.2),
    "browInnerUp": (107, 133, 0.1),
    "browOuterUpRight": (105, 33, 0.1),
    "browOuterUpLeft": (334, 263, 0.1),
    "browDown": (107, 133, -0.08),
}
MEASURED_POINTS = [
    *RIGHT_EYE,
    *LEFT_EYE,
    *(point for a, b, _ in MEASURES.values() for point in (a, b)),
]


def face_unit(marks: Landmarks) -> np.ndarray:
    """The shoulder width that the face's size implies, across and down."""
    face = marks.face[present(marks.face[:, [*RIGHT_EYE, *LEFT_EYE, CHIN]])]
    if not len(face):
        return np.ones(2)
    right, left = face[:, RIGHT_EYE].mean(axis=1), face[:, LEFT_EYE].mean(axis=1)
    spans = np.linalg.norm([right - left, (right + left) / 2 - face[:, CHIN]], axis=2)
    return np.median(spans, axis=1) * FACE_SCALE


def fit_trunk(marks: Landmarks, poses: np.ndarray) -> None:
    line = marks.shoulders[:, 1] - marks.shoulders[:, 0]
    tilt = _from_rest(marks, np.arctan2(line[:, 1], line[:, 0]))
    sway, rise = _from_rest(marks, marks.chest[:, :2]).T
    lean = np.clip(-sway / SPINE_LENGTH, -0.2, 0.2)
    turn = smooth(marks.times, _from_rest(marks, -0.35 * line[:, 2]), 0.12)
    poses[:, SPINE] = np.column_stack([np.zeros_like(lean), np.clip(turn, -0.35, 0.35), lean])
    shrugs = rise[:, None] * 2 + (tilt - lean)[:, None] * (-1, 1)
    arms(poses)[..., SHRUG] = np.clip(0.7 * shrugs, -0.1, 0.25)
    if present(marks.face[:, [*RIGHT_EYE, *LEFT_EYE, FOREHEAD, CHIN]]).any():
        _fit_head(marks, poses)
    if present(marks.face_weights).any():
        _fit_face(marks, poses)
    elif present(marks.face[:, MEASURED_POINTS]).any():
        _measure_face(marks, poses)


def _from_rest(marks: Landmarks, values: np.ndarray) -> np.ndarray:
    resting = marks.wrist_heights.max(axis=1) < WAIST
    return values - np.median(values[resting] if resting.sum() >= 3 else values, axis=0)


def _fit_head(marks: Landmarks, poses: np.ndarray) -> None:
    across = marks.face[:, LEFT_EYE].mean(axis=1) - marks.face[:, RIGHT_EYE].mean(axis=1)
    up = marks.face[:, FOREHEAD] - marks.face[:, CHIN]
    across, up = (smooth(marks.times, direction, 0.05) for direction in (across, up))
    frames = [axes(y, np.cross(x, y)) for x, y in zip(across, up, strict=True)]
    turns = _from_rest(marks, Rotation.from_matrix(frames).as_rotvec())
    poses[:, HEAD] = np.clip(turns, (-0.35, -0.6, -0.35), (0.35, 0.6, 0.35))
    # A face that grows has leant toward the camera.
    growth = _from_rest(marks, smooth(marks.times, np.log(np.linalg.norm(across, axis=1)), 0.15))
    poses[:, SPINE.start] = np.clip(0.4 * growth * VIEWER_DISTANCE / SPINE_LENGTH, -0.08, 0.15)


def _fit_face(marks: Landmarks, poses: np.ndarray) -> None:
    times = marks.times
    poses[:, FACE] = resample(times, marks.face_weights, times)
    # Blinks belong to the moment and not to the sign: the engine adds its own.
    eyes = face_index("eyeBlink", "eyeLook", "eyeSquint")
    window = round(BLINK_SECONDS / np.median(np.diff(times))) | 1
    poses[:, eyes] = ndimage.median_filter(poses[:, eyes], (window, 1), mode="reflect")

    def look(*names: str) -> np.ndarray:
        return poses[:, face_index(*(f"eyeLook{name}" for name in names))].mean(axis=1)

    in_head = [look("Down") - look("Up"), look("OutLeft", "InRight") - look("InLeft", "OutRight")]
    gaze = smooth(
        times, _from_rest(marks, 0.6 * np.column_stack(in_head)) + poses[:, HEAD][:, :2], 0.08
    )
    poses[:, GAZE] = gaze * ramp(np.abs(gaze), 0.12, 0.3)

    neutral = np.minimum(np.percentile(poses[:, FACE], 15, axis=0), 0.7)
    poses[:, FACE] = smooth(times, np.clip((poses[:, FACE] - neutral) / (1 - neutral), 0, 1), 0.035)
    poses[:, face_index("eyeLook", "_neutral")] = 0


def _measure_face(marks: Landmarks, poses: np.ndarray) -> None:
    eyes = marks.face[:, LEFT_EYE].mean(axis=1) - marks.face[:, RIGHT_EYE].mean(axis=1)
    for name, (a, b, full) in MEASURES.items():
        spans = np.linalg.norm([marks.face[:, a] - marks.face[:, b], eyes], axis=2)
        distance = smooth(marks.times, spans[0] / spans[1], 0.035)
        neutral = distance.min() if name == "jawOpen" else np.median(distance)
        poses[:, face_index(name)] = np.clip((distance - neutral) / full, 0, 1)[:, None]
