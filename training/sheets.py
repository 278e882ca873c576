"""Pictures laid out for people to look at."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from engine.picture.background_names import USUAL_BACKGROUND, read_colour

BACKGROUND = np.array(read_colour(USUAL_BACKGROUND), np.float32)


def premultiplied(rgba: np.ndarray) -> np.ndarray:
    result = rgba.astype(np.float32)
    result[..., :3] *= result[..., 3:] / 255
    return result


def flattened(picture: np.ndarray, background: np.ndarray = BACKGROUND) -> np.ndarray:
    """From premultiplied RGBA to RGB, as floats from 0 to 255."""
    clear = 1 - picture[..., 3:] / np.float32(255)
    return np.clip(picture[..., :3] + clear * background, 0, 255)


def contact_sheet(pictures: Sequence[np.ndarray], columns: int) -> Image.Image:
    height, width = np.max([picture.shape[:2] for picture in pictures], axis=0)
    sheet = Image.new("RGB", (columns * width, -(-len(pictures) // columns) * height))
    for index, picture in enumerate(pictures):
        place = index % columns * width, index // columns * height
        sheet.paste(Image.fromarray(picture.round().astype(np.uint8)), place)
    return sheet
