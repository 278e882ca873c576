"""Solves poses on the host, and replays a CUDA graph for all the rest."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine.body.solver import solve
from engine.card.frames import Frames
from engine.generator import GuidedGenerator
from engine.picture.guide import Guide, regions_of
from engine.picture.mesh import bone_columns
from engine.pose import FACE, REST
from engine.runtimes.torch import DeviceGraph
from engine.scheduler import Cue

# A graph for each is made at the start, since making one would stall the channels.
BATCHES = (8, 4, 1)
OUT_OF_VIEW = -10_000


class CardGenerator(GuidedGenerator):
    def __init__(self, guide: Guide, coarse: DeviceGraph, fine: DeviceGraph) -> None:
        super().__init__(guide, coarse, fine)
        frames = Frames(guide, coarse.device)
        self._replays = {
            batch: Replay(
                partial(frames, coarse=coarse.dedicated(), fine=fine.dedicated()),
                self._inputs([REST.copy()], batch),
                coarse.device,
            )
            for batch in (BATCHES if coarse.device != "cpu" else BATCHES[1:])
        }

    def step(
        self, poses: np.ndarray, cues: Sequence[Cue], states: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any]]:
        frames, most = (
            np.empty((len(poses), self.size[1], self.size[0], 4), np.uint8),
            max(self._replays),
        )
        for start in range(0, len(poses), most):
            part = poses[start : start + most]
            batch = min(size for size in self._replays if size >= len(part))
            drawn, incomplete = self._replays[batch](self._inputs(part, batch))
            frames[start : start + most] = drawn[: len(part)]
            # Only a pose that fills the picture needs more room than the graph has.
            for row in (start + np.flatnonzero(incomplete[: len(part)])).tolist():
                frames[row] = super().step(poses[row, None], cues[row : row + 1], [None])[0][0]
        return frames, states

    def _inputs(self, poses: Sequence[np.ndarray] | np.ndarray, batch: int) -> list[np.ndarray]:
        proxy, rows = self.guide.proxy, []
        for pose in poses:
            body, regions = solve(proxy.skeleton, pose), np.full((3, 2), OUT_OF_VIEW)
            found = regions_of(proxy, body)
            regions[: len(found)] = found
            columns = bone_columns(proxy.skeleton.joints, body.rotations, body.joints)
            rows.append((columns[..., :3], pose[FACE].astype(np.float32), regions))
        rows += rows[-1:] * (batch - len(rows))
        return [np.array(column) for column in zip(*rows, strict=True)]


class Replay:
    """Runs a function on inputs of fixed shapes; on a GPU, as one CUDA graph."""

    @torch.no_grad()
    def __init__(
        self, function: Callable[..., Sequence[Tensor]], examples: list[np.ndarray], device: str
    ) -> None:
        self._function, self._graph = function, None
        self._inputs = [torch.tensor(example, device=device) for example in examples]
        if device != "cpu":
            # The first calls choose algorithms and allocate, which cannot be captured.
            for _ in range(2):
                function(*self._inputs)
            torch.cuda.synchronize()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, _pool(), capture_error_mode="thread_local"):
                self._outputs = function(*self._inputs)
            self._on_host = [
                torch.empty_like(each, device="cpu").pin_memory() for each in self._outputs
            ]

    @torch.no_grad()
    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """The results are valid until the next call."""
        for kept, value in zip(self._inputs, inputs, strict=True):
            kept.copy_(torch.from_numpy(value), non_blocking=True)
        if self._graph is None:
            return [each.numpy() for each in self._function(*self._inputs)]
        self._graph.replay()
        for host, output in zip(self._on_host, self._outputs, strict=True):
            host.copy_(output, non_blocking=True)
        torch.cuda.synchronize()
        return [each.numpy() for each in self._on_host]


@cache
def _pool() -> Any:
    """Graphs can share their working memory, since one runs at a time and its result is copied."""
    return torch.cuda.graph_pool_handle()
