"""SynthSL's 96 keypoints on a signer: 8 of the body, 46 of the face and 21 of each hand."""

import numpy as np

from engine.body import skeleton as bones
from engine.body.solver import solve
from engine.picture.proxy import Proxy
from engine.pose import REST

BODY_POINTS = [11, 12, 13, 14, 15, 16, 23, 24]  # MediaPipe's numbers
HIP_SPREAD = 0.3  # shoulder widths
# MediaPipe's face points: right and left number, then eye distances across and eye-to-chin
# heights down from between the eyes.
_FACE = {
    (10, 10): (0, -0.6),
    (4, 4): (0, 0.31),
    (0, 0): (0, 0.53),
    (13, 13): (0, 0.575),
    (14, 14): (0, 0.635),
    (17, 17): (0, 0.69),
    (152, 152): (0, 0.98),
    (2, 2): (0, 0.41),
    (33, 263): (0.72, 0),
    (133, 362): (0.28, 0),
    (159, 386): (0.5, -0.055),
    (145, 374): (0.5, 0.05),
    (107, 336): (0.17, -0.21),
    (66, 296): (0.4, -0.23),
    (105, 334): (0.6, -0.23),
    (63, 293): (0.77, -0.2),
    (70, 300): (0.87, -0.14),
    (61, 291): (0.4, 0.6),
    (39, 269): (0.22, 0.545),
    (181, 405): (0.23, 0.665),
    (54, 284): (0.92, -0.38),
    (127, 356): (1.06, 0),
    (93, 323): (1.04, 0.3),
    (58, 288): (0.94, 0.6),
    (136, 365): (0.72, 0.8),
    (149, 378): (0.45, 0.91),
    (148, 377): (0.17, 0.97),
}
_FACE_PLACES = {
    number: (sign * x, y)
    for pair, (x, y) in _FACE.items()
    for number, sign in zip(pair, (-1, 1), strict=True)
}
FACE_POINTS = sorted(_FACE_PLACES)
COUNT = 96
LEFT_HAND, RIGHT_HAND = slice(54, 75), slice(75, 96)


def ten_joints() -> np.ndarray:
    """Cui et al.'s, as means of the 96: nose, hands, neck, shoulders, elbows and wrists."""
    nose = len(BODY_POINTS) + FACE_POINTS.index(4)
    parts = [[nose], LEFT_HAND, RIGHT_HAND, [0, 1], *([joint] for joint in range(6))]
    return np.array([np.eye(COUNT, dtype=np.float32)[part].mean(axis=0) for part in parts])  # type: ignore[call-overload]


class Keypoints:
    def __init__(self, proxy: Proxy) -> None:
        self.proxy, skeleton = proxy, proxy.skeleton
        eyes = skeleton.joints[bones.EYES : bones.EYES + 2].mean(axis=0)
        units = skeleton.face_unit / bones.FACE_SCALE * (1, -1)
        places = eyes[:2] + np.array([_FACE_PLACES[number] for number in FACE_POINTS]) * units
        points = proxy.mesh.points
        # Of the vertices near each place, the foremost is on the skin.
        misses = np.linalg.norm(points[:, :2] - places[:, None], axis=2)
        self._face = np.argmin(misses - 0.15 * np.minimum(points[:, 2], skeleton.nose[2]), axis=1)
        # Collarbones drop at rest. The shoulder points are then where a tracker would see them.
        resting = solve(skeleton, REST).joints[
            [bones.arm_bone(side, bones.UPPER_ARM) for side in (1, 0)]
        ]
        self._to_shoulders = (
            skeleton.chest + np.outer((0.5, -0.5), (skeleton.width, 0, 0)) - resting
        )

    def in_space(self, pose: np.ndarray) -> np.ndarray:
        """(96, 3): body, face, left hand, right hand."""
        body, vertices = self.proxy.pose(pose)
        arm_joints = (bones.UPPER_ARM, bones.FOREARM, bones.HAND)
        arms = body.joints[[bones.arm_bone(side, bone) for bone in arm_joints for side in (1, 0)]]
        turn = body.rotations[bones.HIPS]
        arms[:2] += self._to_shoulders @ turn.T
        spread = HIP_SPREAD * self.proxy.skeleton.width * turn[:, 0]
        hips = body.joints[bones.HIPS] + np.outer((1, -1), spread)
        return np.vstack([arms, hips, vertices[self._face, :3], *body.hands[::-1, :21]])

    def of(self, pose: np.ndarray) -> np.ndarray:
        """The same in pixels, with z away from the viewer."""
        camera, chest = self.proxy.camera, self.proxy.skeleton.chest
        points = camera.project(self.in_space(pose))
        points[:, 2] = (chest[2] - points[:, 2]) * camera.focal / (camera.z - chest[2])
        return points
