"""A picture's width and height."""

from engine.errors import GlosscastError

Size = tuple[int, int]
USUAL_SIZE = 640, 480
SHORTEST_SIDE, LONGEST_SIDE = 96, 1920


def read_size(text: str) -> Size:
    width, _, height = text.lower().replace("\N{MULTIPLICATION SIGN}", "x").partition("x")
    try:
        return check_size((int(width), int(height)))
    except ValueError:
        raise GlosscastError(f"a size is written like 1280x720, unlike {text}") from None


def check_size(size: Size) -> Size:
    if any(side % 2 or not SHORTEST_SIDE <= side <= LONGEST_SIDE for side in size):
        raise GlosscastError(
            f"width and height must be even, from {SHORTEST_SIDE} to {LONGEST_SIDE}, "
            f"unlike {size[0]}x{size[1]}"
        )
    return size
