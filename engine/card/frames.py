"""Guide, networks and compositing for a fixed batch, without leaving the device."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.card.pixels import Pixels, pick
from engine.card.vertices import Vertices
from engine.picture import compose
from engine.picture.guide import MATTE, Guide

Network = Callable[[Tensor], list[Tensor]]


class Frames(nn.Module):
    def __init__(self, guide: Guide, device: str) -> None:
        super().__init__()
        self.vertices, self.pixels = Vertices(guide, device), Pixels(guide, device)
        self._size, self._steps = guide.proxy.camera.size, torch.arange(guide.region, device=device)
        window = torch.tensor(compose.feathered(guide.region), device=device)
        self._window = window[:, None] * window

    def forward(
        self, bones: Tensor, face: Tensor, regions: Tensor, coarse: Network, fine: Network
    ) -> tuple[Tensor, Tensor]:
        """Uint8 RGBA, and which frames are incomplete. `regions` are (batch, 3, top left)."""
        pixels, incomplete = self.pixels(*self.vertices(bones, face))
        batch, height, width = pixels.shape[:3]
        small = functional.avg_pool2d(pixels.permute(0, 3, 1, 2), compose.SHRINK)
        (gain,) = coarse(small.permute(0, 2, 3, 1))
        colour = pixels[..., :MATTE] * (1 + _shuffled(gain, compose.GAIN_BLOCK))
        pixels, matte = torch.cat([colour, pixels[..., MATTE:]], 3), pixels[..., MATTE : MATTE + 1]

        rows, columns = (regions[..., None] + self._steps).unbind(2)
        rows, columns = rows[..., :, None], columns[..., None, :]
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        at = (rows * width + columns) % (height * width)
        (details,) = fine((pick(pixels.flatten(1, 2), at) * inside[..., None]).flatten(0, 1))
        weights = (self._window * inside)[..., None]
        parts = torch.cat([weights * _shuffled(details, 2).unflatten(0, (batch, 3)), weights], 4)
        parts, at = parts.flatten(1, 3), at.flatten(1)[..., None].expand(-1, -1, 5)
        sums = parts.new_zeros(batch, height * width, 5).scatter_add_(1, at, parts)
        tint, edge, cover = sums.unflatten(1, (height, width)).split([3, 1, 1], 3)

        colour = colour + tint / cover.clamp(min=1) * (colour + compose.BLACK_LIFT * matte)
        grown = matte * (1 + 4 * edge / cover.clamp(min=1) * (1 - matte))
        straight = torch.cat([colour / matte.clamp(min=1e-6), grown], 3) * (
            grown > compose.FAINTEST
        )
        shown = straight[:, : self._size[1], : self._size[0]]
        return (255 * shown.clamp(0, 1) + 0.5).to(torch.uint8), incomplete


def _shuffled(packed: Tensor, block: int) -> Tensor:
    return functional.pixel_shuffle(packed.permute(0, 3, 1, 2), block).permute(0, 2, 3, 1)
