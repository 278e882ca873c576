"""Performs glosses, and gets tracks of the result at each stage."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

import engine
from engine import pose as layout
from engine.body.hand import NEUTRAL
from engine.bundle import open_bundle
from engine.encoder import Encoder
from engine.fitting.track import SHOULDERS, Track
from engine.forecaster import Forecaster
from engine.generator import load_generator, load_proxy
from engine.keypoints import Keypoints
from engine.performer import perform
from engine.picture.background import load_background
from engine.plan import Plan
from engine.pose import REST, arms
from engine.pose_files import as_pose, as_track
from engine.rates import FPS
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import Cue, Phase
from training.clips import digest
from training.holistic import track_pictures
from training.lexicon.clip import Clip
from training.readback.features import Window
from training.tracking import track_once
from training.video import read_video

LEAD_SECONDS = 0.2  # for the tracker to lock on
TRACKED_FPS = 15
DRAWING_CODE = ("body/*.py", "picture/*.py", "*generator*.py", "encoder.py")


@dataclass(frozen=True)
class Take:
    poses: np.ndarray
    windows: list[Window]  # of each stroke
    cues: list[Cue] = field(default_factory=list)  # of each pose, if it was performed

    def with_frozen_handshape(self) -> "Take":
        poses = self.poses.copy()
        arms(poses)[..., layout.FINGERS] = layout.RELAXED_FINGERS
        return replace(self, poses=poses)

    def with_flipped_palm(self) -> "Take":
        poses = self.poses.copy()
        turns = arms(poses)[..., layout.ROTATION]
        flipped = Rotation.from_rotvec(turns.reshape(-1, 3)) * Rotation.from_rotvec(
            np.pi * NEUTRAL[:, 1]
        )
        turns[:] = flipped.as_rotvec().reshape(turns.shape)
        return replace(self, poses=poses)


def fitted_take(motion: np.ndarray) -> Take:
    return Take(motion, [(0, (len(motion) - 1) / FPS)])


def performed_take(plan: Plan, forecaster: Forecaster) -> Take:
    """From just before the first stroke to the end of the last."""
    moments = list(perform(plan, forecaster))
    runs = [
        list(run) for phase, run in groupby(moments, lambda m: m.cue.phase) if phase is Phase.STROKE
    ]
    # A stroke's first pose is the last of the transition.
    spans = np.array([(run[0].number - 1, run[-1].number) for run in runs])
    first = max(spans[0, 0] - round(LEAD_SECONDS * FPS), 0)
    kept, windows = moments[first : spans[-1, 1] + 2], (spans - first) / FPS
    poses, cues = np.array([moment.pose for moment in kept]), [moment.cue for moment in kept]
    return Take(poses, [(start, end) for start, end in windows], cues)


class Studio:
    def __init__(self, signer: str | None) -> None:
        bundle = open_bundle("signer", signer)
        self._generator = load_generator(bundle, OnnxRuntime())
        self._keypoints = Keypoints(load_proxy(bundle))
        # A cached picture is stale once the signer, or the code that draws it, has changed.
        code = sorted(
            path for part in DRAWING_CODE for path in Path(engine.__file__).parent.glob(part)
        )
        self._digest = "".join(map(digest, [*map(bundle.file, bundle.manifest["files"]), *code]))

    def joints(self, take: Take) -> Track:
        return as_track(as_pose(self._keypoints, take.poses))

    def picture(self, take: Take) -> Track:
        def frames() -> Iterator[tuple[float, np.ndarray]]:
            states = [None]
            for number, (pose, cue) in enumerate(zip(take.poses, take.cues, strict=True)):
                drawn, (states[0],) = self._generator.step(pose[None], [cue], states)
                yield number / FPS, drawn[0]

        return track_once(
            _key(self._digest, take.poses.tobytes()),
            lambda: track_pictures(self._transmitted(frames())),
        )

    def source(self, clip: Clip, window: Window) -> Track:
        """A clip as if the product had made it: the person at the signer's size, and re-encoded."""
        original = clip.track()
        start = max(window[0] - LEAD_SECONDS, 0)
        first = original.times[original.times >= start][0]
        right, left = np.nanmedian(original.body[:, SHOULDERS, :2], axis=0)
        shoulders = self._keypoints.of(REST)[:2, :2].round()
        scale = np.linalg.norm(left - right) / np.linalg.norm(shoulders[0] - shoulders[1])
        x, y = (left + right) / 2 - scale * shoulders.mean(axis=0)
        box = x, y, x + scale * self._generator.size[0], y + scale * self._generator.size[1]

        def frames() -> Iterator[tuple[float, np.ndarray]]:
            for time, picture in read_video(clip.path, (start, window[1] + 0.1)):
                cropped = Image.fromarray(picture).crop(tuple(round(edge) for edge in box))
                yield time - first, np.array(cropped.resize(self._generator.size).convert("RGBA"))

        track = track_once(
            _key(digest(clip.path), np.round([*box, *window], 2).tobytes()),
            lambda: track_pictures(self._transmitted(frames())),
        )
        return replace(track, times=track.times + first)

    def _transmitted(
        self, frames: Iterable[tuple[float, np.ndarray]]
    ) -> Iterator[tuple[float, np.ndarray]]:
        """Every frame is encoded as it is live. Tracking, the slow part, skips some."""
        encoder, decoder = (
            Encoder(load_background(None, self._generator.size)),
            av.VideoCodecContext.create("h264", "r"),
        )
        decoder.thread_count, shown = 1, -np.inf
        for number, (time, rgba) in enumerate(frames):
            (decoded,) = decoder.decode(encoder.encode(rgba, number))
            if time - shown > 0.75 / TRACKED_FPS:
                shown = time
                yield time, decoded.to_ndarray(format="rgb24")


@cache
def studio(signer: str | None) -> Studio:
    """One for each process."""
    return Studio(signer)


def _key(name: str, data: bytes) -> str:
    return hashlib.sha256(name.encode() + data).hexdigest()[:24]
