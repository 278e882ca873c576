"""Moves pixels between a canvas and the two networks, and makes the finished picture.

The coarse network sees the guide at a quarter size and gives a gain for every pixel: shadow and
occlusion. The fine network sees each region after that, and corrects its colour and its matte.
"""

import numpy as np

from engine.kernel import inlined, kernel
from engine.lanes import LANES, Lanes, choose, highest, load, lowest, shuffler, store
from engine.picture.guide import CHANNELS, with_colour
from engine.picture.raster import HALF

FEATHER = 1 / 12  # the share of a region over which it fades in
# The fine network's corrections scale with the colour plus this, so that black can be lit too.
BLACK_LIFT = 0.15
FAINTEST = 0.002  # of a matte
SHRINK = 4
GAIN_BLOCK = 2 * SHRINK  # pixels a side that one position of the coarse network's output covers

_two_pixels = shuffler(0, 1, 2, 3, 8, 9, 10, 11)
_their_mattes = shuffler(3, 3, 3, 3, 7, 7, 7, 7)
_with_mattes = shuffler(0, 1, 2, 11, 4, 5, 6, 15)
_halves = shuffler(0, 0, 0, 0, 8, 8, 8, 8)
# The fine network packs four channels of a 2 by 2 block. These take its upper or lower pixels.
_upper, _lower = shuffler(0, 4, 8, 12, 1, 5, 9, 13), shuffler(2, 6, 10, 14, 3, 7, 11, 15)
NO_GAIN = np.zeros((1, 1, GAIN_BLOCK**2), np.float32)


@kernel
def shrink(pixels: np.ndarray, spans: np.ndarray, start: int, out: np.ndarray) -> None:
    """Fills a cleared (height / SHRINK, columns, CHANNELS), which begins at the pixel `start`."""
    row = pixels.shape[1] * CHANNELS
    for y in range(len(out)):
        block = spans[SHRINK * y : SHRINK * (y + 1)]
        for x in range(block[:, 0].min() // SHRINK, -(-block[:, 1].max() // SHRINK)):
            at = SHRINK * (y * row + x * CHANNELS)
            total = load(pixels, at)
            for i in range(1, SHRINK**2):
                total += load(pixels, at + i // SHRINK * row + i % SHRINK * CHANNELS)
            store(out, (y * out.shape[1] + x - start // SHRINK) * CHANNELS, total * (1 / SHRINK**2))


@inlined
def _factors(gain: np.ndarray, start: int, y: int, out: np.ndarray) -> None:
    """One row's. `gain` is (height / 8, columns, 64), packed for a pixel shuffle, from `start`."""
    row = min(y // GAIN_BLOCK, len(gain) - 1) * gain.shape[1]
    for block in range(gain.shape[1]):
        packed = load(gain, ((row + block) * GAIN_BLOCK + y % GAIN_BLOCK) * GAIN_BLOCK)
        store(out, start + block * GAIN_BLOCK, packed + 1)


@inlined
def _inside(start: int, side: int, size: int) -> tuple[int, int]:
    return max(-start, 0), min(size - start, side)


@kernel
def cut_region(
    pixels: np.ndarray, gain: np.ndarray, start: int, top: int, left: int, out: np.ndarray
) -> None:
    """Fills (side, side, CHANNELS), with the gain applied. Outside the picture it is empty."""
    side, (height, width) = len(out), pixels.shape[:2]
    rows, columns = _inside(top, side, height), _inside(left, side, width)
    factors = np.ones(width, np.float32)
    if rows[1] - rows[0] < side or columns[1] - columns[0] < side:
        out.fill(0)
    for y in range(*rows):
        _factors(gain, start, top + y, factors)
        for x in range(*columns):
            pixel = load(pixels, ((top + y) * width + left + x) * CHANNELS)
            store(
                out, (y * side + x) * CHANNELS, pixel * with_colour(factors[np.uint32(left + x)], 1)
            )


@kernel
def finish(
    pixels: np.ndarray,
    spans: np.ndarray,
    gain: np.ndarray,
    start: int,
    regions: np.ndarray,
    details: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fills a cleared (height, width, 4) uint8 picture, with straight alpha, two pixels at a time.

    `details` is (regions, side / 2, side / 2, 16). Overlapping regions are averaged.
    """
    half, width = details.shape[1], pixels.shape[1]
    window, factors = feathered(2 * half), np.ones(width, np.float32)
    cover, sums = np.zeros((width, 4), np.float32), np.zeros((width, 4), np.float32)
    for y in range(len(out)):
        first, end = spans[y, 0], min(spans[y, 1], out.shape[1])
        _factors(gain, start, y, factors)
        for region in range(len(regions)):
            row, left = y - regions[region, 0], regions[region, 1]
            if 0 <= row < 2 * half:
                for column in range(max(first - left, 0), min(end - left, 2 * half), 2):
                    packed, at = (
                        16 * ((region * half + row // 2) * half + column // 2),
                        4 * (left + column),
                    )
                    low, high = load(details, packed), load(details, packed + LANES)
                    detail, weights = (
                        _lower(low, high) if row % 2 else _upper(low, high),
                        _pair(window, column) * window[row],
                    )
                    store(cover, at, load(cover, at) + weights)
                    store(sums, at, load(sums, at) + weights * detail)
        for x in range(first, end, 2):
            at = (y * width + x) * CHANNELS
            pair = _two_pixels(load(pixels, at), load(pixels, at + CHANNELS))
            colour, matte = pair * _pair(factors, x), _their_mattes(pair, pair)
            detail = load(sums, 4 * x) / highest(load(cover, 4 * x), 1)
            colour += detail * (colour + matte * BLACK_LIFT)
            # Only a partly covered pixel can change its matte, so no region can show as a box.
            grown = matte * (_their_mattes(detail, detail) * (1 - matte) * 4 + 1)
            straight = choose(
                grown - FAINTEST, _with_mattes(colour / highest(matte, 1e-6), grown), 0
            )
            store(out, 4 * (y * out.shape[1] + x), lowest(highest(straight, 0), 1) * 255 + HALF)
            store(sums, 4 * x, 0)
            store(cover, 4 * x, 0)


@inlined
def _pair(values: np.ndarray, x: int) -> Lanes:
    return _halves(values[np.uint32(x)], values[np.uint32(x + 1)])


@kernel
def feathered(side: int) -> np.ndarray:
    """A region's weight along one axis."""
    window = np.empty(side, np.float32)
    for i in range(side):
        window[i] = min(min(i, side - 1 - i) / (FEATHER * side), 1)
    return window
