"""Lays a frame over the background and converts it for the encoder, in one pass."""

import numpy as np

from engine.kernel import kernel


@kernel
def to_yuv420(rgba: np.ndarray, background: np.ndarray, out: np.ndarray) -> None:
    """Fills (height * 3 / 2, width) with the three planes, in BT.709 at limited range."""
    height, width = rgba.shape[:2]
    packed, chroma = rgba.reshape(height, 4 * width).view(np.uint32), out[height:].reshape(2, -1)
    behind = background.reshape(height, 4 * width).view(np.uint32)
    rows = np.empty((2, 3, width), np.int32)
    for pair in range(height // 2):
        for half in range(2):
            y = 2 * pair + half
            source, back, luma = packed[y], behind[y], out[y]
            red, green, blue = rows[half, 0], rows[half, 1], rows[half, 2]
            for x in range(width):
                matte = np.int32(source[x] >> 24)
                r = _over(np.int32(source[x] & 255), np.int32(back[x] & 255), matte)
                g = _over(np.int32(source[x] >> 8 & 255), np.int32(back[x] >> 8 & 255), matte)
                b = _over(np.int32(source[x] >> 16 & 255), np.int32(back[x] >> 16 & 255), matte)
                red[x], green[x], blue[x] = r, g, b
                luma[x] = np.int32(11966 * r + 40254 * g + 4064 * b + 1081344) >> 16
        u, v = chroma[0, pair * width // 2 :], chroma[1, pair * width // 2 :]
        for x in range(width // 2):
            r, g, b = _sum_of_four(rows, 0, x), _sum_of_four(rows, 1, x), _sum_of_four(rows, 2, x)
            u[x] = np.int32(-6596 * r - 22188 * g + 28784 * b + 33685504) >> 18
            v[x] = np.int32(28784 * r - 26145 * g - 2639 * b + 33685504) >> 18


@kernel
def _over(colour: np.int32, background: np.int32, matte: np.int32) -> np.int32:
    return background + (np.int32((colour - background) * matte * 257 + 32768) >> 16)


@kernel
def _sum_of_four(rows: np.ndarray, channel: int, x: int) -> np.int32:
    upper = rows[0, channel, 2 * x] + rows[0, channel, 2 * x + 1]
    return np.int32(upper + rows[1, channel, 2 * x] + rows[1, channel, 2 * x + 1])
