"""Cui et al.'s objective for the frame synthesiser, over five frames of a sign (equation 9)."""

import torch
from torch import nn
from torch.nn import functional

from engine.labels import Labels
from engine.networks.cui import Synthesiser
from engine.paper_generators import SEGMENTS
from training.papers.design import Design
from training.papers.samples import Samples, over_grey
from training.signer.feature_loss import feature_loss, vgg_layers

RATE, BATCH = 5e-5, 8
SPREAD_SHARE = 15 / 160  # of the side, for the weight near the regions of interest
CONVOLUTIONS = 10  # VGG16's to conv4_3, for VGG19's to conv4_4
NOISE, JITTER = 0.02, 0.1
UNLABELLED_SHARE = 0.2  # so that rest, pointing and unseen signs can be drawn too


def start_from_vgg(network: Synthesiser) -> None:
    pretrained = vgg_layers(CONVOLUTIONS).state_dict()
    first = pretrained.pop("0.weight")
    for encoder in (network.image_encoder, network.pose_encoder):
        encoder.load_state_dict(pretrained, strict=False)
    network.image_encoder.get_parameter("0.weight").data = functional.pad(first, (0, 0, 0, 0, 0, 1))


class CuiLesson(nn.Module):
    def __init__(
        self, network: Synthesiser, samples: Samples, labels: Labels, design: Design, device: str
    ) -> None:
        super().__init__()
        self.network, self.batch = network, design.batch or BATCH
        self.frames_a_step = SEGMENTS * self.batch
        self._samples, self._design, self._device = samples, design, device
        numbers = torch.tensor([labels.number(sign) for sign, _ in samples.actions])
        self._labels = functional.one_hot(numbers, len(labels)).float()
        self._progress = torch.tensor([progress for _, progress in samples.actions]).float()
        # In a list, which keeps it out of the checkpoints.
        self._vgg = [] if "features" in design.without else [vgg_layers(CONVOLUTIONS).to(device)]

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self._design.rate or RATE, fused=True)

    def inputs(self, frames: torch.Tensor) -> dict[str, torch.Tensor]:
        """For one step from the reference picture."""
        base, base_points = self._samples.at(self._samples.bases[frames], self._device)
        rest = {
            "points": self._samples.points[frames],
            "progress": functional.pad(self._progress[frames, None], (1, 0)),
            "label": self._labels[frames],
            "memory": torch.zeros(len(frames), 4, self.network.size),
        }
        return {"base": base, "base_points": base_points} | {
            k: v.to(self._device) for k, v in rest.items()
        }

    def forward(self) -> torch.Tensor:
        frames, labelled = self._draw()
        reference, stretch = (
            self.inputs(frames[:, 0]),
            1 + JITTER * (2 * torch.rand(self.batch, 1, 2) - 1),
        )
        stretch, labelled = stretch.to(self._device), labelled.to(self._device)[:, None]
        base, base_points = _stretched(reference["base"], reference["base_points"], stretch)
        label = torch.where(
            labelled, reference["label"], torch.eye(self._labels.shape[1]).to(base)[0]
        )
        observed, seen, memory = base, base_points, reference["memory"]
        total, now = base.new_zeros(()), base.new_zeros(self.batch, 1)
        for step in frames.T:
            true, points = _stretched(*self._samples.at(step, self._device), stretch)
            progress = labelled * torch.cat([now, self._progress[step, None].to(now)], 1)
            noisy = observed + NOISE * torch.randn(observed.shape).to(observed)
            made, memory = self.network(noisy, seen, points, progress, label, memory)
            total = total + self._distance(made, true, points) / SEGMENTS
            # It goes on from its own picture, as it must live. Without a sign it starts again.
            going_on = labelled[..., None]
            observed = torch.where(going_on[..., None], made.detach(), base)
            seen, memory, now = (
                torch.where(going_on, points, base_points),
                going_on * memory,
                progress[:, 1:],
            )
        return total

    def _draw(self) -> tuple[torch.Tensor, torch.Tensor]:
        """(batch, SEGMENTS) frames in order, and which rows are takes of a sign."""
        samples, rows = self._samples, []
        labelled = torch.rand(self.batch) > UNLABELLED_SHARE
        for is_take in labelled.tolist():
            if is_take:
                frames = torch.tensor(samples.takes[int(torch.randint(len(samples.takes), ()))])
            else:
                person = samples.bases[torch.randint(len(samples.bases), ())]
                frames = (samples.bases == person).nonzero()[:, 0]
            chosen = torch.multinomial(torch.ones(len(frames)), SEGMENTS, len(frames) < SEGMENTS)
            rows.append(frames[chosen.sort().values])
        return torch.stack(rows), labelled

    def _distance(
        self, made: torch.Tensor, true: torch.Tensor, points: torch.Tensor
    ) -> torch.Tensor:
        if not self._vgg:
            return functional.l1_loss(made, true)
        side = self.network.side
        centres = (self.network.centres(points).flip(2) + 1) * side / 2
        near = None if "roi-loss" in self._design.without else centres
        features = feature_loss(
            self._vgg[0], over_grey(made), over_grey(true), near, SPREAD_SHARE * side
        )
        # VGG cannot see the matte.
        return features + functional.l1_loss(made[:, 3], true[:, 3])


def _stretched(
    pictures: torch.Tensor, points: torch.Tensor, stretch: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    matrices = functional.pad(torch.diag_embed(1 / stretch[:, 0]), (0, 1))
    grid = functional.affine_grid(matrices, list(pictures.shape), False)
    return functional.grid_sample(pictures, grid, "bilinear", "border", False), points * stretch
