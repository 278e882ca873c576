"""The teacher's studio: a soft key light, a side light and a bright room, all with shadows.

Each is many small lights with a shadow map apiece, which gives soft shadows and ambient occlusion
at once. Neighbouring samples take different lights, and then pool what they found.
"""

import numpy as np

from engine.body.hand import axes
from engine.kernel import kernel
from engine.picture.proxy import Proxy
from engine.picture.raster import FAR, Fragments, cover
from training.synthetic.look import Look

# A surface sample: position, smooth normal, and then these.
SKIN, EYE, NORMAL, ALBEDO, SURFACE_VALUES = 6, 7, 8, 11, 14
# What a sample gathers: the key's light and its share in view, the side light's, and the room's.
KEY, KEY_SEEN, SIDE, ROOM = range(4)
PATTERN = 3  # samples a side that have all the lights between them
SHADOW_SIZE = 704
SHADOW_SPAN = 4.4  # shoulder widths
SIDE_LIGHT, ROOM_LIGHT = np.array([1.0, 0.35, 0.2]), np.array([0.15, 0.1, 1.0])
STEP = 0.025  # shoulder widths in depth that part one surface from another
# Each light would draw its own outline of a distant finger. So what a sample loses to things
# between these distances, and beyond, is blurred by these steps. Both are in shoulder widths.
DISTANT, BLURS = (0.08, 0.25), (0.002, 0.006, 0.018, 0.03)
SCATTER = 0.011  # how far light spreads under skin, in shoulder widths


class Lighting:
    def __init__(self, look: Look, shape: Proxy) -> None:
        self._shape, key = shape, np.array([*look.key_light, 1.0])
        self._key = (key / np.linalg.norm(key)).astype(np.float32)
        side = SIDE_LIGHT * (-np.copysign(1, key[0]), 1, 1)
        room = ROOM_LIGHT * (-np.copysign(1, key[0]), 1, 1)
        cones = (KEY, key, 0.3, 18), (SIDE, side, 0.45, 9), (ROOM, room, 1.55, 36)
        self._lights = [
            (kind, PATTERN**2 / count, _view(direction))
            for kind, centre, half_angle, count in cones
            for direction in _cone(centre, half_angle, count)
        ]
        warm = 1 + look.warmth * np.array([1, 0, -1.5])
        strengths = [1.3 * look.key_share * warm, 0.26 / warm, 1.6 * (1 - look.key_share) / warm]
        self._colours = look.exposure * np.array(strengths, np.float32)
        self._shadow = Fragments.empty(SHADOW_SIZE, SHADOW_SIZE)

    def shine(
        self,
        points: np.ndarray,
        surface: np.ndarray,
        places: np.ndarray,
        starts: np.ndarray,
        canvas: np.ndarray,
    ) -> None:
        """Paints the samples at their places, from 0 to 255."""
        skeleton, depth = self._shape.skeleton, self._shadow.depth
        scale = np.float32(SHADOW_SIZE / (SHADOW_SPAN * skeleton.width))
        centre = (skeleton.chest + np.array([0, -0.5, 0.3]) * skeleton.width).astype(np.float32)
        corners = (points[:, :3] - centre) * scale
        # Looking from a texel off the surface keeps it from shadowing itself.
        lifted = (surface[:, :3] - centre) * scale + np.float32(1.1) * surface[:, 3:6]
        gathered, lost = np.zeros((2, len(surface), 4), np.float32)
        for index, (kind, share, view) in enumerate(self._lights):
            depth[:] = FAR
            screen = corners @ view.T + np.float32(SHADOW_SIZE / 2)
            cover(screen, self._shape.mesh.triangles, True, depth, self._shadow.triangle)
            group = slice(*starts[index % PATTERN**2 :][:2])
            _gather(
                lifted[group],
                surface[group],
                view,
                depth,
                kind,
                share,
                gathered[group],
                lost[group],
            )

        found = np.zeros(canvas.shape, np.float32)
        depths = np.full(canvas.shape[:2], FAR)
        pixels = self._shape.camera.focal * len(canvas) / self._shape.camera.height
        pixels *= skeleton.width / (skeleton.viewer - centre)[2]

        def pooled(light: np.ndarray, spread: float, leeway: float = 1) -> np.ndarray:
            _scatter(places, surface, light, found, depths)
            step = np.float32(leeway * STEP * skeleton.width)
            return _pool(places, found, depths, max(round(spread * pixels), 1), step)

        for spread in BLURS:
            lost = pooled(lost, spread, 1 + spread / STEP)
        near = np.maximum(pooled(gathered, 0) - lost, 0)
        wide = pooled(near, SCATTER)
        _paint(places, surface, near, wide, self._key, self._colours, canvas)


