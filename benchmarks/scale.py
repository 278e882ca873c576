"""How building, loading and a frame grow with the lexicon: `python -m benchmarks.scale`."""

import random
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from engine.bundle import open_bundle
from engine.command_line import new_app, run
from engine.forecaster import Forecaster
from engine.generator import load_generator, load_proxy
from engine.keypoints import Keypoints
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import Performer
from engine.pose_files import as_pose
from engine.rates import FPS
from engine.runtimes.onnx import OnnxRuntime

ORIGINALS, CLIP_FRAMES = 50, 15
app = new_app()


def write_clips(folder: Path, count: int) -> None:
    """Half-second `.pose` clips of `ase` signs, each moved a little so that no two are the same."""
    points, noise = Keypoints(load_proxy(open_bundle("signer"))), np.random.default_rng(0)
    entries = [e for e in Lexicon(open_bundle("lexicon")).entries if len(e.motion) >= CLIP_FRAMES]
    originals = [as_pose(points, entry.motion[:CLIP_FRAMES]) for entry in entries[:ORIGINALS]]
    folder.mkdir()
    for number in range(count):
        pose = originals[number % ORIGINALS].copy()
        pose.body.data[..., -21:, :2] += noise.normal(0, 6, 2)
        with (folder / f"sign {number} x.pose").open("wb") as file:
            pose.write(file)


def frame_milliseconds(lexicon: Lexicon) -> float:
    runtime, performer = OnnxRuntime(), Performer()
    forecaster, generator = (
        Forecaster(lexicon.bundle, runtime),
        load_generator(open_bundle("signer"), runtime),
    )
    glosses = random.Random(0).choices([entry.gloss for entry in lexicon.entries], k=20)
    performer.scheduler.submit(Planner(lexicon).plan(glosses))
    times = []
    for _ in range(10 * FPS):
        start = time.process_time()
        moment = performer.step(forecaster)
        generator.step(moment.pose[None], [moment.cue], [None])
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


@app.command()
def benchmark(
    signs: Annotated[list[int] | None, typer.Argument()] = None, review: bool = False
) -> None:
    """Times are of the processor, so other work on the machine counts for little."""
    for count in sorted(signs or (500, 5000)):
        with tempfile.TemporaryDirectory() as scratch:
            clips, folder = Path(scratch, "clips"), Path(scratch, "lexicon")
            write_clips(clips, count)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            options = [
                "--forecaster",
                "ase",
                "--workers",
                "1",
                "--review" if review else "--no-review",
            ]
            command = [sys.executable, "-m", "training", "lexicon", str(clips), "-o", str(folder)]
            subprocess.run(command + options, check=True, capture_output=True)
            after, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.process_time()
            lexicon = Lexicon(open_bundle("lexicon", folder))
            loading = time.process_time() - start
            tracemalloc.start()
            Lexicon(lexicon.bundle)
            memory = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"{len(lexicon.entries)} signs: building {sum(after[:2]) - sum(before[:2]):.0f} s "
                f"and {after.ru_maxrss / 1024:.0f} MB, loading {loading:.2f} s and "
                f"{memory / 2**20:.0f} MB, a frame {frame_milliseconds(lexicon):.1f} ms",
                flush=True,
            )


if __name__ == "__main__":
    run(app)
