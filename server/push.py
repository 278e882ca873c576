"""Pushes a channel to a streaming server, and keeps trying if that goes away."""

import asyncio
import logging
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing, contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

import av

from clients.messages import VIDEO_FPS
from clients.video import Muxer, Picture
from engine.casting import MAIN, Cast, check_channel_name
from engine.errors import GlosscastError
from server.channel import Channel

FORMATS = {"rtmp": "flv", "rtmps": "flv", "rtsp": "rtsp", "rtsps": "rtsp", "srt": "mpegts"}
SRT_PROGRAM = "srt-live-transmit"  # PyAV is built without SRT
RETRY_SECONDS = 2
SILENT_MICROSECONDS = "5000000"
OPTIONS = {
    "rtsp": {"rtsp_transport": "tcp", "timeout": SILENT_MICROSECONDS},
    "flv": {"rw_timeout": SILENT_MICROSECONDS, "flvflags": "no_duration_filesize"},
    "mpegts": {"flush_packets": "1"},
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Push:
    channel: str
    cast: Cast
    url: str = field(repr=False)  # it holds the stream's key

    @classmethod
    def read(cls, text: str) -> "Push":
        """URL, or CHANNEL=URL, in which the channel can have a query as in the routes."""
        before, _, rest = text.partition("://")
        channel, _, scheme = before.rpartition("=")
        name, _, query = (channel or MAIN).partition("?")
        try:
            host = urlsplit(f"//{rest}").hostname
        except ValueError:
            host = None
        if scheme not in FORMATS or not host:
            raise GlosscastError(f"--push takes [CHANNEL=]URL, for {', '.join(FORMATS)}")
        if scheme == "srt" and not shutil.which(SRT_PROGRAM):
            raise GlosscastError(
                f"pushing over SRT needs {SRT_PROGRAM}; Debian has it in srt-tools"
            )
        check_channel_name(name)
        try:
            return cls(name, Cast(**dict(parse_qsl(query))), f"{scheme}://{rest}")
        except TypeError:
            raise GlosscastError("a pushed channel takes lexicon, signer and background") from None

    def __str__(self) -> str:
        url = urlsplit(self.url)
        return f"{self.channel} to {url.scheme}://{url.hostname}"


async def keep_pushing(push: Push, channel: Channel) -> None:
    # Its own thread, so that a stalled peer holds up nothing else.
    thread, loop, complained = ThreadPoolExecutor(1), asyncio.get_running_loop(), False
    while True:
        stack = ExitStack()
        try:
            async with aclosing(channel.pictures()) as pictures:
                connecting = _connected(push.url, first := await anext(pictures))
                write = await loop.run_in_executor(thread, stack.enter_context, connecting)
                await loop.run_in_executor(thread, write, first)
                async for picture in pictures:
                    await loop.run_in_executor(thread, write, picture)
                    complained &= picture.number - first.number < 10 * VIDEO_FPS
        except (av.FFmpegError, OSError) as error:
            if not complained:
                # Not the whole error, which quotes the address.
                logger.warning(
                    "pushing %s failed, and will be tried again: %s", push, error.strerror
                )
            complained = True
        finally:
            thread.submit(stack.close)
        await asyncio.sleep(RETRY_SECONDS)


@contextmanager
def _connected(url: str, first: Picture) -> Iterator[Callable[[Picture], None]]:
    kind = FORMATS[urlsplit(url).scheme]
    with ExitStack() as stack:
        if kind == "mpegts":
            command = [SRT_PROGRAM, "-q", "-autoreconnect:no", "-chunk:1316", "file://con", url]
            relay = stack.enter_context(
                subprocess.Popen(command, 0, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
            )
            stack.callback(relay.kill)
            assert relay.stdin
            url = f"pipe:{relay.stdin.fileno()}"
        container = stack.enter_context(av.open(url, "w", kind, OPTIONS[kind]))
        yield Muxer(container, first).write
