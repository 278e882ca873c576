"""Starts workers as channels need them, replaces lost ones, and says which has room."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from clients.video import Picture
from engine.casting import Cast
from engine.errors import GlosscastError, LimitError, UnavailableError
from engine.parcels import pack
from engine.rates import FPS, SLOWEST_FPS
from server.metrics import Metrics
from server.workers import link
from server.workers.link import Catalogue, Stock
from server.workers.processes import Launcher
from server.workers.shelf import Shelf
from server.workers.slot import Slot, Tenant

AMPLE_FPS = 1.1 * FPS  # below which another worker is started, if one can be
MOST_SILENCE = 8  # pulses
LAST_WORDS_SECONDS = 0.5
KEEP_OLD_SECONDS = 300

logger = logging.getLogger(__name__)


class Pool:
    catalogue: Catalogue

    def __init__(self, stock: Stock, launcher: Launcher, most_workers: int) -> None:
        self._shelf, self._launcher, self._most_workers = Shelf(), launcher, most_workers
        self.stock = self._shelf.stock(stock)
        self.slots: list[Slot] = []
        self.metrics = Metrics()
        self._tasks: list[asyncio.Task[None]] = []
        self._reloading = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Starts the first worker, and does not wait for it."""
        self._first: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        with link.listening(self._launcher.host) as (self._socket, self._invitation):
            self._tasks += map(asyncio.create_task, (self._listen(), self._take_pulses()))
            self._add_slot()
            await asyncio.sleep(0)
            try:
                yield
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)

    async def ready(self) -> None:
        """Raises if the first worker cannot load the bundles."""
        if failure := await self._first:
            raise GlosscastError(failure)

    @property
    def workers(self) -> int:
        return sum(slot.identity is not None for slot in self.slots)

    def frame_seconds(self, cast: Cast) -> float:
        if (seconds := self.catalogue.frame_seconds[cast.signer]) > 1 / SLOWEST_FPS:
            raise LimitError(
                f"{cast.signer} draws {1 / seconds:.1f} frames a second on this machine, and a "
                f"live channel needs {SLOWEST_FPS}; `python -m engine render` can still use it"
            )
        return seconds

    def place(self, cast: Cast, tenant: Tenant | None = None, present: Slot | None = None) -> Slot:
        """Where a channel can be watched: with time to spare if possible, never below 22 fps."""
        seconds = self.frame_seconds(cast)
        for fps in (AMPLE_FPS, SLOWEST_FPS):
            roomy = [slot for slot in self.slots if slot.has_room(seconds, fps, tenant)]
            if present and present in roomy and fps == AMPLE_FPS:
                return present
            if roomy:
                return min(roomy, key=lambda s: (s.load(tenant), not s.identity, s is not present))
            if len(self.slots) < self._most_workers:
                return self._add_slot()
        raise LimitError(f"another channel would take the others below {SLOWEST_FPS} fps")

    def source_of(self, kind: str, name: str) -> str:
        """What a worker loaded that lexicon, signer or background from."""
        names, sources = (
            getattr(each, f"{kind}s") for each in (self.catalogue.repertoire, self.stock)
        )
        return dict(zip(names, sources, strict=False)).get(name, name)

    async def reload(self, name: str) -> None:
        async with self._reloading:
            old, ready = self.source_of("lexicon", name), [s for s in self.slots if s.identity]
            if not ready:
                raise UnavailableError("no worker is running; try again shortly")
            new = await asyncio.to_thread(self._shelf.again, old)
            (parcel,) = await self._parcels([new])
            # One worker tries it, before any other depends on it.
            if isinstance(result := await ready[0].reload(name, new, parcel), str):
                reason = self._shelf.explain(result)
                self._shelf.discard(new)
                raise GlosscastError(f"{name} was not reloaded: {reason}")
            self.catalogue.lexicons = result.lexicons
            lexicons = tuple(new if each == old else each for each in self.stock.lexicons)
            self.stock = replace(self.stock, lexicons=lexicons)
            for slot in self.slots:
                if (
                    slot is not ready[0]
                    and isinstance(await slot.reload(name, new, parcel), str)
                    and slot.identity
                ):
                    slot.hung.set()
            # A download may still be starting from it.
            asyncio.get_running_loop().call_later(KEEP_OLD_SECONDS, self._shelf.discard, old)

    def _add_slot(self) -> Slot:
        slot, invitation = Slot(self._socket), replace(self._invitation, slot=len(self.slots))
        self.slots.append(slot)
        keeping = self._launcher.keep_running(invitation, slot.hung, partial(self._lose, slot))
        self._tasks.append(asyncio.create_task(keeping))
        return slot

    def _lose(self, slot: Slot) -> None:
        if slot.identity:
            logger.warning("worker %d stopped, and is being replaced", self.slots.index(slot))
            self.metrics.workers_lost.inc()
        slot.vacate()
        asyncio.get_running_loop().call_later(
            LAST_WORDS_SECONDS, self._settle, "the worker stopped as it started"
        )

    def _settle(self, failure: str | None) -> None:
        if not self._first.done():
            self._first.set_result(failure)

    async def _listen(self) -> None:
        while True:
            identity, text, *parts = await self._socket.recv_multipart()
            report = link.REPORTS.validate_json(text)
            if isinstance(report, link.Hello):
                # Ray restarts a worker without a word, and this may be the first news of it.
                if self.slots[report.slot].identity:
                    self._lose(self.slots[report.slot])
                self._tasks.append(asyncio.create_task(self._supply(identity)))
                self._tasks[-1].add_done_callback(self._tasks.remove)
            elif isinstance(report, link.Ready):
                self._welcome(identity, report)
            elif isinstance(report, link.Failed):
                reason = self._shelf.explain(report.message)
                if self._first.done():
                    logger.error("a worker cannot start: %s", reason)
                self._settle(reason)
            elif slot := next((s for s in self.slots if s.identity == identity), None):
                if isinstance(report, link.Pulse):
                    slot.note(report)
                    self.metrics.note(report)
                elif isinstance(report, link.Reloaded):
                    slot.reloads.popleft().set_result(report.result)
                elif tenant := slot.opened.get(report.channel):
                    if isinstance(report, link.Drawn):
                        tenant.see(Picture.read(parts[0]))
                    else:
                        tenant.hear(report.reply)

    async def _supply(self, identity: bytes) -> None:
        order = link.Load(stock=(stock := self.stock)).model_dump_json().encode()
        parcels = await self._parcels([*stock.lexicons, *stock.signers, *stock.backgrounds])
        await self._socket.send_multipart([identity, order, *parcels])

    async def _parcels(self, sources: list[str]) -> list[bytes]:
        remote = self._launcher.is_remote
        return [
            await asyncio.to_thread(pack, source) if remote and self._shelf.holds(source) else b""
            for source in sources
        ]

    def _welcome(self, identity: bytes, report: link.Ready) -> None:
        if report.stock != self.stock:
            # A lexicon was reloaded while it was starting.
            return self.slots[report.slot].hung.set()
        if self._first.done():
            # A later worker rehearses on a busier machine, so the best time is the true one.
            best = self.catalogue.frame_seconds
            for name, seconds in report.catalogue.frame_seconds.items():
                report.catalogue.frame_seconds[name] = min(seconds, best.get(name, seconds))
        self.catalogue = report.catalogue
        self.slots[report.slot].fill(identity)
        self._settle(None)

    async def _take_pulses(self) -> None:
        """Counted and not timed, so that a pause of the whole machine kills nobody."""
        while True:
            await asyncio.sleep(link.PULSE_SECONDS)
            for slot in self.slots:
                slot.silence += 1
                if slot.identity and slot.silence > MOST_SILENCE:
                    slot.hung.set()
                    self._lose(slot)
