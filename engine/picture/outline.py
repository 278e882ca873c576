"""Smooths the edges where one surface ends in front of another.

Walking those edges gives each pixel's exact coverage, for far less than supersampling costs.
"""

import numpy as np

from engine.kernel import inlined, kernel

OPEN = -1


def neighbours_of(positions: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(triangles, 3): the triangle across each edge, or OPEN. Texture seams do not count."""
    corners = np.unique(positions.round(5) + 0.0, axis=0, return_inverse=True)[1][triangles]
    starts, ends = corners.ravel(), np.roll(corners, -1, axis=1).ravel()
    own, opposite = starts * len(positions) + ends, ends * len(positions) + starts
    order = np.argsort(own)
    first, sums = np.searchsorted(own, opposite, sorter=order), corners.sum(axis=1).repeat(3)
    found = np.full(len(own), OPEN)
    # A triangle that is drawn from both sides has a twin across every edge, which is no neighbour.
    for match in (order[np.minimum(first + step, len(own) - 1)] for step in (1, 0)):
        found = np.where((own[match] == opposite) & (sums[match] != sums), match // 3, found)
    return found.reshape(-1, 3).astype(np.int32)


@kernel
def smooth_outline(
    screen: np.ndarray,
    triangles: np.ndarray,
    neighbours: np.ndarray,
    facing: np.ndarray,
    depth: np.ndarray,
    tolerance: float,
    canvas: np.ndarray,
) -> None:
    """`tolerance` is how far in depth a pixel may lie from an edge and belong to its surface."""
    edges, count = np.empty(3 * len(triangles) + 1, np.uint32), np.uint32(0)
    # Without branches, which could not be predicted.
    front, fronts = np.empty(len(triangles) + 1, np.uint32), np.uint32(0)
    for t in range(len(triangles)):
        front[fronts] = t
        fronts += np.uint32(facing[t])
    for t in front[:fronts]:
        for corner in range(3):
            other = neighbours[t, corner]
            edges[count] = 4 * t + corner
            count += np.uint32((other == OPEN) | (not facing[np.uint32(max(other, 0))]))
    for edge in edges[:count]:
        t, corner = edge >> 2, edge & 3
        start, end = triangles[t, corner], triangles[t, (corner + 1) % 3]
        _smooth_edge(screen, start, end, depth, tolerance, canvas)


@inlined
def _smooth_edge(
    screen: np.ndarray,
    start: int,
    end: int,
    depth: np.ndarray,
    tolerance: float,
    canvas: np.ndarray,
) -> None:
    steep = abs(screen[end, 1] - screen[start, 1]) > abs(screen[end, 0] - screen[start, 0])
    run = 1 if steep else 0
    first, last = screen[start, run], screen[end, run]
    # The winding says on which side the surface lies.
    outward = -1 if (last > first) == steep else 1
    lines, length = depth.shape[1 - run], depth.shape[run]
    low, high = int(np.ceil(min(first, last) - 0.5)), int(np.ceil(max(first, last) - 0.5))
    for line in range(max(low, 0), min(high, lines)):
        share = (line + 0.5 - first) / (last - first)
        crossing = screen[start, 1 - run] + share * (screen[end, 1 - run] - screen[start, 1 - run])
        z = screen[start, 2] + share * (screen[end, 2] - screen[start, 2])
        before = int(np.floor(crossing - 0.5))
        if before < 0 or before + 1 >= length:
            continue
        inner = before if outward > 0 else before + 1
        y, x = (line, inner) if steep else (inner, line)
        v, u = (y, x + outward) if steep else (y + outward, x)
        if abs(depth[y, x] - z) > tolerance or depth[v, u] > z:
            continue
        spill = abs(crossing - inner - 0.5) - 0.5
        if spill > 0:
            y, x, v, u = v, u, y, x
        for channel in range(canvas.shape[2]):
            canvas[y, x, channel] += abs(spill) * (canvas[v, u, channel] - canvas[y, x, channel])
