"""The web process from start to stop."""

import asyncio
import logging
import signal
import socket
import ssl
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import uvicorn

from clients.messages import MOST_BYTES
from engine.errors import GlosscastError
from server.access import Access
from server.app import create_app
from server.channels import Channels
from server.downloads import Downloads
from server.limits import Limits
from server.push import Push, keep_pushing
from server.webrtc.network import Network
from server.webrtc.whep import Sessions
from server.workers.pool import Pool

# For the last replies and frames to leave before the connections close.
PARTING_SECONDS = 0.2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    access: Access
    network: Network
    limits: Limits
    pushes: list[Push]
    tls: ssl.SSLContext | None
    drain_seconds: float


class Service(uvicorn.Server):
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool, self._settings = pool, settings
        self._channels, self._sessions = Channels(pool, settings.limits), Sessions(settings.network)
        self._tasks: set[asyncio.Task[None]] = set()
        self._downloads, tls = Downloads(pool), settings.tls
        config = uvicorn.Config(
            create_app(pool, self._channels, self._sessions, self._downloads, settings.access),
            ws="websockets-sansio",
            ws_max_size=MOST_BYTES,
            ws_per_message_deflate=False,
            lifespan="off",
            proxy_headers=False,
            log_level="warning",
            timeout_graceful_shutdown=2,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        super().__init__(config)

    async def run_on(self, listener: socket.socket) -> None:
        await self._pool.ready()
        self._channels.start()
        with ExitStack() as pushed:
            for push in self._settings.pushes:
                channel = pushed.enter_context(self._channels.watched(push.channel, push.cast))
                self._start(keep_pushing(push, channel))
            try:
                await self.serve([listener])
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again, and a clean stop would look like a kill."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(self._stop))
        if hasattr(signal, "SIGHUP"):
            loop.add_signal_handler(signal.SIGHUP, lambda: self._start(self._reload()))
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and sockets:
            host, port = sockets[0].getsockname()[:2]
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            scheme = "https" if self._settings.tls else "http"
            runtime, why = self._pool.catalogue.runtime, self._pool.catalogue.why
            print(f"Running on the {runtime} runtime{why and ': '}{why}.")
            print(f"Open {scheme}://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)

    def _stop(self) -> None:
        """A second signal does not wait."""
        self._start(self._drain(0 if self._channels.draining else self._settings.drain_seconds))

    async def _drain(self, seconds: float) -> None:
        await self._channels.drain(seconds, lambda: self._downloads.waiting > 0)
        self._downloads.stop()
        await asyncio.sleep(PARTING_SECONDS)
        await self._sessions.close_all()
        self.should_exit = True

    async def _reload(self) -> None:
        for name in self._pool.catalogue.lexicons:
            try:
                await self._pool.reload(name)
            except GlosscastError as error:
                logger.error("%s", error)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
