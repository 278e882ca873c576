"""One client's websocket to a channel."""

import asyncio
from collections.abc import Coroutine
from contextlib import aclosing, suppress

from pydantic import BaseModel, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from clients import messages
from clients.messages import Accepted, Cancel, Ended, Error, GlossEvent, Id, Planned, Reply, Sign
from engine.channel import Channel, Request
from engine.errors import GlosscastError, LimitError, UnknownGlossError

MOST_PENDING = 1000


def error_reply(error: GlosscastError, request_id: Id | None = None) -> Error:
    suggestions = error.suggestions if isinstance(error, UnknownGlossError) else []
    return Error(id=request_id, code=error.code, message=str(error), suggestions=suggestions)


async def send(socket: WebSocket, reply: Reply) -> None:
    await socket.send_text(reply.model_dump_json(exclude_none=True))


class GlossSocket:
    """What a client has queued is still signed after it leaves."""

    def __init__(self, socket: WebSocket, channel: Channel) -> None:
        self._socket, self._channel = socket, channel
        self._pending: dict[Id, tuple[Request, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._watching = False

    async def serve(self) -> None:
        try:
            while (message := await self._socket.receive())["type"] != "websocket.disconnect":
                await self._handle(message.get("text") or message.get("bytes") or "")
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _handle(self, text: str | bytes) -> None:
        try:
            command = messages.COMMANDS.validate_json(text)
        except ValidationError as error:
            problem = error.errors()[-1]
            where = ".".join(str(part) for part in problem["loc"][1:] if "[" not in str(part))
            await self._refuse(
                GlosscastError(f"{where or 'message'}: {problem['msg']}"), _id_in(text)
            )
            return
        if isinstance(command, Sign):
            try:
                await self._sign(command)
            except GlosscastError as error:
                await self._refuse(error, command.id)
        elif isinstance(command, Cancel):
            # A request that has just ended has had its one answer.
            if command.id in self._pending:
                request, following = self._pending[command.id]
                request.cancel()
                # So that the next message can use the id again.
                await following
        elif not self._watching:
            self._watching = True
            self._start(self._watch())

    async def _refuse(self, error: GlosscastError, request_id: Id | None) -> None:
        # Under a pending id, an error would look like that request's ending.
        await self._send(error_reply(error, None if request_id in self._pending else request_id))

    async def _sign(self, command: Sign) -> None:
        if command.id in self._pending:
            raise GlosscastError(f"the id {command.id} is in use by a request that has not ended")
        if len(self._pending) >= MOST_PENDING and not command.interrupt:
            raise LimitError(f"a connection can have {MOST_PENDING} requests pending")
        request = await self._channel.sign(**command.model_dump(exclude={"type", "id"}))
        plan = [
            Planned.model_validate(
                {"gloss": item.gloss, "as": item.how, "markers": sorted(item.markers) or None}
            )
            for item in request.plan.items
        ]
        await self._send(Accepted(id=command.id, plan=plan))
        self._pending[command.id] = request, self._start(self._follow(command.id, request))

    async def _follow(self, request_id: Id, request: Request) -> None:
        async for event, time in request.events():
            if event.type == "gloss_start" or event.type == "gloss_end":
                assert event.index is not None and event.gloss is not None
                await self._send(
                    GlossEvent(
                        type=event.type,
                        id=request_id,
                        index=event.index,
                        gloss=event.gloss,
                        time=round(time, 3),
                    )
                )
                continue
            del self._pending[request_id]
            if event.type == "error":
                await self._send(
                    Error(id=request_id, code="internal", message="the engine stopped; see its log")
                )
            else:
                await self._send(Ended(type=event.type, id=request_id))

    async def _watch(self) -> None:
        async with aclosing(self._channel.statuses()) as statuses:
            async for status in statuses:
                await self._send(
                    messages.Status(gloss=status.gloss or "", degraded=status.degraded)
                )

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _send(self, reply: Reply) -> None:
        # Commands that arrived before the client left must still be carried out.
        with suppress(WebSocketDisconnect, RuntimeError):
            await send(self._socket, reply)


def _id_in(text: str | bytes) -> Id | None:
    """So that even a malformed request gets an answer of its own."""
    try:
        return _Identified.model_validate_json(text).id
    except ValidationError:
        return None


class _Identified(BaseModel):
    id: Id
