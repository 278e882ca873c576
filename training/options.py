"""What the training commands share."""

from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[Path, typer.Option("--output", "-o")]
AboutOption = Annotated[Path | None, typer.Option(help="A TOML file of credits and names.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes; one a core by default.")]
# torchrun would take `--run` and `--start` for options of its own.
RunOption = Annotated[
    Path | None, typer.Option("--run-folder", help="For all but the bundle; OUTPUT-run by default.")
]
Seed = Annotated[int, typer.Option(min=0)]
Width = Annotated[float, typer.Option(min=0.03, max=4, help="Times the paper's channels.")]
Without = Annotated[list[str] | None, typer.Option(help="A part of a paper's model. Repeatable.")]


def run_folder(output: Path) -> Path:
    """Beside the bundle and not in it, since it can hold footage."""
    return output.resolve().with_name(f"{output.resolve().name}-run")


def table(figures: dict[str, dict[str, float]]) -> str:
    rows = [("", *figures)]
    rows += [
        (name, *(f"{column[name]:.4g}" for column in figures.values()))
        for name in next(iter(figures.values()))
    ]
    return "\n".join(
        f"{name:18}" + "".join(f"{cell:>16}" for cell in cells) for name, *cells in rows
    )
