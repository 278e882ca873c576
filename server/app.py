"""The HTTP routes."""

from functools import partial
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from clients.messages import MOST_BYTES, Error, Render, TokenRequest, explain, json_schema
from engine.casting import check_channel_name
from engine.errors import GlosscastError, UnavailableError
from server.access import STATUSES, Access, Door, refusal
from server.channels import STOPPING, Channels
from server.downloads import MEDIA_TYPES, Downloads
from server.sockets import Sockets, asked_for
from server.webrtc.whep import Sessions
from server.workers.pool import Pool

VIEWER = str(files("clients") / "viewer")
MOST_OFFER_BYTES = 64 * 1024
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'",
    "Referrer-Policy": "no-referrer",
}

Body = TypeVar("Body", bound=BaseModel)


class Routes:
    def __init__(
        self,
        pool: Pool,
        channels: Channels,
        sessions: Sessions,
        downloads: Downloads,
        access: Access,
    ) -> None:
        self._pool, self._channels, self._sessions, self._access = pool, channels, sessions, access
        self._downloads = downloads

    async def viewer(self, request: Request) -> Response:
        return FileResponse(f"{VIEWER}/index.html", headers=PAGE_HEADERS)

    async def obs(self, request: Request) -> Response:
        return FileResponse(f"{VIEWER}/obs.html", headers=PAGE_HEADERS)

    async def health(self, request: Request) -> Response:
        if self._channels.draining or not self._pool.workers:
            status = "draining" if self._channels.draining else "restarting"
        else:
            slow = any(channel.status.degraded for channel in self._channels.open.values())
            status = "degraded" if slow else "ok"
        report = {"status": status, "runtime": self._pool.catalogue.runtime}
        return JSONResponse(report, 200 if status in ("ok", "degraded") else 503)

    async def metrics(self, request: Request) -> Response:
        request.auth.require_channel(None)
        channels = ((c.name, c.viewers, c.status) for c in self._channels.open.values())
        page = self._pool.metrics.page(self._pool.workers, channels)
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    async def schema(self, request: Request) -> Response:
        return JSONResponse(json_schema())

    async def rights(self, request: Request) -> Response:
        ice_servers = self._sessions.network.ice_servers()
        return JSONResponse(vars(request.auth) | {"ice_servers": ice_servers})

    async def token(self, request: Request) -> Response:
        request.auth.require_sign()
        wanted = await _read(request, TokenRequest)
        check_channel_name(wanted.channel)
        return JSONResponse(self._access.tokens.issue(wanted.channel, wanted.seconds), 201)

    async def lexicons(self, request: Request) -> Response:
        request.auth.require_channel(None)
        return JSONResponse([_summary(each) for each in self._pool.catalogue.lexicons.values()])

    async def lexicon(self, request: Request) -> Response:
        request.auth.require_channel(None)
        return JSONResponse(self._lexicon(request))

    async def reload(self, request: Request) -> Response:
        request.auth.require_sign()
        await self._pool.reload(self._lexicon(request)["name"])
        return JSONResponse(_summary(self._lexicon(request)))

    async def signers(self, request: Request) -> Response:
        request.auth.require_channel(None)
        return JSONResponse(self._pool.catalogue.signers)

    async def backgrounds(self, request: Request) -> Response:
        request.auth.require_channel(None)
        return JSONResponse(
            [{"name": name} for name in self._pool.catalogue.repertoire.backgrounds]
        )

    async def render(self, request: Request) -> Response:
        request.auth.require_sign()
        if self._channels.draining:
            raise UnavailableError(STOPPING)
        phrase = await _read(request, Render)
        if isinstance(made := await self._downloads.render(phrase), Error):
            return JSONResponse(made.model_dump(exclude_none=True), STATUSES.get(made.code, 400))
        return Response(made, media_type=MEDIA_TYPES[phrase.format])

    async def offer(self, request: Request) -> Response:
        if request.headers.get("content-type", "").partition(";")[0].strip() != "application/sdp":
            raise HTTPException(415, "send the offer as application/sdp")
        name, wanted, may_sign = asked_for(request)
        session, answer = await self._sessions.open(
            self._channels.watched(name, wanted, may_sign),
            (await request.body()).decode(errors="replace"),
            request.scope["server"][0],
            request.auth.seconds_left,
        )
        location = f"{request.scope['root_path']}/v1/channels/{quote(name)}/whep/{session}"
        response = Response(answer, 201, {"Location": location}, "application/sdp")
        for server in self._sessions.network.ice_servers():
            details = "".join(
                f'; {key}="{value}"' for key, value in server.items() if key != "urls"
            )
            response.headers.append("Link", f'<{server["urls"]}>; rel="ice-server"{details}')
        return response

    async def hang_up(self, request: Request) -> Response:
        if not await self._sessions.close(request.path_params["session"]):
            raise HTTPException(404, "there is no such session")
        return Response()

    def _lexicon(self, request: Request) -> dict[str, Any]:
        lexicons = self._pool.catalogue.lexicons
        if request.path_params["name"] not in lexicons:
            raise HTTPException(404, f"the loaded lexicons are {', '.join(lexicons)}")
        return lexicons[request.path_params["name"]]


def _summary(lexicon: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in lexicon.items() if key not in ("entries", "pointing")}


async def _read(request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.body() or b"{}")
    except ValidationError as error:
        raise GlosscastError(explain(error)) from None


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, GlosscastError)
    return refusal(error)


def create_app(
    pool: Pool, channels: Channels, sessions: Sessions, downloads: Downloads, access: Access
) -> Starlette:
    routes, sockets = Routes(pool, channels, sessions, downloads, access), Sockets(channels)
    post = partial(Route, methods=["POST"], max_body_size=MOST_BYTES)
    # The door decides who gets an answer at all, so those who do may read it.
    cors = Middleware(
        CORSMiddleware,
        allow_origins=["*"],
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["Authorization", "Content-Type"],
        expose_headers=["Location", "Link"],
    )
    return Starlette(
        routes=[
            Route("/", routes.viewer),
            Route("/obs", routes.obs),
            Mount("/viewer", StaticFiles(directory=VIEWER)),
            Route("/healthz", routes.health),
            Route("/metrics", routes.metrics),
            Route("/v1/schema", routes.schema),
            Route("/v1/rights", routes.rights),
            post("/v1/tokens", routes.token),
            Route("/v1/lexicons", routes.lexicons),
            Route("/v1/lexicons/{name}", routes.lexicon),
            post("/v1/lexicons/{name}/reload", routes.reload),
            Route("/v1/signers", routes.signers),
            Route("/v1/backgrounds", routes.backgrounds),
            post("/v1/render", routes.render),
            WebSocketRoute("/v1/channels/{name}", sockets.glosses),
            WebSocketRoute("/v1/channels/{name}/video", sockets.video),
            post("/v1/channels/{name}/whep", routes.offer, max_body_size=MOST_OFFER_BYTES),
            Route("/v1/channels/{name}/whep/{session}", routes.hang_up, methods=["DELETE"]),
        ],
        middleware=[Middleware(Door, access), cors],
        exception_handlers={GlosscastError: _refuse},
    )
