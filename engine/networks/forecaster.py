"""The progress-conditioned forecaster."""

import torch
from torch import nn

from engine.forecaster import CUE_SIZE, SCALES
from engine.pose import POSE_SIZE

EMBEDDING = 8


class ForecastNetwork(nn.Module):
    """From recent poses and a sign's motion at the cued progress, to the next pose.

    Poses come and go as offsets from the current one, which half precision holds well. The step
    is that of the smoothest curve through both; a small network, shared by all of a pose's
    numbers, decides for each how soon it arrives and how much momentum it keeps. It only weighs
    the sign's own motion, so it cannot average a handshape away, and a new sign needs no training.
    """

    scales: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("scales", torch.tensor(SCALES)[:, None])
        self.embedding = nn.Parameter(0.1 * torch.randn(POSE_SIZE, EMBEDDING))
        self.of_motion = nn.Linear(5, width)
        self.of_number = nn.Linear(EMBEDDING, width, bias=False)
        self.of_cue = nn.Linear(CUE_SIZE, width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.gates = nn.Linear(width, 6)
        # Untrained, it is minimum-jerk blending into exact playback.
        for parameter in self.gates.parameters():
            nn.init.zeros_(parameter)

    def forward(self, past: torch.Tensor, goals: torch.Tensor, cue: torch.Tensor) -> torch.Tensor:
        """(batch, 2, POSE_SIZE), (batch, 3, POSE_SIZE) and (batch, CUE_SIZE)."""
        (older, old), (goal, second, third) = past.unbind(1), goals.unbind(1)
        velocity, acceleration = -old, older - 2 * old
        terms = torch.stack(
            [goal, velocity, acceleration, second - goal, third - 2 * second + goal], 2
        )
        sizes = terms / self.scales
        features = self.of_motion(sizes / (1 + sizes.abs()))
        features = features + self.of_number(self.embedding) + self.of_cue(cue)[:, None]
        gates = self.gates(self.hidden(features.relu()).relu()).tanh()

        n = 1 + (1 / cue[:, -1:] - 1) * (1 + 0.6 * gates[..., 0])
        # The quintic through three past poses and the goals at n, n + 1 and n + 2, read at 1.
        a, b, c = 1 / (n + 2), 1 / (n + 3), 1 / (n + 4)
        left = (n - 1) * a
        carried = torch.stack(
            [n * b * (n + 10) * c, n * b * (n + 1) * c, -24 * b * c, 3 * n * b * c], 2
        )
        step = (3 * a) * (4 * b) * (5 * c) * goal
        step = step + left * (carried * (1 + gates[..., 1:5]) * terms[..., 1:]).sum(2)
        return step + 0.2 * gates[..., 5] * (velocity + acceleration - step)
