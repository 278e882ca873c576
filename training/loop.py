"""The training loop that every model uses."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import tqdm

CHECKPOINT_SECONDS = 60
WARM_UP = 0.02


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever comes first."""

    steps: float = math.inf
    minutes: float = math.inf

    def share(self, fraction: float) -> "Budget":
        return Budget(self.steps * fraction, self.minutes * fraction)


def train(
    label: str,
    model: torch.nn.Module,
    losses: Callable[[], torch.Tensor],
    rate: float,
    budget: Budget,
    checkpoint: Path | None = None,
) -> int:
    """Adam on a cosine schedule. It resumes from `checkpoint`, and returns the steps taken."""
    parameters: Iterable[torch.Tensor] = list(model.parameters())
    optimiser = torch.optim.Adam(parameters, rate, (0.9, 0.99), eps=1e-12, fused=True)
    steps, seconds = 0, 0.0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        steps, seconds = saved["steps"], saved["seconds"]

    def save(path: Path) -> None:
        state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
        torch.save(state | {"steps": steps, "seconds": seconds}, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)

    started, saved_at, typical = time.monotonic() - seconds, seconds, 0.0
    with tqdm(
        desc=label, total=1, mininterval=1, bar_format="{l_bar}{bar}| {remaining} left{postfix}"
    ) as bar:
        while (done := max(steps / budget.steps, seconds / 60 / budget.minutes)) < 1:
            scale = min(0.05 + done / WARM_UP, 1) * (0.505 + 0.495 * math.cos(math.pi * done))
            optimiser.param_groups[0]["lr"] = rate * scale
            optimiser.zero_grad()
            loss = losses()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            steps, seconds = steps + 1, time.monotonic() - started
            typical += (loss.item() - typical) / min(steps, 100)
            bar.set_postfix_str(f"step {steps}, loss {typical:.4g}", refresh=False)
            bar.update(done - bar.n)
            if checkpoint and seconds - saved_at > CHECKPOINT_SECONDS:
                save(checkpoint)
                saved_at = seconds
        bar.update(1 - bar.n)
    if checkpoint:
        save(checkpoint)
    return steps
