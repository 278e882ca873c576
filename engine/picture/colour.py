"""Lays a frame over the background and converts it for the encoder, in one pass."""

import numpy as np

from engine.kernel import inlined, kernel

BLOCK = 32  # pixels


@kernel
def to_yuv420(rgba: np.ndarray, background: np.ndarray, stale: np.ndarray, out: np.ndarray) -> None:
    """Updates (height * 3 / 2, width) with the three planes, in BT.709 at limited range.

    For each pair of rows, `stale` keeps the columns between which `out` is not the background.
    """
    height, width = rgba.shape[:2]
    packed, chroma = rgba.reshape(height, 4 * width).view(np.uint32), out[height:].reshape(2, -1)
    behind = background.reshape(height, 4 * width).view(np.uint32)
    rows = np.empty((2, 3, width), np.int32)
    for pair in range(height // 2):
        first, end = _covered(packed, 2 * pair)
        start, stop = min(first, stale[pair, 0]), max(end, stale[pair, 1])
        stale[pair, 0], stale[pair, 1] = first, end
        for half in range(2):
            y = 2 * pair + half
            source, back, luma = packed[y, start:], behind[y, start:], out[y, start:]
            red, green, blue = rows[half, 0], rows[half, 1], rows[half, 2]
            for x in range(stop - start):
                matte = np.int32(source[x] >> 24)
                r = _over(np.int32(source[x] & 255), np.int32(back[x] & 255), matte)
                g = _over(np.int32(source[x] >> 8 & 255), np.int32(back[x] >> 8 & 255), matte)
                b = _over(np.int32(source[x] >> 16 & 255), np.int32(back[x] >> 16 & 255), matte)
                red[x], green[x], blue[x] = r, g, b
                luma[x] = np.int32(11966 * r + 40254 * g + 4064 * b + 1081344) >> 16
        at = (pair * width + start) // 2
        u, v = chroma[0, at:], chroma[1, at:]
        for x in range((stop - start) // 2):
            r, g, b = _sum_of_four(rows, 0, x), _sum_of_four(rows, 1, x), _sum_of_four(rows, 2, x)
            u[x] = np.int32(-6596 * r - 22188 * g + 28784 * b + 33685504) >> 18
            v[x] = np.int32(28784 * r - 26145 * g - 2639 * b + 33685504) >> 18


@inlined
def _covered(packed: np.ndarray, y: int) -> tuple[int, int]:
    """The columns between which two rows are not empty, in whole blocks."""
    first, end = 0, packed.shape[1]
    while first + BLOCK <= end and _is_empty(packed, y, first):
        first += BLOCK
    while end - BLOCK >= first and _is_empty(packed, y, end - BLOCK):
        end -= BLOCK
    return (first, end) if first < end else (packed.shape[1], 0)


@inlined
def _is_empty(packed: np.ndarray, y: int, start: int) -> bool:
    bits = np.uint32(0)
    for x in range(BLOCK):
        bits = np.uint32(
            bits | packed[y, np.uint64(start + x)] | packed[y + 1, np.uint64(start + x)]
        )
    return bool(bits == 0)


@inlined
def _over(colour: np.int32, background: np.int32, matte: np.int32) -> np.int32:
    return background + (np.int32((colour - background) * matte * 257 + 32768) >> 16)


@inlined
def _sum_of_four(rows: np.ndarray, channel: int, x: int) -> np.int32:
    upper = rows[0, channel, 2 * x] + rows[0, channel, 2 * x + 1]
    return np.int32(upper + rows[1, channel, 2 * x] + rows[1, channel, 2 * x + 1])
