"""A worker: an engine that takes its orders from the web process."""

import asyncio
import ctypes
import logging
import sys
import time
from collections.abc import Coroutine
from contextlib import aclosing, suppress
from dataclasses import asdict

import zmq.asyncio
from pydantic import BaseModel

from clients.messages import (
    Accepted,
    Cancel,
    Ended,
    Error,
    GlossEvent,
    Id,
    Planned,
    Poses,
    Sign,
    Status,
)
from clients.video import Picture
from engine.channel import Channel, Request
from engine.errors import GlosscastError
from engine.live import Engine, Tick
from engine.parcels import unpack
from server.replies import error_reply
from server.workers import link
from server.workers.link import Answer, Catalogue, Invitation, Pulse, Stock

logger = logging.getLogger(__name__)


def work(invitation: Invitation) -> None:
    """Returns only if the worker cannot start, or its engine fails."""

    # Numba would load SciPy's BLAS, which no kernel of the engine uses: 0.2 s and 30 MB.
    sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]

    async def connected() -> None:
        with link.calling(invitation) as socket:
            await socket.send_string(link.Hello(slot=invitation.slot).model_dump_json())
            text, *parcels = await socket.recv_multipart()
            try:
                stock = link.Load.model_validate_json(text).stock
                await Worker(stock, parcels, socket).serve(invitation.slot)
            except (GlosscastError, OSError) as error:
                await socket.send_string(link.Failed(message=str(error)).model_dump_json())

    asyncio.run(connected())


class Worker:
    def __init__(self, stock: Stock, parcels: list[bytes], socket: zmq.asyncio.Socket) -> None:
        """On another machine, there is a parcel for each of the stock's sources."""
        self._socket, self._stock = socket, stock
        lexicons, signers, backgrounds = (
            [unpack(source, parcels.pop(0) if parcels else b"") for source in sources]
            for sources in (stock.lexicons, stock.signers, stock.backgrounds)
        )
        self._engine = Engine(
            lexicons,
            signers,
            stock.runtime,
            size=stock.size,
            backgrounds=backgrounds,
            on_tick=self._count,
        )
        self._requests: dict[Id, Request] = {}
        self._drawing: dict[int, asyncio.Task[None]] = {}
        self._tasks = asyncio.TaskGroup()
        self._pulse, self._pulsed = Pulse(), time.monotonic()

    async def serve(self, slot: int) -> None:
        async with self._engine, self._tasks:
            _return_free_memory()
            self._report(link.Ready(slot=slot, stock=self._stock, catalogue=self._catalogue()))
            self._start(self._engine.wait())
            while True:
                text, *parcel = await self._socket.recv_multipart()
                self._obey(link.ORDERS.validate_json(text), b"".join(parcel))

    def _obey(self, order: link.Order, parcel: bytes) -> None:
        if isinstance(order, link.Reload):
            self._start(self._reload(order, parcel))
            return
        number, name = order.channel, str(order.channel)
        if isinstance(order, link.Open):
            channel = self._engine.channel(name, **asdict(order.cast))
            channel.performer.frame = order.frame
            self._start(self._send_statuses(number, channel))
            return
        channel = self._engine.channels[name]
        if isinstance(order, link.Submit):
            if isinstance(order.command, Sign | Poses):
                self._start(self._perform(number, channel, order.command))
            elif isinstance(order.command, Cancel) and order.command.id in self._requests:
                self._requests[order.command.id].cancel()
        elif order.type == "keyframe":
            channel.request_keyframe()
        elif order.type == "draw":
            self._drawing[number] = self._start(self._send_pictures(number, channel))
        else:
            if number in self._drawing:
                self._drawing.pop(number).cancel()
            if order.type == "close":
                self._engine.remove(name)

    async def _perform(self, number: int, channel: Channel, command: Sign | Poses) -> None:
        def answer(reply: Accepted | GlossEvent | Ended | Error) -> None:
            self._report(Answer(channel=number, reply=reply))

        try:
            queue = channel.sign if isinstance(command, Sign) else channel.show
            request = await queue(**command.model_dump(exclude={"type", "id"}))
        except GlosscastError as error:
            return answer(error_reply(error, command.id))
        except Exception as error:  # one request must not end the other channels
            # Without the message, which could quote the glosses.
            logger.error("planning failed with %s", type(error).__name__)
            return answer(Error(id=command.id, code="internal", message="it could not be planned"))
        self._requests[command.id] = request
        answer(_accepted(command.id, request))
        async for event, at in request.events():
            if event.type == "gloss_start" or event.type == "gloss_end":
                fields = {"index": event.index, "gloss": event.gloss, "time": round(at, 3)}
                answer(GlossEvent.model_validate({"type": event.type, "id": command.id} | fields))
            elif event.type == "error":
                answer(Error(id=command.id, code="internal", message="the engine stopped"))
            else:
                answer(Ended(type=event.type, id=command.id))
        del self._requests[command.id]

    async def _send_statuses(self, number: int, channel: Channel) -> None:
        async for status in channel.statuses():
            shown = asdict(status) | {"gloss": status.gloss or "", "time": round(status.time, 3)}
            self._report(
                Answer(channel=number, reply=Status.model_validate(shown | asdict(channel.cast)))
            )

    async def _send_pictures(self, number: int, channel: Channel) -> None:
        async with aclosing(channel.packets()) as packets:
            async for packet in packets:
                picture = Picture(packet.pts or 0, packet.is_keyframe, bytes(packet))
                self._report(link.Drawn(channel=number), bytes(picture))

    async def _reload(self, order: link.Reload, parcel: bytes) -> None:
        try:
            await self._engine.reload(order.lexicon, unpack(order.source, parcel))
            self._report(link.Reloaded(result=self._catalogue()))
        except Exception as error:  # whatever is in the folder, the old lexicon goes on
            self._report(link.Reloaded(result=str(error)))

    def _catalogue(self) -> Catalogue:
        engine = self._engine
        return Catalogue(
            runtime=engine.runtime.name,
            why=engine.runtime.note,
            repertoire=engine.repertoire,
            lexicons={
                name: lexicon.describe()
                | {"entries": [e.describe() for e in lexicon.entries], "pointing": lexicon.pointing}
                for name, lexicon in engine.lexicons.items()
            },
            signers=engine.describe_signers(),
            frame_seconds=engine.frame_seconds,
        )

    def _count(self, tick: Tick) -> None:
        """The pulse comes from the engine's clock, so it stops if the frames do."""
        self._pulse.drawn += tick.drawn
        self._pulse.dropped += tick.dropped
        if tick.drawn:
            self._pulse.ticks.append(tick.seconds)
        if time.monotonic() - self._pulsed > link.PULSE_SECONDS:
            self._report(self._pulse)
            self._pulse, self._pulsed = Pulse(), time.monotonic()

    def _report(self, report: BaseModel, *parts: bytes) -> None:
        self._socket.send_multipart([report.model_dump_json().encode(), *parts])

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        return self._tasks.create_task(work)


def _return_free_memory() -> None:
    """glibc would keep what loading and compiling have finished with."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def _accepted(request_id: Id, request: Request) -> Accepted:
    plan = [
        Planned.model_validate(
            {"gloss": item.gloss, "as": item.how, "markers": sorted(item.markers) or None}
        )
        for item in request.plan.items
        if item.how != "poses"
    ]
    return Accepted(id=request_id, plan=plan, queue=request.ahead, delay=round(request.delay, 1))
