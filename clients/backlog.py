"""Keeps a socket read while its reader is busy. An unread one misses pings, and is closed."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeVar

Item = TypeVar("Item")

MOST_WAITING = 300  # ten seconds of video


async def read_ahead(
    source: AsyncGenerator[Item, None], can_start: Callable[[Item], bool] = lambda item: True
) -> AsyncGenerator[Item, None]:
    """A reader that is too far behind starts again, at an item that `can_start` allows."""
    waiting: deque[Item] = deque()
    news = asyncio.Event()

    async def receive() -> None:
        async with aclosing(source):
            async for item in source:
                if len(waiting) >= MOST_WAITING and can_start(item):
                    waiting.clear()
                waiting.append(item)
                news.set()

    receiving = asyncio.create_task(receive())
    receiving.add_done_callback(lambda _: news.set())
    try:
        while waiting or not receiving.done():
            if waiting:
                yield waiting.popleft()
                # A reader that never awaits would otherwise keep `receive` from running.
                await asyncio.sleep(0)
            else:
                news.clear()
                await news.wait()
        await receiving
    finally:
        receiving.cancel()
        await asyncio.gather(receiving, return_exceptions=True)
