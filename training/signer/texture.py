"""Finds the texture and light that best explain the frames, by least squares on each in turn."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import sparse

from engine.body.skeleton import IN_ARM, IN_HAND
from engine.kernel import kernel
from engine.picture.guide import NORMAL, SHADOW, UV, Guide
from engine.picture.mesh import Mesh
from engine.picture.raster import FAR, Fragments
from engine.picture.surface import LIGHT_STEPS, LIGHT_TERMS, Surface, light_cell, shine
from training.signer.footage import Footage
from training.synthetic.atlas import outward, vertices_of_texels

TEXELS_A_ROW = 1.5  # of the texture's side, for each row from head to hips
EAGER = 3  # samples that a texel takes before it starts to pass most by
LIGHT_SAMPLES = 80_000
ROUNDS, PASSES = 3, 4
ARM_BLUR = 1 / 50  # of the texture's height
OUTLIER = 0.05  # an error beyond this counts for less, which keeps passing shadows out
# A sample: the guide's normal and shadow, then these.
SKIN, PLACE, COLOUR, PATCH, SAMPLE_VALUES = 3, 4, 6, 9, 10
PATCH_SIDE = 8  # pixels


def plain_surface(key_light: np.ndarray) -> Surface:
    light = np.zeros((LIGHT_STEPS, LIGHT_STEPS, LIGHT_TERMS, 3), np.float32)
    light[:, :, 0] = 1
    return Surface(np.full((8, 8, 3), 128, np.uint8), light, key_light)


def texture_shape(footage: Footage) -> tuple[int, int]:
    side = max(round(TEXELS_A_ROW * footage.proxy.camera.scale / 64), 2) * 64
    if footage.albedo is None:
        return side, side
    height, width = footage.albedo.shape[:2]
    return min(side, height), min(side, height) * width // height


def learn_surface(
    footage: Footage,
    amend: Callable[[np.ndarray], np.ndarray] = lambda light: light,
    keep: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> tuple[Surface, np.ndarray]:
    """Also returns how much of the frames each texel stands on.

    `amend` has the last word on the light. `keep` picks samples by their uv and colour.
    """
    shape = texture_shape(footage)
    samples, size = _samples(footage, shape), np.array(shape[::-1], np.float32)
    if keep:
        samples = samples[keep(samples[:, PLACE:COLOUR], samples[:, COLOUR:PATCH])]
    colours, lit = samples[:, COLOUR:PATCH], np.empty((len(samples), 3), np.float32)
    places = np.clip(samples[:, PLACE:COLOUR] * size - 0.5, 0, size - 1.01)
    trust, texture = np.ones(len(samples), np.float32), np.zeros((*shape, 3), np.float32)

    def relight(light: np.ndarray) -> np.ndarray:
        shine(light := amend(light), samples, samples[:, SKIN], samples[:, SHADOW - NORMAL], lit)
        return light

    def mend_texture() -> np.ndarray:
        sums = np.zeros((2, *shape, 3), np.float32)
        _splat_errors(texture, places, colours, lit, trust, sums)
        texture[:] += _filled(*sums)
        return sums[1, ..., 0]

    if footage.albedo is None:
        relight(plain_surface(footage.key_light).light)
        mend_texture()
    else:
        texture[:] = albedo = cv2.resize(
            footage.albedo, shape[::-1], interpolation=cv2.INTER_AREA
        ) / np.float32(255)
    for turn in range(ROUNDS):
        seen, some = _sampled(texture, places), slice(None, None, len(samples) // LIGHT_SAMPLES + 1)
        light = relight(_best_light(samples[some], seen[some], trust[some]))
        trust = OUTLIER / np.maximum(np.abs(lit * seen - colours).mean(axis=1), OUTLIER)
        if turn == ROUNDS - 1:
            # Occlusion that the light cannot explain would speckle the texels that few frames show.
            patches = samples[:, PATCH].astype(np.int64)
            wanted, got = (np.bincount(patches, c.sum(axis=1)) + 1 for c in (colours, lit * seen))
            lit *= (wanted / got).astype(np.float32)[patches, None]
        for _ in range(PASSES if turn == ROUNDS - 1 else 1):
            evidence = mend_texture()
    if footage.albedo is not None:
        texture = _with_plain_arms(texture, albedo, evidence, footage.proxy.mesh)
    peak = np.percentile(texture, 99.95, axis=(0, 1)).astype(np.float32) + 1e-6
    texels = np.clip(255 * texture / peak, 0, 255).round().astype(np.uint8)
    return Surface(texels, light * peak, footage.key_light), evidence


def _with_plain_arms(
    texture: np.ndarray, albedo: np.ndarray, evidence: np.ndarray, mesh: Mesh
) -> np.ndarray:
    """An elbow's crease is dark in most frames, and would stay as a stain on a straight arm."""
    vertices, used = vertices_of_texels(mesh, evidence.shape)
    of_arms = (mesh.weights * (IN_ARM & ~IN_HAND)[mesh.bones]).sum(axis=1)
    arms = cv2.blur(of_arms[vertices[outward(used)]], (5, 5))[..., None]
    weights, spread = arms * np.minimum(evidence, 3)[..., None] + 1e-6, ARM_BLUR * len(texture)
    learned, plain = (cv2.GaussianBlur(v * weights, (0, 0), spread) for v in (texture, albedo))
    return texture + arms * (albedo * learned / (plain + 1e-9) - texture)


