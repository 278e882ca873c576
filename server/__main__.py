"""`python -m server`"""

import asyncio
import logging
import signal
import socket
import ssl
from pathlib import Path
from typing import Annotated

import typer

from engine.command_line import RayGpusOption, RayOption, RuntimeOption, SizeOption, new_app, run
from engine.errors import GlosscastError
from engine.picture.size import read_size
from engine.runtimes import RuntimeName
from server.limits import Limits
from server.workers.processes import Launcher, LocalLauncher

app = new_app()
Option = typer.Option
Bundles = Annotated[list[str] | None, Option(help="A built-in name or a folder. Repeatable.")]
Texts = list[str] | None
Limit = Annotated[int, Option(min=1)]


@app.command(context_settings={"auto_envvar_prefix": "GLOSSCAST"})
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    lexicon: Bundles = None,
    signer: Bundles = None,
    background: Annotated[Texts, Option(help="A colour, a picture, or chroma. Repeatable.")] = None,
    size: SizeOption = "640x480",
    runtime: RuntimeOption = RuntimeName.AUTO,
    workers: Annotated[int | None, Option(min=1, help="The most; by default one a core.")] = None,
    ray: RayOption = None,
    ray_gpus: RayGpusOption = 0,
    push: Annotated[Texts, Option(help="[CHANNEL=]URL, for RTMP, RTSP or SRT. Repeatable.")] = None,
    token: Annotated[str | None, Option(help="Gives every right. Needed beyond loopback.")] = None,
    watch_token: Annotated[str | None, Option(help="Can only watch.")] = None,
    allow_origin: Annotated[
        Texts, Option(help="A site whose pages may connect. Repeatable.")
    ] = None,
    public_url: Annotated[str | None, Option(help="The address behind a reverse proxy.")] = None,
    certificate: Annotated[Path | None, Option(help="A PEM chain, to serve TLS.")] = None,
    key: Annotated[Path | None, Option(help="Its private key, if that is apart.")] = None,
    stun: Annotated[str | None, Option(help="Such as stun:example.org:3478.")] = None,
    turn: Annotated[Texts, Option(help="Such as turn:example.org:3478. Repeatable.")] = None,
    turn_secret: Annotated[str | None, Option(help="coturn's static-auth-secret.")] = None,
    turn_user: str | None = None,
    turn_password: str | None = None,
    public_address: Annotated[str | None, Option(help="The IP address outside NAT.")] = None,
    udp_ports: Annotated[str | None, Option(help="For WebRTC, such as 50000-50199.")] = None,
    most_channels: Limit = Limits.channels,
    most_viewers: Limit = Limits.viewers,
    most_connections: Limit = Limits.connections,
    rate: Annotated[float, Option(min=1, help="Requests a second on a connection.")] = Limits.rate,
    drain_seconds: Annotated[float, Option(min=0, help="To finish in, after SIGTERM.")] = 20,
) -> None:
    """Serve the viewer, the gloss websocket and the video."""
    logging.basicConfig(format="%(levelname)s: %(message)s")
    if hasattr(signal, "SIGHUP"):
        # It asks for a reload, which a server that is starting has no need of.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if ray:
        from server.workers.on_ray import RayLauncher

        launcher: Launcher = RayLauncher(ray, ray_gpus)
    else:
        launcher = LocalLauncher()
    # Only now, while the first worker starts.
    from server.access import Access, is_loopback, read_url
    from server.push import Push
    from server.tokens import Tokens
    from server.webrtc.network import Network, read_ports
    from server.workers.link import Stock
    from server.workers.pool import Pool

    if not token and (public_url or not is_loopback(host)):
        raise GlosscastError("serving beyond loopback needs --token, or GLOSSCAST_TOKEN")
    access = Access(
        Tokens(token, watch_token),
        read_url(public_url) if public_url else None,
        tuple(map(read_url, allow_origin or ())),
    )
    relays = tuple(turn or ()), turn_user, turn_password, turn_secret
    network = Network(stun, *relays, public_address, read_ports(udp_ports), bool(public_url))
    limits = Limits(most_channels, most_viewers, most_connections, rate)
    pushes, tls = [Push.read(text) for text in push or ()], _tls(certificate, key)
    stock = Stock(
        tuple(lexicon or ()), tuple(signer or ()), tuple(background or ()), read_size(size), runtime
    )

    async def serve_on(listener: socket.socket) -> None:
        pool = Pool(stock, launcher, workers or launcher.cores)
        async with pool.running():
            from server.service import Service, Settings

            settings = Settings(access, network, limits, pushes, tls, drain_seconds)
            await Service(pool, settings).run_on(listener)

    with _listen(host, port) as listener:
        print("Starting. The first start compiles for a while.", flush=True)
        asyncio.run(serve_on(listener))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise GlosscastError(f"cannot listen on {host} port {port}: {error.strerror}") from error


def _tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if not certificate:
        if key:
            raise GlosscastError("--key needs a --certificate")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise GlosscastError(f"{certificate} and its key cannot be loaded: {error}") from error
    return context


if __name__ == "__main__":
    run(app)
