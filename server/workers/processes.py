"""Child processes that never outlive the server."""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

from engine.parallel import cores

if TYPE_CHECKING:
    from server.workers.link import Invitation

WORKER = "server.workers.worker:work"
RESTART_SECONDS = 2


class Launcher(Protocol):
    host: str  # where the workers can reach the web process
    cores: int
    is_remote: bool  # so that they may not see its files

    async def keep_running(
        self, invitation: "Invitation", hung: asyncio.Event, ended: Callable[[], None]
    ) -> None:
        """Runs one worker after another until cancelled, killing each when `hung` is set."""


class LocalLauncher:
    host, is_remote = "127.0.0.1", False

    def __init__(self) -> None:
        """The first worker starts at once, and does its imports while this process does its own."""
        self._spares = [Child(WORKER)]
        self.cores = cores()

    async def keep_running(
        self, invitation: "Invitation", hung: asyncio.Event, ended: Callable[[], None]
    ) -> None:
        while True:
            hung.clear()
            child = self._spares.pop() if self._spares else Child(WORKER)
            async with child.running(invitation) as exited:
                killing: asyncio.Future[Any] = asyncio.create_task(hung.wait())
                try:
                    await asyncio.wait([exited, killing], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    killing.cancel()
            ended()
            # One that ended by itself could not start, and would fail the same way at once.
            await asyncio.sleep(0 if exited.result() < 0 else RESTART_SECONDS)


class Child:
    def __init__(self, function: str) -> None:
        """It is named and not passed, so that the web process loads no kernels or networks."""
        # Forking a process that has threads can hang.
        context = multiprocessing.get_context("spawn")
        theirs, self._pipe = context.Pipe(duplex=False)
        self._process = context.Process(target=_attached, args=(function, theirs), daemon=True)
        self._process.start()

    @asynccontextmanager
    async def running(self, *arguments: Any) -> AsyncIterator[asyncio.Future[int]]:
        """Yields its exit code to come. It is killed when the block ends."""
        exited: Future[int] = Future()

        def reap() -> None:
            with self._pipe, suppress(OSError):
                self._pipe.send(arguments)
            self._process.join()
            exited.set_result(self._process.exitcode or 0)

        threading.Thread(target=reap, daemon=True).start()
        result = asyncio.wrap_future(exited)
        try:
            yield result
        finally:
            self._process.kill()
            await asyncio.shield(result)


def _attached(name: str, pipe: Any) -> None:
    # Ctrl-C goes to the whole process group, and the server needs its workers to drain.
    if hasattr(os, "setsid"):
        os.setsid()
    # Each has one core, and a thread for every core would only take memory.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    function = resolve_name(name)
    with suppress(EOFError):
        function(*pipe.recv())
