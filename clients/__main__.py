"""`python -m clients`"""

import asyncio
import sys
from typing import Annotated, Literal

import typer

from clients import client
from clients.messages import Accepted, Ended, GlossEvent

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def commands() -> None:
    """Talk to a Glosscast server."""


@app.command()
def say(
    glosses: str,
    url: str = client.DEFAULT_URL,
    channel: str = "main",
    lexicon: Annotated[str | None, typer.Option(help="With a --channel that is new.")] = None,
    speed: float = 1.0,
    on_unknown: Literal["error", "spell", "skip"] = "error",
    interrupt: Annotated[bool, typer.Option("--interrupt")] = False,
    left_handed: Annotated[bool, typer.Option("--left-handed")] = False,
) -> None:
    """Have glosses signed, and wait until they are."""

    async def report() -> None:
        options = {
            "speed": speed,
            "on_unknown": on_unknown,
            "interrupt": interrupt,
            "left_handed": left_handed,
        }
        async for reply in client.say(glosses, url, channel, lexicon, **options):
            if isinstance(reply, Accepted):
                shown = (
                    item.gloss + ("" if item.how == "sign" else f" ({item.how})")
                    for item in reply.plan
                )
                print("plan:", *shown, flush=True)
            elif isinstance(reply, GlossEvent) and reply.type == "gloss_start":
                print(f"{reply.time:.2f} {reply.gloss}", flush=True)
            elif isinstance(reply, Ended):
                if reply.type == "cancelled":
                    raise client.ClientError("the request was cancelled", reply.type)
                print(reply.type)

    try:
        asyncio.run(report())
    except client.ClientError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    app()
