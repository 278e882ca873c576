"""Lends channels to connections, and reclaims those that nobody uses."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import HTTPConnection

from engine.channel import Channel
from engine.live import MAIN, Engine


class Channels:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._users: Counter[Channel] = Counter()

    @contextmanager
    def used_by(self, connection: HTTPConnection) -> Iterator[Channel]:
        self._reclaim()
        query = connection.query_params
        channel = self._engine.channel(
            connection.path_params["name"], query.get("lexicon"), query.get("signer")
        )
        self._users[channel] += 1
        try:
            yield channel
        finally:
            self._users -= Counter([channel])
            self._reclaim()

    def _reclaim(self) -> None:
        for name, channel in list(self._engine.channels.items()):
            if name != MAIN and not channel.busy and channel not in self._users:
                self._engine.remove(name)
