"""The blocking client. It runs `clients.client` on a thread of its own."""

from collections.abc import AsyncGenerator, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, Unpack

from anyio.from_thread import BlockingPortal, start_blocking_portal

from clients import client
from clients.address import DEFAULT_URL
from clients.client import ChannelOptions, Ending, SignOptions
from clients.messages import GlossEvent, GlossItem, Status

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from clients.video import Frame

Item = TypeVar("Item")


class Request:
    def __init__(self, portal: BlockingPortal, request: client.Request) -> None:
        self._portal, self._request = portal, request
        self.id, self.plan = request.id, request.plan
        self.queue, self.delay = request.queue, request.delay

    def events(self) -> Generator[GlossEvent, None, None]:
        return _iterate(self._portal, self._request.events())

    def wait(self) -> Ending:
        return self._portal.call(self._request.wait)

    def cancel(self) -> None:
        self._portal.call(self._request.cancel)


class Client:
    def __init__(self, portal: BlockingPortal, inner: client.Client) -> None:
        self._portal, self._client, self.address = portal, inner, inner.address

    def sign(
        self, glosses: str | Sequence[str | GlossItem], **options: Unpack[SignOptions]
    ) -> Request:
        sign = partial(self._client.sign, glosses, **options)
        return Request(self._portal, self._portal.call(sign))

    def show(self, poses: "ArrayLike", interrupt: bool = False) -> Request:
        return Request(self._portal, self._portal.call(self._client.show, poses, interrupt))

    def statuses(self) -> Generator[Status, None, None]:
        return _iterate(self._portal, self._client.statuses())

    def frames(self) -> Generator["Frame", None, None]:
        return _iterate(self._portal, self._client.frames())

    def record(self, path: str | Path) -> AbstractContextManager[object]:
        return self._portal.wrap_async_context_manager(self._client.record(path))


@contextmanager
def connect(
    url: str = DEFAULT_URL, channel: str = "main", **options: Unpack[ChannelOptions]
) -> Iterator[Client]:
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(client.connect(url, channel, **options)) as inner,
    ):
        yield Client(portal, inner)


def _iterate(
    portal: BlockingPortal, items: AsyncGenerator[Item, None]
) -> Generator[Item, None, None]:
    async def next_item() -> Item | None:
        return await anext(items, None)

    try:
        while (item := portal.call(next_item)) is not None:
            yield item
    finally:
        # After the connection's block, the portal has closed it already.
        with suppress(RuntimeError):
            portal.call(items.aclose)
