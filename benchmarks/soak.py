"""Viewers and senders come and go, and memory is watched: `python -m benchmarks.soak`."""

import asyncio
import random
import time
from collections import Counter
from contextlib import aclosing, suppress

import httpx

from benchmarks.peers import counting_viewer, glosses_of
from benchmarks.rig import Server, running_server
from clients.address import Address, ClientError
from clients.client import connect
from clients.video import pictures
from engine.command_line import new_app, run

CASTS = [("ase", "charcoal"), ("fsl", "linen"), ("ase", "navy")]
CHANNEL_SECONDS = 20  # after which newcomers go to a new one
app = new_app()


async def soak(server: Server, minutes: float, visitors: int) -> None:
    chooser, counts, start = random.Random(0), Counter[str](), time.monotonic()

    async def visit() -> str:
        number = int((time.monotonic() - start) / CHANNEL_SECONDS)
        name, (lexicon, signer) = f"soak{number}", CASTS[number % len(CASTS)]
        kind, stay = chooser.choice(["webrtc", "websocket", "sender"]), chooser.uniform(0.5, 5)
        async with connect(server.url, name, lexicon=lexicon, signer=signer) as client:
            if kind == "webrtc":
                async with counting_viewer(server.url, name, chooser.random() < 0.8):
                    await asyncio.sleep(stay)
                return kind
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(stay),
                    aclosing(pictures(Address(server.url, name))) as video,
                ):
                    if kind == "websocket":
                        async for _ in video:
                            pass
                    glosses = chooser.choices(glosses_of(lexicon), k=2)
                    interrupt, urgent = chooser.random() < 0.5, chooser.random() < 0.2
                    await (await client.sign(glosses, interrupt=interrupt, urgent=urgent)).wait()
        return kind

    async def visitor() -> None:
        while True:
            try:
                kind = await visit()
            except (ClientError, httpx.HTTPStatusError) as error:
                kind = f"refused ({getattr(error, 'code', 'webrtc')})"
            counts[kind] += 1
            await asyncio.sleep(chooser.uniform(0, 1))

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(visitor()) for _ in range(visitors)]
        print("minute, then MB and open files of the web process and of each worker")
        for step in range(1, 11):
            await asyncio.sleep(start + 6 * minutes * step - time.monotonic())
            processes = [server.processes()[0], *server.workers()]
            use = [f"{p.memory_info().rss / 1e6:6.1f} {p.num_fds():3}" for p in processes]
            print(f"{minutes * step / 10:4.1f}", *use, sep="   ", flush=True)
        for task in tasks:
            task.cancel()
    print(dict(counts))


@app.command()
def benchmark(minutes: float = 30, visitors: int = 6) -> None:
    with running_server() as server:
        asyncio.run(soak(server, minutes, visitors))


if __name__ == "__main__":
    run(app)
