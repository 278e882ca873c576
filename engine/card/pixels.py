"""Draws the guide from lit vertices."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.picture.guide import CHANNELS, OUTLINE_TOLERANCE, Guide
from engine.picture.outline import OPEN
from engine.picture.raster import FAR, SLACK

# Room for the pixels in the triangles' boxes, in scales squared, and on outlines, in scales.
BOX_PIXELS, OUTLINE_PIXELS = 3, 80
TRIANGLE_BITS, DEPTH_STEPS = 22, 2**24  # steps a metre


def spread(counts: Tensor, room: int) -> tuple[Tensor, Tensor, Tensor]:
    """Gives each item that many places in a row: their items, their numbers, and which are used."""
    ends = counts.cumsum(1)
    places = torch.arange(room, device=counts.device).expand(len(counts), -1).contiguous()
    items = torch.searchsorted(ends, places, right=True).clamp(max=counts.shape[1] - 1)
    return items, places - (ends - counts).gather(1, items), places < ends[:, -1:]


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[b, index[b]]` for each b."""
    rows = torch.arange(len(index), device=index.device).view(-1, *[1] * (index.dim() - 1))
    return values[rows, index]


class Pixels(nn.Module):
    def __init__(self, guide: Guide, device: str) -> None:
        super().__init__()
        self.height, self.width = guide.canvas().pixels.shape[:2]
        self._scale = guide.proxy.camera.scale
        self._tolerance = OUTLINE_TOLERANCE * float(guide.proxy.skeleton.width)
        self._triangles = torch.tensor(guide.proxy.mesh.triangles.astype(int), device=device)
        self._neighbours = torch.tensor(guide.neighbours.astype(int), device=device)
        self._texture = (
            torch.tensor(guide.surface.texture, device=device).permute(2, 0, 1)[None] / 255
        )
        self._limits = torch.tensor((self.width, self.height), device=device)
        at = torch.arange(self.height * self.width, device=device)
        self._centres = torch.stack([at % self.width, at // self.width], 1) + 0.5

    def forward(self, screen: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, height, width, CHANNELS), and whether each frame had more to draw than room."""
        corners = screen[:, self._triangles]
        a, b, c = (
            corners[:, :, 0],
            corners[:, :, 1] - corners[:, :, 0],
            corners[:, :, 2] - corners[:, :, 0],
        )
        area = b[..., 0] * c[..., 1] - c[..., 0] * b[..., 1]
        slopes = (
            torch.stack([c[..., 1], -c[..., 0], -b[..., 1], b[..., 0]], 2)
            / area.clamp(max=-1e-20)[..., None]
        )
        planes = torch.cat([a, b[..., 2:], c[..., 2:], slopes], 2)
        nearest, covered, full = self._cover(corners[..., :2], planes, area < 0)
        weights, depth = _weights(pick(planes, nearest), self._centres)
        blend = (pick(values, self._triangles[nearest]) * weights[..., None]).sum(2)
        blend = torch.where(covered[..., None], blend, 0)
        texture, places = (
            self._texture.expand(len(screen), -1, -1, -1),
            2 * blend[:, None, :, CHANNELS:] - 1,
        )
        colour = functional.grid_sample(texture, places, "bilinear", "border", False)[:, :, 0]
        pixels = torch.cat([blend[..., :3] * colour.transpose(1, 2), blend[..., 3:CHANNELS]], 2)
        pixels, also_full = self._outline(
            corners, area < 0, torch.where(covered, depth, float(FAR)), pixels
        )
        return pixels.view(-1, self.height, self.width, CHANNELS), full | also_full

    def _cover(
        self, corners: Tensor, planes: Tensor, facing: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        first = (corners.amin(2) - 0.5).ceil().clamp(0, 1e4).long()
        ends = torch.minimum((corners.amax(2) + 0.5).floor().clamp(0, 1e4).long(), self._limits)
        sizes = (ends - first).relu()
        triangle, number, used = spread(
            sizes[..., 0] * sizes[..., 1] * facing, BOX_PIXELS * self._scale**2
        )
        columns = sizes[..., 0].gather(1, triangle).clamp(min=1)
        places = pick(first, triangle) + torch.stack([number % columns, number // columns], 2)
        weights, depth = _weights(pick(planes, triangle), places + 0.5)
        inside = used & (weights.amin(2) >= -float(SLACK))
        # The largest key is the nearest triangle, and of equals the first.
        keys = (((depth + 100).double() * DEPTH_STEPS).long() + 1 << TRIANGLE_BITS) - 1 - triangle
        # What is not drawn goes to a place of its own, so that no two threads wait for one.
        idle = torch.arange(keys.shape[1], device=keys.device) % len(self._centres)
        at = torch.where(inside, places[..., 1] * self.width + places[..., 0], idle)
        best = keys.new_zeros(len(keys), len(self._centres)).scatter_reduce_(
            1, at, keys * inside, "amax"
        )
        return (-best - 1) % 2**TRIANGLE_BITS * (best > 0), best > 0, used[:, -1]

    def _outline(
        self, corners: Tensor, facing: Tensor, depth: Tensor, pixels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """As `smooth_outline`, with all edges at once."""
        edges = facing[..., None] & ((self._neighbours == OPEN) | ~facing[:, self._neighbours])
        start, end = corners.flatten(1, 2), corners.roll(-1, 2).flatten(1, 2)
        steep = (end - start)[..., 1].abs() > (end - start)[..., 0].abs()
        # Along the edge first, then across it, then depth.
        start, end = (
            torch.where(steep[..., None], torch.cat([p[..., :2].flip(2), p[..., 2:]], 2), p)
            for p in (start, end)
        )
        low = (torch.minimum(start, end)[..., 0] - 0.5).ceil().clamp(0, 1e4).long()
        high = (torch.maximum(start, end)[..., 0] - 0.5).ceil().clamp(0, 1e4).long()
        high = torch.minimum(high, torch.where(steep, self.height, self.width))
        edge, number, used = spread(
            (high - low).relu() * edges.flatten(1), OUTLINE_PIXELS * self._scale
        )
        start, end, steep, line = (pick(each, edge) for each in (start, end, steep, low))
        line, run = line + number, end[..., 0] - start[..., 0]
        _, crossing, z = (
            start.lerp(end, ((line + 0.5 - start[..., 0]) / run)[..., None]).nan_to_num().unbind(2)
        )
        before, backward = (crossing - 0.5).floor().clamp(-1, 1e4).long(), (run > 0) == steep
        within = used & (before >= 0) & (before + 1 < torch.where(steep, self.width, self.height))
        inner, outer = before + backward, before + ~backward
        spill = (crossing - inner - 0.5).abs() - 0.5
        inner, outer = (
            torch.where(steep, line * self.width + p, p * self.width + line) * within
            for p in (inner, outer)
        )
        within &= ((depth.gather(1, inner) - z).abs() <= self._tolerance) & (
            depth.gather(1, outer) <= z
        )
        target, source = torch.where(spill > 0, outer, inner), torch.where(spill > 0, inner, outer)
        share = torch.where(within, spill.abs(), 0)[..., None]
        parts = torch.cat(
            [share * (pick(pixels, source) - pick(pixels, target)), share, torch.log1p(-share)], 2
        )
        sums = pixels.new_zeros(*pixels.shape[:2], CHANNELS + 2)
        change, total, left = sums.scatter_add_(1, target[..., None].expand_as(parts), parts).split(
            [CHANNELS, 1, 1], 2
        )
        # Edges that meet at a pixel take their shares one after another.
        return pixels - change * left.expm1() / total.clamp(min=1e-9), used[:, -1]


def _weights(planes: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """Of a triangle's corners at those places, and its depth there."""
    x, y, z, uz, vz, ux, uy, vx, vy = planes.unbind(2)
    dx, dy = places[..., 0] - x, places[..., 1] - y
    u, v = ux * dx + uy * dy, vx * dx + vy * dy
    return torch.stack([1 - u - v, u, v], 2), z + u * uz + v * vz
