"""Makes a proxy from a character's mesh, by dropping what the camera never sees."""

from dataclasses import replace
from itertools import product

import numpy as np

from engine.body.skeleton import IN_ARM
from engine.picture.mesh import Mesh
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, Fragments, rasterise
from engine.pose import HEAD

# A back face is worth drawing if it covers this many pixels in all: collars, sleeves, hair.
VISIBLE_BACK = 6
HEAD_TURNS = list(product((-0.35, 0, 0.35), (-0.6, -0.35, 0.35, 0.6), (-0.3, 0, 0.3)))
SURVEY_SIZE = 600, 800


def simplify(shape: Proxy, poses: np.ndarray) -> Proxy:
    mesh, camera = shape.mesh, shape.camera.framed(*SURVEY_SIZE)
    front, behind = np.zeros(len(mesh.triangles), bool), np.zeros(len(mesh.triangles), int)
    turned = np.resize(poses, (len(HEAD_TURNS), poses.shape[1]))
    turned[:, HEAD] = HEAD_TURNS
    for pose in (*poses, *turned):
        fragments = Fragments.empty(camera.height, camera.width)
        facing = rasterise(camera.project(shape.pose(pose)[1]), mesh.triangles, True, fragments)
        pixels = np.bincount(fragments.triangle[fragments.depth > FAR], minlength=len(facing))
        front |= facing & (pixels > 0)
        behind += ~facing * pixels
    # Arms turn every side to the camera; elsewhere a ring of triangles covers unseen poses.
    near_front, near_back = IN_ARM[mesh.bones[:, 0]], np.zeros(len(mesh.points), bool)
    near_front[mesh.triangles[front]], near_back[mesh.triangles[behind >= VISIBLE_BACK]] = (
        True,
        True,
    )
    fronts, backs = (
        mesh.triangles[near[mesh.triangles].any(axis=1)] for near in (near_front, near_back)
    )
    triangles = np.vstack([fronts, backs[:, ::-1]])
    used = np.unique(triangles)
    renumbered = np.searchsorted(used, triangles).astype(np.uint32)
    return replace(shape, mesh=with_vertices(mesh, used)._replace(triangles=renumbered))


def with_vertices(mesh: Mesh, used: np.ndarray) -> Mesh:
    """`used` is sorted. The result has no triangles."""
    rows = np.isin(mesh.shape_vertices, used)
    return Mesh(
        mesh.points[used],
        mesh.uv[used],
        mesh.triangles[:0],
        mesh.bones[used],
        mesh.weights[used],
        mesh.skin[used],
        np.append(0, np.cumsum(rows))[mesh.shape_starts].astype(np.uint32),
        np.searchsorted(used, mesh.shape_vertices[rows]).astype(np.uint32),
        mesh.shape_offsets[rows],
    )
