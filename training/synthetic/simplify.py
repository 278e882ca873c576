"""Makes a proxy from a character's mesh, by dropping what the camera never sees."""

from dataclasses import replace

import numpy as np

from engine.body.skeleton import ARM_BONES, ARMS
from engine.picture.mesh import Mesh
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, Fragments, rasterise

# A back face is worth drawing if it covers this many pixels in some pose: collars, sleeves, hair.
VISIBLE_BACK = 6


def simplify(shape: Proxy, poses: np.ndarray) -> Proxy:
    mesh, camera = shape.mesh, shape.camera
    front, back = np.zeros((2, len(mesh.triangles)), bool)
    for pose in poses:
        fragments = Fragments.empty(camera.height, camera.width)
        facing = rasterise(camera.project(shape.pose(pose)[1]), mesh.triangles, True, fragments)
        pixels = np.bincount(fragments.triangle[fragments.depth > FAR], minlength=len(facing))
        front |= facing & (pixels > 0)
        back |= ~facing & (pixels >= VISIBLE_BACK)
    # Arms turn every side to the camera; elsewhere a ring of triangles covers unseen poses.
    on_arm = (mesh.bones[:, 0] >= ARMS) & ((mesh.bones[:, 0] - ARMS) % ARM_BONES > 0)
    near_seen = on_arm.copy()
    near_seen[mesh.triangles[front]] = True
    kept = mesh.triangles[near_seen[mesh.triangles].any(axis=1)]
    return replace(shape, mesh=_with_triangles(mesh, np.vstack([kept, mesh.triangles[back, ::-1]])))


def _with_triangles(mesh: Mesh, triangles: np.ndarray) -> Mesh:
    used = np.unique(triangles)
    rows = np.isin(mesh.shape_vertices, used)
    return Mesh(
        mesh.points[used],
        mesh.uv[used],
        np.searchsorted(used, triangles).astype(np.uint32),
        mesh.bones[used],
        mesh.weights[used],
        np.append(0, np.cumsum(rows))[mesh.shape_starts].astype(np.uint32),
        np.searchsorted(used, mesh.shape_vertices[rows]).astype(np.uint32),
        mesh.shape_offsets[rows],
    )
