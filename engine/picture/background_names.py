"""How a background is asked for. The web process reads these, and does without NumPy."""

from pathlib import Path

from PIL import ImageColor

from engine.errors import GlosscastError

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
