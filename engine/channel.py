"""A channel: one signer, one queue, and any number of viewers."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Literal

import av
import numpy as np

from engine.encoder import Encoder
from engine.errors import GlosscastError, LimitError
from engine.feed import Feed
from engine.forecaster import Forecaster
from engine.generator import Generator
from engine.lexicon import Lexicon
from engine.notation.planner import Glosses, Planner
from engine.performer import Moment, Performer
from engine.plan import Plan
from engine.pose import FPS
from engine.scheduler import Event

MOST_QUEUED_MINUTES = 20
DEGRADED_FPS = 22
KEYFRAME_GAP = FPS // 3  # the fewest frames between keyframes that viewers ask for
ENDINGS = ("done", "cancelled", "error")


@dataclass(frozen=True)
class Frame:
    time: float  # seconds on the video's clock
    rgba: np.ndarray
    pose: np.ndarray
    gloss: str | None


@dataclass(frozen=True)
class Status:
    gloss: str | None = None
    degraded: bool = False


class Request:
    """An accepted request. Its events end in exactly one of done, cancelled and error."""

    def __init__(self, channel: "Channel", plan: Plan) -> None:
        self.plan, self._channel = plan, channel
        self._events: asyncio.Queue[tuple[Event, float]] = asyncio.Queue()
        self._ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def cancel(self) -> None:
        self._channel.cancel(self.plan)

    async def events(self) -> AsyncIterator[tuple[Event, float]]:
        """Each with its time on the video's clock. They can be read once."""
        while not (self._ending.done() and self._events.empty()):
            yield await self._events.get()

    async def wait(self) -> str:
        """How it ended."""
        return await asyncio.shield(self._ending)

    def report(self, event: Event, time: float) -> None:
        self._events.put_nowait((event, time))
        if event.type in ENDINGS:
            self._ending.set_result(event.type)


class Channel:
    def __init__(
        self,
        name: str,
        lexicon: Lexicon,
        forecaster: Forecaster,
        signer: str,
        generator: Generator,
        background: np.ndarray,
    ) -> None:
        self.name, self.lexicon, self.signer = name, lexicon, signer
        self.forecaster, self.generator = forecaster, generator
        self.performer = Performer()
        self.generator_state: object = None
        self.status = Status()
        self._planner, self._planning = Planner(lexicon), asyncio.Lock()
        self.encoder = Encoder(background)
        self._requests: dict[Plan, Request] = {}
        self._frames: Feed[Frame] = Feed(FPS)
        self._packets: Feed[av.Packet] = Feed(FPS, lambda packet: packet.is_keyframe)
        self._statuses: Feed[Status] = Feed(FPS)
        self._drawn: deque[bool] = deque([True] * 2 * FPS, 2 * FPS)
        self._keyframe_asked, self._last_keyframe = False, -KEYFRAME_GAP
        self._closed = False

    async def sign(
        self,
        glosses: Glosses,
        speed: float = 1,
        interrupt: bool = False,
        on_unknown: str = "error",
        left_handed: bool = False,
    ) -> Request:
        """Returns once the request is queued. A refused one leaves the queue as it was."""
        # A long request takes longer to plan than a frame lasts. The lock keeps requests in order.
        async with self._planning:
            plan = await asyncio.to_thread(
                self._planner.plan, glosses, speed, on_unknown, left_handed
            )
        scheduler = self.performer.scheduler
        if self._closed:
            raise GlosscastError(f"the channel {self.name} has stopped")
        if (
            plan.frames + (0 if interrupt else scheduler.frames_queued)
            > MOST_QUEUED_MINUTES * 60 * FPS
        ):
            raise LimitError(f"a channel queues at most {MOST_QUEUED_MINUTES} minutes of signing")
        if interrupt:
            for queued in list(scheduler.queue):
                self.cancel(queued)
        self._requests[plan] = Request(self, plan)
        scheduler.submit(plan)
        return self._requests[plan]

    def cancel(self, plan: Plan) -> None:
        self.report(self.performer.scheduler.cancel(plan))

    def frames(self) -> AsyncGenerator[Frame, None]:
        """A reader that falls a second behind skips to the present."""
        return self._frames.read()

    def packets(self) -> AsyncGenerator[av.Packet, None]:
        """The frames as H.264, from a keyframe on. They are encoded once for all readers."""
        return self._packets.read()

    def statuses(self) -> AsyncGenerator[Status, None]:
        """The present status, and then each change."""
        return self._statuses.read()

    def request_keyframe(self) -> None:
        self._keyframe_asked = True

    @property
    def viewers(self) -> int:
        return len(self._frames) + len(self._packets)

    @property
    def busy(self) -> bool:
        return bool(self.viewers or self._requests)

    @property
    def fps(self) -> float:
        return FPS * sum(self._drawn) / len(self._drawn)

    # The rest is for the engine's tick.

    def report(self, events: list[Event]) -> None:
        for event in events:
            self._requests[event.plan].report(event, self.performer.frame / FPS)
            if event.type in ENDINGS:
                del self._requests[event.plan]

    def encoding(self) -> bool | None:
        """None if nobody wants a packet, and otherwise whether it must be a keyframe."""
        if not self._packets:
            return None
        due = self.performer.frame - self._last_keyframe >= KEYFRAME_GAP
        return due and (self._keyframe_asked or self._packets.reader_is_waiting)

    def publish(self, moment: Moment, rgba: np.ndarray | None, packet: av.Packet | None) -> None:
        self._drawn.append(rgba is not None or not self.viewers)
        if rgba is not None:
            self._frames.publish(Frame(moment.time, rgba, moment.pose, moment.cue.gloss))
        if packet is not None:
            if packet.is_keyframe:
                self._keyframe_asked, self._last_keyframe = False, moment.number
            self._packets.publish(packet)
        status = Status(moment.cue.gloss, self.fps < DEGRADED_FPS)
        if status != self.status or self._statuses.reader_is_waiting:
            self.status = status
            self._statuses.publish(status)

    def close(self, ending: Literal["cancelled", "error"]) -> None:
        self._closed = True
        self.performer.scheduler.queue.clear()
        self.report([Event(ending, plan) for plan in self._requests])
        for feed in (self._frames, self._packets, self._statuses):
            feed.close()
