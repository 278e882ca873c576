"""How much of the key light each vertex loses to the head, arms and hands.

They are spread into a coarse volume, whose slices are swept from the light and blurred on the way.
So a shadow softens with distance and moves smoothly, for a fraction of a shadow map's cost.
"""

import numpy as np

from engine.body.skeleton import IN_ARM, IN_HEAD, Skeleton
from engine.kernel import inlined, kernel
from engine.picture.mesh import Mesh
from engine.picture.raster import ONE

CELL = 1 / 20  # shoulder widths
SPREAD = np.float32(0.24)  # the share of a shadow that goes to each neighbour, in each slice
# A vertex looks from this many cells off its surface and toward the light, not to shade itself.
LIFT, LEAD = np.float32(0.6), np.float32(1.6)
MARGIN = 5


class Shadows:
    def __init__(self, mesh: Mesh, skeleton: Skeleton, key_light: np.ndarray) -> None:
        self.cell, self._key = np.float32(CELL * skeleton.width), key_light.astype(np.float32)
        a, b, c = mesh.points[mesh.triangles.T, :3]
        thirds = np.linalg.norm(np.cross(b - a, c - a), axis=1).repeat(3) / 6 / self.cell**2
        areas = np.bincount(mesh.triangles.ravel(), thirds, len(mesh.points))
        self.areas = (areas * (IN_ARM | IN_HEAD)[mesh.bones[:, 0]]).astype(np.float32)

    def of(self, points: np.ndarray) -> np.ndarray:
        """From 0, in the light, to 1."""
        places, shape = _in_cells(points, self._key, self.cell)
        volume = np.zeros(shape, np.float32)
        _spread(points, places, self.areas, self._key, volume)
        _sweep(volume)
        return _look_up(points, places, self._key, volume)


@kernel
def _in_cells(
    points: np.ndarray, key: np.ndarray, cell: np.float32
) -> tuple[np.ndarray, tuple[int, int, int]]:
    """Slice, row and column, sheared so that light runs straight through the slices."""
    places, sizes = np.empty((3, len(points)), np.float32), np.empty(3, np.int64)
    for v in range(len(points)):
        z = points[v, 2]
        places[0, v] = -z / cell
        places[1, v] = (points[v, 1] - key[1] * z) / cell
        places[2, v] = (points[v, 0] - key[0] * z) / cell
    for axis in range(3):
        row, low, high = places[axis], np.int32(2**30), np.int32(-(2**30))
        for v in range(len(row)):
            low, high = min(low, np.int32(row[v])), max(high, np.int32(row[v]))
        # Whole cells, so that the grid stands still while its bounds move.
        row -= np.float32(low - MARGIN)
        sizes[axis] = high - low + 2 * MARGIN
    return places, (sizes[0], sizes[1], sizes[2])


@inlined
def _corner(
    volume: np.ndarray, z: np.float32, y: np.float32, x: np.float32
) -> tuple[np.uint64, np.float32, np.float32, np.float32]:
    """The flat index of the cell before a place, and how far past it the place lies."""
    i, j, k = np.int32(z), np.int32(y), np.int32(x)
    index = (i * volume.shape[1] + j) * volume.shape[2] + k
    return np.uint64(index), z - np.float32(i), y - np.float32(j), x - np.float32(k)


@kernel
def _spread(
    points: np.ndarray, places: np.ndarray, areas: np.ndarray, key: np.ndarray, volume: np.ndarray
) -> None:
    cells, row, layer = volume.ravel(), np.uint64(volume.shape[2]), np.uint64(volume[0].size)
    for v in range(len(points)):
        cover = areas[v] * (points[v, 3] * key[0] + points[v, 4] * key[1] + points[v, 5])
        if cover > 0:
            at, r, s, t = _corner(volume, places[0, v], places[1, v], places[2, v])
            for first, share in ((at, cover * (ONE - r)), (at + layer, cover * r)):
                for start, part in ((first, share * (ONE - s)), (first + row, share * s)):
                    cells[start] += part * (ONE - t)
                    cells[start + np.uint64(1)] += part * t


@kernel
def _sweep(volume: np.ndarray) -> None:
    layers, row = volume.reshape(len(volume), -1), volume.shape[2]
    blurred, rest = np.zeros(layers.shape[1] - 2, np.float32), ONE - SPREAD - SPREAD
    for index in range(1, len(layers)):
        last, here = layers[index - 1], layers[index, row + 1 :]
        for i in range(len(blurred)):
            blurred[i] = rest * last[i + 1] + SPREAD * (last[i] + last[i + 2])
        middle, below = blurred[row:], blurred[2 * row :]
        for i in range(len(below)):
            here[i] = min(here[i] + rest * middle[i] + SPREAD * (blurred[i] + below[i]), ONE)


@kernel
def _look_up(
    points: np.ndarray, places: np.ndarray, key: np.ndarray, volume: np.ndarray
) -> np.ndarray:
    cells, row, layer = volume.ravel(), np.uint64(volume.shape[2]), np.uint64(volume[0].size)
    shadows = np.zeros(len(points), np.float32)
    for v in range(len(points)):
        x, y, z = LIFT * points[v, 3], LIFT * points[v, 4], LIFT * points[v, 5]
        at, r, s, t = _corner(
            volume,
            places[0, v] - z - LEAD,
            places[1, v] + y - key[1] * z,
            places[2, v] + x - key[0] * z,
        )
        for first, share in ((at, ONE - r), (at + layer, r)):
            for start, part in ((first, share * (ONE - s)), (first + row, share * s)):
                shadows[v] += part * (cells[start] * (ONE - t) + cells[start + np.uint64(1)] * t)
    return shadows
