"""What the two networks learn from: guides drawn by the engine itself, and the frames they miss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import tqdm

from engine.picture import compose
from engine.picture.guide import CHANNELS, MATTE, Canvas, Guide
from training.signer.footage import Footage

Lesson = tuple[Guide, Footage]


@dataclass
class Examples:
    """On the training device, in half precision, as (count, height, width, channels)."""

    guides: torch.Tensor
    wanted: torch.Tensor
    hands: torch.Tensor | None = None  # which regions are not faces

    def crops(self, count: int, side: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Random squares of both, and where each example's centre lies in its square."""
        total, *size = self.guides.shape[:3]
        side, coarser = min(side, *size), size[0] // self.wanted.shape[1]
        chosen = torch.randint(total, (count, 1, 1))
        room = (torch.tensor(size) - side) // coarser + 1
        corners = (torch.rand(count, 2) * room).long() * coarser

        def cut(pictures: torch.Tensor, step: int) -> torch.Tensor:
            rows, columns = corners.T[..., None] // step + torch.arange(side // step)
            return pictures[chosen, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2).float()

        centres = (torch.tensor(size) / 2 - corners).to(self.guides.device)
        return cut(self.guides, 1), cut(self.wanted, coarser), centres

    def first(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.guides[:count].permute(0, 3, 1, 2).float(), self.wanted[:count].permute(
            0, 3, 1, 2
        ).float()


def coarse_examples(lessons: list[Lesson], device: str) -> Examples:
    rows = []
    for _, canvas, small, target in _drawn(lessons, "guides"):
        colour = canvas.pixels[..., :MATTE]
        # A gain can mend only the part of the error that lies along the guide's own colour.
        brightness = np.sqrt(np.einsum("yxc,yxc->yx", colour, colour))
        lacking = (
            target[..., :MATTE]
            * (canvas.pixels[..., MATTE] / np.maximum(target[..., MATTE], 0.5))[..., None]
            - colour
        )
        shortfall = np.einsum("yxc,yxc->yx", colour, lacking) / (brightness + 1e-6)
        # It cannot mend an outline either.
        planes = torch.from_numpy(np.stack([brightness, shortfall]) * (target[..., MATTE] > 0.5))
        rows.append(
            _half(small, functional.pixel_unshuffle(planes, compose.GAIN_BLOCK).permute(1, 2, 0))
        )
    return Examples(*_stacked(rows, device))


@torch.no_grad()
def fine_examples(lessons: list[Lesson], coarse: nn.Module, device: str) -> Examples:
    rows, hands = [], []
    for guide, canvas, small, target in _drawn(lessons, "regions"):
        gain = coarse(torch.from_numpy(small[None]).to(device))[0].contiguous().cpu().numpy()
        for order, (top, left) in enumerate(canvas.regions):
            region, wanted = np.empty((2, guide.region, guide.region, CHANNELS), np.float32)
            compose.cut_region(canvas.pixels, gain, 0, top, left, region)
            compose.cut_region(target, compose.NO_GAIN, 0, top, left, wanted)
            rows.append(_half(region, wanted[..., : MATTE + 1]))
            hands.append(order > 0)
    return Examples(*_stacked(rows, device), torch.tensor(hands))


def _drawn(
    lessons: list[Lesson], label: str
) -> Iterator[tuple[Guide, Canvas, np.ndarray, np.ndarray]]:
    """The guide, drawn and shrunk, and the true frame laid out like it."""
    with tqdm(desc=label, total=sum(len(f.poses) for _, f in lessons), leave=False) as bar:
        for guide, footage in lessons:
            canvas, (width, height) = guide.canvas(), guide.proxy.camera.size
            target = np.zeros_like(canvas.pixels)
            for pose, frame, known in zip(
                footage.poses, footage.frames, footage.known, strict=True
            ):
                guide.draw(pose, canvas)
                # The canvas runs on past the picture, where there is nothing to learn from.
                canvas.pixels[height:], canvas.pixels[:, width:] = 0, 0
                small = np.zeros(
                    (*np.array(target.shape[:2]) // compose.SHRINK, CHANNELS), np.float32
                )
                compose.shrink(canvas.pixels, canvas.spans, 0, small)
                target[..., : MATTE + 1] = canvas.pixels[..., : MATTE + 1]
                target[*known, : MATTE + 1] = frame[known] / np.float32(255)
                yield guide, canvas, small, target
                bar.update()


def _half(*pictures: np.ndarray | torch.Tensor) -> list[torch.Tensor]:
    return [torch.as_tensor(picture).half() for picture in pictures]


def _stacked(rows: list[list[torch.Tensor]], device: str) -> tuple[torch.Tensor, torch.Tensor]:
    guides, wanted = (
        torch.stack(column).contiguous().to(device) for column in zip(*rows, strict=True)
    )
    return guides, wanted
