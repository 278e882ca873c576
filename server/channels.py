"""Lends channels to connections, and reclaims those that nobody uses."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from engine.casting import MAIN, Cast, check_channel_name
from engine.errors import LimitError, UnavailableError
from server.channel import Channel
from server.limits import Limits
from server.workers.pool import Pool

WATCHERS_SHARE = 0.8
STOPPING = "the server is stopping"


class Channels:
    def __init__(self, pool: Pool, limits: Limits) -> None:
        self._pool, self.limits = pool, limits
        self.open: dict[str, Channel] = {}
        self.draining = False

    def start(self) -> None:
        main = self._get(MAIN, Cast())
        main.chosen = main.cast

    @contextmanager
    def used(self, name: str, wanted: Cast, may_sign: bool = True) -> Iterator[Channel]:
        if self.draining:
            raise UnavailableError(STOPPING)
        # Watchers cannot use up what a sender needs.
        share = 1 if may_sign else WATCHERS_SHARE
        connections, channels = (
            int(share * n) for n in (self.limits.connections, self.limits.channels)
        )
        if sum(channel.users for channel in self.open.values()) >= connections:
            raise LimitError(f"there can be {connections} connections")
        if name not in self.open and len(self.open) >= channels:
            raise LimitError(f"there can be {channels} channels")
        channel = self._get(name, wanted)
        channel.users += 1
        try:
            yield channel
        finally:
            channel.users -= 1
            self._reclaim(name)

    @contextmanager
    def watched(self, name: str, wanted: Cast, may_sign: bool = True) -> Iterator[Channel]:
        if sum(channel.viewers for channel in self.open.values()) >= self.limits.viewers:
            raise LimitError(f"there can be {self.limits.viewers} viewers")
        with self.used(name, wanted, may_sign) as channel, channel.watched():
            yield channel

    async def drain(self, seconds: float, also_busy: Callable[[], bool]) -> None:
        """Takes nothing new, and gives what is queued that long to be signed."""
        self.draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while also_busy() or any(channel.busy for channel in self.open.values()):
                    await asyncio.sleep(0.05)
        for channel in list(self.open.values()):
            channel.abandon(UnavailableError.code, STOPPING)

    def _get(self, name: str, wanted: Cast) -> Channel:
        cast = self._pool.catalogue.repertoire.cast(wanted)
        if name not in self.open:
            check_channel_name(name)
            self.open[name] = Channel(name, cast, self._pool, partial(self._reclaim, name))
        channel = self.open[name]
        # A screen that connects before its sender must not decide what the sender can choose.
        chosen = channel.chosen.filled_from(wanted)
        if chosen != channel.chosen and chosen.satisfies(wanted):
            channel.recast(self._pool.catalogue.repertoire.cast(chosen))
            channel.chosen = chosen
        channel.cast.require(wanted, name)
        return channel

    def _reclaim(self, name: str) -> None:
        if name != MAIN and not (self.open[name].users or self.open[name].busy):
            self.open.pop(name).close()
