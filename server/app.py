"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from importlib.resources import files
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from engine.channel import Channel
from engine.errors import GlosscastError, LimitError
from engine.live import Engine
from server.access import SameOrigin
from server.channels import Channels
from server.gloss_socket import GlossSocket, error_reply, send
from server.metrics import EngineMetrics
from server.whep import Sessions

VIEWER = str(files("clients") / "viewer")
MOST_OFFER_BYTES = 64 * 1024
PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'"


class Service:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.channels = engine, Channels(engine)
        self.sessions = Sessions(self.channels)

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        async with self.engine:
            yield
            await self.sessions.close_all()

    async def page(self, request: Request) -> Response:
        return FileResponse(
            f"{VIEWER}/index.html", headers={"Content-Security-Policy": PAGE_POLICY}
        )

    async def health(self, request: Request) -> Response:
        degraded = [
            name for name, channel in self.engine.channels.items() if channel.status.degraded
        ]
        status = "stopped" if not self.engine.running else "degraded" if degraded else "ok"
        report = {"status": status, "runtime": self.engine.runtime.name, "degraded": degraded}
        return JSONResponse(report, 200 if self.engine.running else 503)

    async def metrics(self, request: Request) -> Response:
        return Response(generate_latest(EngineMetrics(self.engine)), media_type=CONTENT_TYPE_LATEST)

    async def lexicons(self, request: Request) -> Response:
        return JSONResponse([lexicon.describe() for lexicon in self.engine.lexicons.values()])

    async def lexicon(self, request: Request) -> Response:
        if not (lexicon := self.engine.lexicons.get(request.path_params["name"])):
            raise HTTPException(404, f"the loaded lexicons are {', '.join(self.engine.lexicons)}")
        entries = [entry.describe() for entry in lexicon.entries]
        return JSONResponse(lexicon.describe() | {"entries": entries, "pointing": lexicon.pointing})

    async def signers(self, request: Request) -> Response:
        return JSONResponse(self.engine.describe_signers())

    async def offer(self, request: Request) -> Response:
        if request.headers.get("content-type", "").partition(";")[0].strip() != "application/sdp":
            raise HTTPException(415, "send the offer as application/sdp")
        session, answer = await self.sessions.open(
            request, (await request.body()).decode(errors="replace")
        )
        location = request.app.url_path_for(
            "hang_up", name=quote(request.path_params["name"]), session=session
        )
        return Response(answer, 201, {"Location": location}, "application/sdp")

    async def hang_up(self, request: Request) -> Response:
        if not await self.sessions.close(request.path_params["session"]):
            raise HTTPException(404, "there is no such session")
        return Response()

    async def glosses(self, socket: WebSocket) -> None:
        await self._with_channel(socket, lambda channel: GlossSocket(socket, channel).serve())

    async def video(self, socket: WebSocket) -> None:
        await self._with_channel(socket, lambda channel: _send_video(socket, channel))

    async def _with_channel(
        self, socket: WebSocket, serve: Callable[[Channel], Awaitable[None]]
    ) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            try:
                with self.channels.used_by(socket) as channel:
                    await serve(channel)
            except GlosscastError as error:
                await send(socket, error_reply(error))
                await socket.close(1008)


async def _send_video(socket: WebSocket, channel: Channel) -> None:
    """For browsers that WebRTC cannot reach. A message is a keyframe flag, then one frame."""

    async def pump() -> None:
        async with aclosing(channel.packets()) as packets:
            async for packet in packets:
                await socket.send_bytes(bytes([packet.is_keyframe]) + bytes(packet))

    tasks = [asyncio.create_task(pump()), asyncio.create_task(socket.receive())]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 503 if isinstance(error, LimitError) else 400)


def create_app(engine: Engine) -> Starlette:
    """The app starts and stops the engine."""
    service = Service(engine)
    routes = [
        Route("/", service.page),
        Mount("/viewer", StaticFiles(directory=VIEWER)),
        Route("/healthz", service.health),
        Route("/metrics", service.metrics),
        Route("/v1/lexicons", service.lexicons),
        Route("/v1/lexicons/{name}", service.lexicon),
        Route("/v1/signers", service.signers),
        WebSocketRoute("/v1/channels/{name}", service.glosses),
        WebSocketRoute("/v1/channels/{name}/video", service.video),
        Route(
            "/v1/channels/{name}/whep",
            service.offer,
            methods=["POST"],
            max_body_size=MOST_OFFER_BYTES,
        ),
        Route("/v1/channels/{name}/whep/{session}", service.hang_up, methods=["DELETE"]),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(SameOrigin)],
        exception_handlers={GlosscastError: _refuse},
        lifespan=service.lifespan,
    )
