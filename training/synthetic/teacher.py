"""The slow, good-looking renderer that a signer learns to imitate.

Many shadowed lights stand for a soft key light and a bright room, which gives soft shadows and
ambient occlusion at once. Supersampling smooths the edges.
"""

import numpy as np

from engine.body.hand import axes
from engine.body.skeleton import EYES
from engine.kernel import kernel
from engine.picture.raster import FAR, Fragments, interpolate, rasterise, sample_texture
from training.synthetic.character import Character

SAMPLES = 3  # a side of each pixel
GAMMA = 2.2
SHADOW_SIZE = 448
SHADOW_SPAN = 4.2  # shoulder widths
KEY = np.array([-0.33, 0.42, 1.0])
# Direction, half-angle, number of lights and total strength.
LIGHTS = ((KEY, 0.42, 18, 0.72), (np.array([0.12, 0.12, 1.0]), 1.62, 36, 0.8))


class Teacher:
    def __init__(self, character: Character) -> None:
        self.character = character
        self.camera = character.shape.camera.magnified(SAMPLES)
        self.directions = np.concatenate([_cone(*light[:3]) for light in LIGHTS])
        self.strengths = np.concatenate([np.full(n, total / n) for _, _, n, total in LIGHTS])
        self.views = np.array(
            [np.roll(axes(d, np.array([0.01, 1, 0])).T, 1, 0) for d in self.directions]
        )
        self.is_eye = np.isin(character.shape.mesh.bones[:, :1], (EYES, EYES + 1)).astype(
            np.float32
        )

    def render(self, pose: np.ndarray) -> np.ndarray:
        """(height, width, 4) RGBA."""
        mesh, skeleton, camera = (
            self.character.shape.mesh,
            self.character.shape.skeleton,
            self.camera,
        )
        _, points = self.character.shape.pose(pose)
        fragments = Fragments.empty(camera.height, camera.width)
        rasterise(camera.project(points), mesh.triangles, True, fragments)

        scale = SHADOW_SIZE / (SHADOW_SPAN * skeleton.width)
        points[:, :3] = (points[:, :3] - skeleton.chest - (0, 0, 0.3 * skeleton.width)) * scale
        rows, columns = np.nonzero(fragments.depth > FAR)
        surface = interpolate(fragments, mesh.triangles, np.hstack([points, mesh.uv, self.is_eye]))
        tangents = _tangents(points[mesh.triangles, :3], mesh.uv[mesh.triangles])
        albedo, normals = _materials(
            surface,
            tangents[fragments.triangle[rows, columns]],
            self.character.colour,
            self.character.normal_map,
        )
        # Each sample takes a share of the lights, in a pattern that gives each pixel all of them.
        group = (rows + columns) % SAMPLES
        diffuse, gloss = np.zeros((2, len(rows)), np.float32)
        shadow = Fragments.empty(SHADOW_SIZE, SHADOW_SIZE)
        for share in range(SAMPLES):
            chosen = np.flatnonzero(group == share)
            inputs = surface[chosen], normals[chosen]
            sums = np.zeros((2, len(chosen)), np.float32)
            for light in range(share, len(self.views), SAMPLES):
                view = self.views[light].astype(np.float32)
                shadow.depth[:] = FAR
                rasterise(
                    points[:, :3] @ view.T + np.float32(SHADOW_SIZE / 2),
                    mesh.triangles,
                    True,
                    shadow,
                )
                _add_light(*inputs, view, shadow.depth, SAMPLES * self.strengths[light], sums)
            diffuse[chosen], gloss[chosen] = sums
        return self._resolve(rows, columns, albedo, diffuse, gloss)

    def _resolve(
        self, rows: np.ndarray, columns: np.ndarray, albedo: np.ndarray, *light: np.ndarray
    ) -> np.ndarray:
        height, width = self.camera.height // SAMPLES, self.camera.width // SAMPLES
        pixel = rows // SAMPLES * width + columns // SAMPLES
        counts = np.bincount(pixel, minlength=height * width)
        means = [
            np.bincount(pixel, v, height * width) / np.maximum(counts, 1)
            for v in (*albedo.T, *light)
        ]
        colour, diffuse, gloss = (
            np.stack(means[:3], 1) ** GAMMA,
            means[3][:, None],
            means[4][:, None],
        )
        # Light that bounces in a crease takes the surface's colour, which keeps shaded skin warm.
        bounced = (0.04 + 0.3 * colour) * np.maximum(1 - diffuse, 0)
        lit = np.clip(colour * (diffuse + bounced) + gloss, 0, 1) ** (1 / GAMMA)
        matte = counts[:, None] / SAMPLES**2
        return (
            (255 * np.hstack([lit * (matte > 0), matte]))
            .round()
            .astype(np.uint8)
            .reshape(height, width, 4)
        )


