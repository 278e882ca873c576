"""A signer's learned colours at one scale: a texture, and the light that multiplies it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.kernel import inlined, kernel
from engine.lanes import Lanes, lane, load, shuffler
from engine.picture.raster import HALF, ONE

LIGHT_STEPS = 13
# Colours at each normal: of everything, more on skin, and what shadow does to each of those.
LIGHT_TERMS = 4
_two_on, _three_on = shuffler(2, 3, 4, 5, 6, 7, 7, 7), shuffler(3, 4, 5, 5, 5, 5, 5, 5)


@dataclass(frozen=True)
class Surface:
    texture: np.ndarray  # (height, width, 3) uint8
    light: np.ndarray  # (LIGHT_STEPS, LIGHT_STEPS, LIGHT_TERMS, 3), by the normal's y and x
    key_light: np.ndarray  # across and up, at z = 1

    def save(self, bundle: Bundle, scale: int) -> None:
        # Without chroma subsampling, which would smear lips and irises.
        path = bundle.folder / f"texture{scale}.jpg"
        Image.fromarray(self.texture).save(path, quality=95, subsampling=0, optimize=True)
        bundle.save_arrays(f"light{scale}", {"light": self.light, "key_light": self.key_light})

    @classmethod
    def load(cls, bundle: Bundle, scale: int) -> Self:
        path = bundle.file(f"texture{scale}.jpg")
        try:
            with Image.open(path) as picture:
                return cls(np.array(picture.convert("RGB")), **bundle.arrays(f"light{scale}"))
        except OSError as error:
            raise GlosscastError(f"{path} is damaged: {error}") from error


@inlined
def light_cell(x: np.float32, y: np.float32) -> tuple[np.uint32, np.uint32, np.float32, np.float32]:
    """The row and column before a normal, and how far past them it lies."""
    last = np.float32(LIGHT_STEPS - 1.001)
    y, x = (y + ONE) * HALF * last, (x + ONE) * HALF * last
    row, column = np.uint32(y), np.uint32(x)
    return row, column, y - np.float32(row), x - np.float32(column)


@kernel
def shine(
    light: np.ndarray, normals: np.ndarray, skin: np.ndarray, shadows: np.ndarray, out: np.ndarray
) -> None:
    """Fills the first three columns of `out`."""
    step = 3 * LIGHT_TERMS
    for v in range(len(normals)):
        row, column, s, t = light_cell(normals[v, 0], normals[v, 1])
        # Each half is two terms of three colours. The second is read early, to stay in its cell.
        at = (np.int64(row) * LIGHT_STEPS + column) * step
        shaded = _between(light, at + 4, s, t) * shadows[v]
        terms = _between(light, at, s, t) + _two_on(shaded, shaded)
        colour = terms + _three_on(terms, terms) * skin[v]
        out[v, 0], out[v, 1], out[v, 2] = lane(colour, 0), lane(colour, 1), lane(colour, 2)


@inlined
def _between(light: np.ndarray, at: int, s: np.float32, t: np.float32) -> Lanes:
    right, below = 3 * LIGHT_TERMS, 3 * LIGHT_TERMS * LIGHT_STEPS
    upper = load(light, at) * (ONE - t) + load(light, at + right) * t
    lower = load(light, at + below) * (ONE - t) + load(light, at + below + right) * t
    return upper * (ONE - s) + lower * s
