"""Child processes that never outlive the server."""

import asyncio
import os
import pickle
import subprocess
import sys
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
    """Not `multiprocessing`, which would add a process of its own and import the parent's main."""

    def __init__(self, function: str) -> None:
        """It is named and not passed, so that the web process loads no kernels or networks."""
        start = f"import sys; sys.path[:] = {sys.path!r}; "
        start += f"from {__name__} import serve; serve({function!r})"
        self._process = subprocess.Popen(
            [sys.executable, "-c", start],
            stdin=subprocess.PIPE,
            # Each has one core, and a thread for every core would only take memory.
            env={"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"} | os.environ,
            # Ctrl-C goes to the whole process group, and the server needs its workers to drain.
            start_new_session=True,
        )

    @asynccontextmanager
    async def running(self, *arguments: Any) -> AsyncIterator[asyncio.Future[int]]:
        """Yields its exit code to come. It is killed when the block ends."""
        exited: Future[int] = Future()

        def reap() -> None:
            assert self._process.stdin
            with suppress(OSError), self._process.stdin as pipe:
                pickle.dump(arguments, pipe)
                pipe.flush()
                self._process.wait()
            exited.set_result(self._process.wait())

        threading.Thread(target=reap, daemon=True).start()
        result = asyncio.wrap_future(exited)
        try:
            yield result
        finally:
            self._process.kill()
            await asyncio.shield(result)


def serve(name: str) -> None:
    """In the child. Its standard input brings the arguments, and ends when the parent does."""

    def follow_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    function = resolve_name(name)
    with suppress(EOFError):
        arguments = pickle.load(sys.stdin.buffer)
        threading.Thread(target=follow_parent, daemon=True).start()
        function(*arguments)
