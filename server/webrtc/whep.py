"""WHEP: one WebRTC session for each viewer, all fed from the channel's one encode."""

import asyncio
import ipaddress
import secrets
from contextlib import AbstractContextManager, AsyncExitStack, suppress

import av
from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCIceServer,
    RTCPeerConnection,
    RTCRtpSender,
    RTCSessionDescription,
)
from aiortc.mediastreams import MediaStreamError

from engine.errors import GlosscastError
from server.access import is_loopback
from server.channel import Channel
from server.webrtc.aiortc_private import host_addresses, listen_on, on_keyframe_request
from server.webrtc.network import Network

CONNECT_SECONDS = 20
MOST_MEDIA = 4  # players often offer audio as well


class PacketTrack(MediaStreamTrack):
    kind = "video"

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self.pictures = channel.pictures()

    async def recv(self) -> av.Packet:
        if (picture := await anext(self.pictures, None)) is None:
            raise MediaStreamError
        return picture.packet()


class Sessions:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._open: dict[str, tuple[asyncio.Event, asyncio.Task[None]]] = {}

    async def open(
        self,
        watching: AbstractContextManager[Channel],
        offer: str,
        arrived_at: str,
        seconds: float | None,
    ) -> tuple[str, str]:
        """The session's id and the SDP answer. It lasts at most `seconds`."""
        async with AsyncExitStack() as resources:
            channel = resources.enter_context(watching)
            track = PacketTrack(channel)
            resources.push_async_callback(track.pictures.aclose)
            # Given no list, aiortc would ask Google's STUN server.
            stun = [RTCIceServer(self.network.stun)] if self.network.stun else []
            peer = RTCPeerConnection(RTCConfiguration(iceServers=stun))
            resources.push_async_callback(peer.close)
            on_keyframe_request(_add(track, peer), channel.request_keyframe)
            await self._answer(peer, offer, arrived_at)
            session, ended = secrets.token_urlsafe(16), asyncio.Event()
            keeping = self._keep(session, peer, ended, seconds, resources.pop_all())
            self._open[session] = ended, asyncio.create_task(keeping)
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
        self,
        session: str,
        peer: RTCPeerConnection,
        ended: asyncio.Event,
        seconds: float | None,
        resources: AsyncExitStack,
    ) -> None:
        @peer.on("connectionstatechange")
        def notice_loss() -> None:
            if peer.connectionState in ("failed", "closed"):
                ended.set()

        async with resources:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(ended.wait(), CONNECT_SECONDS)
                    if peer.connectionState == "connected":
                        await ended.wait()
            del self._open[session]

    async def _answer(self, peer: RTCPeerConnection, offer: str, arrived_at: str) -> None:
        network, addresses = self.network, [arrived_at]
        if is_loopback(arrived_at) and network.proxied:
            addresses = host_addresses() or addresses
        lines = [line for line in offer.splitlines(keepends=True) if self._is_heeded(line)]
        if sum(line.startswith("m=") for line in lines) > MOST_MEDIA:
            raise GlosscastError(f"an offer can have {MOST_MEDIA} media sections")
        try:
            (video,) = peer.getTransceivers()
            await peer.setRemoteDescription(RTCSessionDescription("".join(lines), "offer"))
            if video.mid is None:
                raise ValueError("it has no video")
            if peer.sctp:
                raise ValueError("it has a data channel")
            for each in peer.getTransceivers():
                await listen_on(each.sender, addresses, network.ports, network.public_address)
            await peer.setLocalDescription(await peer.createAnswer())
            if video.currentDirection != "sendonly":
                raise ValueError("this one cannot")
        except GlosscastError:
            raise
        except Exception as error:  # aiortc's SDP parser raises whatever it trips over
            raise GlosscastError(
                f"the offer must be SDP that receives H.264 video: {error}"
            ) from error

    def _is_heeded(self, line: str) -> bool:
        """The viewer's checks reveal its address, so the server need not send where it is told.

        Only to open its own NAT does it do so, and then only to public addresses.
        """
        if line.startswith("a=candidate:") and self.network.stun:
            with suppress(ValueError, IndexError):
                address = ipaddress.ip_address(line.split()[4])
                return address.is_global and not address.is_multicast
        return not line.startswith(("a=candidate:", "a=end-of-candidates"))


def _add(track: PacketTrack, peer: RTCPeerConnection) -> RTCRtpSender:
    transceiver = peer.addTransceiver(track, "sendonly")
    codecs = RTCRtpSender.getCapabilities("video").codecs
    transceiver.setCodecPreferences(
        [codec for codec in codecs if codec.mimeType in ("video/H264", "video/rtx")]
    )
    return transceiver.sender
