"""Every use of aiortc's and aioice's private names. pyproject.toml bounds their versions."""

import asyncio
import errno
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from aioice import Candidate, ice
from aioice.candidate import candidate_foundation, candidate_priority
from aiortc import RTCRtpParameters, RTCRtpSender, codecs, rtcrtpsender, rtp
from aiortc.rtcrtpparameters import RTCRtpHeaderExtensionParameters

from engine.errors import LimitError

STUN_SECONDS = 2
# More lost packets than this are better replaced by a keyframe than sent again.
MOST_RESENT = 24
PLAYOUT_DELAY = "http://www.webrtc.org/experiments/rtp-hdrext/playout-delay"
NONE_TO_150_MS = (15).to_bytes(3)  # the least and the most, in 12 bits of 10 ms each


class _VideoClock(rtcrtpsender.RtpTimeline):
    """RTP timestamps without a random origin, so that a viewer can match events to frames."""

    def timestamp(self, encoder_timestamp: int) -> int:
        return encoder_timestamp % 2**32


class _WithPlayoutDelay(rtp.HeaderExtensionsMap):
    """Asks for each frame to be shown as it comes. Chromium would hold it for 30 ms or more."""

    _ids: Sequence[int] = ()

    def configure(self, parameters: RTCRtpParameters) -> None:
        super().configure(parameters)
        self._ids = [each.id for each in parameters.headerExtensions if each.uri == PLAYOUT_DELAY]

    def set(self, values: rtp.HeaderExtensions) -> tuple[int, bytes]:
        others = rtp.unpack_header_extensions(*super().set(values))
        return rtp.pack_header_extensions(others + [(id, NONE_TO_150_MS) for id in self._ids])


rtcrtpsender.RtpTimeline = _VideoClock  # type: ignore[misc]
rtp.HeaderExtensionsMap = _WithPlayoutDelay  # type: ignore[misc]
codecs.HEADER_EXTENSIONS["video"].append(RTCRtpHeaderExtensionParameters(12, PLAYOUT_DELAY))


def on_keyframe_request(sender: RTCRtpSender, callback: Callable[[], None]) -> None:
    """aiortc would tell only its own encoder, which a track of packets bypasses."""
    handle = sender._handle_rtcp_packet

    async def notice_long_loss(packet: Any) -> None:
        # Chromium would wait 3 s for packets that are no longer kept.
        if isinstance(packet, rtp.RtcpRtpfbPacket) and len(packet.lost) > MOST_RESENT:
            callback()
        await handle(packet)

    sender._send_keyframe = callback  # type: ignore[method-assign]
    sender._handle_rtcp_packet = notice_long_loss  # type: ignore[method-assign]


async def listen_on(
    sender: RTCRtpSender,
    addresses: Sequence[str],
    ports: range = range(1),
    public_address: str | None = None,
) -> None:
    """aioice would open any port, on every address but loopback."""
    connection = sender.transport.transport._connection
    if connection._local_candidates_start:
        return
    connection._local_candidates_start = True
    for address in addresses:
        protocol = await _bind(connection, address, ports)
        port = protocol.transport.get_extra_info("sockname")[1]
        protocol.local_candidate = _candidate("host", address, port)
        connection._protocols.append(protocol)
        connection._local_candidates.append(protocol.local_candidate)
        if public_address and (":" in public_address) == (":" in address):
            connection._local_candidates.append(_candidate("srflx", public_address, port, address))
    if connection.stun_server:
        await asyncio.gather(*(_reflect(connection, each) for each in connection._protocols))
    connection._local_candidates_end = True


def host_addresses() -> list[str]:
    return ice.get_host_addresses(use_ipv4=True, use_ipv6=True)


async def _bind(connection: ice.Connection, address: str, ports: range) -> ice.StunProtocol:
    for port in ports:
        try:
            _, protocol = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: ice.StunProtocol(connection), local_addr=(address, port)
            )
            return protocol
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise LimitError(f"the UDP ports {ports[0]} to {ports[-1]} are all in use")


async def _reflect(connection: ice.Connection, protocol: ice.StunProtocol) -> None:
    assert connection.stun_server
    # Without an answer from the STUN server, the other candidates may still do.
    with suppress(Exception):
        async with asyncio.timeout(STUN_SECONDS):
            candidate, _ = await ice.server_reflexive_candidate(protocol, connection.stun_server)
        connection._local_candidates.append(candidate)


def _candidate(kind: str, host: str, port: int, base: str | None = None) -> Candidate:
    return Candidate(
        foundation=candidate_foundation(kind, "udp", base or host),
        component=1,
        transport="udp",
        priority=candidate_priority(1, kind),
        host=host,
        port=port,
        type=kind,
        related_address=base,
        related_port=port if base else None,
    )
