"""`python -m engine`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from engine.bundle import built_in, built_in_folder, open_bundle
from engine.command_line import LexiconOption, RuntimeOption, SignerOption, SizeOption, new_app, run
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.notation.planner import OnUnknown, Planner
from engine.picture.camera import read_size
from engine.runtimes import RuntimeName, open_runtime

app = new_app()


@app.command()
def render(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="An .mp4, .webm, .mov or .pose file.")
    ],
    glosses: Annotated[str | None, typer.Argument()] = None,
    pose: Annotated[Path | None, typer.Option(help="A .pose file to perform instead.")] = None,
    lexicon: LexiconOption = None,
    signer: SignerOption = None,
    speed: float = 1.0,
    on_unknown: OnUnknown = OnUnknown.ERROR,
    left_handed: Annotated[bool, typer.Option("--left-handed")] = False,
    size: SizeOption = "640x480",
    background: Annotated[
        str | None,
        typer.Option(help="A colour, a picture, or chroma. Without it .webm and .mov are clear."),
    ] = None,
    runtime: RuntimeOption = RuntimeName.AUTO,
) -> None:
    """Write what a live channel would show to a file."""
    from engine.files import VIDEO_SUFFIXES, write_video
    from engine.forecaster import Forecaster
    from engine.generator import load_generator, load_proxy
    from engine.performer import perform
    from engine.pose_files import perform_pose_file, write_pose_file

    if output.suffix.lower() not in (suffixes := (*VIDEO_SUFFIXES, ".pose")):
        raise GlosscastError(f"the output must end in {', '.join(suffixes)}, unlike {output}")
    if (glosses is None) == (pose is None):
        raise GlosscastError("give either glosses or --pose")
    words, looks = open_bundle("lexicon", lexicon), open_bundle("signer", signer)
    engine = open_runtime(runtime, [words, looks])
    if pose:
        moments = perform_pose_file(pose, speed, left_handed)
    else:
        plan = Planner(Lexicon(words)).plan(glosses or "", speed, on_unknown, left_handed)
        shown = (
            item.gloss + ("" if item.how == "sign" else f" ({item.how})") for item in plan.items
        )
        print(*shown, file=sys.stderr)
        moments = perform(plan, Forecaster(words, engine))
    if output.suffix.lower() == ".pose":
        write_pose_file(moments, load_proxy(looks, read_size(size)), output)
    else:
        write_video(moments, load_generator(looks, engine, read_size(size)), output, background)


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
