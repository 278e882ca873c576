"""Every generator and forecaster, trained and measured alike: `python -m benchmarks.table`.

It prints the tables of docs/papers.md. By default the models are as published, which needs a GPU.
"""

import platform
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

from benchmarks.comparison import Bench, Comparison
from benchmarks.published import published_network
from benchmarks.timing import milliseconds
from engine.bundle import Bundle, open_bundle
from engine.command_line import new_app, run
from engine.forecaster import HISTORY, Forecaster
from engine.generator import load_generator
from engine.runtimes.onnx import OnnxGraph, OnnxRuntime
from exporters.to_onnx import export
from training.actions import cue_for
from training.papers.design import MODELS, Design

MAIN_MODELS = ("guided", "cui", "swin-t", "unet", "resnet")
# SynthSL compares its variants on synthetic data alone.
ROWS = {"synthetic": MODELS, "real": MAIN_MODELS, "unseen": MAIN_MODELS[:3]}
PASSES = 30  # over the data, as SynthSL trains
app = new_app()


def markdown(rows: list[dict[str, Any]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def cell(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)


def parameters(bundle: Bundle) -> str:
    count = sum(
        a.size for name in bundle.manifest["networks"] for a in bundle.arrays(name).values()
    )
    return f"{count / 1e6:.3g} M"


def generator_row(comparison: Comparison, data: str, model: str) -> dict[str, Any]:
    report, bench = comparison.generator(data, model), getattr(comparison, data)
    signer = open_bundle("signer", comparison.folder / f"{data}-{model}")
    gloss, motion = next(iter(bench.lexicon.signs.items()))
    step = load_generator(signer, OnnxRuntime()).step
    recipe, videos = report["recipe"], report.get("videos", {}).get("true_poses", {})
    if data == "unseen" and model != "guided":
        recipe = open_bundle("signer", comparison.folder / f"start-{model}").manifest["recipe"]
    steps = [sum(n.values()) if isinstance(n, dict) else n for n in recipe["steps"].values()]
    design = comparison.design(model)
    is_whole = model == "guided" or (design == Design(model) and recipe["passes"] >= PASSES)
    return {
        "Data": data,
        "Model": f"`{model}`" + ("" if is_whole else " †"),
        "Steps": f"{sum(steps):,}" if sum(steps) else "",
        "SSIM": cell(report["ssim"], ".3f"),
        "PSNR": cell(report["psnr"], ".1f"),
        "Hands, dB": cell(report.get("hand_psnr"), ".1f"),
        "PE": cell(report.get("position_error"), ".2f"),
        "Hands found": cell(report.get("hands_found"), ".0%"),
        "FID": cell(report["fid"], ".0f"),
        "IS": cell(videos.get("inception_score"), ".1f"),
        "FVD": cell(videos.get("fvd"), ".1f"),
        "Accuracy": cell(videos.get("accuracy"), ".0%"),
        "Read back": "{correct}/{of}".format(**report["read_back"]),
        "Parameters": parameters(signer),
        "ms": cell(
            milliseconds(
                partial(step, motion[None, len(motion) // 2], [cue_for((gloss, 0.5))], [None])
            ),
            ".1f",
        ),
    }


def forecaster_row(comparison: Comparison, data: str, model: str) -> dict[str, Any]:
    bench: Bench = getattr(comparison, data)
    report, lexicon = comparison.forecaster(data, model), comparison.lexicon_with(bench, model)
    gloss, motion = next(iter(lexicon.signs.items()))
    step, history = (
        Forecaster(lexicon.bundle, OnnxRuntime()).step,
        np.tile(motion[0], (1, HISTORY, 1)),
    )
    poses, steps = report["poses"], lexicon.bundle.manifest["recipe"]["steps"]
    steps = comparison.predictor_steps if model == "cui" else steps
    return {
        "Data": data,
        "Forecaster": f"`{model}`",
        "Steps": f"{steps:,}",
        "Hands' miss, of the height": f"{poses['hands']:.1%}",
        "Within 5%": f"{poses['accuracy']['hands'][poses['thresholds'].index(0.05)]:.0%}",
        "Fingers' miss": f"{poses['finger_degrees']:.1f}°",
        "Read back": "{correct}/{of}".format(**report["read_back"]),
        "Parameters": parameters(lexicon.bundle),
        "ms": cell(milliseconds(partial(step, history, [cue_for((gloss, 0.5))], [{}])), ".2f"),
    }


def published_rows() -> Iterator[dict[str, Any]]:
    for model in MODELS[1:]:
        network, inputs, outputs = published_network(model)
        graph = OnnxGraph(export(network, inputs, outputs))
        took = milliseconds(partial(graph.run, {k: v[:1] for k, v in inputs.items()}), 2)
        yield {
            "As published": f"`{model}`",
            "Side": Design(model).pixels,
            "Parameters": f"{sum(p.numel() for p in network.parameters()) / 1e6:.0f} M",
            "ms": f"{took:,.0f}",
        }


@app.command()
def benchmark(
    data: Annotated[Path, typer.Argument(help="With humans, asl-dpan and studio-signer in it.")],
    output: Annotated[Path, typer.Option("--output", "-o")],
    minutes: Annotated[float, typer.Option(help="Of training, for each generator.")] = 60,
    predictor_steps: int = 20_000,
    small: Annotated[bool, typer.Option("--small", help="Narrow models, for a CPU.")] = False,
    footage: Annotated[Path | None, typer.Option(help="studio-signer, as a dataset.")] = None,
    workers: int | None = None,
) -> None:
    def design(model: str) -> Design:
        if not small or model == "guided":
            return Design(model)
        # VGG would take nine tenths of the time.
        batch, rate = (1, 5e-4) if model == "cui" else (4, None)
        return Design(model, 0.25, 128, batch, rate, without=("features",))

    comparison = Comparison(data, output, minutes, predictor_steps, design, footage, workers)
    tables = [
        [
            generator_row(comparison, name, model)
            for name, models in ROWS.items()
            for model in models
        ],
        list(published_rows()),
        [forecaster_row(comparison, n, m) for n in ("synthetic", "real") for m in ("blend", "cui")],
    ]
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else platform.machine()
    print(
        *map(markdown, tables),
        f"† undertrained, and not ranked. {minutes:g} minutes each on {device}.",
        sep="\n",
    )


if __name__ == "__main__":
    run(app)
