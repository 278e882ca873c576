"""What the commands share."""

import sys
from typing import Annotated

import typer

from engine.errors import GlosscastError
from engine.runtimes import RuntimeName

LexiconOption = Annotated[str | None, typer.Option(help="A built-in name or a folder.")]
SignerOption = LexiconOption
SizeOption = Annotated[str, typer.Option(help="Such as 640x480, 1280x720 or 480x640.")]
RayOption = Annotated[str | None, typer.Option(help="A Ray cluster's address, to draw there.")]
RayGpusOption = Annotated[float, typer.Option(min=0, max=1, help="A worker's share of a GPU.")]
RuntimeOption = Annotated[RuntimeName, typer.Option(help="What runs the networks.")]


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def run(app: typer.Typer, name: str | None = None) -> None:
    try:
        app(prog_name=name)
    except (GlosscastError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. Training and export need extras; the README lists them.")
