"""Many viewers of one channel, or many channels: `python -m benchmarks.crowd`."""

import asyncio
import time
from contextlib import AsyncExitStack

import httpx
import numpy as np

from benchmarks.peers import counting_viewer, keep_signing, websocket_viewer
from benchmarks.rig import Server, running_server
from clients.client import connect
from engine.command_line import SizeOption, new_app, run

SETTLING_SECONDS = 4
app = new_app()


@app.command()
def benchmark(
    viewers: int = 50,
    channels: int = 1,
    idle: int = 0,
    websocket: bool = False,
    signing: bool = True,
    lexicon: str = "fsl",
    signer: str = "charcoal",
    size: SizeOption = "640x480",
    seconds: int = 20,
) -> None:
    """Each channel has that many viewers. Idle channels have a connection and nothing else."""

    async def measure(server: Server) -> None:
        async with AsyncExitStack() as stack:
            arrivals = []
            for number in range(idle):
                await stack.enter_async_context(connect(server.url, f"idle{number}"))
            for name in (f"channel{number}" for number in range(channels)):
                try:
                    for _ in range(viewers):
                        viewer = (websocket_viewer if websocket else counting_viewer)(
                            server.url, name
                        )
                        arrivals.append(await stack.enter_async_context(viewer))
                except httpx.HTTPStatusError as error:
                    print(f"{name} was refused: {error.response.json()['message']}")
                    break
                if signing:
                    sender = asyncio.create_task(keep_signing(server.url, name, lexicon))
                    stack.callback(sender.cancel)
                while viewers and not arrivals[-1]:
                    await asyncio.sleep(0.1)
            await asyncio.sleep(SETTLING_SECONDS)
            start, before = time.monotonic(), server.cpu_seconds()
            await asyncio.sleep(seconds)
            end, used = time.monotonic(), np.subtract(server.cpu_seconds(), before)
            web, workers = 100 * used / (end - start)
            print(f"{web:.1f}% of a core in the web process, and {workers:.1f}% in workers")
            print(f"{server.megabytes():.0f} MB")
            if seen := [np.array([t for t in times if start < t <= end]) for times in arrivals]:
                rates = [len(times) / (end - start) for times in seen]
                gap = 1000 * np.percentile(np.concatenate([np.diff(times) for times in seen]), 99)
                print(
                    f"{len(seen)} viewers: {np.mean(rates):.1f} fps, the slowest {min(rates):.1f}"
                )
                print(f"99% of frames follow the last within {gap:.0f} ms")

    with running_server("--lexicon", lexicon, "--signer", signer, "--size", size) as server:
        asyncio.run(measure(server))


if __name__ == "__main__":
    run(app)
