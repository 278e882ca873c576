"""A whole frame against one pix2pix-256 pass, on one core: `python -m benchmarks.frame`.

With `--character`, the same frames are decoded and compared with the teacher's.
"""

import os
import random
from pathlib import Path
from typing import Annotated

import av
import numpy as np
import typer

from benchmarks.pix2pix import Pix2Pix
from benchmarks.timing import Stopwatch
from engine.bundle import open_bundle
from engine.command_line import LexiconOption, SignerOption, SizeOption, new_app, run
from engine.encoder import Encoder
from engine.forecaster import Forecaster
from engine.generator import load_generator, load_proxy
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import Performer
from engine.picture.background import load_background
from engine.picture.guide import region_side, regions_of
from engine.picture.proxy import Proxy
from engine.picture.size import read_size
from engine.pose import FACE, LEFT, RIGHT, arms
from engine.rates import FPS
from engine.runtimes.onnx import OnnxGraph, OnnxRuntime
from exporters.to_onnx import export

COMPARED = 30  # frames
STAGES = {
    "engine.picture.proxy": ("solve", "deform"),
    "engine.picture.guide": ("cover", "shine", "_shade", "smooth_outline"),
    "engine.picture.shadow.Shadows": ("of",),
    "engine.generator.GuidedGenerator": ("_run_coarse", "_run_fine"),
    "engine.picture.compose": ("cut_region", "finish"),
    "engine.encoder": ("to_yuv420",),
}
app = new_app()


@app.command()
def benchmark(
    lexicon: LexiconOption = None,
    signer: SignerOption = None,
    size: SizeOption = "640x480",
    seconds: int = 30,
    stages: Annotated[bool, typer.Option("--stages", help="Time inside the drawing too.")] = False,
    character: Annotated[Path | None, typer.Option(help="That the signer was made from.")] = None,
    about: Annotated[Path | None, typer.Option(help="With the character's look.")] = None,
    seed: int = 0,
) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    picture = np.random.default_rng(0).random((2, 3, 256, 256), np.float32)
    yardstick = OnnxGraph(export(Pix2Pix().eval(), {"picture": picture}, ["output"]))
    words, looks = Lexicon(open_bundle("lexicon", lexicon)), open_bundle("signer", signer)
    glosses = random.Random(seed).choices([entry.gloss for entry in words.entries], k=4 * seconds)
    watch, runtime, performer = Stopwatch(), OnnxRuntime(), Performer()
    forecaster, generator = (
        Forecaster(words.bundle, runtime),
        load_generator(looks, runtime, read_size(size)),
    )
    forecast, draw = watch.timed("forecast", performer.step), watch.timed("draw", generator.step)
    encode = watch.timed("encode", Encoder(load_background(None, generator.size)).encode)
    performer.scheduler.submit(Planner(words).plan(glosses))
    made: list[tuple[np.ndarray, av.Packet]] = []
    # The worst case: all three regions are drawn, and a quarter of the face's shapes move.
    rates = np.random.default_rng(seed).uniform(0.05, 0.2, 52) * (np.arange(52) % 4 == 1)

    def frame() -> None:
        moment = forecast(forecaster)
        arms(moment.pose)[LEFT] = arms(moment.pose)[RIGHT]
        moment.pose[FACE] += 0.3 * np.sin(rates * moment.number) ** 2
        rgba = draw(moment.pose[None], [moment.cue], [None])[0][0]
        made.append((moment.pose, encode(rgba, moment.number)))

    for _ in range(FPS):
        frame()
    for owner, names in STAGES.items() if stages else ():
        watch.patch(owner, names)
    watch.times.clear()
    # In turns, so that both see the same machine.
    for _ in range(seconds // 2):
        yardstick.run({"picture": picture[:1]})
        watch.timed("pix2pix-256", yardstick.run)({"picture": picture[:1]})
        for _ in range(2 * FPS):
            watch.timed("whole frame", frame)()
    print(f"{looks.name} at {size}: mean and 95th percentile, ms")
    for label, times in watch.times.items():
        print(f"  {label:32}{np.mean(times):7.2f}{np.percentile(times, 95):7.2f}")
    ratio = np.mean(watch.times["pix2pix-256"]) / np.mean(watch.times["whole frame"])
    kilobits = 8 * FPS * np.mean([packet.size for _, packet in made]) / 1000
    print(f"  a frame takes 1/{ratio:.1f} of a pix2pix pass, at {kilobits:.0f} kbit/s")
    if character:
        psnr = _hand_psnr(made, load_proxy(looks, generator.size), character, about)
        print(f"  decoded, its hand regions are at {psnr:.2f} dB")


def _hand_psnr(
    made: list[tuple[np.ndarray, av.Packet]], proxy: Proxy, character: Path, about: Path | None
) -> float:
    from training.about import About
    from training.sheets import flattened
    from training.synthetic.character import load_character
    from training.synthetic.look import read_look
    from training.synthetic.teacher import Teacher

    teacher = Teacher(
        load_character(character, proxy.camera.size, read_look(About.read(about).look))
    )
    decoder, side, scores = (
        av.VideoCodecContext.create("h264", "r"),
        region_side(proxy.camera.scale),
        [],
    )
    for number, (pose, packet) in enumerate(made, 1):
        (decoded,) = decoder.decode(packet)
        if number % (len(made) // COMPARED) == 0:
            true = teacher.render(pose)
            error = np.square(decoded.to_ndarray(format="rgb24") - flattened(true)).mean(axis=2)
            for top, left in regions_of(proxy, proxy.pose(pose)[0])[1:]:
                window = np.s_[max(top, 0) : top + side, max(left, 0) : left + side]
                scores.append(
                    10 * np.log10(255**2 / error[window][true[window][..., 3] > 0].mean())
                )
    return float(np.mean(scores))


if __name__ == "__main__":
    run(app)
