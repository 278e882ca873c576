"""Child processes that never outlive the server."""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, Protocol

from server.workers.link import Invitation

RESTART_SECONDS = 2


class Launcher(Protocol):
    host: str  # where the workers can reach the web process

    async def keep_running(
        self, invitation: Invitation, hung: asyncio.Event, ended: Callable[[], None]
    ) -> None:
        """Runs one worker after another until cancelled, killing each when `hung` is set."""


class LocalLauncher:
    host = "127.0.0.1"

    async def keep_running(
        self, invitation: Invitation, hung: asyncio.Event, ended: Callable[[], None]
    ) -> None:
        while True:
            hung.clear()
            async with child(_work, invitation) as exited:
                killing: asyncio.Future[Any] = asyncio.create_task(hung.wait())
                try:
                    await asyncio.wait([exited, killing], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    killing.cancel()
            ended()
            # One that ended by itself could not start, and would fail the same way at once.
            await asyncio.sleep(0 if exited.result() < 0 else RESTART_SECONDS)


@asynccontextmanager
async def child(
    function: Callable[..., None], *arguments: Any
) -> AsyncIterator[asyncio.Future[int]]:
    """Yields its exit code to come. It is killed when the block ends."""
    # Forking a process that has threads can hang.
    process = multiprocessing.get_context("spawn").Process(
        target=_attached, args=(function, *arguments), daemon=True
    )
    process.start()
    exited: Future[int] = Future()

    def reap() -> None:
        process.join()
        exited.set_result(process.exitcode or 0)

    threading.Thread(target=reap, daemon=True).start()
    result = asyncio.wrap_future(exited)
    try:
        yield result
    finally:
        process.kill()
        await asyncio.shield(result)


def _attached(function: Callable[..., None], *arguments: Any) -> None:
    # Ctrl-C goes to the whole process group, and the server needs its workers to drain.
    if hasattr(os, "setsid"):
        os.setsid()

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    function(*arguments)


def _work(invitation: Invitation) -> None:
    # Here, so that the web process loads no kernels or networks.
    from server.workers.worker import work

    work(invitation)
