"""Compares a signer with its teacher, on frames that training did not see."""

from pathlib import Path

import numpy as np

from engine.bundle import Bundle
from engine.generator import GuidedGenerator
from engine.picture import compose
from engine.picture.colour import BACKGROUND
from engine.picture.guide import REGION
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import AT_REST
from training.synthetic.dataset import Dataset, contact_sheet

SHOWN = 4


def measure(
    bundle: Bundle, dataset: Dataset, frames: range, sheet: Path
) -> dict[str, dict[str, float]]:
    """Mean PSNR over the pixels that the signer covers, with the networks on and off."""
    generator = GuidedGenerator(bundle, OnnxRuntime())
    canvas = generator.guide.canvas()
    scores: dict[str, dict[str, list[float]]] = {"signer": {}, "guide_alone": {}}
    shown = []
    for index in frames:
        pose, teacher = dataset.poses[index], dataset.frame(index)
        generator.guide.draw(pose, canvas)
        guide = np.zeros_like(teacher)
        compose.to_rgba(canvas.pixels, canvas.figure, guide)
        finished = generator.step(pose[None], [AT_REST], [None])[0][0]
        shown += [teacher, finished, guide]
        areas = [("whole", np.s_[:, :])] + [
            (
                "hands" if order else "face",
                np.s_[max(top, 0) : top + REGION, max(left, 0) : left + REGION],
            )
            for order, (top, left) in enumerate(canvas.regions)
        ]
        for name, picture in (("signer", finished), ("guide_alone", guide)):
            error = np.square(_flattened(picture) - _flattened(teacher)).mean(axis=2)
            covered = (teacher[..., 3] > 0) | (picture[..., 3] > 0)
            for area, window in areas:
                if covered[window].any():
                    psnr = 10 * np.log10(255**2 / error[window][covered[window]].mean())
                    scores[name].setdefault(area, []).append(psnr)
    contact_sheet(shown[: 3 * SHOWN], 3).save(sheet)
    return {
        name: {area: round(float(np.mean(values)), 1) for area, values in areas.items()}
        for name, areas in scores.items()
    }


def _flattened(picture: np.ndarray) -> np.ndarray:
    return BACKGROUND + (picture[..., :3] - np.array(BACKGROUND)) * (picture[..., 3:] / 255)
