"""`python -m engine`"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from engine.bundle import built_in, built_in_folder, open_bundle
from engine.command_line import (
    LexiconOption,
    RayGpusOption,
    RayOption,
    RuntimeOption,
    SignerOption,
    SizeOption,
    new_app,
    run,
)
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.picture.size import read_size
from engine.runtimes import RuntimeName

app = new_app()
Option = typer.Option


@app.command()
def render(
    output: Annotated[
        Path,
        Option("--output", "-o", help=".mp4, .gif, .webm, .mov, .vtt, .pose or .npy; or a folder."),
    ],
    glosses: Annotated[str | None, typer.Argument()] = None,
    pose: Annotated[Path | None, Option(help="A .pose file to perform instead.")] = None,
    cues: Annotated[Path | None, Option(help="Timed glosses, as .srt or .vtt.")] = None,
    batch: Annotated[Path | None, Option(help="Phrases: one a line, or a .csv.")] = None,
    format: Annotated[
        Literal["mp4", "gif", "webm", "mov", "pose"], Option(help="Of a batch.")
    ] = "mp4",
    workers: Annotated[int | None, Option(min=1, help="Of a batch; by default one a core.")] = None,
    ray: RayOption = None,
    ray_gpus: RayGpusOption = 0,
    captions: Annotated[bool, Option("--captions", help="Write a .vtt beside each file.")] = False,
    lexicon: LexiconOption = None,
    signer: SignerOption = None,
    speed: float = 1.0,
    progress: Annotated[str | None, Option(help="Each stroke's curve, such as 0,0.8,1.")] = None,
    on_unknown: Literal["error", "spell", "skip"] = "error",
    left_handed: Annotated[bool, Option("--left-handed")] = False,
    size: SizeOption = "640x480",
    background: Annotated[
        str | None,
        Option(help="A colour, a picture, or chroma. Without it .webm and .mov are clear."),
    ] = None,
    runtime: RuntimeOption = RuntimeName.AUTO,
) -> None:
    """Write what a live channel would show to a file."""
    from engine.batch import render_batch
    from engine.cluster import Cluster
    from engine.overwriting import require_replaceable
    from engine.performer import perform
    from engine.studio import Setup, Studio, check_suffix

    if sum(source is not None for source in (glosses, pose, cues, batch)) != 1:
        raise GlosscastError("give either glosses or --pose, --cues or --batch")
    setup = Setup(
        lexicon,
        signer,
        read_size(size),
        background,
        runtime,
        speed,
        on_unknown,
        left_handed,
        captions,
        _read_curve(progress) if progress else None,
    )
    if ray and not batch:
        raise GlosscastError("--ray is for a --batch")
    if batch:
        cluster = Cluster(ray, ray_gpus) if ray else None
        for path, planned in render_batch(
            batch, output, f".{format}", setup, workers, cluster
        ).items():
            print(f"{path}\t{planned}")
        return
    check_suffix(output)
    require_replaceable(output, captions, cues or pose)
    studio = Studio(setup)
    if pose:
        from engine.pose_files import perform_pose_file

        moments = perform_pose_file(pose, speed, left_handed)
    elif cues:
        from engine.timed import perform_subtitles

        moments = perform_subtitles(cues, studio, partial(print, file=sys.stderr))
    else:
        print(plan := studio.plan(glosses or ""), file=sys.stderr)
        moments = perform(plan, studio.forecaster)
    studio.write(moments, output)


def _read_curve(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise GlosscastError(f"a progress curve is written like 0,0.8,1, unlike {text}") from None


@app.command("list")
def list_bundles(lexicon: LexiconOption = None) -> None:
    """List the built-in bundles, or one lexicon's glosses."""
    if lexicon:
        print(
            *(entry.gloss for entry in Lexicon(open_bundle("lexicon", lexicon)).entries), sep="\n"
        )
        return
    for kind in ("lexicon", "signer"):
        for name in built_in(kind):
            about = open_bundle(kind, built_in_folder(kind, name)).about
            print(f"{kind:8}{name:10}{about.get('description', '')}")


if __name__ == "__main__":
    run(app)
