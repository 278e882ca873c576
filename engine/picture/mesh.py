"""A skinned mesh with MediaPipe's face shapes."""

from typing import NamedTuple

import numpy as np

from engine.body.skeleton import Skeleton
from engine.body.solver import Body
from engine.kernel import kernel
from engine.lanes import LANES, lane, load, shuffler

NEGLIGIBLE_WEIGHT = 0.004
_both = shuffler(0, 0, 0, 8, 8, 8, 8, 8)


class Mesh(NamedTuple):
    points: np.ndarray  # (vertices, 6) float32 position and normal
    uv: np.ndarray  # (vertices, 2) float32
    triangles: np.ndarray  # (triangles, 3) uint32
    bones: np.ndarray  # (vertices, 4) uint8
    weights: np.ndarray  # (vertices, 4) float32, falling
    skin: np.ndarray  # (vertices,) float32, 1 on skin and 0 on clothes and hair
    shape_starts: np.ndarray  # (53,) uint32, each face shape's rows of the next two
    shape_vertices: np.ndarray  # (rows,) uint32
    shape_offsets: np.ndarray  # (rows, 6) float32


def deform(mesh: Mesh, skeleton: Skeleton, body: Body, face: np.ndarray) -> np.ndarray:
    """Posed positions and unit normals, (vertices, 6)."""
    out = mesh.points.copy()
    shape_face(mesh, face, out)
    _skin(mesh.bones, mesh.weights, bone_columns(skeleton.joints, body.rotations, body.joints), out)
    return out


@kernel
def bone_columns(resting: np.ndarray, rotations: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(bones, 4, 8): what x, y, z and 1 add to a position (lanes 0 to 2) and a normal (3 to 5)."""
    columns = np.zeros((len(joints), 4, LANES), np.float32)
    for bone in range(len(joints)):
        for i in range(3):
            columns[bone, 3, i] = joints[bone, i]
            for j in range(3):
                columns[bone, j, i] = columns[bone, j, 3 + i] = rotations[bone, i, j]
                columns[bone, 3, i] -= rotations[bone, i, j] * resting[bone, j]
    return columns


def vertex_areas(positions: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(vertices, 3): each vertex's share of the surface, as a vector along its normal."""
    a, b, c = positions[triangles.T]
    areas = np.zeros_like(positions)
    np.add.at(areas, triangles, np.cross(b - a, c - a)[:, None] / 6)
    return areas


def vertex_normals(positions: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Smooth across texture seams."""
    places, welded = np.unique(positions.round(5) + 0.0, axis=0, return_inverse=True)
    areas = vertex_areas(places, welded[triangles])[welded]
    return areas / (np.linalg.norm(areas, axis=1, keepdims=True) + 1e-20)


@kernel
def shape_face(mesh: Mesh, face: np.ndarray, points: np.ndarray) -> None:
    starts, vertices, offsets = mesh.shape_starts, mesh.shape_vertices, mesh.shape_offsets
    for shape in range(len(face)):
        weight = np.float32(min(face[shape], 1))
        if weight > NEGLIGIBLE_WEIGHT:
            for row in range(starts[shape], starts[shape + 1]):
                vertex = vertices[row]
                for i in range(6):
                    points[vertex, i] += weight * offsets[row, i]


@kernel
def _skin(bones: np.ndarray, weights: np.ndarray, columns: np.ndarray, points: np.ndarray) -> None:
    for v in range(len(points)):
        x, y, z = (
            _both(points[v, 0], points[v, 3]),
            _both(points[v, 1], points[v, 4]),
            _both(points[v, 2], points[v, 5]),
        )
        moved = x * 0
        for k in range(4):
            at = 4 * LANES * np.int64(bones[v, k])
            turned = (
                load(columns, at) * x
                + load(columns, at + LANES) * y
                + load(columns, at + 2 * LANES) * z
            )
            moved += (turned + load(columns, at + 3 * LANES)) * weights[v, k]
        nx, ny, nz = lane(moved, 3), lane(moved, 4), lane(moved, 5)
        scale = np.float32(1) / np.sqrt(nx * nx + ny * ny + nz * nz + np.float32(1e-12))
        points[v, 0], points[v, 1], points[v, 2] = lane(moved, 0), lane(moved, 1), lane(moved, 2)
        points[v, 3], points[v, 4], points[v, 5] = nx * scale, ny * scale, nz * scale
