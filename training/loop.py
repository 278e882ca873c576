"""The training loop that every model uses."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from tqdm import tqdm

from engine.replacing import replacing
from training.run import Run

CHECKPOINT_SECONDS = 30
LOG_STEPS = 50
WARM_UP = 0.02


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever comes first."""

    steps: float = math.inf
    minutes: float = math.inf

    def share(self, fraction: float) -> "Budget":
        return Budget(self.steps * fraction, self.minutes * fraction)

    def spent(self, steps: int, seconds: float) -> float:
        if not (self.steps and self.minutes):
            return 1
        return max(steps / self.steps, seconds / 60 / self.minutes)


def train(
    label: str,
    model: torch.nn.Module,
    losses: Callable[[], torch.Tensor],
    optimiser: torch.optim.Optimizer,
    budget: Budget,
    run: Run,
    review: Callable[[int], None] = lambda steps: None,
) -> int:
    """The rate falls to nothing over the budget. It resumes, and returns the steps taken.

    `review` logs what it likes at each checkpoint.
    """
    parameters, team = list(model.parameters()), run.team
    rates = [group["lr"] for group in optimiser.param_groups]
    checkpoint, steps, seconds = run.folder / f"{label}.pt", 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        steps, seconds = saved["steps"], saved["seconds"]

    def save() -> None:
        if team.leads:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as partial:
                torch.save(state | {"steps": steps, "seconds": seconds}, partial)
            review(steps)

    started, saved_at, recent = time.monotonic() - seconds, seconds, []
    style, done = "{l_bar}{bar}| {remaining} left{postfix}", budget.spent(steps, seconds)
    with tqdm(
        None,
        label,
        1,
        initial=min(done, 1),
        mininterval=1,
        bar_format=style,
        disable=not team.leads,
    ) as bar:
        while (done := budget.spent(steps, seconds)) < 1:
            # Each step has its own seed, so a resumed run draws what an unbroken one would.
            torch.default_generator.manual_seed(hash((run.seed, team.rank, steps)) % 2**32)
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(0.05 + done / WARM_UP, 1) * (1 - done)
            optimiser.zero_grad()
            loss = losses()
            loss.backward()
            # Every process must stop at the same step, so they share a clock too.
            clock = torch.tensor(time.monotonic() - started, device=loss.device)
            team.average([clock, *(p.grad for p in parameters if p.grad is not None)])
            for group in optimiser.param_groups:
                torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
            optimiser.step()
            steps, seconds = steps + 1, clock.item()
            recent.append(loss.item())
            if steps % LOG_STEPS == 0:
                typical, recent = sum(recent) / len(recent), []
                run.log(label, {"loss": typical}, steps)
                bar.set_postfix_str(f"step {steps}, loss {typical:.4g}", refresh=False)
            bar.update(done - bar.n)
            if seconds - saved_at > CHECKPOINT_SECONDS:
                save()
                saved_at = seconds
        bar.update(1 - bar.n)
    save()
    return steps
