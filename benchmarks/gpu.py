"""Trains, then checks and times every GPU path: `python -m benchmarks.gpu -o DIR`.

It needs neither MediaPipe nor, but for the encoders, PyAV.
Without a GPU it rehearses, and says what it could not run.
"""

import json
import subprocess
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np
import torch
import typer

from benchmarks.published import published_network
from benchmarks.timing import milliseconds
from engine.agreement import LEAST_DB, POSE_TOLERANCE, similarity
from engine.bundle import Bundle, open_bundle
from engine.card.generator import CardGenerator, Replay
from engine.command_line import LexiconOption, SignerOption, SizeOption, new_app, run
from engine.errors import GlosscastError
from engine.forecaster import Forecaster
from engine.generator import Generator, load_generator, load_graphs, load_guide
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import perform
from engine.picture.size import USUAL_SIZE, read_size
from engine.runtimes.base import Runtime
from engine.runtimes.onnx import OnnxRuntime
from engine.runtimes.tensorrt import TensorRtRuntime, installed_backend, unavailable
from engine.runtimes.torch import InPrecision, TorchRuntime
from engine.scheduler import AT_REST
from exporters.plans import add_plans
from training.about import About
from training.loop import Budget
from training.signer.build import Recipe, build_signer
from training.signer.template import pretrained
from training.synthetic.look import read_look
from training.synthetic.synthesis import Order, synthesise

BATCHES, SWIN_BATCHES = (1, 8), (1, 8, 32)
PIXEL_TOLERANCE = 4
app = new_app()


def on_host(runtime: Runtime, signer: Bundle) -> Generator:
    """With only the networks on the runtime's device."""
    return load_generator(signer, SimpleNamespace(load=runtime.load, device="cpu"))


def on_card(runtime: Runtime, signer: Bundle) -> CardGenerator:
    return CardGenerator(load_guide(signer), *load_graphs(signer, runtime, USUAL_SIZE))  # type: ignore[arg-type]


def card_check(runtime: Runtime, lexicon: Lexicon, signer: Bundle) -> dict[str, Any]:
    made = outputs(OnnxRuntime(), lexicon, signer, on_card(runtime, signer))[1]
    decibels = min(map(similarity, made, outputs(OnnxRuntime(exact=True), lexicon, signer)[1]))
    return {"whole_frame_db": round(decibels, 1), "agrees": decibels >= LEAST_DB}


def swin_milliseconds(repeats: int) -> dict[str, float]:
    """A frame's share, in half precision and as a CUDA graph."""
    network, inputs, _ = published_network("swin-t")
    swin, times = InPrecision(network, torch.float16).cuda(), {}
    for batch in SWIN_BATCHES:
        values = [np.resize(each, (batch, *each.shape[1:])) for each in inputs.values()]
        times[f"x{batch}"] = (
            milliseconds(partial(Replay(swin, values, "cuda"), values), repeats) / batch
        )
    return times


def lead(own: dict[str, float], swin: dict[str, float]) -> float:
    """Each at its best batch."""
    return round(min(swin.values()) / min(own[f"pose to picture x{n}"] / n for n in BATCHES), 1)


def encoders() -> dict[str, str]:
    try:
        from engine.encoder import NVENC, X264, trouble_with
    except ImportError as error:
        return {"not run": str(error)}
    return {name: trouble_with(name) or "agrees" for name in (X264, NVENC)}


def outputs(
    runtime: Runtime, lexicon: Lexicon, signer: Bundle, draw: Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A forecast of a few signs, and a batch of frames from their stored motion."""
    entries = lexicon.entries[:: max(len(lexicon.entries) // 4, 1)]
    moments = perform(
        Planner(lexicon).plan([entry.gloss for entry in entries]),
        Forecaster(lexicon.bundle, runtime),
    )
    poses = np.array([entry.motion[len(entry.motion) // 2] for entry in entries])
    frames, _ = (draw or on_host(runtime, signer)).step(
        poses, [AT_REST] * len(poses), [None] * len(poses)
    )
    return np.array([moment.pose for moment in moments]), frames.astype(int)


def check(runtime: Runtime, lexicon: Lexicon, signer: Bundle) -> dict[str, Any]:
    """The largest differences from ONNX Runtime."""
    (poses, frames), (true_poses, true_frames) = (
        outputs(r, lexicon, signer) for r in (runtime, OnnxRuntime(exact=True))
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
    channels: Annotated[int, typer.Option(help="To serve at the end, on a GPU.")] = 64,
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

    runtimes: dict[str, tuple[Runtime, Lexicon, Bundle]] = {
        "onnx": (OnnxRuntime(exact=True), words, looks),
        f"torch on {TorchRuntime().device}": (TorchRuntime(), words, looks),
    }
    if reason := unavailable():
        report["tensorrt"] = f"plans were built but not run: {reason}"
    else:
        runtimes["tensorrt"] = TensorRtRuntime(), words, looks
    try:
        for bundle in (words.bundle, looks):
            add_plans(bundle, output / "torch-plans" / bundle.manifest["kind"], "torch-tensorrt")
        own = (open_bundle(kind, output / "torch-plans" / kind) for kind in ("lexicon", "signer"))
        runtimes["torch-tensorrt"] = TensorRtRuntime(), Lexicon(next(own)), next(own)
    except GlosscastError as error:
        report["torch-tensorrt"] = f"not run: {error}"

    def note(name: str, measure: Callable[..., Any], *arguments: Any) -> None:
        """One path's failure must not cost the figures of the rest."""
        try:
            report[name] = measure(*arguments)
        except Exception as error:
            traceback.print_exc()
            report[name] = {"agrees": False, "error": repr(error)}
        (output / "report.json").write_text(json.dumps(report, indent=1))

    note("encoders", encoders)
    for name, case in runtimes.items():
        note(name, check, *case)
        if name != "onnx" and looks.manifest["model"] == "guided":
            note(f"{name}, whole frames", card_check, *case)
        note(f"{name}, ms", timings, *case, repeats)
    if report["gpu"]:
        note("swin-t, ms a frame", swin_milliseconds, repeats)
        for name in runtimes:
            note(f"{name}, times swin-t", lead, report[f"{name}, ms"], report["swin-t, ms a frame"])
        torch.cuda.empty_cache()
    print(json.dumps(report, indent=1))
    if wrong := [k for k, v in report.items() if isinstance(v, dict) and v.get("agrees") is False]:
        raise GlosscastError(f"{', '.join(wrong)} failed, or disagrees with ONNX Runtime")
    if report["gpu"] and channels and "not run" not in report["encoders"]:
        crowd = [
            "--viewers",
            "1",
            "--channels",
            str(channels),
            "--lexicon",
            str(words.bundle.folder),
        ]
        subprocess.run(
            [sys.executable, "-m", "benchmarks.crowd", *crowd, "--signer", looks.folder], check=True
        )


if __name__ == "__main__":
    run(app)
