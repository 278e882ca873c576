"""Draws the guide: the proxy with its learned texture and light, plus normals and depth."""

import numpy as np

from engine.body.skeleton import EYES, SKULL
from engine.body.solver import Body, carried
from engine.kernel import kernel
from engine.picture.outline import neighbours_of, smooth_outline
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, ONE, Fragments, rasterise, sample_texture
from engine.picture.shadow import Shadows
from engine.picture.surface import Surface, shine

# Colour (3), matte, the normal's x and y, shadow and depth, each multiplied by the matte.
CHANNELS = 8
MATTE, NORMAL, SHADOW, DEPTH, UV = 3, 4, 6, 7, 8
REGION_SHARE = 0.3  # of the picture's scale, for each hand and the face
# Regions move in steps of the networks' total stride, so that what stands still does not shimmer.
GRID = 16
CANVAS_STEP = 32  # the coarse network works down to this share of the picture


def region_side(scale: int) -> int:
    return max(round(REGION_SHARE * scale / GRID), 2) * GRID


class Canvas:
    """One frame in the making. Its buffers are reused, and are empty outside `box`."""

    def __init__(self, height: int, width: int) -> None:
        height, width = height + -height % CANVAS_STEP, width + -width % CANVAS_STEP
        self.fragments = Fragments.empty(height, width)
        self.pixels = np.zeros((height, width, CHANNELS), np.float32)
        self.box = np.zeros(4, np.int64)  # top, bottom, left, right, of this frame and the last
        self.figure = np.zeros(4, np.int64)  # of this frame alone
        self.regions = np.zeros((0, 2), np.int64)  # top and left: the face, then hands in view


class Guide:
    def __init__(self, proxy: Proxy, surface: Surface) -> None:
        self.proxy, self.surface, self.region = proxy, surface, region_side(proxy.camera.scale)
        self._neighbours = neighbours_of(proxy.mesh.points[:, :3], proxy.mesh.triangles)
        self._shadows = Shadows(proxy.mesh, proxy.skeleton, surface.key_light)

    def canvas(self) -> Canvas:
        return Canvas(self.proxy.camera.height, self.proxy.camera.width)

    def draw(self, pose: np.ndarray, canvas: Canvas) -> np.ndarray:
        """Returns each vertex's channels, with the light in the colour's place, and then its uv."""
        mesh, skeleton, camera = self.proxy.mesh, self.proxy.skeleton, self.proxy.camera
        body, points = self.proxy.pose(pose)
        screen, depth = camera.project(points), canvas.fragments.depth
        top, bottom, left, right = canvas.figure
        depth[top:bottom, left:right] = FAR
        _move_box(screen, len(depth), depth.shape[1], canvas.figure, canvas.box)
        facing = rasterise(screen, mesh.triangles, False, canvas.fragments)
        shadows = self._shadows.of(points)
        values = _vertex_values(points, shadows, mesh.uv, skeleton.chest[2], skeleton.width)
        shine(self.surface.light, points[:, 3:], mesh.skin, shadows, values)
        texture, pixels = self.surface.texture, canvas.pixels
        _shade(canvas.fragments, mesh.triangles, values, texture, canvas.box, pixels)
        tolerance = 0.06 * skeleton.width
        smooth_outline(screen, mesh.triangles, self._neighbours, facing, depth, tolerance, pixels)
        canvas.regions = regions_of(self.proxy, body)
        return values


def regions_of(proxy: Proxy, body: Body) -> np.ndarray:
    skeleton, camera, side = proxy.skeleton, proxy.camera, region_side(proxy.camera.scale)
    eyes = skeleton.joints[EYES : EYES + 2].mean(axis=0)
    face = carried(skeleton, body, SKULL, (skeleton.nose + eyes) / 2)
    hands = body.hands[:, :21]
    centres = camera.project(np.vstack([face, (hands.min(axis=1) + hands.max(axis=1)) / 2]))
    corners = np.round((centres[:, 1::-1] - side / 2) / GRID).astype(np.int64) * GRID
    limits = camera.height - side // 4, camera.width - side // 4
    return corners[((corners > side // 4 - side) & (corners < limits)).all(axis=1)]


@kernel
def _move_box(
    screen: np.ndarray, height: int, width: int, figure: np.ndarray, box: np.ndarray
) -> None:
    for axis, size in enumerate((height, width)):
        low, high = np.inf, -np.inf
        for v in range(len(screen)):
            low, high = min(low, screen[v, 1 - axis]), max(high, screen[v, 1 - axis])
        first = min(max(int(low) - 2, 0), size) // 4 * 4
        end = min(max(int(high) + 6, 0), size) // 4 * 4
        box[2 * axis], box[2 * axis + 1] = (
            min(first, figure[2 * axis]),
            max(end, figure[2 * axis + 1]),
        )
        figure[2 * axis], figure[2 * axis + 1] = first, end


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
    triangles: np.ndarray,
    values: np.ndarray,
    texture: np.ndarray,
    box: np.ndarray,
    pixels: np.ndarray,
) -> None:
    depth, nearest, weights = fragments
    for y in range(np.uint64(box[0]), np.uint64(box[1])):
        for x in range(np.uint64(box[2]), np.uint64(box[3])):
            if depth[y, x] == FAR:
                for i in range(CHANNELS):
                    pixels[y, x, i] = 0
                continue
            triangle = nearest[y, x]
            a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
            s, t = weights[y, x, 0], weights[y, x, 1]
            r = ONE - s - t
            u = r * values[a, UV] + s * values[b, UV] + t * values[c, UV]
            v = r * values[a, UV + 1] + s * values[b, UV + 1] + t * values[c, UV + 1]
            colour = sample_texture(texture, u, v)
            for i in range(CHANNELS):
                pixels[y, x, i] = r * values[a, i] + s * values[b, i] + t * values[c, i]
            pixels[y, x, 0] *= colour[0] * np.float32(1 / 255)
            pixels[y, x, 1] *= colour[1] * np.float32(1 / 255)
            pixels[y, x, 2] *= colour[2] * np.float32(1 / 255)
