"""A channel: one signer, one queue, and any number of viewers."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import av
import numpy as np
from numpy.typing import ArrayLike

from engine.casting import Cast
from engine.easel import Easel
from engine.encoder import Encoder
from engine.errors import LimitError, UnavailableError
from engine.feed import Feed
from engine.forecaster import Forecaster
from engine.generator import Generator
from engine.lexicon import Lexicon
from engine.notation.planner import Glosses, Planner
from engine.performer import Moment, Performer
from engine.picture.background import load_background
from engine.plan import Plan, plan_poses
from engine.rates import FPS, SLOWEST_FPS
from engine.scheduler import Event, Phase, Scheduler

MOST_QUEUED_MINUTES, MOST_QUEUED_REQUESTS = 20, 1000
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
    queue: int = 0  # requests that have not ended
    delay: int = 0  # about how many seconds they will take
    number: int = 0  # of the gloss, among all that the channel has begun
    time: float = field(default=0, compare=False)  # of the first frame that it holds for


class Request:
    """An accepted request. Its events end in exactly one of done, cancelled and error."""

    def __init__(self, channel: "Channel", plan: Plan) -> None:
        self.plan, self._channel = plan, channel
        # As things stood when it was accepted: the requests and seconds before it.
        self.ahead, frames = channel.performer.scheduler.ahead_of(plan)
        self.delay, self.time = frames / FPS, channel.performer.frame / FPS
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
        cast: Cast,
        lexicon: Lexicon,
        forecaster: Forecaster,
        generator: Generator,
        picture: np.ndarray | None,
        nvenc: bool = False,
    ) -> None:
        """`picture` is the background, unless the cast's is a colour."""
        self.name, self.cast = name, cast
        self.forecaster, self.generator = forecaster, generator
        self.performer, self.easel, self.status = Performer(), Easel(), Status()
        self._planner, self._planning = Planner(lexicon), asyncio.Lock()
        self._picture, self._nvenc = picture, nvenc
        self._requests: dict[Plan, Request] = {}
        self._frames: Feed[Frame] = Feed(FPS)
        self._packets: Feed[av.Packet] = Feed(FPS, lambda packet: packet.is_keyframe)
        self._statuses: Feed[Status] = Feed(FPS)
        self._drawn: deque[bool] = deque([True] * 2 * FPS, 2 * FPS)
        self._keyframe_asked, self._last_keyframe = False, -KEYFRAME_GAP
        self._resting, self._closed = True, False

    @cached_property
    def encoder(self) -> Encoder:
        """Made for the first viewer, since it is most of a channel's memory."""
        if self._picture is None:
            return Encoder(load_background(self.cast.background, self.generator.size), self._nvenc)
        return Encoder(self._picture, self._nvenc)

    @property
    def lexicon(self) -> Lexicon:
        return self._planner.lexicon

    def use(self, lexicon: Lexicon, forecaster: Forecaster) -> None:
        """What is queued is performed as it was planned."""
        self._planner.lexicon, self.forecaster = lexicon, forecaster

    async def sign(
        self,
        glosses: Glosses,
        speed: float = 1,
        interrupt: bool = False,
        on_unknown: str = "error",
        left_handed: bool = False,
        urgent: bool = False,
        catch_up: bool = False,
    ) -> Request:
        """Returns once the request is queued. A refused one leaves the queue as it was."""
        # A long request takes longer to plan than a frame lasts. The lock keeps requests in order.
        async with self._planning:
            plan = await asyncio.to_thread(
                self._planner.plan, glosses, speed, on_unknown, left_handed
            )
        return self._queue(replace(plan, urgent=urgent, catch_up=catch_up), interrupt)

    async def show(self, poses: ArrayLike, interrupt: bool = False) -> Request:
        """Queues (frames, POSE_SIZE) poses. They follow on from the poses before them."""
        async with self._planning:
            return self._queue(plan_poses(poses), interrupt)

    def _queue(self, plan: Plan, interrupt: bool) -> Request:
        scheduler = self.performer.scheduler
        if self._closed:
            raise UnavailableError(f"the channel {self.name} has stopped")
        # A full queue is when an urgent request matters most.
        kept = [] if interrupt else [p for p in scheduler.queue if p.urgent or not plan.urgent]
        if len(kept) >= MOST_QUEUED_REQUESTS:
            raise LimitError(f"a channel queues at most {MOST_QUEUED_REQUESTS} requests")
        if sum(each.frames for each in (*kept, plan)) > MOST_QUEUED_MINUTES * 60 * FPS:
            raise LimitError(f"a channel queues at most {MOST_QUEUED_MINUTES} minutes of signing")
        if interrupt:
            for queued in list(scheduler.queue):
                self.cancel(queued)
        scheduler.submit(plan)
        self._requests[plan] = Request(self, plan)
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
        return self._statuses.read(lambda: self.status)

    def request_keyframe(self) -> None:
        self._keyframe_asked = True

    @property
    def viewers(self) -> int:
        return len(self._frames) + len(self._packets)

    @property
    def idle(self) -> bool:
        return self._resting and not (self.viewers or self._requests) and self.status == Status()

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

    def publish(self, moment: Moment, drawn: bool, packet: av.Packet | None) -> None:
        self._drawn.append(drawn or not self.viewers)
        self._resting = moment.cue.phase is Phase.REST
        # Before the picture, so that a caption is never later than its frame.
        delay = round(self.performer.scheduler.frames_queued / FPS)
        degraded = self.fps < SLOWEST_FPS
        gloss, number = moment.cue.gloss, moment.glosses_begun if moment.cue.gloss else 0
        status = Status(gloss, degraded, len(self._requests), delay, number, moment.time)
        if status != self.status:
            self.status = status
            self._statuses.publish(status)
        if drawn:
            self._frames.publish(Frame(moment.time, self.easel.rgba, moment.pose, moment.cue.gloss))
        if packet is not None:
            if packet.is_keyframe:
                self._keyframe_asked, self._last_keyframe = False, moment.number
            self._packets.publish(packet)

    def close(self, ending: Literal["cancelled", "error"]) -> None:
        self._closed = True
        self.performer.scheduler = Scheduler()
        self.report([Event(ending, plan) for plan in self._requests])
        for feed in (self._frames, self._packets, self._statuses):
            feed.close()
