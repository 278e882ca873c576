"""Kills workers under load, and counts the answers: `python -m benchmarks.kills`."""

import asyncio
import json
import random
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import numpy as np

from benchmarks.peers import counting_viewer, glosses_of
from benchmarks.rig import Server, running_server
from clients.address import Address
from engine.command_line import new_app, run

app = new_app()


@dataclass
class Tally:
    sent: int = 0
    endings: dict[int, list[str]] = field(default_factory=dict)
    gaps: list[float] = field(default_factory=list)  # from each kill until every viewer has video


async def kill_workers(server: Server, kills: int, channels: int) -> Tally:
    tally, chooser, sending = Tally(), random.Random(0), True

    async def send(name: str) -> None:
        async with Address(server.url, name).socket() as socket:

            async def listen() -> None:
                async for text in socket:
                    if (reply := json.loads(text))["type"] in ("done", "cancelled", "error"):
                        tally.endings[reply["id"]].append(reply["type"])

            listening = asyncio.create_task(listen())
            while sending:
                tally.sent += 1
                tally.endings[tally.sent] = []
                options = {"glosses": [chooser.choice(glosses_of("ase"))], "speed": 2}
                options["interrupt"] = chooser.random() < 0.2
                await socket.send(json.dumps({"type": "sign", "id": tally.sent} | options))
                await asyncio.sleep(chooser.uniform(0, 1))
            for _ in range(300):
                await asyncio.sleep(0 if all(tally.endings.values()) else 0.1)
            listening.cancel()

    async with AsyncExitStack() as stack:
        names = [f"kills{number}" for number in range(channels)]
        viewers = [await stack.enter_async_context(counting_viewer(server.url, n)) for n in names]

        async def video_after(moment: float) -> None:
            async with asyncio.timeout(60):
                while not all(times and times[-1] > moment for times in viewers):
                    await asyncio.sleep(0.02)

        senders = asyncio.gather(*map(send, names))
        await video_after(0)
        for _ in range(kills):
            await asyncio.sleep(chooser.uniform(0.5, 2))
            chooser.choice(server.workers()).kill()
            killed = time.monotonic()
            # What was on its way does not count.
            await video_after(killed + 0.05)
            tally.gaps.append(time.monotonic() - killed)
        sending = False
        await senders
    return tally


@app.command()
def benchmark(kills: int = 20, channels: int = 3) -> None:
    with running_server() as server:
        tally = asyncio.run(kill_workers(server, kills, channels))
    counts = Counter(" and ".join(endings) or "unanswered" for endings in tally.endings.values())
    print(f"{tally.sent} requests: {dict(counts)}")
    print(f"video again in {np.median(tally.gaps):.1f} s (median), {max(tally.gaps):.1f} at most")


if __name__ == "__main__":
    run(app)
