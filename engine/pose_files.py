"""Reads and writes the `.pose` files of the pose-format library, with MediaPipe's point names."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

from engine import keypoints
from engine.body.hand import TRACKED_HAND
from engine.errors import GlosscastError, LimitError
from engine.fitting.motion import fit_motion
from engine.fitting.series import present
from engine.fitting.track import FACE_POINTS, Track
from engine.notation.planner import check_speed
from engine.performer import Moment, replay
from engine.picture.proxy import Proxy
from engine.pose import FACE_NAMES, mirror, sample
from engine.rates import FPS
from engine.replacing import replacing

MOST_MINUTES = 10
FLATTENING = 1.8  # of hands' z by the tracker
BODY, FACE, LEFT_HAND, RIGHT_HAND = (
    f"{part}_LANDMARKS" for part in ("POSE", "FACE", "LEFT_HAND", "RIGHT_HAND")
)
BODY_NAMES = {0: "NOSE"} | dict(
    zip(
        keypoints.BODY_POINTS,
        (
            f"{side}_{joint}"
            for joint in ("SHOULDER", "ELBOW", "WRIST", "HIP")
            for side in ("LEFT", "RIGHT")
        ),
        strict=True,
    )
)
HAND_NAMES = ["WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"] + [
    f"{finger}_{joint}"
    for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
    for joint in ("MCP", "PIP", "DIP", "TIP")
]
_HAND_LIMBS = [(0 if point % 4 == 1 else point - 1, point) for point in range(1, 21)]
_BODY_LIMBS = [(0, 1), (0, 2), (2, 4), (1, 3), (3, 5), (0, 6), (1, 7), (6, 7)]
_FACE_LINES = (
    (10, 284, 356, 323, 288, 365, 378, 377, 152, 148, 149, 136, 58, 93, 127, 54, 10),
    (61, 39, 0, 269, 291, 405, 17, 181, 61, 13, 291, 14, 61),
    (33, 159, 133, 145, 33),
    (263, 386, 362, 374, 263),
    (107, 66, 105, 63, 70),
    (336, 296, 334, 293, 300),
    (4, 2),
)


def write_pose_file(moments: Iterable[Moment], proxy: Proxy, path: Path) -> None:
    pose = as_pose(keypoints.Keypoints(proxy), (moment.pose for moment in moments))
    with replacing(path) as partial, partial.open("wb") as file:
        pose.write(file)


def as_pose(points: keypoints.Keypoints, poses: Iterable[np.ndarray]) -> Pose:
    camera = points.proxy.camera
    data = np.array([points.of(pose) for pose in poses])[:, None]
    # As MediaPipe gives it: in picture widths, and flattened in the hands.
    data[..., 2] /= camera.width
    data[:, :, -42:, 2] /= FLATTENING
    face = keypoints.FACE_POINTS
    face_limbs = [(face.index(a), face.index(b)) for line in _FACE_LINES for a, b in pairwise(line)]
    parts = {
        BODY: ([BODY_NAMES[number] for number in keypoints.BODY_POINTS], _BODY_LIMBS),
        FACE: ([str(number) for number in face], face_limbs),
        LEFT_HAND: (HAND_NAMES, _HAND_LIMBS),
        RIGHT_HAND: (HAND_NAMES, _HAND_LIMBS),
    }
    components = [
        PoseHeaderComponent(name, *part, [(60, 60, 60)], "XYZC") for name, part in parts.items()
    ]
    header = PoseHeader(0.2, PoseHeaderDimensions(camera.width, camera.height, 0), components)
    return Pose(header, NumPyPoseBody(FPS, data, np.ones(data.shape[:-1])))


def read_pose_file(path: Path) -> Track:
    content = path.read_bytes()
    try:
        pose = Pose.read(content)
    except Exception as error:  # the library raises whatever its parser trips over
        raise GlosscastError(f"it cannot be read as a .pose file ({error})") from error
    return as_track(pose)


def as_track(pose: Pose) -> Track:
    components = {component.name: component.points for component in pose.header.components}
    frames, people, _, dimensions = pose.body.data.shape
    if not {BODY, LEFT_HAND, RIGHT_HAND} <= components.keys() or dimensions < 3:
        raise GlosscastError(
            f"it needs MediaPipe's 3D body and hand points, and has {', '.join(components)}"
        )
    if not (frames and people and pose.body.fps > 0):
        raise GlosscastError("it has no frames, or no frame rate")
    if frames / pose.body.fps > 60 * MOST_MINUTES:
        raise LimitError(f"it is longer than {MOST_MINUTES} minutes")
    data = np.where(
        pose.body.confidence[:, 0, :, None] > 0, np.ma.getdata(pose.body.data)[:, 0, :, :3], np.nan
    )
    order = {
        name: index for index, name in enumerate((c, p) for c in components for p in components[c])
    }

    def gather(component: str, names: dict[int, str], count: int) -> np.ndarray:
        points = np.full((frames, count, 3), np.nan, np.float32)
        for number, name in names.items():
            if (component, name) in order:
                points[:, number] = data[:, order[component, name]]
        return points

    body = gather(BODY, BODY_NAMES, 33)
    face = gather(FACE, {number: str(number) for number in range(FACE_POINTS)}, FACE_POINTS)
    hands = np.stack(
        [gather(hand, dict(enumerate(HAND_NAMES)), 21) for hand in (RIGHT_HAND, LEFT_HAND)], 1
    )
    size = np.array([pose.header.dimensions.width, pose.header.dimensions.height])
    scale = _depth_scale(hands)
    for points in (body, face, hands):
        points[..., 2] *= scale
    weights = np.full((frames, len(FACE_NAMES)), np.nan)
    return Track(np.arange(frames) / pose.body.fps, size, body, hands, face, weights)


def _depth_scale(hands: np.ndarray) -> float:
    """What z must be multiplied by to be as the tracker gives it.

    The format has no unit for z, and tools that rescale poses often leave z out. So it is taken
    to be what gives the hands' bones their usual proportions.
    """
    found = hands.reshape(-1, 21, 3)
    found = found[present(found)]
    if not len(found):
        return 1
    starts, ends = np.transpose(_HAND_LIMBS)
    squares = np.square(found[:, ends] - found[:, starts])[:: max(len(found) // 200, 1)]
    across, deep = squares[..., :2].sum(axis=2), squares[..., 2]
    if not deep.any():
        raise GlosscastError("its hands have no depth, so their shapes cannot be fitted")
    usual = np.column_stack(
        [np.linalg.norm(TRACKED_HAND.bases, axis=1), TRACKED_HAND.lengths]
    ).ravel()
    scales = np.sqrt(across.sum() / deep.sum()) * np.geomspace(0.1, 3, 70)
    spreads = [
        np.log((across + scale**2 * deep) / usual**2 + 1e-12).std(axis=1).mean() for scale in scales
    ]
    return float(scales[np.argmin(spreads)] / FLATTENING)


def fit_pose(pose: Pose) -> np.ndarray:
    """Keypoints as the engine's poses, (frames, POSE_SIZE) at its frame rate."""
    return fit_motion(as_track(pose)).poses


def perform_pose_file(path: Path, speed: float = 1, left_handed: bool = False) -> Iterator[Moment]:
    check_speed(speed)
    try:
        motion = fit_motion(read_pose_file(path)).poses
    except GlosscastError as error:
        raise GlosscastError(f"{path}: {error}") from error
    frames = np.arange(0, len(motion) - 0.5, speed)
    return replay(sample(mirror(motion) if left_handed else motion, frames))
