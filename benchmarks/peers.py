"""Viewers and senders that cost little, so that one machine can hold a crowd and its server."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

import httpx
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription

from clients.address import Address
from clients.client import connect
from clients.video import pictures
from engine.bundle import open_bundle
from engine.lexicon import Lexicon
from server.webrtc.aiortc_private import listen_on

MARKER = 0x80  # in RTP's second byte, on a frame's last packet


@cache
def glosses_of(lexicon: str) -> list[str]:
    entries = Lexicon(open_bundle("lexicon", lexicon)).entries
    return [entry.gloss for entry in entries if not entry.sensitive]


@asynccontextmanager
async def whep_peer(url: str, hang_up: bool = True) -> AsyncIterator[RTCPeerConnection]:
    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    try:
        await listen_on(peer.addTransceiver("video", "recvonly").sender, ["127.0.0.1"])
        await peer.setLocalDescription(await peer.createOffer())
        async with httpx.AsyncClient(trust_env=False, verify=False) as http:
            # A kept connection could be timing out just as the viewer hangs up.
            headers = {"Content-Type": "application/sdp", "Connection": "close"}
            response = await http.post(url, content=peer.localDescription.sdp, headers=headers)
            answer = RTCSessionDescription(response.raise_for_status().text, "answer")
            await peer.setRemoteDescription(answer)
            yield peer
            if hang_up:
                await http.delete(response.url.join(response.headers["Location"]))
    finally:
        await peer.close()


@asynccontextmanager
async def counting_viewer(
    server: str, channel: str = "main", hang_up: bool = True
) -> AsyncIterator[list[float]]:
    """A WebRTC viewer that decrypts and does not decode. Yields when each frame arrived."""
    arrivals: list[float] = []

    async def count(data: bytes, arrival_time_ms: int) -> None:
        if data[1] & MARKER:
            arrivals.append(time.monotonic())

    async with whep_peer(f"{server}/v1/channels/{channel}/whep", hang_up) as peer:
        peer.getReceivers()[0].transport._handle_rtp_data = count  # type: ignore[method-assign]
        yield arrivals


@asynccontextmanager
async def websocket_viewer(server: str, channel: str = "main") -> AsyncIterator[list[float]]:
    arrivals: list[float] = []

    async def count() -> None:
        async for _ in pictures(Address(server, channel)):
            arrivals.append(time.monotonic())

    counting = asyncio.create_task(count())
    yield arrivals
    counting.cancel()


async def keep_signing(server: str, channel: str = "main", lexicon: str = "ase") -> None:
    chooser = random.Random(channel)
    async with connect(server, channel) as client:
        request = None
        while True:
            following = await client.sign(chooser.choices(glosses_of(lexicon), k=3))
            await (request.wait() if request else asyncio.sleep(0))
            request = following