def _cone(direction: np.ndarray, half_angle: float, count: int) -> np.ndarray:
    """Evenly spread directions, on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    height = 1 - (1 - np.cos(half_angle)) * index / count
    angle, radius = index * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - height**2)
    spiral = np.column_stack([radius * np.cos(angle), height, radius * np.sin(angle)])
    return spiral @ axes(direction, np.array([0, 1.0, 0])).T


def _view(direction: np.ndarray) -> np.ndarray:
    """Axes whose last points at the light."""
    return np.roll(axes(direction, np.array([0.01, 1, 0])).T, 1, 0).astype(np.float32)


@kernel
def _gather(
    lifted: np.ndarray,
    surface: np.ndarray,
    view: np.ndarray,
    shadow: np.ndarray,
    kind: int,
    share: float,
    gathered: np.ndarray,
    lost: np.ndarray,
) -> None:
    near, far = DISTANT[0] * SHADOW_SIZE / SHADOW_SPAN, DISTANT[1] * SHADOW_SIZE / SHADOW_SPAN
    lx, ly, lz, middle = view[2, 0], view[2, 1], view[2, 2], np.float32(SHADOW_SIZE / 2)
    for s in range(len(surface)):
        facing = surface[s, NORMAL] * lx + surface[s, NORMAL + 1] * ly + surface[s, NORMAL + 2] * lz
        if facing <= 0:
            continue
        x, y, z = lifted[s, 0], lifted[s, 1], lifted[s, 2]
        column = int(view[0, 0] * x + view[0, 1] * y + view[0, 2] * z + middle)
        row = int(view[1, 0] * x + view[1, 1] * y + view[1, 2] * z + middle)
        inside = 0 <= row < SHADOW_SIZE and 0 <= column < SHADOW_SIZE
        gap = shadow[row, column] - (lx * x + ly * y + lz * z + middle) if inside else 0
        distant = share * min(max((gap - near) / (far - near), 0), 1)
        kept = share if gap < 0.5 else distant
        gathered[s, kind] += kept * facing
        lost[s, kind] += distant * facing
        if kind == KEY:
            gathered[s, KEY_SEEN] += kept
            lost[s, KEY_SEEN] += distant


@kernel
def _scatter(
    places: np.ndarray,
    surface: np.ndarray,
    light: np.ndarray,
    found: np.ndarray,
    depths: np.ndarray,
) -> None:
    for s in range(len(places)):
        y, x = places[s, 0], places[s, 1]
        depths[y, x] = surface[s, 2]
        for i in range(4):
            found[y, x, i] = light[s, i]


@kernel
def _pool(
    places: np.ndarray, found: np.ndarray, depths: np.ndarray, spread: int, step: np.float32
) -> np.ndarray:
    """The mean of the nine samples around each, of those that lie on its surface."""
    pooled, (height, width) = np.empty((len(places), 4), np.float32), depths.shape
    for s in range(len(places)):
        y, x = places[s, 0], places[s, 1]
        count = key = seen = side = room = np.float32(0)
        for row in range(y - spread, y + spread + 1, spread):
            for column in range(x - spread, x + spread + 1, spread):
                if 0 <= row < height and 0 <= column < width:
                    v, u = np.uint64(row), np.uint64(column)
                    if abs(depths[v, u] - depths[y, x]) < step:
                        count += np.float32(1)
                        key, seen = key + found[v, u, KEY], seen + found[v, u, KEY_SEEN]
                        side, room = side + found[v, u, SIDE], room + found[v, u, ROOM]
        pooled[s, KEY], pooled[s, KEY_SEEN] = key / count, seen / count
        pooled[s, SIDE], pooled[s, ROOM] = side / count, room / count
    return pooled


@kernel
def _paint(
    places: np.ndarray,
    surface: np.ndarray,
    near: np.ndarray,
    wide: np.ndarray,
    key: np.ndarray,
    colours: np.ndarray,
    canvas: np.ndarray,
) -> None:
    halfway = 1 / np.sqrt(2 + 2 * key[2])
    for s in range(len(places)):
        skin, eye = surface[s, SKIN], surface[s, EYE]
        nx, ny, nz = surface[s, NORMAL], surface[s, NORMAL + 1], surface[s, NORMAL + 2]
        glint = max((nx * key[0] + ny * key[1] + nz * key[2] + nz) * halfway, 0)
        # Skin has a broad sheen and an oily one, cloth and hair only a trace, and eyes are wet.
        shine = (0.006 + 0.022 * skin) * glint**10 + (0.004 + 0.04 * skin) * glint**56
        shine *= near[s, KEY_SEEN]
        if eye > 0.5:
            # The catchlight is the viewer's: the brow would hide the key's.
            shine = 0.7 * max(0.13 * np.sign(key[0]) * nx + 0.08 * ny + 0.988 * nz, 0) ** 240
            shine *= min(4 * near[s, ROOM], 1)
        grazing = (0.012 + 0.1 * skin) * (1 - abs(nz)) ** 3 * (near[s, ROOM] + near[s, SIDE])
        y, x = places[s, 0], places[s, 1]
        for i in range(3):
            # Red travels furthest under skin.
            spread, light = skin * (0.75, 0.35, 0.25)[i], 0.0
            for source, kind in enumerate((KEY, SIDE, ROOM)):
                light += colours[source, i] * (
                    near[s, kind] + spread * (wide[s, kind] - near[s, kind])
                )
            # Light that bounces in a crease takes the surface's colour, so shaded skin stays warm.
            albedo = surface[s, ALBEDO + i] * (1 - 0.25 * eye)
            light += (0.03 + 0.3 * albedo) * max(1 - light, 0)
            lit = albedo * light + shine * colours[0, i] / 0.83 + grazing
            # Highlights roll off as on film, so that pale hands keep their shading.
            lit = lit / (1 + lit**4) ** 0.25 if lit > 0.3 else lit
            canvas[y, x, i] = 255 * np.sqrt(min(lit, 1)) + 0.5
        canvas[y, x, 3] = 255.5
