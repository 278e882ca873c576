"""`python -m training`. Each command imports what it needs, so none needs every library."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from engine.bundle import check_replaceable, open_bundle
from engine.command_line import LexiconOption, SignerOption, SizeOption, new_app, run
from engine.errors import GlosscastError
from engine.picture.size import read_size
from training.about import About

app = new_app()

Output = Annotated[Path, typer.Option("--output", "-o")]
AboutOption = Annotated[Path | None, typer.Option(help="A TOML file of credits and names.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes; one a core by default.")]
Minutes = Annotated[float, typer.Option(min=0.01, help="Of training the networks.")]
Steps = Annotated[
    int | None, typer.Option(min=1, help="Instead of minutes, for a result that repeats.")
]
FeatureLoss = Annotated[bool, typer.Option(help="Add Cui et al.'s, which downloads VGG16.")]
# torchrun would take `--run` and `--start` for options of its own.
RunOption = Annotated[
    Path | None, typer.Option("--run-folder", help="For all but the bundle; OUTPUT-run by default.")
]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
def track(source: Path, workers: Workers = None) -> None:
    """Track a folder of clips into the cache, ahead of `lexicon` or `signer`."""
    from engine.parallel import in_parallel
    from training.clips import CLIP_SUFFIXES, MOST_SECONDS, attempt, files_in, track_clip

    if not (paths := files_in(source, CLIP_SUFFIXES)):
        raise GlosscastError(f"{source} has no clips")
    work = partial(attempt, partial(track_clip, longest=MOST_SECONDS))
    for path, result in zip(paths, in_parallel(work, paths, "tracking", workers), strict=True):
        if isinstance(result, str):
            print(f"{path}: {result}", file=sys.stderr)


@app.command()
def lexicon(
    output: Output,
    source: Annotated[
        Path | None,
        typer.Argument(help="A folder of clips, a CSV index, or an .eaf, .srt or .vtt file."),
    ] = None,
    base: Annotated[str | None, typer.Option(help="A lexicon to add to or correct.")] = None,
    remove: Annotated[
        list[str] | None, typer.Option(help="A sign of the base. Repeatable.")
    ] = None,
    about: AboutOption = None,
    alphabet: Annotated[
        Path | None, typer.Option(help="A folder with a clip for each letter.")
    ] = None,
    tier: Annotated[list[str] | None, typer.Option(help="Of an ELAN file. Repeatable.")] = None,
    video: Annotated[Path | None, typer.Option(help="What the annotations are of.")] = None,
    corrections: Annotated[Path | None, typer.Option(help="If not with the source.")] = None,
    review: Annotated[bool, typer.Option(help="Write the review page.")] = True,
    steps: Annotated[int, typer.Option(min=1, help="Of the forecaster's training.")] = 600,
    forecaster: Annotated[
        str | None, typer.Option(help="A lexicon to take it from instead.")
    ] = None,
    run: RunOption = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Make a lexicon from labelled footage, or change one."""
    from training.lexicon.build import Changes, Recipe, build_lexicon
    from training.lexicon.sources import Selection

    settings, donor = About.read(about), forecaster or base
    changes = Changes(
        source,
        Selection(tier or (), video, settings.language),
        alphabet,
        corrections,
        base,
        remove or (),
    )
    trained = open_bundle("lexicon", donor) if donor else steps
    recipe = Recipe(settings, trained, run or _run_folder(output), review, seed)
    for line in build_lexicon(changes, output, recipe, workers):
        print(line, file=sys.stderr if line.startswith("left out") else sys.stdout)


