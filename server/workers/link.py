"""What the web process and a worker say to each other, over encrypted, authenticated ZeroMQ."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import zmq
import zmq.asyncio
from pydantic import BaseModel, Field, TypeAdapter
from zmq.auth.asyncio import AsyncioAuthenticator

from clients import messages
from engine.casting import Cast, Repertoire
from engine.picture.size import USUAL_SIZE, Size

PULSE_SECONDS = 0.5


@dataclass(frozen=True)
class Stock:
    """What every worker loads."""

    lexicons: tuple[str, ...] = ()
    signers: tuple[str, ...] = ()
    backgrounds: tuple[str, ...] = ()
    size: Size = USUAL_SIZE
    runtime: str = "auto"


@dataclass(frozen=True)
class Invitation:
    """Lets a worker in, as the holder of one slot."""

    endpoint: str
    server_key: bytes
    keys: tuple[bytes, bytes] = field(repr=False)
    slot: int = 0


# Orders. A channel goes by a number that is new each time that it is opened on a worker.


class Load(BaseModel):
    type: Literal["load"] = "load"
    stock: Stock


class Open(BaseModel):
    type: Literal["open"] = "open"
    channel: int
    cast: Cast
    frame: int


class Control(BaseModel):
    type: Literal["close", "draw", "stop_drawing", "keyframe"]
    channel: int


class Submit(BaseModel):
    type: Literal["submit"] = "submit"
    channel: int
    command: messages.Command


class Reload(BaseModel):
    type: Literal["reload"] = "reload"
    lexicon: str
    source: str


# Reports.


class Catalogue(BaseModel):
    runtime: str
    why: str
    repertoire: Repertoire
    lexicons: dict[str, dict[str, Any]]
    signers: list[dict[str, Any]]
    frame_seconds: dict[str, float]


class Hello(BaseModel):
    type: Literal["hello"] = "hello"
    slot: int


class Ready(BaseModel):
    type: Literal["ready"] = "ready"
    slot: int
    stock: Stock
    catalogue: Catalogue


class Failed(BaseModel):
    type: Literal["failed"] = "failed"
    message: str


class Reloaded(BaseModel):
    type: Literal["reloaded"] = "reloaded"
    result: Catalogue | str  # or why not


class Answer(BaseModel):
    type: Literal["answer"] = "answer"
    channel: int
    reply: messages.Reply


class Drawn(BaseModel):
    """The picture is the next part of the same message."""

    type: Literal["drawn"] = "drawn"
    channel: int


class Pulse(BaseModel):
    """Since the last one."""

    type: Literal["pulse"] = "pulse"
    drawn: int = 0
    dropped: int = 0
    ticks: list[dict[str, float]] = []  # the seconds of each stage, in those that drew


Order = Annotated[Open | Control | Submit | Reload, Field(discriminator="type")]
Report = Annotated[
    Hello | Ready | Failed | Reloaded | Answer | Drawn | Pulse, Field(discriminator="type")
]
ORDERS: TypeAdapter[Order] = TypeAdapter(Order)
REPORTS: TypeAdapter[Report] = TypeAdapter(Report)


@dataclass
class _OneKey:
    key: bytes

    def callback(self, domain: str, key: bytes) -> bool:
        return key == self.key


@contextmanager
def listening(host: str) -> Iterator[tuple[zmq.asyncio.Socket, Invitation]]:
    """The keys are made for this run, and never stored."""
    (public, secret), keys = zmq.curve_keypair(), zmq.curve_keypair()
    with zmq.asyncio.Context() as context, _socket(context, zmq.ROUTER) as socket:
        door = AsyncioAuthenticator(context)
        door.start()
        door.configure_curve_callback("*", _OneKey(keys[0]))
        socket.curve_secretkey, socket.curve_server = secret, True
        socket.bind(f"tcp://{host}:*")
        try:
            yield socket, Invitation(socket.getsockopt_string(zmq.LAST_ENDPOINT), public, keys)
        finally:
            door.stop()


@contextmanager
def calling(invitation: Invitation) -> Iterator[zmq.asyncio.Socket]:
    with zmq.asyncio.Context() as context, _socket(context, zmq.DEALER) as socket:
        socket.curve_publickey, socket.curve_secretkey = invitation.keys
        socket.curve_serverkey, socket.linger = invitation.server_key, 1000
        socket.connect(invitation.endpoint)
        yield socket


def _socket(context: zmq.asyncio.Context, kind: int) -> zmq.asyncio.Socket:
    socket = context.socket(kind)
    # At its high-water mark a router drops messages in silence. The server's limits bound them.
    socket.hwm, socket.linger = 0, 0
    return socket
