"""What stands behind the signer: a colour or a picture."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageOps

from engine.errors import GlosscastError
from engine.picture.size import Size

USUAL_BACKGROUND = "#7c92aa"
NAMED = {"chroma": "#00b140", "chroma-blue": "#0047bb"}  # the keys of broadcast studios
TRANSPARENT = "transparent"


def read_colour(text: str) -> tuple[int, ...]:
    try:
        colour = list(ImageColor.getrgb(NAMED.get(text.lower(), text)))
    except ValueError:
        raise GlosscastError(f"{text} is not a colour, such as navy, #204060 or chroma") from None
    if colour[3:] not in ([], [255]) or max(colour) > 255:
        raise GlosscastError(f"{text} is not an opaque colour")
    return tuple(colour[:3])


def is_picture(source: str | Path) -> bool:
    return isinstance(source, Path) or Path(source).suffix[1:2].isalpha()


def background_name(source: str | Path) -> str:
    """A picture goes by its file's stem, so that clients learn no paths."""
    return Path(source).stem if is_picture(source) else str(source)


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
