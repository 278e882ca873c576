"""Every use of aiortc's and aioice's private names. pyproject.toml bounds their versions."""

from collections.abc import Callable

from aiortc import RTCRtpSender


def on_keyframe_request(sender: RTCRtpSender, callback: Callable[[], None]) -> None:
    """aiortc would tell only its own encoder, which a track of packets bypasses."""
    sender._send_keyframe = callback  # type: ignore[method-assign]


async def listen_only_on(sender: RTCRtpSender, address: str) -> None:
    """aioice would open a port on every address but loopback."""
    connection = sender.transport.transport._connection
    connection._local_candidates_start = True
    connection._local_candidates += await connection.get_component_candidates(1, [address])
    connection._local_candidates_end = True
