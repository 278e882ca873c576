"""Transitions, against simpler ways of joining signs: `python -m benchmarks.fluency`.

Every figure is of the signer's wrists and fingertips in space, on random pairs of signs.
"""

import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from engine.body.contact import body_depth
from engine.body.hand import FOCUS_POINTS
from engine.body.solver import solve
from engine.bundle import open_bundle
from engine.command_line import LexiconOption, SignerOption, new_app, run
from engine.forecaster import Forecaster
from engine.generator import load_proxy
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import Performer
from engine.pose import sample
from engine.rates import FPS
from engine.runtimes.onnx import OnnxRuntime
from engine.scheduler import Phase

LINEAR_GAP = round(0.2 * FPS)
LATE_FRAMES = round(0.3 * FPS)
app = new_app()


class Stage:
    def __init__(self, lexicon: str | None, signer: str | None) -> None:
        self.lexicon = Lexicon(open_bundle("lexicon", lexicon))
        self.skeleton = load_proxy(open_bundle("signer", signer)).skeleton
        self._forecaster, self._planner = (
            Forecaster(self.lexicon.bundle, OnnxRuntime()),
            Planner(self.lexicon),
        )

    def strokes(self, glosses: list[str], late: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The forecast poses on the way to each sign, and of its stroke."""
        performer = Performer()
        for gloss in glosses:
            plan = self._planner.plan([gloss])
            poses = []
            for _ in range(late):
                performer.step(self._forecaster)
                poses.append(performer.history[-1])
            performer.scheduler.submit(plan)
            while True:
                cue = performer.step(self._forecaster).cue
                poses.append(performer.history[-1])
                if cue.phase is Phase.STROKE and cue.next_progress == 1:
                    break
            stroke = len(plan.items[0].strokes[0].progress)
            yield np.array(poses[:-stroke]), np.array(poses[-stroke:])

    def points(self, poses: np.ndarray) -> np.ndarray:
        """In shoulder widths, (frames, 2, 6, 3)."""
        hands = np.array([solve(self.skeleton, pose).hands for pose in poses])
        return hands[:, :, FOCUS_POINTS] / self.skeleton.width

    def deepest(self, poses: np.ndarray) -> float:
        bodies = (solve(self.skeleton, pose) for pose in poses)
        depths = (
            body_depth(self.skeleton, body.rotations, body.joints, point)
            for body in bodies
            for point in body.hands.reshape(-1, 3)
        )
        return max(depths) / self.skeleton.width


def joined(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.vstack([first, first[-1] + weights[:, None] * (second[0] - first[-1]), second])


def jerk(points: np.ndarray) -> float:
    return (
        float(np.linalg.norm(np.diff(points, 3, axis=0), axis=-1).mean(axis=(0, 2)).max()) * FPS**3
    )


def size(points: np.ndarray) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0), axis=-1).max())


def path(points: np.ndarray) -> float:
    """A stroke that loses a repetition keeps its size, but not this."""
    return float(np.linalg.norm(np.diff(points, axis=0), axis=-1).sum(axis=0).max())


@app.command()
def benchmark(
    lexicon: LexiconOption = None, signer: SignerOption = None, pairs: int = 300, seed: int = 1
) -> None:
    stage, chooser = Stage(lexicon, signer), random.Random(seed)
    figures = defaultdict(list)
    for _ in range(pairs):
        a, b = chooser.sample(stage.lexicon.entries, 2)
        (_, first), (between, second) = stage.strokes([a.gloss, b.gloss])
        forecast = np.vstack([first, between, second])
        t = np.linspace(0, 1, len(between) + 2)[1:-1]
        # The other methods' strokes take up the difference, so that all are equally long.
        others = {"forecaster": (forecast, len(first), len(between))}
        for name, weights in (
            ("plain playback", t[:0]),
            ("linear, 0.2 s gap", np.linspace(0, 1, LINEAR_GAP + 2)[1:-1]),
            ("minimum-jerk blend", t**3 * (10 - 15 * t + 6 * t * t)),
        ):
            count = round((len(forecast) - len(weights)) * len(first) / (len(first) + len(second)))
            counts = count, len(forecast) - len(weights) - count
            one, two = (
                sample(e.motion, np.linspace(0, len(e.motion) - 1, n))
                for e, n in zip((a, b), counts, strict=True)
            )
            others[name] = joined(one, two, weights), count, len(weights)
        for name, (poses, start, _) in others.items():
            # One span for all: the transition, and the three frames on each side that feel it.
            span = poses[max(start - 3, 0) : start + max(len(between), LINEAR_GAP) + 3]
            figures[f"jerk of the transition, {name}"].append(jerk(stage.points(span)))
            figures[f"jerk of the whole pair, {name}"].append(jerk(stage.points(poses)))
        shown, stored = stage.points(second), stage.points(b.motion)
        figures["stroke size kept"].append(size(shown) / size(stored))
        figures["stroke path kept"].append(path(shown) / path(stored))
        for late in (0, LATE_FRAMES):
            (_, first), (between, second) = stage.strokes([a.gloss, b.gloss], late)
            heights = stage.points(np.vstack([first[-1:], between, second[:1]]))[:, :, -1, 1].max(
                axis=1
            )
            figures[f"dip below both signs, {late} frames late"].append(
                min(heights[[0, -1]]) - heights.min()
            )
            figures[f"depth inside the body, {late} frames late"].append(
                max(stage.deepest(between), 0)
            )

    print(f"{stage.lexicon.name}, {pairs} pairs, in shoulder widths and seconds: mean, least, most")
    for label, values in sorted(figures.items()):
        print(f"  {label:48}{np.mean(values):9.3f}{min(values):9.3f}{max(values):9.3f}")

    misses, frames = [], 0
    entries = chooser.choices(stage.lexicon.entries, k=10 * 60 * 4)
    for entry, (between, stroke) in zip(
        entries, stage.strokes([e.gloss for e in entries]), strict=True
    ):
        misses.append(np.abs(stage.points(stroke[-1:]) - stage.points(entry.motion[-1:])).max())
        if (frames := frames + len(between) + len(stroke)) > 10 * 60 * FPS:
            break
    first_minute, *_, last_minute = (np.mean(part) for part in np.array_split(misses, 10))
    print(
        f"  miss at strokes' ends over ten minutes: {first_minute:.4f} in the first, "
        f"{last_minute:.4f} in the last"
    )


if __name__ == "__main__":
    run(app)