@app.command()
def synth(
    sources: Annotated[
        list[str],
        typer.Argument(help="glTF humans, and lexicons, videos or .pose files; or their folders."),
    ],
    output: Output,
    sequences: Annotated[int | None, typer.Option(min=1, help="One a motion by default.")] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="The most in a sequence.")] = None,
    size: SizeOption = "512x512",
    vary: Annotated[bool, typer.Option(help="Build, colours, light, camera, background.")] = True,
    about: Annotated[Path | None, typer.Option(help="A TOML file with one fixed [look].")] = None,
    backgrounds: Annotated[Path | None, typer.Option(help="A folder of pictures.")] = None,
    scatter: Annotated[bool, typer.Option("--scatter", help="Unrelated poses.")] = False,
    maps: Annotated[bool, typer.Option(help="Write depth, normals and parts.")] = True,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Render characters signing, with ground truth. The same command resumes."""
    from training.synthetic.look import read_look
    from training.synthetic.synthesis import Order, synthesise

    look = read_look(About.read(about).look) if about or not vary else None
    order = Order(read_size(size), sequences, frames, look, backgrounds, scatter, maps, seed)
    synthesise(sources, output, order, workers)
    print(f"wrote {output}; see {output / 'sheet.png'}")


@app.command()
def signer(
    source: Annotated[
        Path, typer.Argument(help="Videos or a photograph of a person, a glTF human, or a dataset.")
    ],
    output: Output,
    consent: Annotated[
        str, typer.Option(help="Who agreed to this use of their likeness, and when.")
    ] = "",
    model: str = "guided",
    minutes: Minutes = 10,
    steps: Steps = None,
    start: Annotated[
        str | None, typer.Option("--from", help="A signer to begin from, or none.")
    ] = None,
    scale: Annotated[list[int] | None, typer.Option(min=96, max=1920, help="Repeatable.")] = None,
    template: Annotated[bool, typer.Option("--template", help="Not the character's mesh.")] = False,
    feature_loss: FeatureLoss = False,
    about: AboutOption = None,
    run: RunOption = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Train a signer's texture and networks. The same command resumes."""
    from training.loop import Budget
    from training.run import Team
    from training.signer.build import MODELS, Recipe, build_signer
    from training.signer.sources import dataset_for
    from training.signer.template import pretrained

    if model not in MODELS:
        raise GlosscastError(f"there is no model {model}; choose from {', '.join(MODELS)}")
    check_replaceable("signer", output)
    first = None if start == "none" else open_bundle("signer", start) if start else pretrained()
    budget = Budget(steps) if steps else Budget(minutes=minutes)
    recipe = Recipe(budget, first, tuple(scale or ()), template, feature_loss, seed)
    run, credits = run or _run_folder(output), About.read(about)
    dataset = dataset_for(source, run, credits, consent, recipe, workers)
    for size, figures in build_signer(dataset, output, recipe, credits.manifest(), run).items():
        print(f"held-out frames at scale {size}:", _table(figures), sep="\n")
    if Team().leads:
        print(f"wrote {output}; curves and samples are in {run}")


@app.command()
def pretrain(
    sources: Annotated[list[Path], typer.Argument(help="Folders made by `synth`.")],
    output: Output,
    minutes: Minutes = 10,
    steps: Steps = None,
    feature_loss: FeatureLoss = False,
    about: AboutOption = None,
    run: RunOption = None,
    seed: Seed = 0,
) -> None:
    """Train a starting point for signers on many people. The first becomes the template."""
    from training.dataset import Dataset
    from training.loop import Budget
    from training.signer import build

    budget = Budget(steps) if steps else Budget(minutes=minutes)
    recipe = build.Recipe(budget, None, features=feature_loss, seed=seed)
    run, credits = run or _run_folder(output), About.read(about).manifest()
    build.pretrain([Dataset.open(source) for source in sources], output, recipe, credits, run)
    print(f"wrote {output}; curves and samples are in {run}")


@app.command()
def compare(
    sources: Annotated[list[Path], typer.Argument(help="Folders of the signer's true frames.")],
    signer: SignerOption = None,
    size: SizeOption = "640x480",
    held_out: Annotated[bool, typer.Option("--held-out", help="Not the training split.")] = False,
    hands: Annotated[bool, typer.Option("--hands", help="Count what MediaPipe finds.")] = False,
    sheet: Annotated[Path | None, typer.Option(help="A PNG of the worst frames.")] = None,
) -> None:
    """Measure a signer's pictures against its teacher's, with the networks on and off."""
    from engine.generator import load_generator
    from engine.runtimes.onnx import OnnxRuntime
    from training.dataset import SPLITS, Dataset
    from training.signer.quality import hands_found, measure

    generator = load_generator(open_bundle("signer", signer), OnnxRuntime(), read_size(size))
    datasets = [Dataset.open(source) for source in sources]
    sequences = [each for dataset in datasets for each in dataset.split(*SPLITS[held_out:])]
    if not sequences:
        raise GlosscastError("no sequence is held out")
    print(_table(measure(generator, sequences, sheet, "consent" in datasets[0].record)))
    if hands:
        print(
            "{signer} of the {true} hands found in the true frames".format(
                **hands_found(generator, sequences)
            )
        )


def _run_folder(output: Path) -> Path:
    """Beside the bundle and not in it, since it can hold footage."""
    return output.resolve().with_name(f"{output.resolve().name}-run")


def _table(figures: dict[str, dict[str, float]]) -> str:
    rows = [("", *figures)]
    rows += [
        (name, *(str(column[name]) for column in figures.values())) for name in figures["signer"]
    ]
    return "\n".join(
        f"{name:18}" + "".join(f"{cell:>13}" for cell in cells) for name, *cells in rows
    )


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
