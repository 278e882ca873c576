"""Keeps other web pages from driving, or watching, this server."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refusal(headers: Headers, arrived_at: str) -> str | None:
    host = headers.get("host", "").lower()
    try:
        name, origin = (
            urlsplit(f"//{host}").hostname or "",
            urlsplit(headers.get("origin", f"//{host}")),
        )
    except ValueError:
        return "the Host or Origin header is malformed"
    # A page elsewhere can point its own name at 127.0.0.1, and would then be its own origin.
    if is_loopback(arrived_at) and not is_loopback(name):
        return "on loopback, this server answers only to localhost and loopback addresses"
    if origin.netloc.lower() != host:
        return "requests from other web origins are refused"
    return None


class SameOrigin:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self.app
        if scope["type"] != "lifespan" and (
            reason := refusal(Headers(scope=scope), scope["server"][0])
        ):
            handler = (
                PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose(1008)
            )
        await handler(scope, receive, send)
