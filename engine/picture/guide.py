"""Draws the guide: the proxy with its learned texture and light, plus normals and depth."""

import numpy as np

from engine.body.skeleton import SKULL
from engine.body.solver import Body
from engine.kernel import inlined, kernel
from engine.lanes import Lanes, aligned_zeros, lane, load, shuffler, store
from engine.picture.outline import neighbours_of, smooth_outline
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, ONE, Fragments, cover, sample_texture, weigh, weights_at
from engine.picture.shadow import Shadows
from engine.picture.surface import Surface, shine

# Colour (3), matte, the normal's x and y, shadow and depth, each multiplied by the matte.
CHANNELS = 8
MATTE, NORMAL, SHADOW, DEPTH, UV = 3, 4, 6, 7, 8
REGION_SHARE = 0.3  # of the picture's scale, for each hand and the face
# Regions move in steps of the networks' total stride, so that what stands still does not shimmer.
GRID = 16
OUTLINE_TOLERANCE = 0.06  # shoulder widths
CANVAS_STEP = 32  # the coarse network works down to this share of the picture
with_colour = shuffler(0, 1, 2, 11, 12, 13, 14, 15)  # a pixel, with the colour of the first


def region_side(scale: int) -> int:
    return max(round(REGION_SHARE * scale / GRID), 2) * GRID


class Canvas:
    """One frame in the making. Its buffers are reused, and are empty outside `spans`."""

    def __init__(self, height: int, width: int) -> None:
        height, width = height + -height % CANVAS_STEP, width + -width % CANVAS_STEP
        self.fragments = Fragments.empty(height, width)
        self.pixels = aligned_zeros(height, width, CHANNELS)
        self.spans = np.zeros((height, 2), np.int64)  # each row's first column and its end
        self.figure = np.zeros(4, np.int64)  # top, bottom, left, right
        self.regions = np.zeros((0, 2), np.int64)  # top and left: the face, then hands in view


class Guide:
    def __init__(self, proxy: Proxy, surface: Surface) -> None:
        self.proxy, self.surface, self.region = proxy, surface, region_side(proxy.camera.scale)
        self.neighbours = neighbours_of(proxy.mesh.points[:, :3], proxy.mesh.triangles)
        self.shadows = Shadows(proxy.mesh, proxy.skeleton, surface.key_light)

    def canvas(self) -> Canvas:
        return Canvas(self.proxy.camera.height, self.proxy.camera.width)

    def draw(self, pose: np.ndarray, canvas: Canvas, weights: bool = True) -> np.ndarray:
        """Returns each vertex's channels, with the light in the colour's place, and then its uv.

        Only training needs the fragments' `weights`.
        """
        mesh, skeleton, camera = self.proxy.mesh, self.proxy.skeleton, self.proxy.camera
        body, points = self.proxy.pose(pose)
        screen, depth = camera.project(points), canvas.fragments.depth
        _clear_depth(canvas.spans, depth)
        _find_box(screen, len(depth), depth.shape[1], canvas.figure)
        facing = cover(screen, mesh.triangles, False, depth, canvas.fragments.triangle)
        if weights:
            weigh(screen, mesh.triangles, canvas.fragments)
        shadows = self.shadows.of(points)
        values = _vertex_values(points, shadows, mesh.uv, skeleton.chest[2], skeleton.width)
        shine(self.surface.light, points[:, 3:], mesh.skin, shadows, values)
        texture, pixels = self.surface.texture, canvas.pixels
        _shade(
            canvas.fragments,
            screen,
            mesh.triangles,
            values,
            texture,
            canvas.figure,
            canvas.spans,
            pixels,
        )
        tolerance = OUTLINE_TOLERANCE * skeleton.width
        smooth_outline(screen, mesh.triangles, self.neighbours, facing, depth, tolerance, pixels)
        canvas.regions = regions_of(self.proxy, body)
        return values


def regions_of(proxy: Proxy, body: Body) -> np.ndarray:
    """Top and left, for the face and then for each hand that is in view."""
    centres = proxy.camera.project(_centres(proxy.face_centre, proxy.skeleton.joints[SKULL], *body))
    return _corners(centres, region_side(proxy.camera.scale), *proxy.camera.size)


@kernel
def _centres(
    face: np.ndarray,
    skull: np.ndarray,
    rotations: np.ndarray,
    joints: np.ndarray,
    hands: np.ndarray,
) -> np.ndarray:
    centres = np.empty((3, 3), np.float32)
    for axis in range(3):
        centres[0, axis] = joints[SKULL, axis] + (rotations[SKULL, axis] * (face - skull)).sum()
        for side in range(2):
            centres[1 + side, axis] = (
                hands[side, :21, axis].min() + hands[side, :21, axis].max()
            ) / 2
    return centres


