"""Generators draw frames from poses."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from engine.bundle import Bundle
from engine.paper_generators import CuiGenerator, KeypointGenerator
from engine.picture import compose
from engine.picture.guide import CHANNELS, Canvas, Guide
from engine.picture.proxy import Proxy
from engine.picture.size import USUAL_SIZE, Size, check_size
from engine.picture.surface import Surface
from engine.runtimes.base import Graph, Runtime
from engine.scheduler import Cue


class Generator(Protocol):
    @property
    def size(self) -> Size: ...

    def step(
        self, poses: np.ndarray, cues: Sequence[Cue], states: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any]]:
        """Draws a batch of channels, as a new (batch, height, width, 4) array of uint8 RGBA.

        A state belongs to its channel, which starts with None and hands back what it was given.
        """


def load_proxy(bundle: Bundle, size: Size = USUAL_SIZE) -> Proxy:
    return Proxy.from_arrays(bundle.arrays("proxy")).framed(check_size(size))


def nearest_scale(bundle: Bundle, size: Size) -> int:
    """Of those that the signer was trained at."""
    return min(bundle.manifest["scales"], key=lambda scale: abs(np.log(scale / min(size))))


def load_guide(bundle: Bundle, size: Size = USUAL_SIZE) -> Guide:
    return Guide(load_proxy(bundle, size), Surface.load(bundle, nearest_scale(bundle, size)))


def load_graphs(bundle: Bundle, runtime: Runtime, size: Size) -> list[Graph]:
    scale = nearest_scale(bundle, size)
    return [runtime.load(bundle, f"{name}{scale}") for name in ("coarse", "fine")]


def load_generator(bundle: Bundle, runtime: Runtime, size: Size = USUAL_SIZE) -> Generator:
    if bundle.manifest["model"] == "guided":
        return GuidedGenerator(load_guide(bundle, size), *load_graphs(bundle, runtime, size))
    kind = CuiGenerator if bundle.manifest["model"] == "cui" else KeypointGenerator
    return kind(bundle, runtime, load_proxy(bundle, size))


class GuidedGenerator:
    """The default: a guide picture finished by two small networks. It needs no cue or state."""

    def __init__(self, guide: Guide, coarse: Graph, fine: Graph) -> None:
        self.guide, self.size, self._coarse, self._fine = (
            guide,
            guide.proxy.camera.size,
            coarse,
            fine,
        )
        self._make_room(1)

    def _make_room(self, batch: int) -> None:
        self._canvases = [self.guide.canvas() for _ in range(batch)]
        height, width = (side // compose.SHRINK for side in self._canvases[0].pixels.shape[:2])
        self._shrunk = np.zeros((batch, CHANNELS, height, width), np.float32)
        side = self.guide.region
        self._regions = np.zeros((3 * batch, CHANNELS, side, side), np.float32)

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

    def guide_alone(self, pose: np.ndarray) -> np.ndarray:
        """The picture with the networks switched off."""
        canvas, frame = self._canvases[0], np.zeros((self.size[1], self.size[0], 4), np.uint8)
        self.guide.draw(pose, canvas)
        compose.to_rgba(canvas.pixels, canvas.figure, frame)
        return frame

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
