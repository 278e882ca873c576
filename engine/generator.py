"""Generators draw frames from poses."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from engine.bundle import Bundle
from engine.picture import compose
from engine.picture.guide import CHANNELS, REGION, Canvas, Guide
from engine.picture.proxy import Proxy
from engine.runtimes.base import Runtime
from engine.scheduler import Cue


class Generator(Protocol):
    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""

    def step(
        self, poses: np.ndarray, cues: Sequence[Cue], states: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any]]:
        """Draws a batch of channels, as a new (batch, height, width, 4) array of uint8 RGBA.

        A state belongs to its channel, which starts with None and hands back what it was given.
        """


def load_guide(bundle: Bundle) -> Guide:
    look = bundle.arrays("texture")
    return Guide(Proxy.from_arrays(bundle.arrays("proxy")), look["texture"], look["light"])


class GuidedGenerator:
    """The default: a guide picture finished by two small networks. It needs no cue or state."""

    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self.guide = load_guide(bundle)
        self.size = self.guide.proxy.camera.width, self.guide.proxy.camera.height
        self._coarse, self._fine = runtime.load(bundle, "coarse"), runtime.load(bundle, "fine")
        self._make_room(1)

    def _make_room(self, batch: int) -> None:
        width, height = self.size
        self._canvases = [self.guide.canvas() for _ in range(batch)]
        self._shrunk = np.zeros(
            (batch, CHANNELS, height // compose.SHRINK, width // compose.SHRINK), np.float32
        )
        self._regions = np.zeros((3 * batch, CHANNELS, REGION, REGION), np.float32)

    def step(
        self, poses: np.ndarray, cues: Sequence[Cue], states: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any]]:
        if len(poses) > len(self._canvases):
            self._make_room(len(poses))
        canvases = self._canvases[: len(poses)]
        for pose, canvas in zip(poses, canvases, strict=True):
            self.guide.draw(pose, canvas)
        self._shade(canvases)
        self._refine(canvases)
        frames = np.zeros((len(poses), self.size[1], self.size[0], 4), np.uint8)
        for canvas, frame in zip(canvases, frames, strict=True):
            compose.to_rgba(canvas.pixels, canvas.figure, frame)
        return frames, states

    def _shade(self, canvases: list[Canvas]) -> None:
        shrunk = self._shrunk[: len(canvases)]
        for canvas, small in zip(canvases, shrunk, strict=True):
            compose.shrink(canvas.pixels, canvas.box, small)
        for canvas, gain in zip(canvases, self._coarse.run({"guide": shrunk})["gain"], strict=True):
            compose.apply_gain(canvas.pixels, canvas.figure, gain)

    def _refine(self, canvases: list[Canvas]) -> None:
        count = 0
        for canvas in canvases:
            for top, left in canvas.regions:
                compose.cut_region(canvas.pixels, top, left, self._regions[count])
                count += 1
        details = self._fine.run({"guide": self._regions[:count]})["detail"]
        for canvas in canvases:
            own, details = details[: len(canvas.regions)], details[len(canvas.regions) :]
            compose.apply_details(canvas.pixels, canvas.regions, own)
