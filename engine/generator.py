"""Generators draw frames from poses."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from engine.bundle import Bundle
from engine.lanes import aligned_zeros
from engine.paper_generators import CuiGenerator, KeypointGenerator
from engine.picture import compose
from engine.picture.camera import Camera
from engine.picture.guide import CANVAS_STEP, CHANNELS, Canvas, Guide
from engine.picture.proxy import Proxy
from engine.picture.size import USUAL_SIZE, Size, check_size
from engine.picture.surface import Surface
from engine.runtimes.base import Graph, Runtime
from engine.scheduler import Cue

USUAL_REACH = 0.4  # of the scale, to each side of the middle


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
        guide, graphs = load_guide(bundle, size), load_graphs(bundle, runtime, size)
        if runtime.device == "cpu":
            return GuidedGenerator(guide, *graphs)
        from engine.card.generator import CardGenerator

        return CardGenerator(guide, *graphs)  # type: ignore[arg-type]
    kind = CuiGenerator if bundle.manifest["model"] == "cui" else KeypointGenerator
    return kind(bundle, runtime, load_proxy(bundle, size))


def strip_of(canvas: Canvas, camera: Camera) -> tuple[int, int]:
    """The columns that the coarse network needs. They change only when a hand goes far out."""
    reach = USUAL_REACH * camera.scale
    left = int(min(camera.width / 2 - reach, canvas.figure[2]))
    right = int(max(camera.width / 2 + reach, canvas.figure[3]))
    return max(left - left % CANVAS_STEP, 0), min(
        right + -right % CANVAS_STEP, canvas.pixels.shape[1]
    )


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
        side = self.guide.region
        self._regions = aligned_zeros(3 * batch, side, side, CHANNELS)

    def step(
        self, poses: np.ndarray, cues: Sequence[Cue], states: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any]]:
        if len(poses) > len(self._canvases):
            self._make_room(len(poses))
        canvases = self._canvases[: len(poses)]
        for pose, canvas in zip(poses, canvases, strict=True):
            self.guide.draw(pose, canvas, weights=False)
        gains, count = [self._run_coarse(canvas) for canvas in canvases], 0
        for canvas, gain in zip(canvases, gains, strict=True):
            for top, left in canvas.regions:
                compose.cut_region(canvas.pixels, *gain, top, left, self._regions[count])
                count += 1
        # A pose can put even the face out of view.
        details = self._run_fine(self._regions[: max(count, 1)])
        frames = np.zeros((len(poses), self.size[1], self.size[0], 4), np.uint8)
        for canvas, gain, frame in zip(canvases, gains, frames, strict=True):
            compose.finish(canvas.pixels, canvas.spans, *gain, canvas.regions, details, frame)
            details = details[len(canvas.regions) :]
        return frames, states

    def guide_alone(self, pose: np.ndarray) -> np.ndarray:
        """The picture with the networks switched off."""
        canvas, frame = self._canvases[0], np.zeros((self.size[1], self.size[0], 4), np.uint8)
        self.guide.draw(pose, canvas, weights=False)
        nothing = canvas.regions[:0], self._regions[:0]
        compose.finish(canvas.pixels, canvas.spans, compose.NO_GAIN, 0, *nothing, frame)
        return frame

    def _run_coarse(self, canvas: Canvas) -> tuple[np.ndarray, int]:
        """Each has a strip of its own, so that no picture depends on the others in its batch."""
        left, right = strip_of(canvas, self.guide.proxy.camera)
        rows, columns = len(canvas.pixels) // compose.SHRINK, (right - left) // compose.SHRINK
        small = np.zeros((1, rows, columns, CHANNELS), np.float32)
        compose.shrink(canvas.pixels, canvas.spans, left, small[0])
        return self._coarse.run({"guide": small})["gain"][0], left

    def _run_fine(self, regions: np.ndarray) -> np.ndarray:
        return self._fine.run({"guide": regions})["detail"]