def _cone(direction: np.ndarray, half_angle: float, count: int) -> np.ndarray:
    """Evenly spread directions, on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    height = 1 - (1 - np.cos(half_angle)) * index / count
    angle, radius = index * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - height**2)
    spiral = np.column_stack([radius * np.cos(angle), height, radius * np.sin(angle)])
    return spiral @ axes(direction, np.array([0, 1.0, 0])).T


def _tangents(corners: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """(triangles, 2, 3): the directions of the normal map's x and y."""
    edges, steps = corners[:, 1:] - corners[:, :1], uv[:, 1:] - uv[:, :1]
    right = edges[:, 0] * steps[:, 1, 1:] - edges[:, 1] * steps[:, 0, 1:]
    up = edges[:, 0] * steps[:, 1, :1] - edges[:, 1] * steps[:, 0, :1]
    tangents = np.stack([right, up], axis=1) * np.sign(np.linalg.det(steps))[:, None, None]
    return tangents / (np.linalg.norm(tangents, axis=2, keepdims=True) + 1e-12)


@kernel
def _materials(
    surface: np.ndarray, tangents: np.ndarray, colour: np.ndarray, normal_map: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    albedo, normals = (
        np.empty((len(surface), 3), np.float32),
        np.empty((len(surface), 3), np.float32),
    )
    for s in range(len(surface)):
        texel = sample_texture(colour, surface[s, 6], surface[s, 7])
        x, y, z = sample_texture(normal_map, surface[s, 6], surface[s, 7])
        size = 1e-12
        for i in range(3):
            albedo[s, i] = texel[i] / 255
            tilt = (x - 128) * tangents[s, 0, i] + (y - 128) * tangents[s, 1, i]
            normals[s, i] = tilt + (z - 128) * surface[s, 3 + i]
            size += normals[s, i] ** 2
        for i in range(3):
            normals[s, i] /= np.sqrt(size)
    return albedo, normals


@kernel
def _add_light(
    surface: np.ndarray,
    normals: np.ndarray,
    view: np.ndarray,
    shadow: np.ndarray,
    strength: float,
    sums: np.ndarray,
) -> None:
    lx, ly, lz = view[2, 0], view[2, 1], view[2, 2]
    halfway = 1 / np.sqrt(2 + 2 * lz)
    for s in range(len(surface)):
        facing = normals[s, 0] * lx + normals[s, 1] * ly + normals[s, 2] * lz
        if facing <= 0:
            continue
        # Looking from a texel off the surface keeps it from shadowing itself.
        x = surface[s, 0] + 1.1 * surface[s, 3]
        y = surface[s, 1] + 1.1 * surface[s, 4]
        z = surface[s, 2] + 1.1 * surface[s, 5]
        column = int(view[0, 0] * x + view[0, 1] * y + view[0, 2] * z + SHADOW_SIZE / 2)
        row = int(view[1, 0] * x + view[1, 1] * y + view[1, 2] * z + SHADOW_SIZE / 2)
        depth = lx * x + ly * y + lz * z + SHADOW_SIZE / 2
        inside = 0 <= row < SHADOW_SIZE and 0 <= column < SHADOW_SIZE
        if inside and shadow[row, column] > depth + 0.5:
            continue
        sums[0, s] += strength * facing
        glint = (facing + normals[s, 2]) * halfway
        if glint > 0.7:
            sums[1, s] += strength * (
                0.45 * glint**256 if surface[s, 8] > 0.5 else 0.018 * glint**16
            )
