"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of each layer's gradients.

Small networks reach a given error in a fraction of Adam's steps, which is what makes training on
a CPU practical. A convolution is taken as one matrix, so that a step costs a few small products.
"""

from collections.abc import Iterable
from typing import Any

import torch

MOMENTUM, VARIANCE, COVARIANCE = 0.92, 0.99, 0.99
REFRESH_STEPS = 30


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[torch.Tensor], rate: float) -> None:
        super().__init__(parameters, {"lr": rate, "steps": 0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        steps = group["steps"] = group["steps"] + 1
        rate = group["lr"] * (1 - VARIANCE**steps) ** 0.5 / (1 - MOMENTUM**steps)
        for parameter in group["params"]:
            if parameter.grad is not None:
                gradient = parameter.grad.reshape(len(parameter), -1)
                direction = _direction(gradient, self.state[parameter], steps)
                parameter.sub_(direction.view(parameter.shape), alpha=rate)


def _direction(gradient: torch.Tensor, state: dict[str, torch.Tensor], steps: int) -> torch.Tensor:
    if not state:
        state["mean"], state["square"] = torch.zeros_like(gradient), torch.zeros_like(gradient)
        for side, size in zip(("rows", "columns"), gradient.shape, strict=True):
            state[side] = gradient.new_zeros(size, size)
            state[f"{side}_basis"] = torch.eye(size, device=gradient.device)
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    left, right = state["rows_basis"], state["columns_basis"]
    state["square"].lerp_((left.T @ gradient @ right).square(), 1 - VARIANCE)
    direction = left @ (left.T @ state["mean"] @ right / (state["square"].sqrt() + 1e-12)) @ right.T
    state["rows"].addmm_(gradient, gradient.T, beta=COVARIANCE)
    state["columns"].addmm_(gradient.T, gradient, beta=COVARIANCE)
    if steps % REFRESH_STEPS == 0 or steps == 5:
        for side in ("rows", "columns"):
            scaled = state[side].double() / (state[side].trace() + 1e-30)
            state[f"{side}_basis"] = torch.linalg.eigh(scaled)[1].float()
        # The squares go along into the new basis.
        turns = state["rows_basis"].T @ left, right.T @ state["columns_basis"]
        state["square"] = turns[0].square() @ state["square"] @ turns[1].square()
    return direction
