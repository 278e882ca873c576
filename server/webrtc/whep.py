"""WHEP: one WebRTC session for each viewer, all fed from the channel's one encode."""

import asyncio
import secrets
from contextlib import AsyncExitStack, suppress

import av
from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCPeerConnection,
    RTCRtpSender,
    RTCSessionDescription,
)
from aiortc.mediastreams import MediaStreamError
from starlette.requests import Request

from engine.channel import Channel
from engine.errors import GlosscastError, LimitError
from server.aiortc_private import listen_only_on, on_keyframe_request
from server.channels import Channels

MOST_SESSIONS = 100
CONNECT_SECONDS = 20


class PacketTrack(MediaStreamTrack):
    kind = "video"

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self.packets = channel.packets()

    async def recv(self) -> av.Packet:
        if (packet := await anext(self.packets, None)) is None:
            raise MediaStreamError
        return packet


class Sessions:
    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        self._open: dict[str, tuple[asyncio.Event, asyncio.Task[None]]] = {}

    async def open(self, request: Request, offer: str) -> tuple[str, str]:
        """The session's id and the SDP answer."""
        if len(self._open) >= MOST_SESSIONS:
            raise LimitError(f"there can be {MOST_SESSIONS} WebRTC viewers")
        async with AsyncExitStack() as resources:
            channel = resources.enter_context(self._channels.used_by(request))
            track = PacketTrack(channel)
            resources.push_async_callback(track.packets.aclose)
            # Left to itself, aiortc would ask Google's STUN server.
            peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
            resources.push_async_callback(peer.close)
            await _answer(peer, track, channel, offer, request.scope["server"][0])
            session, ended = secrets.token_urlsafe(16), asyncio.Event()
            self._open[session] = (
                ended,
                asyncio.create_task(self._keep(session, peer, ended, resources.pop_all())),
            )
        return session, peer.localDescription.sdp

    async def close(self, session: str) -> bool:
        if session not in self._open:
            return False
        ended, task = self._open[session]
        ended.set()
        await task
        return True

    async def close_all(self) -> None:
        await asyncio.gather(*map(self.close, list(self._open)))

    async def _keep(
        self, session: str, peer: RTCPeerConnection, ended: asyncio.Event, resources: AsyncExitStack
    ) -> None:
        @peer.on("connectionstatechange")
        def notice_loss() -> None:
            if peer.connectionState in ("failed", "closed"):
                ended.set()

        async with resources:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), CONNECT_SECONDS)
            if peer.connectionState == "connected":
                await ended.wait()
            del self._open[session]


async def _answer(
    peer: RTCPeerConnection, track: PacketTrack, channel: Channel, offer: str, address: str
) -> None:
    transceiver = peer.addTransceiver(track, "sendonly")
    codecs = RTCRtpSender.getCapabilities("video").codecs
    transceiver.setCodecPreferences(
        [codec for codec in codecs if codec.mimeType in ("video/H264", "video/rtx")]
    )
    on_keyframe_request(transceiver.sender, channel.request_keyframe)
    try:
        await peer.setRemoteDescription(RTCSessionDescription(_without_candidates(offer), "offer"))
        if transceiver.mid is None:
            raise ValueError("it has no video")
        for each in peer.getTransceivers():
            await listen_only_on(each.sender, address)
        await peer.setLocalDescription(await peer.createAnswer())
    except Exception as error:  # aiortc's SDP parser raises whatever it trips over
        raise GlosscastError(f"the offer must be SDP that receives H.264 video: {error}") from error


def _without_candidates(offer: str) -> str:
    """The viewer's checks reveal its address. So the server never sends to one that it is only
    told of, and makes no mDNS queries."""
    lines = offer.splitlines(keepends=True)
    return "".join(
        line for line in lines if not line.startswith(("a=candidate:", "a=end-of-candidates"))
    )
