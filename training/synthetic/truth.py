"""The ground truth beside each rendered frame. docs/synth.md describes it."""

import colorsys

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from engine.body import skeleton as bones
from engine.keypoints import Keypoints
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, Fragments, interpolate, rasterise
from engine.pose import FACE

_SIDES, _DIGITS = ("right", "left"), ("thumb", "index", "middle", "ring", "little")
_ARM = ["collar", "shoulder", "upper_twist", "elbow", "forearm_twist", "wrist_twist", "wrist"]
_ARM += [f"{digit}{joint}" for digit in _DIGITS for joint in (1, 2, 3)]
JOINTS = ["hips", "spine1", "spine2", "chest", "neck", "head", "right_eye", "left_eye"]
JOINTS += [f"{side}_{name}" for side in _SIDES for name in _ARM]

_ARM_PARTS = ["upper_arm"] * 2 + ["forearm"] * 3 + ["palm"] + [d for d in _DIGITS for _ in range(3)]
_PART_OF_BONE = ["trunk"] * 4 + ["neck", "head", "eyes", "eyes"]
_PART_OF_BONE += [p for side in _SIDES for p in ("trunk", *(f"{side}_{n}" for n in _ARM_PARTS))]
PARTS = ["background", *dict.fromkeys(_PART_OF_BONE)]
_LABELS = np.array([PARTS.index(part) for part in _PART_OF_BONE])
_PALETTE = [0, 0, 0] + [
    round(255 * share)
    for label in range(1, len(PARTS))
    for share in colorsys.hsv_to_rgb(label * 0.382 % 1, 0.7, 1 - label % 3 / 5)
]
MAPS = ("depth", "normals", "parts")
TO_CAMERA = np.array([1, -1, -1])  # OpenCV's axes: right, down and ahead


def maps(shape: Proxy, pose: np.ndarray) -> dict[str, Image.Image]:
    """Of what lies at each pixel's centre."""
    mesh, camera = shape.mesh, shape.camera
    _, points = shape.pose(pose)
    fragments = Fragments.empty(camera.height, camera.width)
    rasterise(camera.project(points), mesh.triangles, True, fragments)
    covered = fragments.depth > FAR
    shares = np.einsum("vk,vkp->vp", mesh.weights, np.eye(len(PARTS))[_LABELS[mesh.bones]])
    values = interpolate(fragments, mesh.triangles, np.hstack([points[:, 3:], shares]))
    directions = values[:, :3] / (np.linalg.norm(values[:, :3], axis=1, keepdims=True) + 1e-9)

    depth, parts = np.zeros(covered.shape, np.uint16), np.zeros(covered.shape, np.uint8)
    normals = np.zeros((*covered.shape, 3), np.uint8)
    depth[covered] = np.round(1000 * (camera.z - fragments.depth[covered]))
    normals[covered] = np.round(127.5 * (directions + 1))
    parts[covered] = values[:, 3:].argmax(axis=1)
    pictures = {
        "depth": Image.fromarray(depth),
        "normals": Image.fromarray(normals),
        "parts": Image.fromarray(parts),
    }
    pictures["parts"].putpalette(_PALETTE)
    return pictures


def annotations(shape: Proxy, poses: np.ndarray) -> dict[str, np.ndarray]:
    camera, keypoints = shape.camera, Keypoints(shape)
    bodies = [shape.pose(pose)[0] for pose in poses]
    turns = np.array([body.rotations for body in bodies])
    local = turns[:, bones.PARENTS].swapaxes(2, 3) @ turns
    local[:, bones.HIPS] = turns[:, bones.HIPS]
    lens = [[camera.focal, 0, camera.width / 2], [0, camera.focal, camera.horizon], [0, 0, 1]]
    arrays = {
        "poses": poses,
        "rotations": Rotation.from_matrix(local.reshape(-1, 3, 3))
        .as_rotvec()
        .reshape(len(poses), -1, 3),
        "face_weights": np.clip(poses[:, FACE], 0, 1),
        "intrinsics": np.array(lens),
    }
    for name, points in (
        ("joints", np.array([body.joints for body in bodies])),
        ("keypoints", np.array([keypoints.in_space(pose) for pose in poses])),
    ):
        arrays[f"{name}_2d"] = np.array([camera.project(frame)[:, :2] for frame in points])
        arrays[f"{name}_3d"] = (points - (camera.x, camera.y, camera.z)) * TO_CAMERA
    return {name: values.astype(np.float32) for name, values in arrays.items()}
