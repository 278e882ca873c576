"""The asynchronous client. `clients.sync` has the same without `await`."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack
from weakref import WeakSet

from pydantic import ValidationError
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from clients import messages
from clients.address import DEFAULT_URL, Address, ClientError, ConnectionLostError
from clients.backlog import read_ahead
from clients.messages import Accepted, Ended, Error, GlossEvent, GlossItem, Planned, Status

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from clients.video import Frame

Item = TypeVar("Item")
Ending = Literal["done", "cancelled"]


class SignOptions(TypedDict, total=False):
    speed: float
    on_unknown: messages.OnUnknown
    left_handed: bool
    interrupt: bool
    urgent: bool
    catch_up: bool


class ChannelOptions(TypedDict, total=False):
    token: str | None
    lexicon: str | None
    signer: str | None
    background: str | None


class Request:
    def __init__(self, socket: ClientConnection, number: int) -> None:
        self.id, self._socket = number, socket
        self.plan: list[Planned] = []
        self.queue, self.delay = 0, 0.0  # the requests and seconds ahead of it, when accepted
        self._events: list[GlossEvent] = []
        self._accepted, self._news = False, asyncio.Event()
        self._ending: Ending | ClientError | None = None

    async def events(self) -> AsyncGenerator[GlossEvent, None]:
        """Each gloss's start and end, until the request ends. Raises if it ends in an error."""
        for index in itertools.count():
            while index == len(self._events) and not self._ending:
                await self._news.wait()
            if index == len(self._events):
                break
            yield self._events[index]
        await self.wait()

    async def wait(self) -> Ending:
        while not self._ending:
            await self._news.wait()
        if isinstance(self._ending, ClientError):
            raise self._ending
        return self._ending

    async def cancel(self) -> None:
        with suppress(ConnectionClosed):
            await self._socket.send(messages.Cancel(id=self.id).model_dump_json())

    async def _acceptance(self) -> None:
        while not (self._accepted or self._ending):
            await self._news.wait()
        if not self._accepted:
            await self.wait()

    def _hear(self, reply: Accepted | GlossEvent | Ended | ClientError) -> None:
        if isinstance(reply, Accepted):
            self.plan, self.queue, self.delay = reply.plan, reply.queue, reply.delay
            self._accepted = True
        elif isinstance(reply, GlossEvent):
            self._events.append(reply)
        else:
            self._ending = reply if isinstance(reply, ClientError) else reply.type
        self._news.set()
        self._news = asyncio.Event()


class Client:
    def __init__(self, address: Address, socket: ClientConnection) -> None:
        self.address, self._socket = address, socket
        self._ids = itertools.count(1)
        self._pending: dict[messages.Id, Request] = {}
        self._streams: WeakSet[AsyncGenerator[Any, None]] = WeakSet()
        self._lost: ClientError | None = None

    async def sign(
        self, glosses: str | Sequence[str | GlossItem], **options: Unpack[SignOptions]
    ) -> Request:
        """Returns once the request is queued, and raises `ClientError` if it is refused."""
        glosses = glosses if isinstance(glosses, str) else list(glosses)
        return await self._submit(messages.Sign, glosses=glosses, **options)

    async def show(self, poses: "ArrayLike", interrupt: bool = False) -> Request:
        """Queues up to 60 poses of 138 numbers, to follow on from those sent before."""
        import numpy as np

        rounded = np.asarray(poses, float).round(5).tolist()
        return await self._submit(messages.Poses, poses=rounded, interrupt=interrupt)

    def statuses(self) -> AsyncGenerator[Status, None]:
        """The channel's status now and at each change, whoever is sending."""
        return self._owned(read_ahead(self._statuses()))

    async def _statuses(self) -> AsyncGenerator[Status, None]:
        async with self.address.socket() as socket:
            with suppress(ConnectionClosed):
                await socket.send(messages.Watch().model_dump_json())
            with suppress(ConnectionClosed):
                while isinstance(reply := _read(await socket.recv()), Status):
                    yield reply
                if isinstance(reply, Error):
                    raise ClientError.of(reply)
        raise self._closed()

    def frames(self) -> AsyncGenerator["Frame", None]:
        """The video, decoded. A reader that falls ten seconds behind skips ahead."""
        from clients.video import frames

        return self._owned(frames(self.address))

    def record(self, path: str | Path) -> AbstractAsyncContextManager[asyncio.Task[None]]:
        """Writes a new MP4 for as long as the block lasts."""
        from clients.recording import recording

        return recording(self.address, Path(path))

    def _owned(self, stream: AsyncGenerator[Item, None]) -> AsyncGenerator[Item, None]:
        self._streams.add(stream)
        return stream

    async def _close(self) -> None:
        for stream in list(self._streams):
            # One that another task is reading is that task's to close.
            with suppress(RuntimeError):
                await stream.aclose()
        await self._socket.close()

    async def _submit(self, kind: type[messages.Strict], **fields: object) -> Request:
        request = Request(self._socket, next(self._ids))
        try:
            text = kind.model_validate({"id": request.id, **fields}).model_dump_json()
        except ValidationError as error:
            raise ClientError(messages.explain(error), "bad_request") from None
        # The server would close the connection, and with it the other requests' answers.
        if len(text.encode()) > messages.MOST_BYTES:
            raise ClientError(f"a message can have {messages.MOST_BYTES} bytes", "limit")
        if self._lost:
            raise self._lost
        self._pending[request.id] = request
        with suppress(ConnectionClosed):
            await self._socket.send(text)
        await request._acceptance()
        return request

    async def _listen(self) -> None:
        try:
            with suppress(ConnectionClosed):
                async for text in self._socket:
                    self._hear(_read(text))
        finally:
            self._lost = self._lost or self._closed()
            for request in self._pending.values():
                request._hear(self._lost)

    def _hear(self, reply: messages.Reply) -> None:
        if isinstance(reply, Status):
            return
        if isinstance(reply, Error):
            if reply.id is None:
                self._lost = ConnectionLostError.of(reply)
            else:
                self._pending.pop(reply.id)._hear(ClientError.of(reply))
        elif isinstance(reply, Ended):
            self._pending.pop(reply.id)._hear(reply)
        else:
            self._pending[reply.id]._hear(reply)

    def _closed(self) -> ClientError:
        return ConnectionLostError(f"the connection to {self.address.url} has closed")


_read = messages.REPLIES.validate_json


@asynccontextmanager
async def connect(
    url: str = DEFAULT_URL, channel: str = "main", **options: Unpack[ChannelOptions]
) -> AsyncIterator[Client]:
    """The token is by default the one in GLOSSCAST_TOKEN."""
    address = Address(url, channel, **options)
    async with address.socket() as socket:
        client = Client(address, socket)
        listening = asyncio.create_task(client._listen())
        try:
            yield client
        finally:
            await client._close()
            await listening