def _samples(footage: Footage, shape: tuple[int, int]) -> np.ndarray:
    guide = Guide(footage.proxy, plain_surface(footage.key_light))
    canvas, mesh, rows = guide.canvas(), footage.proxy.mesh, []
    counts, step = np.zeros(shape, np.int32), 0.06 * footage.proxy.skeleton.width
    for index, (pose, frame) in enumerate(zip(footage.poses, footage.frames, strict=True)):
        values = guide.draw(pose, canvas)
        vertices = np.column_stack([values[:, NORMAL : SHADOW + 1], mesh.skin, values[:, UV:]])
        rows.append(
            _plain_pixels(canvas.fragments, mesh.triangles, vertices, frame, step, counts, index)
        )
    return np.concatenate(rows)


@kernel
def _plain_pixels(
    fragments: Fragments,
    triangles: np.ndarray,
    vertices: np.ndarray,
    frame: np.ndarray,
    step: float,
    counts: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Samples of pixels that show one surface: all where texels are rare, and few elsewhere."""
    np.random.seed(seed)
    rows, columns = counts.shape[0] - 1, counts.shape[1] - 1
    depth, height, width = fragments.depth, frame.shape[0], frame.shape[1]
    samples, count = np.empty((height * width, SAMPLE_VALUES), np.float32), 0
    for y in range(height):
        for x in range(1, width - 1):
            if depth[y, x] == FAR or frame[y, x, 3] < 250:
                continue
            around = (
                depth[max(y - 1, 0), x],
                depth[min(y + 1, height - 1), x],
                depth[y, x - 1],
                depth[y, x + 1],
            )
            if max(around) - min(around) < step:
                n, s, t = (
                    fragments.triangle[y, x],
                    fragments.weights[y, x, 0],
                    fragments.weights[y, x, 1],
                )
                a, b, c = triangles[n, 0], triangles[n, 1], triangles[n, 2]
                for i in range(COLOUR):
                    samples[count, i] = (
                        (1 - s - t) * vertices[a, i] + s * vertices[b, i] + t * vertices[c, i]
                    )
                texel = int(samples[count, PLACE + 1] * rows), int(samples[count, PLACE] * columns)
                counts[texel] += 1
                if np.random.random() * counts[texel] > EAGER:
                    continue
                for i in range(3):
                    samples[count, COLOUR + i] = frame[y, x, i] / frame[y, x, 3]
                samples[count, PATCH] = (
                    (seed * height + y) // PATCH_SIDE * width + x
                ) // PATCH_SIDE
                count += 1
    return samples[:count].copy()


@kernel
def _corners(x: float, y: float) -> tuple[tuple[int, int, float], ...]:
    left, top = int(x), int(y)
    s, t = x - left, y - top
    return (
        (top, left, (1 - s) * (1 - t)),
        (top, left + 1, s * (1 - t)),
        (top + 1, left, (1 - s) * t),
        (top + 1, left + 1, s * t),
    )


@kernel
def _sampled(texture: np.ndarray, places: np.ndarray) -> np.ndarray:
    colours = np.zeros((len(places), 3), np.float32)
    for s in range(len(places)):
        for y, x, weight in _corners(places[s, 0], places[s, 1]):
            for i in range(3):
                colours[s, i] += weight * texture[y, x, i]
    return colours


@kernel
def _splat_errors(
    texture: np.ndarray,
    places: np.ndarray,
    colours: np.ndarray,
    lit: np.ndarray,
    trust: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds to each texel what its samples lack, and then their weight."""
    seen = _sampled(texture, places)
    for s in range(len(places)):
        for y, x, weight in _corners(places[s, 0], places[s, 1]):
            for i in range(3):
                share = weight * trust[s] * lit[s, i]
                sums[0, y, x, i] += share * (colours[s, i] - lit[s, i] * seen[s, i])
                sums[1, y, x, i] += share * lit[s, i]


def _filled(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means. A texel that few samples reach takes the mean around it."""
    height, width = sums.shape[:2]
    if height < 4:
        return np.full_like(sums, sums.sum((0, 1)) / (weights.sum((0, 1)) + 1e-9))
    half = width // 2, height // 2
    halves = (4 * cv2.resize(v, half, interpolation=cv2.INTER_AREA) for v in (sums, weights))
    around = cv2.resize(_filled(*halves), (width, height))
    return (sums + 1.5 * around) / (weights + 1.5)


def _best_light(samples: np.ndarray, seen: np.ndarray, trust: np.ndarray) -> np.ndarray:
    cells, weights = _light_weights(samples)
    starts, size = np.arange(len(samples) + 1) * cells.shape[1], LIGHT_STEPS**2 * LIGHT_TERMS
    design = sparse.csr_array((weights.ravel(), cells.ravel(), starts), (len(samples), size))
    slope, same = np.diff(np.eye(LIGHT_STEPS), axis=0), np.eye(LIGHT_STEPS)
    roughness = np.kron(slope.T @ slope, same) + np.kron(same, slope.T @ slope)
    smooth = np.kron(roughness + 1e-4 * np.eye(len(roughness)), np.eye(LIGHT_TERMS))
    light = np.empty((size, 3), np.float32)
    for i in range(3):
        weighted = design.T * (trust * seen[:, i])
        normal = ((weighted * seen[:, i]) @ design).toarray()
        normal += 0.01 * np.trace(normal) / size * smooth + 1e-9 * np.eye(size)
        light[:, i] = np.linalg.solve(normal, weighted @ samples[:, COLOUR + i])
    return light.reshape(LIGHT_STEPS, LIGHT_STEPS, LIGHT_TERMS, 3)


@kernel
def _light_weights(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of the light that `shine` reads for each sample, and their weights."""
    cells = np.empty((len(samples), 4 * LIGHT_TERMS), np.int64)
    weights = np.empty(cells.shape)
    for s in range(len(samples)):
        row, column, down, across = light_cell(samples[s, 0], samples[s, 1])
        shadow, skin = float(samples[s, SHADOW - NORMAL]), float(samples[s, SKIN])
        for corner, (y, x, weight) in enumerate(
            _corners(float(column + across), float(row + down))
        ):
            for term, value in enumerate((1.0, skin * 1.0, shadow * 1.0, skin * shadow * 1.0)):
                cells[s, LIGHT_TERMS * corner + term] = (y * LIGHT_STEPS + x) * LIGHT_TERMS + term
                weights[s, LIGHT_TERMS * corner + term] = weight * value
    return cells, weights
