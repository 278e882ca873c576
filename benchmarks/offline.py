"""Files, tracking, synth, lexicons and training steps: `python -m benchmarks.offline DATA`."""

import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from benchmarks.peers import glosses_of
from engine.bundle import open_bundle
from engine.command_line import new_app, run
from engine.lexicon import Lexicon
from engine.performer import perform
from engine.picture.size import read_size
from engine.studio import Setup, Studio
from training.about import About
from training.clips import CLIP_SUFFIXES, files_in, track_clip
from training.lexicon import build as lexicons
from training.lexicon.forecasting import train_forecaster
from training.loop import Budget
from training.run import Run
from training.signer.build import lesson_of, own_proxy
from training.signer.examples import coarse_examples, fine_examples
from training.signer.finishing import Finisher, starting_networks
from training.signer.footage import Footage
from training.synthetic.look import Look
from training.synthetic.synthesis import Order, synthesise

SIZES = ("640x480", "480x640", "1280x720")
STEPS = 100
app = new_app()


@contextmanager
def timed(label: str, unit: str) -> Iterator[list[int]]:
    """The block appends how many units it did."""
    counts: list[int] = []
    start = time.perf_counter()
    yield counts
    seconds = time.perf_counter() - start
    print(f"{label:44}{seconds:7.1f} s{1000 * seconds / sum(counts):8.1f} ms a {unit}", flush=True)


def files(folder: Path) -> None:
    for size in SIZES:
        studio = Studio(Setup("fsl", size=read_size(size)))
        studio.render("MERCI", folder / "warm.mp4")
        others = [(1, suffix) for suffix in (".gif", ".webm", ".mov")] * (size == SIZES[0])
        for signs, suffix in [(1, ".mp4"), (12, ".mp4"), *others]:
            with timed(f"{suffix} of {signs} at {size}", "frame") as counts:
                plan = studio.plan(random.Random(signs).choices(glosses_of("fsl"), k=signs))
                moments = list(perform(plan, studio.forecaster))
                studio.write(moments, folder / f"out{suffix}")
                counts.append(len(moments))


def lexicon(clips: list[Path], folder: Path) -> None:
    os.environ["GLOSSCAST_CACHE"] = str(folder / "cache")
    for name, part in (("one", clips[:1]), ("four", clips[1:5])):
        with timed(f"tracking {name}", "frame") as counts:
            counts += [len(track_clip(path, 60).times) for path in part]
        (source := folder / f"{name}-clips").mkdir()
        for path in part:
            (source / path.name).symlink_to(path.resolve())
        with timed(f"a lexicon of {name}, tracked", "sign") as counts:
            recipe = lexicons.Recipe(About(), open_bundle("lexicon"), folder, review=False)
            list(lexicons.build_lexicon(lexicons.Changes(source), folder / name, recipe, 1))
            counts.append(len(part))
    motions = [entry.motion for entry in Lexicon(open_bundle("lexicon")).entries]
    with timed("the forecaster, with its episodes", "step") as counts:
        train_forecaster(motions, STEPS // 4, folder, 0)
        counts.append(STEPS // 4)


def signer(character: Path, folder: Path) -> None:
    for size, frames in (("1440x1920", 2), ("1440x1920", 8), ("480x640", 12)):
        with timed(f"synth of {frames} at {size}", "frame") as counts:
            order = Order(read_size(size), 1, frames, Look(), scatter=True, maps=False)
            made = synthesise([str(character), "ase"], folder / f"{size}-{frames}", order, 1)
            counts.append(frames)
    lessons = [lesson_of(Footage.read(made.sequences, own_proxy(made.sequences), 480))]
    finisher = Finisher(starting_networks(None, 480), Run(folder, {}))
    coarse, fine = (
        coarse_examples(lessons, "cpu"),
        fine_examples(lessons, finisher.networks["coarse"], "cpu"),
    )
    with timed("the coarse network", "step") as counts:
        counts.append(finisher.learn_coarse(coarse, Budget(STEPS)))
    with timed("the fine network", "step") as counts:
        counts.append(finisher.learn_fine(fine, fine, Budget(STEPS)))


@app.command()
def benchmark(data: Path) -> None:
    """On one core."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        files(Path(folder))
        lexicon(files_in(data / "studio-signer", CLIP_SUFFIXES), Path(folder))
        signer(data / "humans/Hispanic_M_1_Casual.glb", Path(folder))


if __name__ == "__main__":
    run(app)
