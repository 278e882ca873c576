"""A training run: its folder of checkpoints, curves and pictures, and its place under torchrun."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import distributed

from training.dataset import write_picture, write_record

# The others wait this long for the first process to render or track.
LONGEST_WAIT = timedelta(hours=12)


class Team:
    """The processes that torchrun started, or this one alone."""

    def __init__(self) -> None:
        self.rank, self.size = (int(os.environ.get(*v)) for v in (("RANK", 0), ("WORLD_SIZE", 1)))
        self.device = "cpu"
        if torch.cuda.is_available():
            self.device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
            torch.cuda.set_device(self.device)
        if self.size > 1 and not distributed.is_initialized():
            distributed.init_process_group(timeout=LONGEST_WAIT)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """For work that resumes, so that the others find it done."""
        if not self.leads:
            distributed.barrier()
        yield
        if self.leads and self.size > 1:
            distributed.barrier()

    def average(self, tensors: list[torch.Tensor]) -> None:
        if self.size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            distributed.all_reduce(joined)
            for tensor, part in zip(
                tensors, joined.split([t.numel() for t in tensors]), strict=True
            ):
                tensor.copy_(part.view(tensor.shape))


class Run:
    def __init__(self, parent: Path, settings: dict[str, Any], seed: int = 0) -> None:
        """Other settings get another folder, so that a checkpoint never meets the wrong data."""
        settings = settings | {"seed": seed}
        name = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
        self.folder, self.seed, self.team = parent / name, seed, Team()
        if self.team.leads:
            write_record(self.folder / "settings.json", settings)

    @cached_property
    def _curves(self) -> Any:
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self.folder)

    def log(self, label: str, values: dict[str, float], step: int) -> None:
        if self.team.leads:
            for name, value in values.items():
                self._curves.add_scalar(f"{label}/{name}", value, step)
            self._curves.flush()

    def show(self, label: str, picture: Image.Image) -> None:
        if self.team.leads:
            write_picture(self.folder / f"{label}.png", picture)
