"""One worker's place in the pool. It outlasts the processes that fill it."""

import asyncio
from collections import deque
from statistics import median
from typing import Protocol

import zmq.asyncio
from pydantic import BaseModel

from clients.messages import Reply
from clients.video import Picture
from engine.rates import FPS
from server.workers.link import Catalogue, Pulse, Reload

# Of a core. The rest is for the web process, and for frames that take longer than most.
USABLE_SHARE = 0.85


class Tenant(Protocol):
    """A channel, as its worker's slot sees it."""

    @property
    def frame_seconds(self) -> float:
        """What it costs when watched, and otherwise 0."""

    def open(self) -> None: ...

    def lose(self) -> None: ...

    def hear(self, reply: Reply) -> None: ...

    def see(self, picture: Picture) -> None: ...


class Slot:
    def __init__(self, socket: zmq.asyncio.Socket) -> None:
        self._socket = socket
        self.identity: bytes | None = None  # of the worker, once it is ready
        self.tenants: set[Tenant] = set()
        self.opened: dict[int, Tenant] = {}
        self.hung = asyncio.Event()
        self.silence = 0  # pulses missed
        self.reloads: deque[asyncio.Future[Catalogue | str]] = deque()
        self._slowness = 1.0  # how much longer frames take than they did in rehearsal

    def order(self, order: BaseModel, *parts: bytes) -> None:
        if self.identity:
            self._socket.send_multipart([self.identity, order.model_dump_json().encode(), *parts])

    async def reload(self, lexicon: str, source: str, parcel: bytes) -> Catalogue | str:
        """Or why not."""
        if not self.identity:
            return "the worker has stopped"
        self.reloads.append(asyncio.get_running_loop().create_future())
        self.order(Reload(lexicon=lexicon, source=source), parcel)
        return await asyncio.shield(self.reloads[-1])

    def load(self, without: Tenant | None = None) -> float:
        """The seconds of a tick if every watched channel signs."""
        return sum(tenant.frame_seconds for tenant in self.tenants if tenant is not without)

    def has_room(self, seconds: float, fps: float, without: Tenant | None = None) -> bool:
        load = self.load(without)
        return not load or (load + seconds) * self._slowness <= USABLE_SHARE / fps

    def note(self, pulse: Pulse) -> None:
        self.silence = 0
        if len(pulse.ticks) < FPS / 10 or not (load := self.load()):
            self._slowness = 1
        else:
            slowness = median(sum(tick.values()) for tick in pulse.ticks) / load
            self._slowness += 0.3 * (max(slowness, 1) - self._slowness)

    def fill(self, identity: bytes) -> None:
        self.vacate()
        self.identity, self.silence = identity, 0
        for tenant in self.tenants:
            tenant.open()

    def vacate(self) -> None:
        self.identity = None
        while self.reloads:
            self.reloads.popleft().set_result("a worker stopped while it was reloading")
        while self.opened:
            self.opened.popitem()[1].lose()
