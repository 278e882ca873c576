"""SynthSL's objective: reconstruction, adversarial and perceptual terms (equations 1 to 3)."""

import inspect
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from engine.networks.synthsl import Discriminator
from training.papers.design import Adversarial, Design
from training.papers.samples import Samples, over_grey
from training.signer.feature_loss import feature_loss, vgg_layers

RECONSTRUCTION, ADVERSARIAL, PERCEPTUAL = 5, 2, 0.5
GENERATOR_RATE, DISCRIMINATOR_SHARE, BATCH = 2e-3, 0.1, 32
GRADIENT_PENALTY = 10
# The paper's are VGG19's 1, 3, 5, 9 and 13: the first of each block.
PERCEPTUAL_LAYERS = (1, 3, 5, 8, 11)


def discriminator_loss(kind: Adversarial, real: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
    if kind == "vanilla":
        return (functional.softplus(-real) + functional.softplus(fake)).mean()
    if kind == "least-squares":
        return ((real - 1).square() + fake.square()).mean() / 2
    if kind == "hinge":
        return ((1 - real).relu() + (1 + fake).relu()).mean()
    return (fake - real).mean()


def generator_loss(kind: Adversarial, fake: torch.Tensor) -> torch.Tensor:
    if kind == "vanilla":
        return functional.softplus(-fake).mean()
    return (fake - 1).square().mean() / 2 if kind == "least-squares" else -fake.mean()


def gradient_penalty(critic: nn.Module, real: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
    between = real.lerp(fake, torch.rand(len(real), 1, 1, 1).to(real)).requires_grad_()
    scores = critic(between).flatten(1).mean(1)
    (slopes,) = torch.autograd.grad(scores.sum(), between, create_graph=True)
    return (slopes.flatten(1).norm(dim=1) - 1).square().mean()


class SynthSlLesson(nn.Module):
    def __init__(self, network: nn.Module, samples: Samples, design: Design, device: str) -> None:
        super().__init__()
        self.network, self.critic = network, Discriminator(design.scaled(64))
        self.batch = self.frames_a_step = design.batch or BATCH
        self._samples, self._design, self._device = samples, design, device
        # In a list, which keeps it out of the checkpoints.
        perceptual = "features" not in design.without
        self._vgg = [vgg_layers(PERCEPTUAL_LAYERS[-1]).to(device)] if perceptual else []

    def optimiser(self) -> torch.optim.Optimizer:
        rate = self._design.rate or GENERATOR_RATE
        critic = {"params": self.critic.parameters(), "lr": DISCRIMINATOR_SHARE * rate}
        groups: list[dict[str, Any]] = [{"params": self.network.parameters()}, critic]
        return torch.optim.Adam(groups, rate, (0.5, 0.999), fused=True)

    def inputs(self, frames: torch.Tensor) -> dict[str, torch.Tensor]:
        base, base_points = self._samples.at(self._samples.bases[frames], self._device)
        points = self._samples.points[frames].to(self._device)
        offered = {"base": base, "base_points": base_points, "points": points}
        return {name: offered[name] for name in inspect.signature(self.network.forward).parameters}

    def forward(self) -> torch.Tensor:
        """The sum of both networks' losses, each of which reaches only its own weights."""
        frames, kind = (
            torch.randint(len(self._samples.points), (self.batch,)),
            self._design.adversarial,
        )
        true, made = self._samples.at(frames, self._device)[0], self.network(**self.inputs(frames))
        total = RECONSTRUCTION * functional.l1_loss(made, true)
        for layers in self._vgg:
            distance = feature_loss(
                layers, over_grey(made), over_grey(true), only=PERCEPTUAL_LAYERS
            )
            total = total + PERCEPTUAL * distance
        if kind == "none":
            return total
        # The penalty holds the slope at 1 for a whole picture, which would drown a mean of pixels.
        weight = ADVERSARIAL / (true[0].numel() ** 0.5 if kind == "wgan-gp" else 1)
        total = total + weight * generator_loss(kind, self.critic.requires_grad_(False)(made))
        self.critic.requires_grad_(True)
        total = total + discriminator_loss(kind, self.critic(true), self.critic(made.detach()))
        if kind == "wgan-gp":
            total = total + GRADIENT_PENALTY * gradient_penalty(self.critic, true, made.detach())
        return total
