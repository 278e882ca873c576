"""`python -m clients`"""

import asyncio
import json
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from clients.address import DEFAULT_URL, TOKEN_VARIABLE, Address, ClientError
from clients.client import ChannelOptions, Client, Request, connect
from clients.messages import MOST_POSES, OnUnknown, json_schema
from clients.piping import pipe

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
Option = typer.Option
Token = Annotated[str | None, Option(envvar=TOKEN_VARIABLE)]
Choice = Annotated[str | None, Option(help="With a --channel that is new.")]
SETTLING_SECONDS = 1.5  # for the hands to come down at the end of a recording


@app.command()
def say(
    glosses: Annotated[str, typer.Argument(help="- sends each line of standard input.")] = "-",
    url: str = DEFAULT_URL,
    channel: str = "main",
    token: Token = None,
    lexicon: Choice = None,
    signer: Choice = None,
    background: Choice = None,
    speed: float = 1.0,
    on_unknown: OnUnknown = "error",
    interrupt: Annotated[bool, Option("--interrupt", help="Cancel what is queued.")] = False,
    urgent: Annotated[bool, Option("--urgent", help="Go ahead of the queue.")] = False,
    catch_up: Annotated[bool, Option("--catch-up", help="Sign faster when behind.")] = False,
    left_handed: Annotated[bool, Option("--left-handed")] = False,
    record: Annotated[Path | None, Option(help="A new .mp4 file for the video.")] = None,
) -> None:
    """Have glosses signed, and wait until they are."""

    async def work(client: Client) -> bool:
        sign = partial(
            client.sign,
            speed=speed,
            on_unknown=on_unknown,
            interrupt=interrupt,
            urgent=urgent,
            catch_up=catch_up,
            left_handed=left_handed,
        )
        accepted = False

        async def send(line: str) -> Request:
            nonlocal accepted
            request, accepted = await sign(line), True
            return request

        async with client.record(record) if record else nullcontext():
            signed = await (
                pipe(_lines(), send, "line") if glosses == "-" else pipe([glosses], send)
            )
            await asyncio.sleep(SETTLING_SECONDS if record and accepted else 0)
        # The recording of a refused phrase would only stand in the way of the next try.
        if record and not accepted and glosses != "-":
            record.unlink()
        return signed

    _run(
        work,
        url,
        channel,
        ChannelOptions(token=token, lexicon=lexicon, signer=signer, background=background),
    )


@app.command()
def show(
    poses: Annotated[Path, typer.Argument(help="A .npy file of (frames, 138) poses.")],
    url: str = DEFAULT_URL,
    channel: str = "main",
    token: Token = None,
) -> None:
    """Have poses performed, and wait until they are."""
    import numpy as np

    try:
        motion = np.atleast_2d(np.load(poses)).astype(float)
    except (OSError, ValueError, TypeError, EOFError) as error:
        sys.exit(f"error: {poses} cannot be read as a .npy file of numbers: {error}")
    parts = [motion[i : i + MOST_POSES] for i in range(0, max(len(motion), 1), MOST_POSES)]
    _run(lambda client: pipe(parts, client.show, "part"), url, channel, {"token": token})


@app.command("record")
def record_video(
    output: Annotated[Path, Option("--output", "-o", help="A new .mp4 file.")],
    seconds: Annotated[float | None, Option(min=0, help="By default, until Ctrl-C.")] = None,
    url: str = DEFAULT_URL,
    channel: str = "main",
    token: Token = None,
) -> None:
    """Save a channel's video."""

    async def work(client: Client) -> bool:
        async with client.record(output) as writing:
            await asyncio.wait([writing], timeout=seconds)
        return True

    with suppress(KeyboardInterrupt):
        _run(work, url, channel, {"token": token})


@app.command("token")
def watch_token(
    url: str = DEFAULT_URL, channel: str = "main", token: Token = None, seconds: int = 3600
) -> None:
    """Print a token that can only watch one channel, and expires."""
    try:
        print(Address(url, channel, token).watch_token(seconds))
    except ClientError as error:
        sys.exit(f"error: {error}")


@app.command()
def schema() -> None:
    """Print the protocol's JSON Schema."""
    print(json.dumps(json_schema(), indent=1))


def _lines() -> Iterable[str]:
    # Not sys.stdin, whose lock a waiting thread would hold as the interpreter ends.
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as lines:
        yield from lines


def _run(
    work: Callable[[Client], Awaitable[bool]], url: str, channel: str, options: ChannelOptions
) -> None:
    async def connected() -> bool:
        _stop_on_signals()
        async with connect(url, channel, **options) as client:
            return await work(client)

    try:
        if not asyncio.run(connected()):
            sys.exit(1)
    except (ClientError, OSError) as error:
        sys.exit(f"error: {error}")
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def _stop_on_signals() -> None:
    """As on Ctrl-C, so that a recording is finished."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    for number in signal.Signals:
        # Under nohup, SIGHUP is to stay ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))


if __name__ == "__main__":
    app()
