"""A channel's H.264: received, decoded, or put in a container."""

import struct
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter
from typing import TYPE_CHECKING

import av
from av.container import OutputContainer
from websockets.exceptions import ConnectionClosed

from clients.address import Address, ClientError
from clients.backlog import read_ahead
from clients.messages import VIDEO_FPS, VIDEO_HEADER, Error

if TYPE_CHECKING:
    import numpy as np

TIME_BASE = Fraction(1, VIDEO_FPS)


@dataclass(frozen=True)
class Picture:
    """One frame in Annex B."""

    number: int
    keyframe: bool
    data: bytes

    def __bytes__(self) -> bytes:
        return struct.pack(VIDEO_HEADER, self.keyframe, self.number % 2**32) + self.data

    @classmethod
    def read(cls, message: bytes) -> "Picture":
        keyframe, number = struct.unpack_from(VIDEO_HEADER, message)
        return cls(number, keyframe, message[struct.calcsize(VIDEO_HEADER) :])

    def packet(self, first: int = 0) -> av.Packet:
        packet = av.Packet(self.data)
        packet.pts = packet.dts = self.number - first
        packet.time_base, packet.duration, packet.is_keyframe = TIME_BASE, 1, self.keyframe
        return packet


@dataclass(frozen=True)
class Frame:
    time: float  # seconds on the video's clock, as in events
    rgb: "np.ndarray"  # (height, width, 3)


async def pictures(address: Address) -> AsyncGenerator[Picture, None]:
    async with address.socket("/video") as socket:
        try:
            while isinstance(message := await socket.recv(), bytes):
                yield Picture.read(message)
        except ConnectionClosed as error:
            raise ClientError(f"the video from {address.url} ended") from error
        raise ClientError.of(Error.model_validate_json(message))


async def frames(address: Address) -> AsyncGenerator[Frame, None]:
    decoder = av.VideoCodecContext.create("h264", "r")
    async with aclosing(read_ahead(pictures(address), attrgetter("keyframe"))) as received:
        async for picture in received:
            for frame in decoder.decode(picture.packet()):
                yield Frame(picture.number / VIDEO_FPS, frame.to_ndarray(format="rgb24"))


class Muxer:
    """Writes pictures as they are, from time 0. The first must be a keyframe."""

    def __init__(self, container: OutputContainer, first: Picture) -> None:
        (frame,) = av.VideoCodecContext.create("h264", "r").decode(first.packet())
        self._container, self._first = container, first.number
        self._stream = container.add_mux_stream(
            "h264", rate=VIDEO_FPS, width=frame.width, height=frame.height
        )
        self._stream.time_base = TIME_BASE

    def write(self, picture: Picture) -> None:
        packet = picture.packet(self._first)
        packet.stream = self._stream
        self._container.mux(packet)
