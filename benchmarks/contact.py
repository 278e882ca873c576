"""Whether hands touch where the source's do, and stay out of each other and of the body.

`python -m benchmarks.contact SOURCE --lexicon L`
"""

import random
from pathlib import Path

import numpy as np

from benchmarks.fluency import Stage
from engine.body.contact import radius_of
from engine.body.solver import solve
from engine.command_line import LexiconOption, SignerOption, new_app, run
from engine.rates import FPS
from training.clips import track_clip
from training.readback.features import Observation

# In shoulder widths, where a finger is 0.056 thick.
TOUCHING, APART, INSIDE = 0.06, 0.056, 0.028
RADII = np.array([radius_of(point) for point in range(21)])
app = new_app()


def gaps(stage: Stage, poses: np.ndarray) -> np.ndarray:
    """Between the hands' surfaces in space, for each pose. Negative is an overlap."""
    hands = (
        np.array([solve(stage.skeleton, pose).hands[:, :21] for pose in poses])
        / stage.skeleton.width
    )
    distances = np.linalg.norm(hands[:, 0, :, None] - hands[:, 1, None], axis=3)
    return (distances - RADII - RADII[:, None]).min(axis=(1, 2))


@app.command()
def benchmark(source: Path, lexicon: LexiconOption = None, signer: SignerOption = None) -> None:
    stage = Stage(lexicon, signer)
    entries = random.Random(0).sample(stage.lexicon.entries, len(stage.lexicon.entries))
    touches, strokes, transitions, deepest = [], [], [], -np.inf
    for entry, (between, stroke) in zip(
        entries, stage.strokes([e.gloss for e in entries]), strict=True
    ):
        strokes.append(gaps(stage, stroke))
        transitions.append(gaps(stage, between))
        deepest = max(deepest, stage.deepest(np.vstack([between, stroke])))
        seen, (start, end) = (
            Observation(track_clip(source / entry.source["file"])),
            entry.source["stroke"],
        )
        points = seen.hands[..., :2]
        nearest = np.linalg.norm(points[:, 0, :, None] - points[:, 1, None], axis=3).min(
            axis=(1, 2)
        )
        times = seen.times[(nearest < TOUCHING) & (seen.times >= start) & (seen.times <= end)]
        frames = np.minimum(np.round((times - start) * FPS).astype(int), len(stroke) - 1)
        touches.append(strokes[-1][frames] < APART)
    touch = np.concatenate(touches)
    print(
        f"{stage.lexicon.name}: hands touch in {touch.sum()} of the {len(touch)} "
        f"frames where the source's meet"
    )
    for label, parts in (("strokes", strokes), ("transitions", transitions)):
        frames = np.concatenate(parts)
        print(
            f"  {label}: {(frames < -INSIDE).sum()} of {len(frames)} "
            "frames overlap by over half a finger"
        )
    print(f"  the furthest that a joint gets into the body or face: {deepest:.3f} shoulder widths")


if __name__ == "__main__":
    run(app)
