"""Gaussian heatmaps, made inside a graph from a few keypoints."""

import torch
from torch.nn import functional


def heatmaps(points: torch.Tensor, side: int, sigma: float, stride: int = 1) -> torch.Tensor:
    """exp(-distance² / sigma²), as (batch, points, side / stride, side / stride).

    `points` are (batch, points, x y), from -1 to 1 across the picture; `sigma` is in pixels.
    A smaller map keeps each cell's peak, so that no point fades between cells.
    """
    pixels = torch.arange(side, dtype=points.dtype, device=points.device) + 0.5
    # Further out, squares overflow half precision, and denormal products slow a CPU tenfold.
    reach = ((pixels - (points[..., None] + 1) * (side / 2)) / sigma).clamp(-4, 4)
    lines = torch.exp(-reach * reach)
    if stride > 1:
        lines = functional.max_pool2d(lines, (1, stride))
    # Channels last in memory, which convolutions would otherwise have to make it.
    columns, rows = lines.permute(2, 0, 3, 1).contiguous()
    return (rows[:, :, None] * columns[:, None]).permute(0, 3, 1, 2)
