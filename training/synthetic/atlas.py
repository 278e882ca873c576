"""How a mesh lies in its texture."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from engine.picture.mesh import Mesh
from engine.picture.raster import FAR, Fragments, rasterise


def vertices_of_texels(mesh: Mesh, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A vertex of the triangle on each texel, and which texels have one."""
    texels = Fragments.empty(*shape)
    flat = np.column_stack([mesh.uv * shape[::-1], np.zeros(len(mesh.uv))])
    rasterise(flat.astype(np.float32), mesh.triangles, True, texels)
    return mesh.triangles[texels.triangle, 0], texels.depth > FAR


def texels_at(uv: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return tuple(np.minimum(uv[:, ::-1] * shape, np.array(shape) - 1).astype(int).T)


def outward(used: np.ndarray) -> tuple[np.ndarray, ...]:
    """Indexes each texel's nearest used one, since sampling reaches a little past each piece."""
    return tuple(ndimage.distance_transform_edt(~used, return_distances=False, return_indices=True))


def pieces_of(mesh: Mesh) -> np.ndarray:
    """For each vertex, the number of the connected piece of the texture that it lies in."""
    edges = mesh.triangles.ravel(), np.roll(mesh.triangles, 1, axis=1).ravel()
    links = sparse.coo_array((np.ones(len(edges[0])), edges), (len(mesh.uv),) * 2)
    return connected_components(links, directed=False)[1]
