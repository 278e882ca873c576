"""Binds a rigged glTF human to the engine's skeleton."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from engine.body import skeleton as bones
from engine.body.contact import SLOPE
from engine.body.skeleton import Skeleton, arm_bone, build_skeleton
from engine.errors import GlosscastError
from engine.picture.camera import Camera
from engine.picture.mesh import Mesh
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, Fragments, rasterise
from engine.pose import FACE_NAMES
from training.synthetic import face_shapes
from training.synthetic.gltf import Model, read_gltf

SIDES = ("Right", "Left")
DIGITS = ("Thumb", "Index", "Middle", "Ring", "Pinky")
ARM_NAMES = ["Shoulder", "Arm", "Arm", "ForeArm", "ForeArm", "ForeArm", "Hand"] + [
    f"Hand{digit}{joint}" for digit in DIGITS for joint in (1, 2, 3)
]
BONE_NAMES = ["Hips", "Spine", "Spine1", "Spine2", "Neck", "Head", "RightEye", "LeftEye"] + [
    side + name for side in SIDES for name in ARM_NAMES
]
TIP_NAMES = [f"{side}Hand{digit}4" for side in SIDES for digit in DIGITS]
HEADROOM = 0.38  # shoulder widths above the hair, for signs made there
SMALLEST_OFFSET = 4e-4  # shoulder widths; a face shape ignores vertices that move less


@dataclass
class Character:
    shape: Proxy  # the whole mesh, not yet simplified
    colour: np.ndarray  # the materials' pictures, side by side
    normal_map: np.ndarray


def load_character(path: Path, size: tuple[int, int] = (640, 480)) -> Character:
    model = read_gltf(path)
    names = [name.rpartition(":")[2] for name in model.node_names]
    if missing := [name for name in dict.fromkeys(BONE_NAMES + TIP_NAMES) if name not in names]:
        raise GlosscastError(f"{path} lacks the bones {', '.join(missing)}")
    joints, tips = (
        model.node_positions[[names.index(name) for name in wanted]]
        for wanted in (BONE_NAMES, TIP_NAMES)
    )
    _, width = bones.shoulder_line(joints)
    points = np.concatenate([part.points for part in model.parts])
    weights = _bone_weights(model, names)
    _spread_twist(weights, points[:, :3], joints)
    strongest = np.argsort(-weights, axis=1)[:, :4]
    kept = np.take_along_axis(weights, strongest, axis=1)

    starts = np.cumsum([0] + [len(part.points) for part in model.parts])
    triangles = np.concatenate([p.triangles + s for p, s in zip(model.parts, starts, strict=False)])
    in_view = (points[triangles, 1] > joints[bones.HIPS, 1] - 0.5 * width).any(axis=1)
    uv, colour, normal_map = _atlas(model)
    mesh = Mesh(
        points,
        uv,
        triangles[in_view].astype(np.uint32),
        strongest.astype(np.uint8),
        (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32),
        *_face_shapes(model, width),
    )
    anatomy = {"joints": joints, "fingertips": tips.reshape(2, 5, 3)}
    anatomy |= _profile(mesh, joints, width) | {"surfaces": _surfaces(mesh, joints)}
    camera = _camera(build_skeleton(anatomy), points[:, 1].max(), *size)
    return Character(Proxy(mesh, anatomy, camera), colour, normal_map)


def _camera(skeleton: Skeleton, crown: float, width: int, height: int) -> Camera:
    """From above the head to the hips."""
    viewer, top = skeleton.viewer, crown + HEADROOM * skeleton.width
    scale = height / (top - skeleton.joints[bones.HIPS, 1])
    focal = scale * (viewer[2] - skeleton.chest[2])
    return Camera(width, height, *map(float, (*viewer, focal, (top - viewer[1]) * scale)))


def _bone_weights(model: Model, names: list[str]) -> np.ndarray:
    """(vertices, BONES). A node that the skeleton lacks passes its weight to its parent."""

    def bone_of(node: int) -> int:
        if names[node] in BONE_NAMES:
            return BONE_NAMES.index(names[node])
        return bone_of(model.node_parents[node]) if node in model.node_parents else bones.HIPS

    one_hot = np.eye(bones.BONES)[[bone_of(node) for node in range(len(names))]]
    return np.concatenate(
        [np.einsum("vk,vkb->vb", p.weights, one_hot[p.nodes]) for p in model.parts]
    )


def _spread_twist(weights: np.ndarray, positions: np.ndarray, joints: np.ndarray) -> None:
    for side in range(2):
        for first, end in ((bones.UPPER_ARM, bones.FOREARM), (bones.FOREARM, bones.HAND)):
            first, end = arm_bone(side, first), arm_bone(side, end)
            axis = joints[end] - joints[first]
            along = np.clip((positions - joints[first]) @ axis / (axis @ axis) / 0.9, 0, 1)
            steps = np.arange(end - first)
            shares = np.maximum(0, 1 - np.abs(along[:, None] * steps[-1] - steps))
            weights[:, first:end] = weights[:, first, None] * shares


def _face_shapes(model: Model, width: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    parts = []
    for part in model.parts:
        offsets = np.zeros((len(FACE_NAMES), *part.points.shape), np.float32)
        for target, offset in part.shapes.items():
            for shape, share in enumerate(face_shapes.shares(target)):
                if share:
                    offsets[shape] += share * offset
        parts.append(offsets)
    offsets = np.concatenate(parts, axis=1)
    shapes, vertices = np.nonzero(np.abs(offsets[..., :3]).max(axis=2) > SMALLEST_OFFSET * width)
    starts = np.searchsorted(shapes, np.arange(len(FACE_NAMES) + 1))
    return starts.astype(np.uint32), vertices.astype(np.uint32), offsets[shapes, vertices]


def _atlas(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order, materials = list(model.materials), model.materials.values()
    size = max(material.colour.height for material in materials)

    def joined(images: list[Image.Image]) -> np.ndarray:
        return np.hstack([np.asarray(image.resize((size, size))) for image in images])

    uv = np.concatenate([part.uv + (order.index(part.material), 0) for part in model.parts])
    return (
        (uv / (len(order), 1)).astype(np.float32),
        joined([material.colour for material in materials]),
        joined([material.normal_map for material in materials]),
    )


def _profile(mesh: Mesh, joints: np.ndarray, width: float) -> dict[str, np.ndarray]:
    eyes = joints[bones.EYES : bones.EYES + 2].mean(axis=0)
    x, y, z = (mesh.points[:, :3] - eyes).T / width
    middle = np.flatnonzero((np.abs(x) < 0.02) & (y < 0) & (y > -0.45))
    if not len(middle):
        raise GlosscastError("the character has no face below its eye bones; it must face +z, y up")
    nose = middle[np.argmax(z[middle] + 0.15 * y[middle])]
    jaw = middle[z[middle] > z[nose] - 0.2]
    chin = jaw[np.argmax(0.5 * z[jaw] - y[jaw])]
    return {"nose": mesh.points[nose, :3], "chin": mesh.points[chin, :3]}


def _surfaces(mesh: Mesh, joints: np.ndarray) -> np.ndarray:
    chest, width = bones.shoulder_line(joints)
    cell, cells = bones.SURFACE_CELL * width, bones.SURFACE_CELLS
    screen = mesh.points[:, :3] - chest
    screen[:, :2] = screen[:, :2] / cell + cells / 2 + 0.5
    owner = mesh.bones[mesh.triangles, 0]
    head = ((owner >= bones.SKULL) & (owner < bones.ARMS)).any(axis=1)
    arm = ((owner >= bones.ARMS) & ((owner - bones.ARMS) % bones.ARM_BONES > 0)).any(axis=1)
    steps = np.arange(-12, 13)
    cone = -SLOPE * cell * np.hypot(*np.meshgrid(steps, steps))
    surfaces = []
    for part in (~head & ~arm, head):
        front = Fragments.empty(cells, cells)
        rasterise(screen.astype(np.float32), mesh.triangles[part], True, front)
        depth = np.where(front.depth > FAR, front.depth, -width)
        surfaces.append(ndimage.grey_dilation(depth, structure=cone, mode="nearest"))
    return np.array(surfaces, np.float32)
