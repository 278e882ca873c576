"""A skinned mesh with MediaPipe's face shapes."""

from typing import NamedTuple

import numpy as np

from engine.body.skeleton import Skeleton
from engine.body.solver import Body
from engine.kernel import kernel

NEGLIGIBLE_WEIGHT = 0.004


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
    shifts = body.joints - np.einsum("bij,bj->bi", body.rotations, skeleton.joints)
    matrices = np.concatenate([body.rotations, shifts[..., None]], axis=2, dtype=np.float32)
    out = mesh.points.copy()
    shape_face(mesh, np.clip(face, 0, 1, dtype=np.float32), out)
    _skin(mesh.bones, mesh.weights, matrices.reshape(-1, 12), out)
    return out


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
        weight = face[shape]
        if weight > NEGLIGIBLE_WEIGHT:
            for row in range(starts[shape], starts[shape + 1]):
                vertex = vertices[row]
                for i in range(6):
                    points[vertex, i] += weight * offsets[row, i]


@kernel
def _skin(bones: np.ndarray, weights: np.ndarray, m: np.ndarray, points: np.ndarray) -> None:
    for v in range(len(points)):
        x, y, z = points[v, 0], points[v, 1], points[v, 2]
        a, b, c = points[v, 3], points[v, 4], points[v, 5]
        px = py = pz = nx = ny = nz = np.float32(0)
        for k in range(4):
            weight, bone = weights[v, k], bones[v, k]
            if weight == 0:
                break
            px += weight * (m[bone, 0] * x + m[bone, 1] * y + m[bone, 2] * z + m[bone, 3])
            py += weight * (m[bone, 4] * x + m[bone, 5] * y + m[bone, 6] * z + m[bone, 7])
            pz += weight * (m[bone, 8] * x + m[bone, 9] * y + m[bone, 10] * z + m[bone, 11])
            nx += weight * (m[bone, 0] * a + m[bone, 1] * b + m[bone, 2] * c)
            ny += weight * (m[bone, 4] * a + m[bone, 5] * b + m[bone, 6] * c)
            nz += weight * (m[bone, 8] * a + m[bone, 9] * b + m[bone, 10] * c)
        scale = np.float32(1) / np.sqrt(nx * nx + ny * ny + nz * nz + np.float32(1e-12))
        points[v, 0], points[v, 1], points[v, 2] = px, py, pz
        points[v, 3], points[v, 4], points[v, 5] = nx * scale, ny * scale, nz * scale
