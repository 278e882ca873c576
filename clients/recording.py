"""Saves a channel's video as it comes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import av

from clients.address import Address, ClientError
from clients.video import Muxer, pictures

# In fragments, so that a recording that is cut short still plays.
OPTIONS = {"movflags": "frag_keyframe+delay_moov+default_base_moof", "flush_packets": "1"}


@asynccontextmanager
async def recording(address: Address, path: Path) -> AsyncIterator[asyncio.Task[None]]:
    """Has the first frame before the block starts. Yields a task that fails if the video does."""
    if path.suffix.lower() != ".mp4":
        raise ClientError(f"a recording is an .mp4 file, unlike {path}", "bad_request")
    async with aclosing(pictures(address)) as received:
        first = await anext(received)
        path.parent.mkdir(parents=True, exist_ok=True)
        # A live recording cannot be made again, so none is written over.
        with path.open("xb") as file, av.open(file, "w", "mp4", OPTIONS) as container:
            muxer = Muxer(container, first)
            muxer.write(first)

            async def write() -> None:
                async for picture in received:
                    muxer.write(picture)

            writing = asyncio.create_task(write())
            try:
                yield writing
            finally:
                writing.cancel()
                with suppress(asyncio.CancelledError):
                    await writing
