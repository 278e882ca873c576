"""`python -m training`. Each command imports what it needs, so none needs every library."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from engine.bundle import open_bundle
from engine.command_line import SizeOption, new_app, run
from engine.errors import GlosscastError
from engine.picture.size import read_size
from training.about import About
from training.evaluation.commands import compare, evaluate, study, tally
from training.options import (
    AboutOption,
    Output,
    RunOption,
    Seed,
    Width,
    Without,
    Workers,
    run_folder,
)
from training.signer.commands import pretrain, signer

app = new_app()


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
    model: Annotated[
        Literal["blend", "cui"] | None,
        typer.Option(help="Of the forecaster; by default the base's, or blend."),
    ] = None,
    width: Width = 1,
    without: Without = None,
    forecaster: Annotated[
        str | None, typer.Option(help="A lexicon to take it from instead.")
    ] = None,
    run: RunOption = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Make a lexicon from labelled footage, or change one."""
    from training.lexicon.build import Changes, Predictor, Recipe, build_lexicon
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
    is_cui = (model or (base and open_bundle("lexicon", base).manifest.get("model"))) == "cui"
    if not is_cui and (without or width != 1):
        raise GlosscastError("--width and --without are for --model cui")
    predictor = Predictor(steps, width, without or ()) if is_cui else None
    recipe = Recipe(settings, trained, run or run_folder(output), review, seed, predictor)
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
    takes: Annotated[
        int | None, typer.Option(min=1, help="Of each sign alone, all varied.")
    ] = None,
    maps: Annotated[bool, typer.Option(help="Write depth, normals and parts.")] = True,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Render characters signing, with ground truth. The same command resumes."""
    from training.synthetic.look import read_look
    from training.synthetic.synthesis import Order, synthesise

    look = read_look(About.read(about).look) if about or not vary else None
    order = Order(read_size(size), sequences, frames, look, backgrounds, scatter, maps, seed, takes)
    synthesise(sources, output, order, workers)
    print(f"wrote {output}; see {output / 'sheet.png'}")


for command in (signer, pretrain, compare, evaluate, study, tally):
    app.command()(command)

if __name__ == "__main__":
    run(app)
