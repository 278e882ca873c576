"""What stands behind the signer: a colour or a picture."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from engine.errors import GlosscastError
from engine.picture.background_names import TRANSPARENT, USUAL_BACKGROUND, is_picture, read_colour
from engine.picture.size import Size


def load_background(source: str | Path | None, size: Size) -> np.ndarray:
    """(height, width, 4) opaque RGBA. A picture is scaled and cropped to fill the frame."""
    source = source or USUAL_BACKGROUND
    if source == TRANSPARENT:
        raise GlosscastError("H.264 has no transparency; write .webm or .mov, or key out `chroma`")
    if not is_picture(source):
        return np.array(Image.new("RGBA", size, read_colour(str(source))))
    try:
        picture = ImageOps.fit(read_picture(Path(source)), size, Image.Resampling.LANCZOS)
    except (OSError, Image.DecompressionBombError) as error:
        raise GlosscastError(f"the background {source} cannot be read: {error}") from error
    return np.array(Image.alpha_composite(Image.new("RGBA", size, USUAL_BACKGROUND), picture))


def read_picture(path: Path) -> Image.Image:
    """Upright RGBA."""
    with Image.open(path) as file:
        picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith("I"):
        # Pillow would clip 16-bit grey instead of scaling it.
        picture = picture.point(lambda value: value / 257)
    return picture.convert("RGBA")
