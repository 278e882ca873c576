"""The door: checks Host, Origin and token before any route sees a request."""

import ipaddress
from dataclasses import dataclass, field
from urllib.parse import SplitResult, unquote, urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from engine.errors import ForbiddenError, GlosscastError
from server.replies import error_reply
from server.tokens import Rights, Tokens

STATUSES = {
    "unauthorised": 401,
    "forbidden": 403,
    "limit": 429,
    "unavailable": 503,
    "internal": 500,
}
PAGES = ("/", "/obs", "/healthz", "/v1/schema")
# A browser cannot set a websocket's headers, and a token in the address would be in proxies' logs.
SUBPROTOCOL, TOKEN_PROTOCOL = "glosscast", "token."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refusal(error: GlosscastError) -> Response:
    status = STATUSES.get(error.code, 400)
    # So that an embedding page can tell when its token has expired.
    headers = (
        {"WWW-Authenticate": "Bearer", "Access-Control-Allow-Origin": "*"} if status == 401 else {}
    )
    return JSONResponse(error_reply(error).model_dump(exclude_none=True), status, headers)


def read_url(text: str) -> SplitResult:
    """As a browser would write it in an Origin header."""
    try:
        url = urlsplit(text.strip().rstrip("/"))
        usual = {"http": 80, "https": 443}[url.scheme]
        if url.hostname and not (url.query or url.fragment or url.username):
            netloc = url.netloc.rpartition(":")[0] if url.port == usual else url.netloc
            return url._replace(netloc=netloc.lower())
    except (KeyError, ValueError):
        pass
    raise GlosscastError(f"{text} is not an address like https://example.org")


@dataclass(frozen=True)
class Access:
    tokens: Tokens = field(default_factory=Tokens)
    public_url: SplitResult | None = None
    origins: tuple[SplitResult, ...] = ()  # whose pages are trusted like the server's own

    def check_host(self, connection: HTTPConnection) -> None:
        host = connection.headers.get("host", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            raise ForbiddenError("the Host header is malformed") from None
        if not self.tokens.sign and {"forwarded", "x-forwarded-for"} & {*connection.headers}:
            raise ForbiddenError("behind a proxy, start the server with --token and --public-url")
        if is_loopback(name) or (self.public_url and name == self.public_url.hostname):
            return
        # A page elsewhere can point its own name at this machine, and would be its own origin.
        if is_loopback(connection.scope["server"][0]):
            raise ForbiddenError("on loopback, only localhost and the --public-url are answered")
        if self.public_url and name != connection.scope["server"][0]:
            raise ForbiddenError("the Host header does not match the --public-url")

    def trusts_origin(self, connection: HTTPConnection) -> bool:
        if (origin := connection.headers.get("origin")) is None:
            return True
        host = connection.headers.get("host", "")
        trusted = [f"http://{host}", f"https://{host}"] + [
            f"{url.scheme}://{url.netloc}" for url in (self.public_url, *self.origins) if url
        ]
        return origin.lower() in map(str.lower, trusted)

    def admit(self, connection: HTTPConnection, path: str) -> Rights | None:
        """None for what needs no rights."""
        self.check_host(connection)
        # Any page may load the element's scripts, and ask whether it may go on to show a token.
        asking = connection.scope.get("method") == "OPTIONS"
        if path.startswith("/viewer/") or (asking and self.tokens.sign):
            return None
        rights = None if path in PAGES else self.tokens.rights(_token_of(connection))
        # A token that expires is made for a page elsewhere.
        if not self.trusts_origin(connection) and not (rights and rights.expires):
            raise ForbiddenError("pages of other origins need a watch token or --allow-origin")
        return rights


def _token_of(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    for protocol in connection.scope.get("subprotocols", ()):
        if protocol.startswith(TOKEN_PROTOCOL):
            return unquote(protocol.removeprefix(TOKEN_PROTOCOL))
    return connection.query_params.get("token", "")


class Door:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._prefix = access.public_url.path if access.public_url else ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler, path = self._app, scope.get("path", "")
        if scope["type"] != "lifespan":
            # A proxy may have taken the prefix off, or left it on.
            if path == self._prefix:
                handler = RedirectResponse(f"{path}/?{scope['query_string'].decode()}".rstrip("?"))
            elif path.startswith(f"{self._prefix}/"):
                path = path.removeprefix(self._prefix)
            scope.update(root_path=self._prefix, path=self._prefix + path)
            try:
                if handler is self._app:
                    scope["auth"] = self._access.admit(HTTPConnection(scope), path)
            except GlosscastError as error:
                handler = refusal(error)
        await handler(scope, receive, send)
