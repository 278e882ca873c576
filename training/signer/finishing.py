"""Trains the coarse and the fine network, on guides drawn by the engine itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import tqdm

from engine.networks.catalogue import build_network
from engine.picture import compose
from engine.picture.guide import CHANNELS, MATTE, REGION, Guide
from training.loop import Budget, train
from training.synthetic.dataset import Dataset

NETWORKS: dict[str, dict[str, Any]] = {
    "coarse": {
        "architecture": "unet",
        "options": {
            "inputs": CHANNELS,
            "outputs": compose.GAIN_BLOCK**2,
            "widths": [16, 32, 48],
            "stem": 4,
        },
        "output": "gain",
    },
    "fine": {
        "architecture": "unet",
        "options": {"inputs": CHANNELS, "outputs": 16, "widths": [16, 24, 32, 32], "stem": 4},
        "output": "detail",
    },
}
RATE = 4e-3


@dataclass
class Trained:
    network: nn.Module
    steps: int
    examples: np.ndarray


def with_details(regions: torch.Tensor, details: torch.Tensor) -> torch.Tensor:
    """What `compose.apply_details` does inside one region, in a form that has gradients."""
    colour, matte = regions[:, :MATTE], regions[:, MATTE : MATTE + 1]
    tint, edge = functional.pixel_shuffle(details, 2).split([3, 1], dim=1)
    corrected = torch.cat([colour + tint * (colour + compose.BLACK_LIFT * matte), matte], dim=1)
    return corrected * (1 + 4 * edge * (1 - matte))


class Trainer:
    """Holds its examples on the device, in half precision."""

    def __init__(
        self, dataset: Dataset, frames: range, guide: Guide, device: str, run: Path
    ) -> None:
        self.dataset, self.frames, self.guide, self.device, self.run = (
            dataset,
            frames,
            guide,
            device,
            run,
        )
        self.canvas = guide.canvas()
        self.batch_scale = 1 if device == "cpu" else 6

    def coarse(self, budget: Budget) -> Trained:
        rows = [self._coarse_example(index) for index in tqdm(self.frames, "guides")]

        def loss(network: nn.Module, small: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
            brightness, shortfall = wanted.chunk(2, dim=1)
            return 30 * functional.smooth_l1_loss(brightness * network(small), shortfall, beta=0.03)

        return self._train("coarse", rows, loss, 3, budget)

    def fine(self, coarse: nn.Module, budget: Budget) -> Trained:
        rows = [
            row
            for index in tqdm(self.frames, "regions")
            for row in self._fine_examples(index, coarse)
        ]

        def loss(network: nn.Module, region: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
            return 10 * functional.smooth_l1_loss(
                with_details(region, network(region)), wanted, beta=0.04
            )

        return self._train("fine", rows, loss, 6, budget)

    def _train(
        self, name: str, rows: list[tuple[torch.Tensor, ...]], loss: Any, batch: int, budget: Budget
    ) -> Trained:
        network = build_network(NETWORKS[name]).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        def batch_loss() -> torch.Tensor:
            chosen = [rows[i] for i in torch.randint(len(rows), (batch * self.batch_scale,))]
            columns = (
                torch.stack(column).float().permute(0, 3, 1, 2)
                for column in zip(*chosen, strict=True)
            )
            return loss(network, *columns)

        steps = train(name, network, batch_loss, RATE, budget, self.run / f"{name}.pt")
        examples = np.stack(
            [rows[i % len(rows)][0].permute(2, 0, 1).float().cpu() for i in range(3)]
        )
        return Trained(network, steps, np.ascontiguousarray(examples))

    def _hold(self, *pictures: np.ndarray | torch.Tensor) -> tuple[torch.Tensor, ...]:
        planes = (torch.as_tensor(picture).permute(1, 2, 0) for picture in pictures)
        return tuple(plane.to(self.device, torch.float16).contiguous() for plane in planes)

    def _draw(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The shrunk guide, and the teacher's frame laid out like the guide."""
        self.guide.draw(self.dataset.poses[index], self.canvas)
        height, width = self.canvas.pixels.shape[:2]
        small = np.zeros((CHANNELS, height // compose.SHRINK, width // compose.SHRINK), np.float32)
        compose.shrink(self.canvas.pixels, self.canvas.box, small)
        target = np.zeros_like(self.canvas.pixels)
        target[..., :4] = self.dataset.frame(index) / np.float32(255)
        target[..., :MATTE] *= target[..., MATTE, None]
        return small, target

    def _coarse_example(self, index: int) -> tuple[torch.Tensor, ...]:
        small, target = self._draw(index)
        colour = self.canvas.pixels[..., :MATTE]
        # A gain can mend only the part of the error that lies along the guide's own colour.
        brightness = np.sqrt(np.einsum("yxc,yxc->yx", colour, colour))
        shortfall = np.einsum("yxc,yxc->yx", colour, target[..., :MATTE] - colour) / (
            brightness + 1e-6
        )
        return self._hold(
            small,
            functional.pixel_unshuffle(
                torch.from_numpy(np.stack([brightness, shortfall])), compose.GAIN_BLOCK
            ),
        )

    @torch.no_grad()
    def _fine_examples(self, index: int, coarse: nn.Module) -> list[tuple[torch.Tensor, ...]]:
        small, target = self._draw(index)
        gain = coarse(torch.from_numpy(small[None]).to(self.device))[0].contiguous().cpu().numpy()
        compose.apply_gain(self.canvas.pixels, self.canvas.box, gain)
        rows = []
        for top, left in self.canvas.regions:
            region, wanted = np.empty((2, CHANNELS, REGION, REGION), np.float32)
            compose.cut_region(self.canvas.pixels, top, left, region)
            compose.cut_region(target, top, left, wanted)
            rows.append(self._hold(region, wanted[:4]))
        return rows
