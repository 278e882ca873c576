"""Draws the guide: the proxy with its learned texture and light, plus normals and depth."""

import numpy as np

from engine.body.skeleton import EYES, SKULL
from engine.body.solver import Body, carried
from engine.kernel import kernel
from engine.picture.outline import neighbours_of, smooth_outline
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, ONE, Fragments, rasterise, sample_texture

# Colour (3), matte, normal (3) and depth, each multiplied by the matte.
CHANNELS = 8
MATTE = 3
REGION = 144  # pixels a side, for each hand and the face
# Regions move in steps of the networks' total stride, so that what stands still does not shimmer.
GRID = 16
LIGHT_TERMS = 9


class Canvas:
    """One frame in the making. Its buffers are reused, and are empty outside `box`."""

    def __init__(self, height: int, width: int) -> None:
        self.fragments = Fragments.empty(height, width)
        self.pixels = np.zeros((height, width, CHANNELS), np.float32)
        self.box = np.zeros(4, np.int64)  # top, bottom, left, right, of this frame and the last
        self.figure = np.zeros(4, np.int64)  # of this frame alone
        self.regions = np.zeros((0, 2), np.int64)  # top and left: the face, then hands in view


class Guide:
    def __init__(self, proxy: Proxy, texture: np.ndarray, light: np.ndarray) -> None:
        self.proxy, self.texture, self.light = proxy, texture, light
        self.neighbours = neighbours_of(proxy.mesh.points[:, :3], proxy.mesh.triangles)

    def canvas(self) -> Canvas:
        return Canvas(self.proxy.camera.height, self.proxy.camera.width)

    def draw(self, pose: np.ndarray, canvas: Canvas) -> None:
        mesh, skeleton, camera = self.proxy.mesh, self.proxy.skeleton, self.proxy.camera
        body, points = self.proxy.pose(pose)
        screen = camera.project(points)
        top, bottom, left, right = canvas.figure
        canvas.fragments.depth[top:bottom, left:right] = FAR
        _move_box(screen, camera.height, camera.width, canvas.figure, canvas.box)
        facing = rasterise(screen, mesh.triangles, False, canvas.fragments)
        values = _vertex_values(points, mesh.uv, self.light, skeleton.chest[2], skeleton.width)
        _shade(canvas.fragments, mesh.triangles, values, self.texture, canvas.box, canvas.pixels)
        depth, tolerance = canvas.fragments.depth, 0.06 * skeleton.width
        smooth_outline(
            screen, mesh.triangles, self.neighbours, facing, depth, tolerance, canvas.pixels
        )
        canvas.regions = self._regions(body)

    def _regions(self, body: Body) -> np.ndarray:
        skeleton, camera = self.proxy.skeleton, self.proxy.camera
        eyes = skeleton.joints[EYES : EYES + 2].mean(axis=0)
        face = carried(skeleton, body, SKULL, (skeleton.nose + eyes) / 2)
        hands = body.hands[:, :21]
        centres = camera.project(np.vstack([face, (hands.min(axis=1) + hands.max(axis=1)) / 2]))
        corners = np.round((centres[:, 1::-1] - REGION / 2) / GRID).astype(np.int64) * GRID
        limits = camera.height - 2 * GRID, camera.width - 2 * GRID
        return corners[((corners > 2 * GRID - REGION) & (corners < limits)).all(axis=1)]


@kernel
def light_terms(x: float, y: float, z: float) -> tuple[float, ...]:
    """Light is a quadratic in the normal. This takes arrays too."""
    return x * x + y * y + z * z, x, y, z, x * y, x * z, y * z, x * x - y * y, z * z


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
    points: np.ndarray, uv: np.ndarray, light: np.ndarray, chest_depth: float, width: float
) -> np.ndarray:
    """The guide's channels, with the light in the colour's place, and then the uv."""
    values = np.empty((len(points), 10), np.float32)
    for v in range(len(points)):
        terms = light_terms(points[v, 3], points[v, 4], points[v, 5])
        for i in range(3):
            total = np.float32(0)
            for term in range(LIGHT_TERMS):
                total += terms[term] * light[term, i]
            values[v, i] = total / np.float32(255)
            values[v, 4 + i] = points[v, 3 + i]
        values[v, MATTE] = 1
        values[v, 7] = 2 * (points[v, 2] - chest_depth) / width
        values[v, 8], values[v, 9] = uv[v, 0], uv[v, 1]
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
            u = r * values[a, 8] + s * values[b, 8] + t * values[c, 8]
            v = r * values[a, 9] + s * values[b, 9] + t * values[c, 9]
            colour = sample_texture(texture, u, v)
            for i in range(CHANNELS):
                pixels[y, x, i] = r * values[a, i] + s * values[b, i] + t * values[c, i]
            pixels[y, x, 0] *= colour[0]
            pixels[y, x, 1] *= colour[1]
            pixels[y, x, 2] *= colour[2]
