"""The slow, good-looking renderer that a signer learns to imitate.

It draws about 1,440 samples from head to hips whatever the picture's size, and averages them.
"""

import numpy as np
from PIL import Image

from engine.body.skeleton import IN_EYE
from engine.kernel import kernel
from engine.lanes import lane
from engine.picture.outline import neighbours_of, smooth_outline
from engine.picture.raster import FAR, Fragments, rasterise, sample_texture
from training.synthetic.character import Character
from training.synthetic.lighting import (
    ALBEDO,
    EYE,
    NORMAL,
    PATTERN,
    SKIN,
    SURFACE_VALUES,
    Lighting,
)

FINEST_SCALE, MOST_SAMPLES = 1440, 3


class Teacher:
    def __init__(self, character: Character) -> None:
        self.character, mesh = character, character.shape.mesh
        self.samples = min(-(-FINEST_SCALE // character.shape.camera.scale), MOST_SAMPLES)
        self.camera = character.shape.camera.magnified(self.samples)
        self._lighting = Lighting(character.look, character.shape)
        self._neighbours = neighbours_of(mesh.points[:, :3], mesh.triangles)
        self._fixed = np.column_stack([mesh.skin, IN_EYE[mesh.bones[:, 0]], mesh.uv])
        self._fragments = Fragments.empty(self.camera.height, self.camera.width)

    def render(self, pose: np.ndarray) -> np.ndarray:
        """(height, width, 4) RGBA, with the colour multiplied by the matte."""
        shape, fragments = self.character.shape, self._fragments
        triangles, (_, points) = shape.mesh.triangles, shape.pose(pose)
        screen = self.camera.project(points)
        fragments.depth[:] = FAR
        facing = rasterise(screen, triangles, True, fragments)
        places, starts = _covered(fragments.depth)
        surface = _surface(
            fragments,
            places,
            triangles,
            np.hstack([points, self._fixed], dtype=np.float32),
            self.character.colour,
            self.character.normal_map,
        )
        canvas = np.zeros((*fragments.depth.shape, 4), np.float32)
        self._lighting.shine(points, surface, places, starts, canvas)
        tolerance = 0.03 * shape.skeleton.width
        smooth_outline(
            screen, triangles, self._neighbours, facing, fragments.depth, tolerance, canvas
        )
        picture = Image.fromarray(canvas.astype(np.uint8), "RGBa")
        return np.asarray(picture.reduce(self.samples))


@kernel
def _covered(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns, grouped by their place in the lights' pattern; and the groups' starts."""
    places = np.empty((int(np.sum(depth > FAR)), 2), np.int32)
    starts, count = np.zeros(PATTERN**2 + 1, np.int64), 0
    for group in range(PATTERN**2):
        for y in range(group // PATTERN, depth.shape[0], PATTERN):
            for x in range(group % PATTERN, depth.shape[1], PATTERN):
                if depth[y, x] > FAR:
                    places[count, 0], places[count, 1] = y, x
                    count += 1
        starts[group + 1] = count
    return places, starts


@kernel
def _surface(
    fragments: Fragments,
    places: np.ndarray,
    triangles: np.ndarray,
    vertices: np.ndarray,
    colour: np.ndarray,
    normal_map: np.ndarray,
) -> np.ndarray:
    """`vertices` are position, normal, skin, eye and uv."""
    surface = np.empty((len(places), SURFACE_VALUES), np.float32)
    tangents = _tangents(vertices, triangles)
    for s in range(len(places)):
        y, x = places[s, 0], places[s, 1]
        t = fragments.triangle[y, x]
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        q, r = fragments.weights[y, x, 0], fragments.weights[y, x, 1]
        for i in range(EYE + 3):
            surface[s, i] = (1 - q - r) * vertices[a, i] + q * vertices[b, i] + r * vertices[c, i]
        u, v = surface[s, EYE + 1], surface[s, EYE + 2]
        texel, bump = sample_texture(colour, u, v), sample_texture(normal_map, u, v)
        # Skin hides its own bumps, because light spreads under it.
        relief, size = (1 - 0.3 * surface[s, SKIN]) * (1 - surface[s, EYE]), 1e-12
        for i in range(3):
            tilt = (lane(bump, 0) - 128) * tangents[t, 0, i] + (lane(bump, 1) - 128) * tangents[
                t, 1, i
            ]
            surface[s, NORMAL + i] = relief * tilt + (lane(bump, 2) - 128) * surface[s, 3 + i]
            surface[s, ALBEDO + i] = (lane(texel, i) / 255) ** 2
            size += surface[s, NORMAL + i] ** 2
        for i in range(3):
            surface[s, NORMAL + i] /= np.sqrt(size)
    return surface


@kernel
def _tangents(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(triangles, 2, 3): the directions of the normal map's x and y."""
    tangents = np.empty((len(triangles), 2, 3), np.float32)
    for t in range(len(triangles)):
        a, b, c = vertices[triangles[t, 0]], vertices[triangles[t, 1]], vertices[triangles[t, 2]]
        winding = np.sign((b[-2] - a[-2]) * (c[-1] - a[-1]) - (b[-1] - a[-1]) * (c[-2] - a[-2]))
        for axis in range(2):
            first, second, size = b[-1 - axis] - a[-1 - axis], c[-1 - axis] - a[-1 - axis], 1e-30
            for i in range(3):
                tangents[t, axis, i] = (b[i] - a[i]) * second - (c[i] - a[i]) * first
                size += tangents[t, axis, i] ** 2
            for i in range(3):
                tangents[t, axis, i] *= winding / np.sqrt(size)
    return tangents
