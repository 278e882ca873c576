"""Hands each item to any number of readers, none of whom can hold up the rest."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Feed(Generic[Item]):
    def __init__(
        self,
        backlog: int,
        can_start: Callable[[Item], bool] = lambda item: True,
    ) -> None:
        """A reader more than `backlog` behind starts again, at an item that `can_start` allows."""
        self._backlog, self._can_start = backlog, can_start
        self._readers: dict[asyncio.Queue[Item | None], bool] = {}  # whether each has started
        self._asking: set[asyncio.Queue[Item | None]] = set()
        self._closed = False

    def __len__(self) -> int:
        return len(self._readers)

    @property
    def reader_is_waiting(self) -> bool:
        """For an item to start at. One that has stopped reading does not count."""
        return not all(self._readers[queue] for queue in self._asking)

    def publish(self, item: Item) -> None:
        for queue in self._readers:
            if queue.qsize() >= self._backlog:
                while not queue.empty():
                    queue.get_nowait()
                self._readers[queue] = False
            if self._readers[queue] or self._can_start(item):
                self._readers[queue] = True
                queue.put_nowait(item)

    def close(self) -> None:
        self._closed = True
        for queue in self._readers:
            queue.put_nowait(None)

    async def read(self, present: Callable[[], Item] | None = None) -> AsyncGenerator[Item, None]:
        """`present` gives an item to begin with."""
        if self._closed:
            return
        queue: asyncio.Queue[Item | None] = asyncio.Queue()
        self._readers[queue] = False
        if present:
            queue.put_nowait(present())
        try:
            while True:
                self._asking.add(queue)
                if (item := await queue.get()) is None:
                    return
                self._asking.remove(queue)
                yield item
        finally:
            self._asking.discard(queue)
            del self._readers[queue]