@kernel
def _corners(centres: np.ndarray, side: int, width: int, height: int) -> np.ndarray:
    corners, count, margin = np.empty((3, 2), np.int64), 0, side // 4
    for i in range(3):
        top, left = (
            GRID * round((centres[i, 1] - side / 2) / GRID),
            GRID * round((centres[i, 0] - side / 2) / GRID),
        )
        corners[count, 0], corners[count, 1] = top, left
        count += margin - side < top < height - margin and margin - side < left < width - margin
    return corners[:count]


@kernel
def _clear_depth(spans: np.ndarray, depth: np.ndarray) -> None:
    for y in range(len(spans)):
        depth[y, spans[y, 0] : spans[y, 1]] = FAR


@kernel
def _find_box(screen: np.ndarray, height: int, width: int, box: np.ndarray) -> None:
    for axis, size in enumerate((height, width)):
        low, high = np.inf, -np.inf
        for v in range(len(screen)):
            low, high = min(low, screen[v, 1 - axis]), max(high, screen[v, 1 - axis])
        box[2 * axis], box[2 * axis + 1] = min(max(low - 2, 0), size), min(max(high + 3, 0), size)


@kernel
def _vertex_values(
    points: np.ndarray, shadows: np.ndarray, uv: np.ndarray, chest_depth: float, width: float
) -> np.ndarray:
    values = np.empty((len(points), UV + 2), np.float32)
    for v in range(len(points)):
        values[v, MATTE], values[v, SHADOW] = 1, shadows[v]
        values[v, NORMAL], values[v, NORMAL + 1] = points[v, 3], points[v, 4]
        values[v, DEPTH] = 2 * (points[v, 2] - chest_depth) / width
        values[v, UV], values[v, UV + 1] = uv[v, 0], uv[v, 1]
    return values


@kernel
def _shade(
    fragments: Fragments,
    screen: np.ndarray,
    triangles: np.ndarray,
    values: np.ndarray,
    texture: np.ndarray,
    box: np.ndarray,
    spans: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """In short passes over each row: one long chain of loads would leave the processor waiting."""
    depth, nearest, _ = fragments
    height, width = depth.shape
    columns, places = np.empty(width + 1, np.uint32), np.empty((width, 2), np.float32)
    covered = np.empty((height + 2, 2), np.int64)
    covered[:, 0], covered[:, 1] = width, 0
    for row in range(height):
        y, start, count = np.uint64(row), row * width * CHANNELS, np.uint32(0)
        for column in range(spans[y, 0], spans[y, 1]):
            store(pixels, start + column * CHANNELS, 0)
        if not box[0] <= row < box[1]:
            continue
        for x in range(np.uint64(box[2]), np.uint64(box[3])):
            columns[count] = x
            count += np.uint32(depth[y, x] != FAR)
        if count:
            covered[row + 1, 0], covered[row + 1, 1] = columns[0], columns[count - 1] + 1
        for x in columns[:count]:
            t = nearest[y, x]
            places[x, 0], places[x, 1] = weights_at(screen, triangles, t, row, x)
        for x in columns[:count]:
            t, u, v = nearest[y, x], places[x, 0], places[x, 1]
            a, b, c = (
                triangles[t, 0] * (UV + 2),
                triangles[t, 1] * (UV + 2),
                triangles[t, 2] * (UV + 2),
            )
            store(pixels, start + x * CHANNELS, _blend(values, a, b, c, u, v))
            last = _blend(values, a + 2, b + 2, c + 2, u, v)
            places[x, 0], places[x, 1] = lane(last, UV - 2), lane(last, UV - 1)
        for x in columns[:count]:
            colour = sample_texture(texture, places[x, 0], places[x, 1]) * np.float32(1 / 255)
            at = start + x * CHANNELS
            store(pixels, at, load(pixels, at) * with_colour(colour, 1))
    for row in range(height):
        # The outline spills a pixel, and compositing takes pixels in pairs.
        first = min(covered[row, 0], covered[row + 1, 0], covered[row + 2, 0]) - 1
        end = max(covered[row, 1], covered[row + 1, 1], covered[row + 2, 1]) + 2
        spans[row, 0], spans[row, 1] = max(first, 0) & ~1, min(end, width) & ~1


@inlined
def _blend(values: np.ndarray, a: int, b: int, c: int, s: np.float32, t: np.float32) -> Lanes:
    return load(values, a) * (ONE - s - t) + load(values, b) * s + load(values, c) * t
