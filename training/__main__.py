"""`python -m training`. Each command imports what it needs, so none needs every library."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from engine.bundle import open_bundle
from engine.command_line import LexiconOption, SignerOption, new_app, run
from engine.errors import GlosscastError
from training.about import About

app = new_app()

Output = Annotated[Path, typer.Option("--output", "-o")]
AboutOption = Annotated[Path | None, typer.Option(help="A TOML file of credits and names.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes; one a core by default.")]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
def track(source: Path, workers: Workers = None) -> None:
    """Track a folder of clips into the cache, ahead of `lexicon`."""
    from training.lexicon.sources import find_clips, tracking_problem
    from training.workers import in_parallel

    paths = [clip.path for clip in find_clips(source)[0]]
    for path, problem in zip(
        paths, in_parallel(tracking_problem, paths, "tracking", workers), strict=True
    ):
        if problem:
            print(f"{path}: {problem}", file=sys.stderr)


@app.command()
def lexicon(
    source: Path,
    output: Output,
    about: AboutOption = None,
    alphabet: Annotated[
        Path | None, typer.Option(help="A folder with a clip for each letter.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Of the forecaster's training.")] = 600,
    forecaster: Annotated[
        str | None, typer.Option(help="A lexicon to take it from instead.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Make a lexicon from a folder of labelled clips."""
    from training.lexicon.build import build_lexicon

    trained = open_bundle("lexicon", forecaster) if forecaster else steps
    left_out = build_lexicon(source, output, About.read(about), alphabet, trained, seed, workers)
    for file, reason in left_out.items():
        print(f"left out {file}: {reason}", file=sys.stderr)
    print(f"wrote {output}; {len(left_out)} clips were left out")


@app.command()
def synth(
    character: Annotated[Path, typer.Argument(help="A rigged human, as a .glb file.")],
    output: Output,
    lexicon: LexiconOption = None,
    frames: Annotated[int, typer.Option(min=1)] = 1200,
    size: Annotated[tuple[int, int], typer.Option(help="Width and height.")] = (640, 480),
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Render a character in many poses, as training data for a signer."""
    from engine.lexicon import Lexicon
    from training.synthetic.dataset import synthesise

    motion = Lexicon(open_bundle("lexicon", lexicon)).all_motion()
    synthesise(character, motion, output, frames, seed, size, workers)
    print(f"wrote {output}; see {output / 'sheet.png'}")


@app.command()
def signer(
    source: Annotated[Path, typer.Argument(help="A folder made by `synth`.")],
    output: Output,
    model: str = "guided",
    minutes: Annotated[float, typer.Option(min=0.01)] = 20,
    about: AboutOption = None,
    seed: Seed = 0,
) -> None:
    """Train a signer's texture and networks. The same command resumes."""
    from training.loop import Budget
    from training.signer.build import MODELS, build_signer

    if model not in MODELS:
        raise GlosscastError(f"there is no model {model}; choose from {', '.join(MODELS)}")
    psnr = build_signer(source, output, Budget(minutes=minutes), About.read(about).manifest(), seed)
    print(f"wrote {output}; PSNR on held-out frames: {psnr}")


@app.command()
def evaluate(
    source: Annotated[Path, typer.Argument(help="The clips that the lexicon was made from.")],
    lexicon: LexiconOption = None,
    signer: SignerOption = None,
    about: AboutOption = None,
    alphabet: Annotated[
        Path | None, typer.Option(help="Judge fingerspelling against these.")
    ] = None,
    stage: Annotated[list[str] | None, typer.Option(help="Only these. Repeatable.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Only this many signs.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="JSON, with every miss.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Read generated signs back, and name the nearest source clip."""
    from engine.lexicon import Lexicon
    from training.readback.evaluate import STAGES, Evaluation

    evaluation = Evaluation(
        Lexicon(open_bundle("lexicon", lexicon)), signer, About.read(about), workers
    )
    report = evaluation.signs(source, stage or list(STAGES), sample, seed)
    if alphabet:
        report["letters"] = evaluation.letters(alphabet, seed)
    for name, result in report.items():
        if name != "merged":
            print(
                f"{name:10}{result['correct']:5} of {result['of']:<5}"
                f"{result['correct'] / result['of']:7.1%}"
            )
    print("This measures fidelity to the source clips, not whether people understand the signs.")
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(json.dumps(report, indent=1, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    run(app)
