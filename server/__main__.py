"""`python -m server`"""

import socket
from typing import Annotated

import typer
import uvicorn

from clients.messages import MOST_BYTES
from engine.command_line import BackgroundOption, RuntimeOption, SizeOption, new_app, run
from engine.errors import GlosscastError
from engine.live import Engine
from engine.picture.camera import read_size
from engine.runtimes import RuntimeName
from server.access import is_loopback
from server.app import create_app

app = new_app()

Bundles = Annotated[list[str] | None, typer.Option(help="A built-in name or a folder. Repeatable.")]


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and sockets:
            host, port = sockets[0].getsockname()[:2]
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            print(f"Open http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)


@app.command()
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    lexicon: Bundles = None,
    signer: Bundles = None,
    size: SizeOption = "640x480",
    background: BackgroundOption = None,
    runtime: RuntimeOption = RuntimeName.AUTO,
) -> None:
    """Serve the viewer, the gloss websocket and the video."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise GlosscastError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    with listener:
        engine = Engine(
            lexicon or (), signer or (), runtime, size=read_size(size), background=background
        )
        print(
            f"Starting on the {engine.runtime.name} runtime. The first start compiles for a while.",
            flush=True,
        )
        if not is_loopback(host):
            print("Anyone who can reach this address can watch and sign.", flush=True)
        config = uvicorn.Config(
            create_app(engine),
            ws="websockets-sansio",
            ws_max_size=MOST_BYTES,
            ws_per_message_deflate=False,
            log_level="warning",
            timeout_graceful_shutdown=3,
        )
        Server(config).run([listener])


if __name__ == "__main__":
    run(app)
