"""Whether another runtime makes what the CPU makes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.bundle import Bundle
from engine.errors import GlosscastError
from engine.forecaster import HISTORY, Forecaster
from engine.generator import load_generator
from engine.pose import FINGERS, PLACE, REST, ROTATION, arms
from engine.runtimes.base import Runtime
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import AT_REST

LEAST_DB, POSE_TOLERANCE = 40, 0.02


def similarity(frames: np.ndarray, true: np.ndarray) -> float:
    """PSNR of premultiplied RGBA, over what either covers."""
    covered = (frames[..., 3] > 0) | (true[..., 3] > 0)
    first, second = (each[covered].astype(np.float32) for each in (frames, true))
    for pixels in (first, second):
        pixels[:, :3] *= pixels[:, 3:] / 255
    return float(
        10 * np.log10(255**2 / (np.square(first - second).sum() / max(first.size, 1) + 1e-6))
    )


def require_agreement(runtime: Runtime, bundles: Sequence[Bundle]) -> str:
    """Compares one step of each lexicon, and one frame with both hands up. Says how it went."""
    pose, scores = REST.copy(), []
    arms(pose)[:, PLACE], arms(pose)[:, ROTATION], arms(pose)[:, FINGERS] = (-0.4, 0, 0.7), 0, 0.1
    for bundle in bundles:
        for network in bundle.manifest["networks"]:
            runtime.load(bundle, network)
        if bundle.manifest["kind"] == "lexicon":
            history = np.tile(pose, (1, HISTORY, 1))
            made, true = (
                Forecaster(bundle, each).step(history, [replace(AT_REST, frames_left=5)], [{}])
                for each in (runtime, OnnxRuntime())
            )
            if not np.abs(made - true).max() <= POSE_TOLERANCE:
                raise GlosscastError(f"its poses for {bundle.name} differ from the CPU's")
    for signer in [bundle for bundle in bundles if bundle.manifest["kind"] == "signer"][:1]:
        made, true = (
            load_generator(signer, each).step(pose[None], [AT_REST], [None])[0]
            for each in (runtime, OnnxRuntime(exact=True))
        )
        scores.append(similarity(made, true))
        if not scores[0] >= LEAST_DB:
            raise GlosscastError(f"its frame matches the CPU's at only {scores[0]:.0f} dB")
    return (
        f"its frame matches the CPU's at {scores[0]:.0f} dB"
        if scores
        else "no signer needed checking"
    )
