"""From starting the server to its first frame, and its memory: `python -m benchmarks.start`."""

import asyncio
import time

import numpy as np

from benchmarks.peers import counting_viewer
from benchmarks.rig import running_server
from clients.sync import connect
from engine.command_line import SizeOption, new_app, run

app = new_app()


async def _watch(url: str) -> None:
    async with counting_viewer(url):
        await asyncio.sleep(2)


@app.command()
def benchmark(size: SizeOption = "640x480", starts: int = 5) -> None:
    """The kernels must have been compiled, by any earlier start."""
    rows = []
    for _ in range(starts):
        started = time.monotonic()
        with running_server("--size", size) as server, connect(server.url) as client:
            next(client.frames())
            seconds, request = time.monotonic() - started, client.sign("HELLO MOMMY")
            asyncio.run(_watch(server.url))
            resident = sum(each.memory_info().rss for each in server.processes()) / 1e6
            rows.append((seconds, resident, server.megabytes()))
            request.cancel()
    print(
        "first frame after {:.2f} s; {:.0f} MB resident, {:.0f} MB proportional".format(
            *np.median(rows, axis=0)
        )
    )


if __name__ == "__main__":
    run(app)
