"""A channel as the web process has it. It keeps its viewers while workers come and go."""

import asyncio
import itertools
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Literal

from clients.messages import Accepted, Cancel, Ended, Error, GlossEvent, Poses, Reply, Sign, Status
from clients.video import Picture
from engine.casting import Cast
from engine.errors import LimitError, UnavailableError
from engine.feed import Feed
from engine.rates import FPS, SLOWEST_FPS
from server.workers.link import Control, Open, Submit
from server.workers.pool import AMPLE_FPS, Pool
from server.workers.slot import Slot

WORKER_WAIT_SECONDS = 30
STARTING_SECONDS = 3  # in which a worker is usually ready
SEARCH_SECONDS = 0.2  # between looks for another
Outcome = Accepted | GlossEvent | Ended | Error

_numbers = itertools.count()


@dataclass
class Ticket:
    """A request with a worker. `hear` gets its replies, of which the last is its ending."""

    hear: Callable[[Outcome], None]
    id: int = field(default_factory=lambda: next(_numbers))
    unsent: Sign | Poses | None = None
    waiting_since: float | None = field(default_factory=time.monotonic)


class Channel:
    def __init__(self, name: str, cast: Cast, pool: Pool, on_unused: Callable[[], None]) -> None:
        self.name, self.cast, self._pool, self._on_unused = name, cast, pool, on_unused
        self.chosen = Cast()  # the parts of its cast that can no longer change
        self.status = Status(**asdict(cast))
        self.users, self.viewers = 0, 0
        self._tickets: dict[int, Ticket] = {}
        self._pictures: Feed[Picture] = Feed(FPS, lambda picture: picture.keyframe)
        self._statuses: Feed[Status] = Feed(FPS)
        self._born, self._last_frame = time.monotonic(), 0
        self._number, self._is_open = -1, False
        self._search: asyncio.Handle | None = None
        self._slot = pool.place(cast)
        self._slot.tenants.add(self)
        self.open()

    @property
    def busy(self) -> bool:
        return bool(self._tickets)

    @property
    def frame_seconds(self) -> float:
        return self._pool.catalogue.frame_seconds[self.cast.signer] if self.viewers else 0

    def submit(self, command: Sign | Poses, hear: Callable[[Outcome], None]) -> Ticket:
        """It is kept, if need be, until a worker has taken a lost one's place."""
        self.chosen = self.cast
        ticket = Ticket(hear)
        self._tickets[ticket.id] = ticket
        ticket.unsent = command.model_copy(update={"id": ticket.id})
        if not self._is_open:
            asyncio.get_running_loop().call_later(WORKER_WAIT_SECONDS, self._give_up, ticket)
        self._send_tickets()
        return ticket

    def _send_tickets(self) -> None:
        for ticket in self._tickets.values() if self._is_open else ():
            if ticket.unsent:
                self._slot.order(Submit(channel=self._number, command=ticket.unsent))
                ticket.unsent = None

    def _give_up(self, ticket: Ticket) -> None:
        if ticket.unsent:
            reason = "no worker is running; the server's log says why"
            self.hear(Error(id=ticket.id, code=UnavailableError.code, message=reason))

    def cancel(self, ticket: Ticket) -> None:
        if ticket.id in self._tickets:
            self._slot.order(Submit(channel=self._number, command=Cancel(id=ticket.id)))

    def abandon(self, code: str, reason: str) -> None:
        """Ends every request in an error."""
        for ticket in list(self._tickets.values()):
            self.hear(Error(id=ticket.id, code=code, message=reason))

    @contextmanager
    def watched(self) -> Iterator[None]:
        """The first viewer is what makes a channel cost anything, and can be refused."""
        if not self.viewers:
            if not self.busy:
                self.recast(self.cast)
            elif not self._slot.has_room(self._pool.frame_seconds(self.cast), SLOWEST_FPS):
                raise LimitError(f"drawing {self.name} would take others below {SLOWEST_FPS} fps")
            self._control("draw")
        self.viewers += 1
        try:
            yield
        finally:
            self.viewers -= 1
            if not self.viewers:
                self._control("stop_drawing")

    def pictures(self) -> AsyncGenerator[Picture, None]:
        """From a keyframe on, while it is `watched`."""
        return self._pictures.read()

    def statuses(self) -> AsyncGenerator[Status, None]:
        return self._statuses.read(lambda: self.status)

    def request_keyframe(self) -> None:
        self._control("keyframe")

    def recast(self, cast: Cast) -> None:
        """For a channel with nothing queued. It moves if another worker suits it better."""
        slot = self._pool.place(cast, self, self._slot)
        if (cast, slot) != (self.cast, self._slot):
            self.cast = cast
            self._move_to(slot)

    def close(self) -> None:
        self._leave()
        self._pictures.close()
        self._statuses.close()

    def _leave(self) -> None:
        self._stop_looking()
        self._control("close")
        self._slot.tenants.discard(self)
        self._slot.opened.pop(self._number, None)
        self._is_open = False

    def _move_to(self, slot: Slot) -> None:
        self._leave()
        self._slot = slot
        slot.tenants.add(self)
        self._announce(Status(**asdict(self.cast)))
        self.open()

    def _look_for_a_worker(self, since: float) -> None:
        """It would stay on a crowded one for good, so it first waits a little for its own."""
        if time.monotonic() - since < STARTING_SECONDS:
            seconds, fps = self._pool.catalogue.frame_seconds[self.cast.signer], AMPLE_FPS
        else:
            seconds, fps = self.frame_seconds, SLOWEST_FPS
        for slot in sorted(self._pool.slots, key=Slot.load):
            if slot.identity and (not seconds or slot.has_room(seconds, fps)):
                return self._move_to(slot)
        loop = asyncio.get_running_loop()
        self._search = loop.call_later(SEARCH_SECONDS, self._look_for_a_worker, since)

    def _stop_looking(self) -> None:
        if self._search:
            self._search.cancel()

    def _control(self, what: Literal["close", "draw", "stop_drawing", "keyframe"]) -> None:
        if self._is_open:
            self._slot.order(Control(type=what, channel=self._number))

    def _announce(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            self._statuses.publish(status)

    # The rest is for the slot.

    def open(self) -> None:
        self._stop_looking()
        if not self._slot.identity:
            loop = asyncio.get_running_loop()
            self._search = loop.call_soon(self._look_for_a_worker, time.monotonic())
            return
        # The video's clock runs on through a change of worker.
        frame = max(round((time.monotonic() - self._born) * FPS), self._last_frame + 1)
        self._number = next(_numbers)
        self._slot.opened[self._number] = self
        self._slot.order(Open(channel=self._number, cast=self.cast, frame=frame))
        self._is_open = True
        self._send_tickets()
        if self.viewers:
            self._control("draw")

    def lose(self) -> None:
        self._is_open = False
        self._announce(Status(**asdict(self.cast)))
        self.open()
        self.abandon("internal", "the worker stopped; send the request again")

    def hear(self, reply: Reply) -> None:
        if isinstance(reply, Status):
            return self._announce(reply)
        if not isinstance(reply.id, int) or not (ticket := self._tickets.get(reply.id)):
            return
        ticket.hear(reply)
        if isinstance(reply, GlossEvent) and ticket.waiting_since:
            self._pool.metrics.queue_delay.observe(time.monotonic() - ticket.waiting_since)
            ticket.waiting_since = None
        elif isinstance(reply, Ended | Error):
            self._pool.metrics.requests.labels(reply.type).inc()
            del self._tickets[reply.id]
            self._on_unused()

    def see(self, picture: Picture) -> None:
        self._last_frame = picture.number
        self._pictures.publish(picture)
        if self._pictures.reader_is_waiting:
            self.request_keyframe()
