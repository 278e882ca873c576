"""Forced alignment against an even split: `python -m benchmarks.alignment [SENTENCES]`.

SENTENCES is a folder of `.pose` files, each with a `.json` of timed glosses as in the DGS Corpus.
"""

import json
import random
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from pose_format import Pose

from engine.bundle import open_bundle
from engine.command_line import LexiconOption, new_app, run
from engine.forecaster import Forecaster
from engine.generator import load_proxy
from engine.keypoints import Keypoints
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import perform
from engine.pose_files import as_pose, as_track, read_pose_file
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import Phase
from training.lexicon.alignment import RATE, Sentence, align, describe, even_split

JITTER = 1.5  # pixels, about a tracker's
app = new_app()


def composed(
    lexicon: Lexicon, count: int, vocabulary: int, seed: int
) -> list[tuple[Pose, list[str], np.ndarray]]:
    """Sentences of 4 to 8 signs, each at its own pace, with the times half-way between strokes."""
    chooser, noise = random.Random(seed), np.random.default_rng(seed)
    known = chooser.sample([entry.gloss for entry in lexicon.entries], vocabulary)
    forecaster, points = (
        Forecaster(lexicon.bundle, OnnxRuntime()),
        Keypoints(load_proxy(open_bundle("signer"))),
    )
    sentences = []
    for _ in range(count):
        glosses = chooser.sample(known, chooser.randint(4, 8))
        plan = Planner(lexicon).plan(
            [{"gloss": g, "speed": 2 ** chooser.uniform(-0.6, 0.9)} for g in glosses]
        )
        moments = list(perform(plan, forecaster))
        runs = [
            list(run)
            for phase, run in groupby(moments, lambda m: m.cue.phase)
            if phase is Phase.STROKE
        ]
        times = [(before[-1].time + after[0].time) / 2 for before, after in pairwise(runs)]
        pose = as_pose(points, [moment.pose for moment in moments])
        pose.body.data[..., :2] += noise.normal(0, JITTER, pose.body.data[..., :2].shape)
        sentences.append((pose, glosses, np.array(times)))
    return sentences


def timed(folder: Path, tolerance: float) -> list[tuple[Sentence, np.ndarray]]:
    sentences = []
    for path in sorted(folder.glob("*.pose")):
        record = json.loads(path.with_suffix(".json").read_bytes())["sentence"]
        track, glosses = read_pose_file(path), record["glosses"]
        middles = (np.array(glosses["start"][1:]) + glosses["end"][:-1]) / 2 - record["start"]
        # A file can be shorter than its sentence, so the times are stretched to fit it.
        stretch = track.times[-1] / (record["end"] - record["start"])
        if abs(1000 * stretch - 1) <= tolerance:
            sentences.append((describe(track, glosses["gloss"]), middles * stretch))
    return sentences


def boundary_errors(cases: list[tuple[Sentence, np.ndarray]]) -> tuple[float, float]:
    """Mean seconds, of the alignment and of an even split of the same raised-hands time."""
    sentences, truth = [sentence for sentence, _ in cases], np.concatenate([t for _, t in cases])
    even = [s.times[0] + (even_split(s) - 0.5) / RATE for s in sentences]
    aligned, split = (
        np.concatenate([times[1:-1] for times in cuts]) for cuts in (align(sentences), even)
    )
    return float(np.abs(aligned - truth).mean()), float(np.abs(split - truth).mean())


@app.command()
def benchmark(
    sentences: Annotated[Path | None, typer.Argument()] = None,
    lexicon: LexiconOption = None,
    seed: int = 0,
) -> None:
    words = Lexicon(open_bundle("lexicon", lexicon))
    sets = {
        f"composed of {vocabulary} {words.name} signs": [
            (describe(as_track(pose), glosses), times)
            for pose, glosses, times in composed(words, count, vocabulary, seed)
        ]
        for count, vocabulary in ((20, 20), (60, 60), (30, 120))
    }
    if sentences:
        sets[sentences.name] = timed(sentences, np.inf)
        sets["those whose file is as long as stated, within 10%"] = timed(sentences, 0.1)
    for name, cases in sets.items():
        aligned, even = boundary_errors(cases)
        print(f"{name}, {len(cases)} sentences: {aligned:.3f} s against {even:.3f} s")


if __name__ == "__main__":
    run(app)
