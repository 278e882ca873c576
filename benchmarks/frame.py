"""A whole frame against one pix2pix-256 pass, on one core: `python -m benchmarks.frame`."""

import os
import random
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.pix2pix import Pix2Pix
from engine.bundle import open_bundle
from engine.command_line import LexiconOption, SignerOption, SizeOption, new_app, run
from engine.encoder import Encoder
from engine.forecaster import Forecaster
from engine.generator import Generator, load_generator
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import Performer
from engine.picture.background import load_background
from engine.picture.size import read_size
from engine.pose import FPS, LEFT, RIGHT, arms
from engine.runtimes.onnx import OnnxGraph, OnnxRuntime
from exporters.to_onnx import export

ROUNDS = 15
app = new_app()


class Stopwatch:
    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)

    def timed(self, label: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            self.times[label].append(1000 * (time.perf_counter() - start))
            return result

        return wrapper


@app.command()
def benchmark(
    lexicon: LexiconOption = None,
    signer: SignerOption = None,
    size: SizeOption = "640x480",
    seed: int = 0,
) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    picture = {"picture": np.random.default_rng(0).random((2, 3, 256, 256), np.float32)}
    yardstick = OnnxGraph(export(Pix2Pix().eval(), picture, ["output"]))
    words = Lexicon(open_bundle("lexicon", lexicon))
    glosses = random.Random(seed).choices([entry.gloss for entry in words.entries], k=120)

    for case in ("as signed", "both hands raised"):
        watch, runtime = Stopwatch(), OnnxRuntime()
        forecaster, performer = Forecaster(words.bundle, runtime), Performer()
        generator = load_generator(open_bundle("signer", signer), runtime, read_size(size))
        frame = _frame_maker(performer, forecaster, generator, watch, case != "as signed")
        performer.scheduler.submit(Planner(words).plan(glosses))
        for _ in range(FPS):
            frame()
        watch.times.clear()
        # In turns, so that both see the same machine.
        for _ in range(ROUNDS):
            yardstick.run({"picture": picture["picture"][:1]})
            watch.timed("pix2pix-256", yardstick.run)({"picture": picture["picture"][:1]})
            for _ in range(2 * FPS):
                watch.timed("whole frame", frame)()
        print(f"\n{words.name}, {case}: mean and 95th percentile, ms")
        for label, times in watch.times.items():
            print(f"  {label:32}{np.mean(times):7.2f}{np.percentile(times, 95):7.2f}")
        ratio = np.mean(watch.times["pix2pix-256"]) / np.mean(watch.times["whole frame"])
        print(f"  a frame takes 1/{ratio:.1f} of a pix2pix pass")


def _frame_maker(
    performer: Performer,
    forecaster: Forecaster,
    generator: Generator,
    watch: Stopwatch,
    both: bool,
) -> Callable[[], None]:
    forecast = watch.timed("forecast", performer.step)
    draw = watch.timed("guide, networks, compositing", generator.step)
    encode = watch.timed(
        "colour conversion, H.264", Encoder(load_background(None, generator.size)).encode
    )

    def frame() -> None:
        moment = forecast(forecaster)
        if both:
            arms(moment.pose)[LEFT] = arms(moment.pose)[RIGHT]
        encode(draw(moment.pose[None], [moment.cue], [None])[0][0], moment.number)

    return frame


if __name__ == "__main__":
    run(app)
