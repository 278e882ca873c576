"""Binds a rigged glTF human to the engine's skeleton, in a given look."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from engine.body import skeleton as bones
from engine.body.geometry import swing
from engine.errors import GlosscastError
from engine.picture.mesh import Mesh, shape_face
from engine.picture.proxy import Proxy
from engine.picture.size import USUAL_SIZE, Size
from engine.pose import FACE, FACE_NAMES, POSE_SIZE, face_index
from training.synthetic import face_shapes
from training.synthetic.anatomy import bind
from training.synthetic.atlas import texels_at
from training.synthetic.dye import dyed, skin_and_top
from training.synthetic.gltf import Model, read_gltf
from training.synthetic.look import Look
from training.synthetic.physique import Figure, reshaped, with_build
from training.synthetic.rig import find_rig

SMALLEST_OFFSET = 4e-4  # shoulder widths; a face shape ignores vertices that move less
LOWEST_SHOWN = 1.15  # shoulder widths below the hips
ATLAS_SIDE, ATLAS_TILES = 1024, 8
USUAL_WIDTH = 0.35  # metres between the shoulders
# Eyes whose pupils are parallel look crossed, because real ones point outward by about this.
PUPIL_SPLAY = 0.03


@dataclass
class Character:
    shape: Proxy  # the whole mesh, not yet simplified
    colour: np.ndarray  # the materials' pictures, side by side
    normal_map: np.ndarray
    look: Look


def load_character(path: Path, size: Size = USUAL_SIZE, look: Look | None = None) -> Character:
    model, look = read_gltf(path), look or Look()
    try:
        uv, colour, normal_map = _atlas(model)
        figure = _figure(model, uv)
        skin, top = skin_and_top(figure, colour)
        texels = texels_at(uv, skin.shape)
        figure.mesh.skin[:] = skin[texels]
        _aim_eyes(figure, colour[texels].mean(axis=1))
        resting = np.zeros(POSE_SIZE, np.float32)
        for prefix, weight in look.face.items():
            resting[face_index(prefix)] = weight
        shape_face(figure.mesh, resting[FACE], figure.mesh.points)
        shape = bind(with_build(figure, look)).framed(size)
    except GlosscastError as error:
        raise GlosscastError(f"{path}: {error}") from error
    camera = shape.camera._replace(
        focal=shape.camera.focal * look.zoom, yaw=float(look.yaw), pitch=float(look.pitch)
    )
    return Character(replace(shape, camera=camera), dyed(colour, skin, top, look), normal_map, look)


def _figure(model: Model, uv: np.ndarray) -> Figure:
    rig = find_rig(model)
    _, width = bones.shoulder_line(rig.joints)
    points = np.concatenate([part.points for part in model.parts])
    strongest = np.argsort(-rig.weights, axis=1)[:, :4]
    kept = np.take_along_axis(rig.weights, strongest, axis=1)
    starts = np.cumsum([0] + [len(part.points) for part in model.parts])
    triangles = np.concatenate([p.triangles + s for p, s in zip(model.parts, starts, strict=False)])
    shown = points[:, 1] > rig.joints[bones.HIPS, 1] - LOWEST_SHOWN * width
    mesh = Mesh(
        points,
        uv,
        triangles[shown[triangles].any(axis=1)].astype(np.uint32),
        strongest.astype(np.uint8),
        (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32),
        np.zeros(len(points), np.float32),
        *_face_shapes(model, width),
    )
    # Many exporters write centimetres.
    to_metres = 10 ** np.round(np.log10(USUAL_WIDTH / width))
    upright = to_metres * np.diag([-1, 1, -1] if rig.faces_away else [1, 1, 1])
    linears = np.tile(upright, (bones.BONES, 1, 1))
    return reshaped(Figure(mesh, rig.joints, rig.tips), rig.joints @ upright, linears)


def _aim_eyes(figure: Figure, brightness: np.ndarray) -> None:
    """Turns each eyeball so that its pupil, the darkest part of its front, meets the viewer."""
    points = figure.mesh.points
    for side in range(2):
        own = figure.mesh.bones[:, 0] == bones.EYES + side
        offsets = points[own, :3] - figure.joints[bones.EYES + side]
        front = offsets[:, 2] > 0.8 * np.linalg.norm(offsets, axis=1)
        if front.any():
            darkness = np.percentile(brightness[own][front], 60) - brightness[own][front]
            pupil = np.maximum(darkness, 1e-3) @ offsets[front]
            turn = swing(
                pupil / np.linalg.norm(pupil), np.array([PUPIL_SPLAY * (2 * side - 1), 0, 1])
            )
            points[own, :3] += offsets @ turn.T - offsets
            # What shines is the round cornea, whatever the shape of the iris behind it.
            points[own, 3:] = offsets @ turn.T / np.linalg.norm(offsets, axis=1, keepdims=True)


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
    side = ATLAS_SIDE * min(len(order), ATLAS_TILES) // len(order) // 8 * 8

    def joined(images: list[Image.Image]) -> np.ndarray:
        return np.hstack(
            [np.array(image.resize((side, side), Image.Resampling.HAMMING)) for image in images]
        )

    # Some exporters give each material a tile of its own in uv space.
    tiles = [
        np.clip(part.uv - np.floor(np.median(part.uv, axis=0)), 0, 1)
        + (order.index(part.material), 0)
        for part in model.parts
    ]
    return (
        (np.concatenate(tiles) / (len(order), 1)).astype(np.float32),
        joined([material.colour for material in materials]),
        joined([material.normal_map for material in materials]),
    )
