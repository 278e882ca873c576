"""Times everything, one after another: `python -m benchmarks DATA`."""

import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from engine.command_line import new_app, run

CHARACTERS = {
    "charcoal": "Hispanic_M_1_Casual",
    "linen": "Black_F_1_Casual",
    "navy": "White_F_1_Busi",
}
RECIPES = Path(__file__).parents[1] / "recipes"
app = new_app()


def commands(data: Path) -> list[list[object]]:
    frames = [
        [
            "frame",
            "--signer",
            name,
            "--character",
            data / f"humans/{human}.glb",
            "--about",
            RECIPES / f"{name}.toml",
        ]
        for name, human in CHARACTERS.items()
    ]
    plain = """
        frame --stages --seconds 10
        frame --size 480x640 --seconds 10
        frame --size 1280x720 --seconds 10
        start
        stream
        latency
        loss
        crowd --viewers 50
        crowd --viewers 50 --websocket
        crowd --viewers 1 --channels 4
        crowd --viewers 1 --channels 9
        crowd --viewers 1 --size 1280x720
        crowd --viewers 1 --no-signing
        crowd --channels 0 --idle 50
        kills
        cluster
        scale
        soak
    """
    return [*frames, ["offline", data], *(line.split() for line in plain.strip().splitlines())]  # type: ignore[list-item]


@app.command()
def benchmark(
    data: Annotated[Path, typer.Argument(help="With humans and studio-signer in it.")],
    skip: Annotated[list[str] | None, typer.Option(help="Such as soak. Repeatable.")] = None,
) -> None:
    for name, *options in commands(data):
        if name not in (skip or ()):
            print("\n$", name, *options, flush=True)
            subprocess.run(
                [sys.executable, "-m", f"benchmarks.{name}", *map(str, options)], check=True
            )


if __name__ == "__main__":
    run(app)
