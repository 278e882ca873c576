"""What the face and trunk add to the forecast: grammar markers, blinks and breathing."""

import random

import numpy as np

from engine.kernel import kernel
from engine.pose import ARM_SIZE, HEAD, POSE_SIZE, SHRUG, SPINE, face_index
from engine.rates import FPS

PITCH, YAW, ROLL = range(HEAD.start, HEAD.stop)
# Each marker's face weights, by prefix, and its head rotation.
_MARKS = {
    "q": ({"browInnerUp": 0.9, "browOuterUp": 0.9, "eyeWide": 0.6}, (0.1, 0, 0)),
    "whq": ({"browDown": 1.0, "eyeSquint": 0.6, "noseSneer": 0.2}, (0.04, 0, 0.1)),
    "neg": ({"browDown": 0.5, "mouthFrown": 0.7}, (0, 0, 0)),
    "topic": ({"browInnerUp": 0.75, "browOuterUp": 0.75}, (-0.11, 0, 0)),
}
MARKERS = tuple(_MARKS)
RESPONSE = 0.45  # how far a marker moves toward its full strength in a frame
SHAKE_HERTZ, SHAKE_RADIANS = 2.3, 0.19
BREATH_SECONDS = 4.2
BLINK = (0.45, 1.0, 1.0, 0.6, 0.25, 0.08)
BLINK_GAP_SECONDS = (2.0, 5.5)

_BROWS, _LIDS = tuple(face_index("brow")), face_index("eyeBlink")
_BROWS_UP, _BROWS_DOWN = (
    tuple(face_index("browInnerUp", "browOuterUp")),
    tuple(face_index("browDown")),
)
_LEAN, _NEGATION = SPINE.start, MARKERS.index("neg")


def _offsets() -> np.ndarray:
    offsets = np.zeros((len(MARKERS), POSE_SIZE), np.float32)
    for offset, (face, head) in zip(offsets, _MARKS.values(), strict=True):
        offset[HEAD] = head
        for prefix, weight in face.items():
            offset[face_index(prefix)] = weight
    return offsets


_OFFSETS = _offsets()


class Expression:
    """The same frames give the same result, so a file and a stream agree."""

    def __init__(self) -> None:
        self._strengths = np.zeros((2, len(MARKERS)), np.float32)
        self._blinks = random.Random(0)
        self._blink_at = round(1.5 * FPS)

    def apply(self, pose: np.ndarray, markers: frozenset[str], frame: int) -> np.ndarray:
        wanted = np.array([name in markers for name in MARKERS], np.float32)
        pose = _expressed(pose, wanted, self._strengths, frame)
        if frame >= self._blink_at + len(BLINK):
            self._blink_at = frame + round(self._blinks.uniform(*BLINK_GAP_SECONDS) * FPS)
        if frame >= self._blink_at:
            pose[_LIDS] = np.maximum(pose[_LIDS], BLINK[frame - self._blink_at])
        return pose


@kernel
def _expressed(
    forecast: np.ndarray, wanted: np.ndarray, lags: np.ndarray, frame: int
) -> np.ndarray:
    pose, strongest, marked = forecast.copy(), 0.0, np.zeros(POSE_SIZE, np.float32)
    for marker in range(len(wanted)):
        # Two lags in a row, so that the head starts to move gently.
        lags[0, marker] += RESPONSE * (wanted[marker] - lags[0, marker])
        lags[1, marker] += RESPONSE * (lags[0, marker] - lags[1, marker])
        strongest = max(strongest, lags[1, marker])
        for i in range(POSE_SIZE):
            marked[i] += lags[1, marker] * _OFFSETS[marker, i]
    # Under a marker the brows are grammar, and what the source clip did would contradict it.
    for i in _BROWS:
        pose[i] *= 1 - strongest
    raised = 0.0
    for i in _BROWS_UP:
        raised = max(raised, marked[i])
    for i in _BROWS_DOWN:
        marked[i] *= 1 - min(raised, 1)
    for i in range(POSE_SIZE):
        pose[i] += marked[i]
    turns = 2 * np.pi * frame / FPS
    breath = np.sin(turns / BREATH_SECONDS)
    pose[SHRUG] += 0.012 * breath
    pose[ARM_SIZE + SHRUG] += 0.012 * breath
    pose[_LEAN] -= 0.006 * breath
    pose[YAW] += lags[1, _NEGATION] * SHAKE_RADIANS * np.sin(turns * SHAKE_HERTZ)
    pose[YAW] += 0.012 * np.sin(turns / 7.3)
    pose[ROLL] += 0.008 * np.sin(turns / 11.1)
    return pose
