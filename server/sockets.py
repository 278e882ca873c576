"""The websocket routes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, aclosing, suppress
from dataclasses import fields

from starlette.requests import HTTPConnection
from starlette.websockets import WebSocket, WebSocketDisconnect

from engine.casting import Cast
from engine.errors import ForbiddenError, GlosscastError
from server.access import SUBPROTOCOL
from server.channel import Channel
from server.channels import Channels
from server.gloss_socket import GlossSocket, send
from server.replies import error_reply
from server.tokens import UnauthorisedError

POLICY_VIOLATION = 1008


def asked_for(connection: HTTPConnection) -> tuple[str, Cast, bool]:
    """The channel's name, the cast that is wanted, and whether the connection may sign."""
    name = connection.path_params["name"]
    wanted = Cast(*(connection.query_params.get(field.name, "") for field in fields(Cast)))
    connection.auth.require_channel(name)
    if wanted and not connection.auth.sign:
        raise ForbiddenError("this token can only watch, and not choose what a channel shows")
    return name, wanted, connection.auth.sign


class Sockets:
    def __init__(self, channels: Channels) -> None:
        self._channels = channels

    async def glosses(self, socket: WebSocket) -> None:
        def serve(channel: Channel) -> Awaitable[None]:
            return GlossSocket(socket, self._channels, channel, socket.auth.sign).serve()

        await _serve(socket, self._channels.used, serve)

    async def video(self, socket: WebSocket) -> None:
        await _serve(socket, self._channels.watched, lambda channel: _send_video(socket, channel))


async def _serve(
    socket: WebSocket,
    borrow: Callable[[str, Cast, bool], AbstractContextManager[Channel]],
    serve: Callable[[Channel], Awaitable[None]],
) -> None:
    # Accepted first, because a browser cannot read why a handshake was refused.
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
    try:
        with borrow(*asked_for(socket)) as channel:
            try:
                async with asyncio.timeout(socket.auth.seconds_left):
                    await serve(channel)
            except TimeoutError:
                raise UnauthorisedError("the token has expired") from None
    except GlosscastError as error:
        await send(socket, error_reply(error))
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.close(POLICY_VIOLATION)


async def _send_video(socket: WebSocket, channel: Channel) -> None:
    async def pump() -> None:
        async with aclosing(channel.pictures()) as pictures:
            async for picture in pictures:
                await socket.send_bytes(bytes(picture))

    tasks = [asyncio.create_task(pump()), asyncio.create_task(socket.receive())]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
