"""One client's websocket to a channel."""

import asyncio
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from clients.messages import COMMANDS, Cancel, Ended, Error, Id, Poses, Reply, Sign, explain
from engine.errors import ForbiddenError, GlosscastError, LimitError, UnavailableError
from server.channel import Channel, Outcome, Ticket
from server.channels import STOPPING, Channels
from server.replies import error_reply

BURST_SECONDS = 3  # of the rate, which may be spent at once
MOST_WATCHERS_BYTES = 1000
MOST_UNSENT = 5000  # replies, after which a client that does not read is not listened to


async def send(socket: WebSocket, reply: Reply) -> None:
    # Commands that arrived before the client left must still be carried out.
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_text(reply.model_dump_json(exclude_none=True))


class Allowance:
    def __init__(self, rate: float) -> None:
        self._rate, self._left, self._at = rate, BURST_SECONDS * rate, time.monotonic()

    def spend(self) -> bool:
        elapsed, self._at = time.monotonic() - self._at, time.monotonic()
        self._left = min(self._left + elapsed * self._rate, BURST_SECONDS * self._rate)
        allowed = self._left >= 1
        self._left -= allowed
        return allowed


@dataclass
class Pending:
    ticket: Ticket = field(init=False)
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class GlossSocket:
    """Commands take effect in order. What a client has queued is still signed after it leaves."""

    def __init__(
        self, socket: WebSocket, channels: Channels, channel: Channel, may_sign: bool
    ) -> None:
        self._socket, self._channels, self._channel = socket, channels, channel
        self._may_sign, self._allowance = may_sign, Allowance(channels.limits.rate)
        self._pending: dict[Id, Pending] = {}
        self._unsent: asyncio.Queue[Reply] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        self._watching = False

    async def serve(self) -> None:
        self._tasks.append(asyncio.create_task(self._write()))
        try:
            while (message := await self._socket.receive())["type"] != "websocket.disconnect":
                await self._handle(message.get("text") or message.get("bytes") or "")
                # Each turn lets the video through, however fast the messages come.
                await (
                    self._unsent.join() if self._unsent.qsize() > MOST_UNSENT else asyncio.sleep(0)
                )
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _handle(self, text: str | bytes) -> None:
        allowed, rate = self._allowance.spend(), self._channels.limits.rate
        if not self._may_sign and (len(text) > MOST_WATCHERS_BYTES or not allowed):
            raise ForbiddenError("this token can only watch")
        try:
            command = COMMANDS.validate_json(text)
        except ValidationError as error:
            return self._refuse(GlosscastError(explain(error)), _id_in(text))
        if isinstance(command, Sign | Poses):
            try:
                if not allowed:
                    raise LimitError(f"a connection can send {rate:g} requests a second")
                await self._submit(command)
            except GlosscastError as error:
                self._refuse(error, command.id)
        elif isinstance(command, Cancel):
            # A request that has just ended has had its one answer.
            if pending := self._pending.get(command.id):
                self._channel.cancel(pending.ticket)
                # So that the next message can use the id again.
                await pending.ended.wait()
        elif not self._watching:
            self._watching = True
            self._tasks.append(asyncio.create_task(self._watch()))

    async def _submit(self, command: Sign | Poses) -> None:
        if not self._may_sign:
            raise ForbiddenError("this token can only watch")
        if self._channels.draining:
            raise UnavailableError(STOPPING)
        if command.id in self._pending:
            raise GlosscastError(f"the id {command.id} is in use by a request that has not ended")
        pending = Pending()
        pending.ticket = self._channel.submit(command, partial(self._hear, command.id))
        self._pending[command.id] = pending
        await pending.answered.wait()

    def _hear(self, request_id: Id, reply: Outcome) -> None:
        self._unsent.put_nowait(reply.model_copy(update={"id": request_id}))
        self._pending[request_id].answered.set()
        if isinstance(reply, Ended | Error):
            self._pending.pop(request_id).ended.set()

    def _refuse(self, error: GlosscastError, request_id: Id | None) -> None:
        # Under a pending id, an error would look like that request's ending.
        self._unsent.put_nowait(
            error_reply(error, None if request_id in self._pending else request_id)
        )

    async def _write(self) -> None:
        while True:
            await send(self._socket, await self._unsent.get())
            self._unsent.task_done()

    async def _watch(self) -> None:
        async with aclosing(self._channel.statuses()) as statuses:
            async for status in statuses:
                await send(self._socket, status)


def _id_in(text: str | bytes) -> Id | None:
    """So that even a malformed request gets an answer of its own."""
    try:
        return _Identified.model_validate_json(text).id
    except ValidationError:
        return None


class _Identified(BaseModel):
    id: Id
