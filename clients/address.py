"""Where a channel is, and how to be let in."""

import json
import os
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Self
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from clients.messages import Error, TokenRequest

DEFAULT_URL = "http://127.0.0.1:8000"
TOKEN_VARIABLE = "GLOSSCAST_TOKEN"


class ClientError(Exception):
    def __init__(self, message: str, code: str = "connection") -> None:
        super().__init__(message)
        self.code = code
        self.suggestions: list[str] = []

    @classmethod
    def of(cls, reply: Error) -> Self:
        error = cls(reply.message, reply.code)
        error.suggestions = reply.suggestions
        return error


class ConnectionLostError(ClientError):
    """Nothing more can be sent."""


@dataclass(frozen=True)
class Address:
    url: str = DEFAULT_URL
    channel: str = "main"
    token: str | None = field(default=None, repr=False)
    lexicon: str | None = None
    signer: str | None = None
    background: str | None = None

    @asynccontextmanager
    async def socket(self, suffix: str = "") -> AsyncIterator[ClientConnection]:
        cast = {key: getattr(self, key) for key in ("lexicon", "signer", "background")}
        query = urlencode({key: value for key, value in cast.items() if value})
        try:
            url = self._route(f"channels/{quote(self.channel, safe='')}{suffix}?{query}")
            socket = await connect(
                url.replace("http", "ws", 1) if url.startswith("http") else url,
                additional_headers=self._headers(),
                proxy=None,
                max_size=None,
                # Behind unread video, the server's goodbye would never be seen.
                close_timeout=0.2 if suffix else 10,
            )
        except InvalidStatus as error:
            raise self._refusal(error.response.status_code, error.response.body) from error
        except (OSError, ValueError, WebSocketException) as error:
            raise self._silence(error) from error
        async with socket:
            yield socket

    def watch_token(self, seconds: int = 3600) -> str:
        """A token for a page: it can only watch this channel, and expires."""
        body = json.dumps(dict(TokenRequest.model_construct(channel=self.channel, seconds=seconds)))
        try:
            request = urllib.request.Request(self._route("tokens"), body.encode(), self._headers())
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(request, timeout=10) as response:
                return json.load(response)["token"]
        except HTTPError as error:
            raise self._refusal(error.code, error.read()) from error
        except (OSError, ValueError) as error:
            raise self._silence(error) from error

    def _route(self, path: str) -> str:
        parts = urlsplit(self.url if "://" in self.url else f"http://{self.url}")
        return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/v1/{path}"

    def _headers(self) -> dict[str, str]:
        token = self.token or os.environ.get(TOKEN_VARIABLE)
        return {"Authorization": f"Bearer {token.strip()}"} if token else {}

    def _refusal(self, status: int, body: bytes | bytearray) -> ClientError:
        try:
            return ClientError.of(Error.model_validate_json(body))
        except ValueError:
            return self._silence(f"HTTP {status}")

    def _silence(self, cause: object) -> ClientError:
        return ClientError(f"no answer from a Glosscast server at {self.url}: {cause}")
