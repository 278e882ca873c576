"""Sends glosses to a server."""

import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from clients.messages import REPLIES, Ended, Error, Reply, Sign

DEFAULT_URL = "http://127.0.0.1:8000"


class ClientError(Exception):
    def __init__(self, message: str, code: str = "connection") -> None:
        super().__init__(message)
        self.code = code


def channel_url(url: str, channel: str, **choices: str | None) -> str:
    parts = urlsplit(url if "://" in url else f"http://{url}")
    return parts._replace(
        scheme=parts.scheme.replace("http", "ws"),
        path=f"{parts.path.rstrip('/')}/v1/channels/{quote(channel, safe='')}",
        query=urlencode({key: value for key, value in choices.items() if value}),
    ).geturl()


async def say(
    glosses: str | list[Any],
    url: str = DEFAULT_URL,
    channel: str = "main",
    lexicon: str | None = None,
    **options: Any,
) -> AsyncIterator[Reply]:
    """Yields the replies up to `done` or `cancelled`. `options` are those of a `Sign`."""
    request = Sign(id=uuid.uuid4().hex, glosses=glosses, **options)
    try:
        async with connect(channel_url(url, channel, lexicon=lexicon), proxy=None) as socket:
            # A server that refuses the channel says why and closes, perhaps before this is sent.
            with suppress(ConnectionClosed):
                await socket.send(request.model_dump_json())
            while True:
                reply = REPLIES.validate_json(await socket.recv())
                if isinstance(reply, Error):
                    raise ClientError(reply.message, reply.code)
                yield reply
                if isinstance(reply, Ended):
                    return
    except (OSError, ValueError, WebSocketException) as error:
        raise ClientError(f"no answer from a Glosscast server at {url}: {error}") from error
