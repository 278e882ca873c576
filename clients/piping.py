"""Sends requests as another program produces them, and prints what becomes of each."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar

from clients.address import ClientError, ConnectionLostError
from clients.client import Request

Item = TypeVar("Item")

# Enough to keep the signer busy, and inside the server's limits however long the input is.
AHEAD, GAP_SECONDS = 30, 0.015


async def pipe(
    items: Iterable[Item], send: Callable[[Item], Awaitable[Request]], unit: str = ""
) -> bool:
    """Whether all were done. A refused item is named by its `unit`, and the rest go on."""
    room, number, reports = asyncio.Semaphore(AHEAD), 0, set()
    failures: list[ClientError] = []
    unprintable: list[OSError] = []

    def fail(number: int, error: ClientError) -> None:
        failures.append(error)
        print(f"error: {f'{unit} {number}: ' if unit else ''}{error}", file=sys.stderr, flush=True)

    async def report(number: int, request: Request) -> None:
        try:
            await _print_events(request)
        except ClientError as error:
            fail(number, error)
        except OSError as error:
            unprintable.append(error)
        room.release()

    async for item in _without_blocking(items):
        number += 1
        if isinstance(item, str) and unit and not item.strip():
            continue
        await room.acquire()
        if unprintable:
            raise OSError(f"{unit} {number} and the rest were not sent: {unprintable[0]}")
        try:
            task = asyncio.create_task(report(number, await send(item)))
            reports.add(task)
            task.add_done_callback(reports.discard)
        except ClientError as error:
            fail(number, error)
            room.release()
            if isinstance(error, ConnectionLostError) or error.code == "forbidden":
                break
        await asyncio.sleep(GAP_SECONDS)
    await asyncio.gather(*reports)
    if unprintable:
        raise unprintable[0]
    return not failures


async def _print_events(request: Request) -> None:
    if request.plan:
        shown = (i.gloss + ("" if i.how == "sign" else f" ({i.how})") for i in request.plan)
        print("plan:", *shown, flush=True)
    async for event in request.events():
        if event.type == "gloss_start":
            print(f"{event.time:.2f} {event.gloss}", flush=True)
    if (ending := await request.wait()) != "done":
        raise ClientError("the request was cancelled", ending)
    print(ending, flush=True)


async def _without_blocking(items: Iterable[Item]) -> AsyncIterator[Item]:
    """A daemon thread reads, since one that waits on a terminal could not be stopped."""
    iterator = iter(items)

    def read(future: Future[Item | None]) -> None:
        try:
            future.set_result(next(iterator, None))
        except Exception as error:
            future.set_exception(error)

    while True:
        future: Future[Item | None] = Future()
        threading.Thread(target=read, args=(future,), daemon=True).start()
        if (item := await asyncio.wrap_future(future)) is None:
            return
        yield item
