"""Trains the coarse network, and then the fine one on what it leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from engine.bundle import Bundle
from engine.generator import nearest_scale
from engine.networks.catalogue import build_network, load_network
from engine.picture import compose
from engine.picture.guide import CANVAS_STEP, CHANNELS, GRID, MATTE, region_side
from engine.picture.size import LONGEST_SIDE
from exporters.to_onnx import store_network
from training.loop import Budget, train
from training.run import Run
from training.sheets import contact_sheet, flattened
from training.signer.examples import Examples, Lesson, coarse_examples, fine_examples
from training.signer.feature_loss import feature_loss, vgg_layers
from training.soap import Soap

NETWORKS: dict[str, dict[str, Any]] = {
    "coarse": {
        "architecture": "unet",
        "options": {
            "inputs": CHANNELS,
            "outputs": compose.GAIN_BLOCK**2,
            "widths": [16, 32, 48],
            "stem": 4,
            "upsampling": "bilinear",
        },
        "output": "gain",
        "sides": [CANVAS_STEP // compose.SHRINK, LONGEST_SIDE // compose.SHRINK],
        # A gain in only 256 steps would cost SSIM on pale cloth.
        "int8_except": ["/head/Conv", "/Transpose_1"],
        "half": True,
    },
    "fine": {
        "architecture": "unet",
        "options": {"inputs": CHANNELS, "outputs": 16, "widths": [16, 24, 32, 32], "stem": 4},
        "output": "detail",
        "sides": [GRID, region_side(LONGEST_SIDE)],
        # The stem looks for faint edges; in 8 bits it would cost 0.2 dB.
        "int8_except": ["/Transpose", "/stem/Conv", "/Relu"],
        "half": True,
    },
}
RATE = 4e-3
COARSE_SHARE = 0.4
CROP = 96
GPU_BATCHES = 8  # times the CPU's batch
FEATURE_LAYERS, FEATURE_CROP, FEATURE_WEIGHT = 7, 64, 0.01
SHOWN = 8
CALIBRATION_FRAMES = 16

Networks = dict[str, nn.Module]


def starting_networks(start: Bundle | None, scale: int) -> Networks:
    if start is None:
        return {name: build_network(description) for name, description in NETWORKS.items()}
    nearest = nearest_scale(start, (scale, scale))
    return {name: load_network(start, f"{name}{nearest}") for name in NETWORKS}


def store_networks(bundle: Bundle, networks: Networks, guide: Lesson, scale: int) -> None:
    """The lesson gives real inputs, on which the graphs are checked."""
    few = [(guide[0], guide[1].some(CALIBRATION_FRAMES))]
    examples = {
        "coarse": coarse_examples(few, "cpu"),
        "fine": fine_examples(few, networks["coarse"].cpu(), "cpu"),
    }
    for name, network in networks.items():
        guides = examples[name].guides.float().numpy()
        inputs = np.resize(guides, (max(len(guides), 3), *guides.shape[1:]))
        store_network(bundle, f"{name}{scale}", NETWORKS[name], network, {"guide": inputs})


def with_details(regions: torch.Tensor, details: torch.Tensor) -> torch.Tensor:
    """What `compose.finish` does inside one region, in a form that has gradients."""
    colour, matte = regions[:, :MATTE], regions[:, MATTE : MATTE + 1]
    tint, edge = functional.pixel_shuffle(details, 2).split([3, 1], dim=1)
    corrected = torch.cat([colour + tint * (colour + compose.BLACK_LIFT * matte), matte], dim=1)
    return corrected * (1 + 4 * edge * (1 - matte))


@dataclass
class Finisher:
    networks: Networks
    run: Run
    suffix: str = ""  # of its checkpoints and curves
    features: bool = False

    def __post_init__(self) -> None:
        self.device = self.run.team.device
        self._batches = 1 if self.device == "cpu" else GPU_BATCHES
        for network in self.networks.values():
            network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def learn(
        self, lessons: list[Lesson], held_out: list[Lesson], budget: Budget
    ) -> dict[str, int]:
        """Returns each network's steps."""
        team, coarse = self.run.team, self.networks["coarse"]
        lessons = [(guide, footage.share(team.rank, team.size)) for guide, footage in lessons]
        steps = self.learn_coarse(coarse_examples(lessons, self.device), budget.share(COARSE_SHARE))
        examples, unseen = (
            fine_examples(part, coarse, self.device) for part in (lessons, held_out)
        )
        return {
            "coarse": steps,
            "fine": self.learn_fine(examples, unseen, budget.share(1 - COARSE_SHARE)),
        }

    def learn_coarse(self, examples: Examples, budget: Budget) -> int:
        def loss() -> torch.Tensor:
            small, wanted, _ = examples.crops(4 * self._batches, CROP)
            brightness, shortfall = wanted.chunk(2, dim=1)
            made = brightness * self._forward("coarse", small)
            return 30 * functional.smooth_l1_loss(made, shortfall, beta=0.08)

        return self._train("coarse", loss, budget)

    def learn_fine(self, examples: Examples, unseen: Examples, budget: Budget) -> int:
        layers = vgg_layers(FEATURE_LAYERS).to(self.device) if self.features else None

        def loss() -> torch.Tensor:
            regions, wanted, centres = examples.crops(6 * self._batches, CROP)
            made = with_details(regions, self._forward("fine", regions))
            total = 10 * functional.smooth_l1_loss(made, wanted, beta=0.08)
            if layers:
                # VGG costs a hundred times the network, so it sees the middle of a few crops.
                margin = max(made.shape[2] - FEATURE_CROP, 0) // 2
                middle = slice(margin, margin + FEATURE_CROP)
                few = [p[: self._batches, :, middle, middle] for p in (made, wanted)]
                made, wanted = (p[:, :MATTE] + (1 - p[:, MATTE:]) / 2 for p in few)
                near = centres[: self._batches, None] - margin
                spread = examples.guides.shape[1] / 4
                total = total + FEATURE_WEIGHT * feature_loss(layers, made, wanted, near, spread)
            return total

        return self._train("fine", loss, budget, lambda steps: self._review(unseen, steps))

    @torch.no_grad()
    def hand_psnr(self, examples: Examples) -> float:
        assert examples.hands is not None
        regions, wanted = (part[examples.hands] for part in examples.first(len(examples.guides)))
        made = with_details(regions, self._forward("fine", regions))
        covered = (wanted[:, MATTE] > 0) | (made[:, MATTE] > 0)
        errors = (made - wanted)[:, :MATTE].square().mean(dim=1).sum(dim=(1, 2))
        return float((-10 * torch.log10(errors / covered.sum(dim=(1, 2)))).nanmean())

    @torch.no_grad()
    def _review(self, unseen: Examples, steps: int) -> None:
        self.run.log(f"fine{self.suffix}", {"held-out hand PSNR": self.hand_psnr(unseen)}, steps)
        regions, wanted = unseen.first(SHOWN)
        rows = (
            wanted,
            with_details(regions, self._forward("fine", regions)),
            regions[:, : MATTE + 1],
        )
        pictures = flattened(255 * torch.cat(rows).permute(0, 2, 3, 1).cpu().numpy())
        self.run.show(f"fine{self.suffix}", contact_sheet(list(pictures), len(regions)))

    def _forward(self, name: str, guides: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16, self.device != "cpu"):
            return self.networks[name](guides.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).float()

    def _train(
        self,
        name: str,
        loss: Callable[[], torch.Tensor],
        budget: Budget,
        review: Callable[[int], None] = lambda steps: None,
    ) -> int:
        network = self.networks[name]
        optimiser = Soap(network.parameters(), RATE)
        return train(name + self.suffix, network, loss, optimiser, budget, self.run, review)
