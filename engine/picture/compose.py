"""Moves pixels between a canvas and the two networks, and makes the finished picture.

The coarse network sees the guide at a quarter size and gives a gain for every pixel: shadow and
occlusion. The fine network sees each region after that, and corrects its colour and its matte.
"""

import numpy as np

from engine.kernel import kernel
from engine.picture.guide import CHANNELS, MATTE
from engine.picture.raster import HALF, ONE

FEATHER = 1 / 12  # the share of a region over which it fades in
# The fine network's corrections scale with the colour plus this, so that black can be lit too.
BLACK_LIFT = 0.15
SHRINK = 4
GAIN_BLOCK = 2 * SHRINK  # pixels a side that one position of the coarse network's output covers
# Unsigned indices spare Numba's check for negative ones.
U1, U3, U7 = np.uint64(1), np.uint64(3), np.uint64(7)


@kernel
def shrink(pixels: np.ndarray, box: np.ndarray, out: np.ndarray) -> None:
    """Fills (CHANNELS, height / SHRINK, width / SHRINK) within the box."""
    rows = pixels.reshape(len(pixels), -1)
    for y in range(box[0] // SHRINK, box[1] // SHRINK):
        block = rows[SHRINK * y : SHRINK * (y + 1)]
        for x in range(box[2] // SHRINK, box[3] // SHRINK):
            for i in range(CHANNELS):
                total = np.float32(0)
                for row in range(SHRINK):
                    for column in range(SHRINK):
                        total += block[row, np.uint64((SHRINK * x + column) * CHANNELS + i)]
                out[i, y, x] = total / np.float32(SHRINK**2)


@kernel
def apply_gain(pixels: np.ndarray, box: np.ndarray, gain: np.ndarray) -> None:
    """`gain` is (64, height / 8, width / 8), packed as for a pixel shuffle."""
    for y in range(np.uint64(box[0]), np.uint64(box[1])):
        for x in range(np.uint64(box[2]), np.uint64(box[3])):
            factor = ONE + gain[((y & U7) << U3) + (x & U7), y >> U3, x >> U3]
            for i in range(3):
                pixels[y, x, i] *= factor


@kernel
def _inside(start: int, side: int, size: int) -> tuple[np.uint64, np.uint64]:
    return np.uint64(max(-start, 0)), np.uint64(min(size - start, side))


@kernel
def cut_region(pixels: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """Fills (CHANNELS, side, side); what lies outside the picture is empty."""
    side = out.shape[1]
    rows, columns = _inside(top, side, pixels.shape[0]), _inside(left, side, pixels.shape[1])
    if rows[1] - rows[0] < side or columns[1] - columns[0] < side:
        out.fill(0)
    for y in range(rows[0], rows[1]):
        row = pixels[top + np.int64(y)]
        for i in range(CHANNELS):
            for x in range(columns[0], columns[1]):
                out[i, y, x] = row[np.uint64(left + np.int64(x)), i]


@kernel
def apply_details(pixels: np.ndarray, regions: np.ndarray, details: np.ndarray) -> None:
    """`details` is (regions, 16, side / 2, side / 2). Overlapping regions are averaged."""
    side = 2 * details.shape[2]
    edges = np.minimum(np.arange(side), np.arange(side)[::-1])
    window = np.minimum(edges / (FEATHER * side), 1).astype(np.float32)
    cover = np.zeros(pixels.shape[1], np.float32)
    sums = np.zeros((pixels.shape[1], 4), np.float32)
    for y in range(pixels.shape[0]):
        first, end = pixels.shape[1], 0
        for region in range(len(regions)):
            row, left = y - regions[region, 0], regions[region, 1]
            if 0 <= row < side:
                start, stop = _inside(left, side, pixels.shape[1])
                first, end = min(first, left + np.int64(start)), max(end, left + np.int64(stop))
                packed = np.uint64(row)
                for column in range(start, stop):
                    at, weight = np.uint64(left + np.int64(column)), window[packed] * window[column]
                    phase = ((packed & U1) << U1) + (column & U1)
                    cover[at] += weight
                    for i in range(4):
                        value = details[
                            region, np.uint64(4 * i) + phase, packed >> U1, column >> U1
                        ]
                        sums[at, i] += weight * value
        for x in range(np.uint64(first), np.uint64(end)):
            matte, share = pixels[y, x, MATTE], ONE / max(cover[x], ONE)
            # Only a partly covered pixel can change its matte, so no region can show as a box.
            growth = ONE + np.float32(4) * share * sums[x, MATTE] * (ONE - matte)
            for i in range(3):
                colour = pixels[y, x, i]
                colour += share * sums[x, i] * (colour + np.float32(BLACK_LIFT) * matte)
                pixels[y, x, i], sums[x, i] = colour * growth, 0
            pixels[y, x, MATTE], sums[x, MATTE], cover[x] = matte * growth, 0, 0


@kernel
def to_rgba(pixels: np.ndarray, box: np.ndarray, out: np.ndarray) -> None:
    """Fills a cleared (height, width, 4) uint8 picture, with straight alpha."""
    top, zero = np.float32(255), np.float32(0)
    for y in range(np.uint64(box[0]), np.uint64(min(box[1], out.shape[0]))):
        for x in range(np.uint64(box[2]), np.uint64(min(box[3], out.shape[1]))):
            matte = pixels[y, x, MATTE]
            if matte > np.float32(0.002):
                scale = top / matte
                for i in range(3):
                    out[y, x, i] = np.uint8(min(max(pixels[y, x, i] * scale, zero), top) + HALF)
                out[y, x, MATTE] = np.uint8(min(matte, ONE) * top + HALF)
