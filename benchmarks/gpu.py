"""Trains, then checks and times every GPU path: `python -m benchmarks.gpu -o DIR`.

It needs neither PyAV nor MediaPipe. Without a GPU it rehearses, and says what it could not run.
"""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

from benchmarks.timing import milliseconds
from engine.bundle import Bundle, open_bundle
from engine.command_line import LexiconOption, SignerOption, SizeOption, new_app, run
from engine.errors import GlosscastError
from engine.forecaster import Forecaster
from engine.generator import load_generator
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import perform
from engine.picture.size import read_size
from engine.runtimes.base import Runtime
from engine.runtimes.onnx import OnnxRuntime
from engine.runtimes.tensorrt import TensorRtRuntime, installed_backend, unavailable
from engine.runtimes.torch import TorchRuntime
from engine.scheduler import AT_REST
from exporters.plans import add_plans
from training.about import About
from training.loop import Budget
from training.signer.build import Recipe, build_signer
from training.signer.template import pretrained
from training.synthetic.look import read_look
from training.synthetic.synthesis import Order, synthesise

BATCHES = (1, 16)
POSE_TOLERANCE, PIXEL_TOLERANCE = 0.02, 4
app = new_app()


def outputs(runtime: Runtime, lexicon: Lexicon, signer: Bundle) -> tuple[np.ndarray, np.ndarray]:
    """A forecast of a few signs, and a batch of frames from their stored motion."""
    entries = lexicon.entries[:: max(len(lexicon.entries) // 4, 1)]
    moments = perform(
        Planner(lexicon).plan([entry.gloss for entry in entries]),
        Forecaster(lexicon.bundle, runtime),
    )
    poses = np.array([entry.motion[len(entry.motion) // 2] for entry in entries])
    frames, _ = load_generator(signer, runtime).step(
        poses, [AT_REST] * len(poses), [None] * len(poses)
    )
    return np.array([moment.pose for moment in moments]), frames.astype(int)


def check(runtime: Runtime, lexicon: Lexicon, signer: Bundle) -> dict[str, Any]:
    """The largest differences from ONNX Runtime."""
    (poses, frames), (true_poses, true_frames) = (
        outputs(r, lexicon, signer) for r in (runtime, OnnxRuntime())
    )
    pose_error = float(np.abs(poses - true_poses).max())
    # The colour of a pixel that is nearly transparent does not show.
    pixel_error = float((np.abs(frames - true_frames) * true_frames[..., 3:] / 255).max())
    agrees = pose_error <= POSE_TOLERANCE and pixel_error <= PIXEL_TOLERANCE
    return {"pose_error": pose_error, "pixel_error": pixel_error, "agrees": agrees}


def timings(runtime: Runtime, lexicon: Lexicon, signer: Bundle, repeats: int) -> dict[str, float]:
    """Milliseconds a call, from host memory to host memory."""
    times, generator = {}, load_generator(signer, runtime)
    for bundle in (lexicon.bundle, signer):
        for name, network in bundle.manifest["networks"].items():
            graph = runtime.load(bundle, name)
            for batch in BATCHES:
                inputs = {
                    key: np.ones((batch, *shape), np.float32)
                    for key, shape in network["inputs"].items()
                }
                times[f"{name} x{batch}"] = milliseconds(partial(graph.run, inputs), repeats)
    for batch in BATCHES:
        poses = np.array([entry.motion[0] for entry in (lexicon.entries * batch)[:batch]])
        step = partial(generator.step, poses, [AT_REST] * batch, [None] * batch)
        times[f"pose to picture x{batch}"] = milliseconds(step, repeats)
    return times


@app.command()
def benchmark(
    output: Annotated[Path, typer.Option("--output", "-o")],
    character: Annotated[
        Path | None, typer.Option(help="Train a signer on this .glb first.")
    ] = None,
    about: Path | None = None,
    sequences: int = 60,
    frames: int = 25,
    minutes: float = 3,
    size: SizeOption = "1440x1920",
    lexicon: LexiconOption = None,
    signer: SignerOption = None,
    repeats: int = 30,
) -> None:
    # What can be wrong is found before the long steps.
    words, settings = Lexicon(open_bundle("lexicon", lexicon)), About.read(about)
    installed_backend()
    report: dict[str, Any] = {
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None
    }
    if character:
        order = Order(
            read_size(size), sequences, frames, read_look(settings.look), scatter=True, maps=False
        )
        dataset, signer = (
            synthesise([str(character)], output / "dataset", order),
            str(output / "signer"),
        )
        recipe = Recipe(Budget(minutes=minutes), pretrained())
        report["quality"] = build_signer(dataset, Path(signer), recipe, settings.manifest(), output)
    for bundle in (words.bundle, open_bundle("signer", signer)):
        add_plans(bundle, output / "plans" / bundle.manifest["kind"])
    words = Lexicon(open_bundle("lexicon", output / "plans/lexicon"))
    looks = open_bundle("signer", output / "plans/signer")

    runtimes: dict[str, Runtime] = {
        "onnx": OnnxRuntime(),
        f"torch on {TorchRuntime().device}": TorchRuntime(),
    }
    if reason := unavailable():
        report["tensorrt"] = f"plans were built but not run: {reason}"
    else:
        runtimes["tensorrt"] = TensorRtRuntime()
    for name, runtime in runtimes.items():
        report[name] = check(runtime, words, looks) | {
            "ms": timings(runtime, words, looks, repeats)
        }
    (output / "report.json").write_text(json.dumps(report, indent=1))
    print(json.dumps(report, indent=1))
    if wrong := [name for name in runtimes if not report[name]["agrees"]]:
        raise GlosscastError(f"{', '.join(wrong)} disagrees with ONNX Runtime")


if __name__ == "__main__":
    run(app)
