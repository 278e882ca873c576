"""Plays the papers' generators. Each draws a square picture from keypoints and a base picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from engine.bundle import Bundle
from engine.keypoints import Keypoints
from engine.labels import Labels
from engine.picture.camera import Camera
from engine.picture.proxy import Proxy
from engine.runtimes.base import Runtime, Tensors
from engine.scheduler import Cue

SEGMENTS = 4  # of a sign, as many as the steps that Cui et al. train on


@dataclass(frozen=True)
class Square:
    """The part of a frame from above the head to the hips."""

    left: int
    top: int
    side: int

    @classmethod
    def of(cls, camera: Camera) -> "Square":
        top = camera.horizon - camera.framed(camera.scale, camera.scale).horizon
        return cls((camera.width - camera.scale) // 2, round(top), camera.scale)

    @property
    def window(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.side, self.left : self.left + self.side]

    def points(self, keypoints: Keypoints, poses: np.ndarray) -> np.ndarray:
        """(poses, 96, x y), from -1 to 1 across the square."""
        pixels = np.array([keypoints.of(pose)[:, :2] for pose in poses])
        return (2 * (pixels - (self.left, self.top)) / self.side - 1).astype(np.float32)


def as_signal(pictures: np.ndarray) -> np.ndarray:
    """From premultiplied uint8 (..., side, side, 4) to (..., 4, side, side) from -1 to 1."""
    return np.ascontiguousarray(np.moveaxis(pictures, -1, -3)) / np.float32(127.5) - 1


class KeypointGenerator:
    """SynthSL's generators. They need no cue or state."""

    def __init__(self, bundle: Bundle, runtime: Runtime, proxy: Proxy) -> None:
        self.size, self._square = proxy.camera.size, Square.of(proxy.camera)
        # Hands are kept inside the square, as they are inside a portrait frame.
        narrow = proxy.framed((proxy.camera.scale, proxy.camera.scale))
        self._keypoints, self._own_square = Keypoints(narrow), Square.of(narrow.camera)
        self._graph, base = runtime.load(bundle, "generator"), bundle.arrays("base")
        self._shapes = bundle.manifest["networks"]["generator"]["inputs"]
        self._base = {"base": as_signal(base["picture"]), "base_points": base["points"]}

    def step(
        self, poses: np.ndarray, cues: Sequence[Cue], states: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any]]:
        rows = [self._base | {"points": p} for p in self._own_square.points(self._keypoints, poses)]
        return self._frames(self._run(rows)["picture"]), states

    def _run(self, rows: list[Tensors]) -> Tensors:
        inputs = {name: np.array([row[name] for row in rows], np.float32) for name in self._shapes}
        return self._graph.run(inputs)

    def _frames(self, pictures: np.ndarray) -> np.ndarray:
        frames = np.zeros((len(pictures), self.size[1], self.size[0], 4), np.uint8)
        for frame, picture in zip(frames, pictures, strict=True):
            pixels = (127.5 * picture.transpose(1, 2, 0).clip(-1, 1) + 128).astype(
                np.uint8, order="C"
            )
            np.minimum(pixels, pixels[..., 3:], out=pixels)
            square = Image.frombytes("RGBa", pixels.shape[:2], pixels.tobytes())
            scaled = square.resize((self._square.side,) * 2, Image.Resampling.BILINEAR)
            frame[self._square.window] = np.asarray(scaled.convert("RGBA"))
        return frames


@dataclass(frozen=True)
class Segment:
    """What every frame of a segment is drawn from, and the last that was."""

    sign: str | None
    observed: Tensors
    progress: float
    last: Tensors
    last_progress: float


class CuiGenerator(KeypointGenerator):
    """Segment by segment. Each sign starts again from the reference picture, so none drifts."""

    def __init__(self, bundle: Bundle, runtime: Runtime, proxy: Proxy) -> None:
        super().__init__(bundle, runtime, proxy)
        self._labels = Labels(bundle.manifest["labels"])
        self._base["memory"] = np.zeros(self._shapes["memory"], np.float32)

    def step(
        self, poses: np.ndarray, cues: Sequence[Cue], states: Sequence[Any]
    ) -> tuple[np.ndarray, Sequence[Any]]:
        points = self._own_square.points(self._keypoints, poses)
        segments = [self._segment(cue, state) for cue, state in zip(cues, states, strict=True)]
        outputs = self._run(
            [
                segment.observed
                | {
                    "points": own,
                    "progress": np.array([segment.progress, segment.last_progress]),
                    "label": self._labels.one_hot(segment.sign),
                }
                for segment, own in zip(segments, points, strict=True)
            ]
        )
        made = zip(outputs["picture"].copy(), points, outputs["next_memory"].copy(), strict=True)
        states = [
            replace(segment, last=dict(zip(self._base, last, strict=True)))
            if segment.sign
            else None
            for segment, last in zip(segments, made, strict=True)
        ]
        return self._frames(outputs["picture"]), states

    def _segment(self, cue: Cue, before: Segment | None) -> Segment:
        sign, now = (cue.sign, cue.action[1]) if cue.sign in self._labels else (None, 0)
        if not before or before.sign != sign or now < before.last_progress:
            return Segment(sign, self._base, 0, self._base, now)
        if np.ceil(SEGMENTS * now) > np.ceil(SEGMENTS * before.last_progress):
            return Segment(sign, before.last, before.last_progress, before.last, now)
        return replace(before, last_progress=now)
