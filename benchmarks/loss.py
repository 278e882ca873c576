"""Viewers that join late, or whose links are poor: `python -m benchmarks.loss`."""

import asyncio
import random
import re
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager, suppress

import numpy as np
from playwright.sync_api import Page, Route

from benchmarks.peers import glosses_of, websocket_viewer
from benchmarks.rig import KEEP_PEERS, blank_page, received, running_server
from clients.address import Address
from clients.sync import connect
from clients.video import pictures
from engine.command_line import new_app, run
from engine.rates import FPS

# A frame that is shown is whole: Chromium decodes none whose references are missing.
UNTIL_LIVE = """async () => {
  const video = document.querySelector("video"), start = performance.now();
  const { rtp, at } = window.anchor;
  for (;;) {
    const shown = await new Promise((got) => video.requestVideoFrameCallback((_, f) => got(f)));
    const behind = shown.expectedDisplayTime - at - (shown.rtpTimestamp - rtp) / 90;
    if (behind < 300) return performance.now() - start;
  }
}"""
ANCHOR = """() => new Promise((got) => document.querySelector("video").requestVideoFrameCallback(
  (_, f) => got((window.anchor = { rtp: f.rtpTimestamp, at: f.expectedDisplayTime }))))"""
SHOWN_AT = """async (seconds) => {
  const video = document.querySelector("video"), times = [];
  while (!(times.at(-1) - times[0] > 1000 * seconds))
    times.push(await new Promise((got) => video.requestVideoFrameCallback(got)));
  return times;
}"""
SECONDS = 10
app = new_app()


class LossyLink:
    """Stands between one browser and its WebRTC port."""

    def __init__(self) -> None:
        self.loss = 0.0  # the share of the server's packets
        self.jitter = 0.0  # the most seconds by which one is held up
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))

    def intercept(self, route: Route) -> None:
        response = route.fetch()
        (port,) = set(re.findall(r"127\.0\.0\.1 (\d+) typ host", response.text()))
        threading.Thread(target=self._forward, args=(int(port),), daemon=True).start()
        own = self.socket.getsockname()[1]
        route.fulfill(response=response, body=response.text().replace(f" {port} ", f" {own} "))

    def _forward(self, port: int) -> None:
        chooser, server, browser = random.Random(0), ("127.0.0.1", port), None
        with suppress(OSError), ThreadPoolExecutor(1) as in_order:
            while True:
                data, source = self.socket.recvfrom(2000)
                if source != server:
                    browser = source
                    self.socket.sendto(data, server)
                elif browser and chooser.random() >= self.loss:
                    due = time.monotonic() + self.jitter * chooser.random()
                    in_order.submit(self._deliver, data, browser, due)

    def _deliver(self, data: bytes, browser: tuple[str, int], due: float) -> None:
        time.sleep(max(due - time.monotonic(), 0))
        self.socket.sendto(data, browser)


@contextmanager
def lossy_viewer(url: str) -> Iterator[tuple[Page, LossyLink, float]]:
    """Also the seconds from asking for the page to its first frame."""
    link = LossyLink()
    with link.socket, blank_page(loopback_webrtc=True) as page:
        page.add_init_script(KEEP_PEERS)
        page.route(re.compile(r"/whep\?"), link.intercept)
        page.goto(url)
        page.wait_for_selector("video")
        yield page, link, page.evaluate(ANCHOR)["at"] / 1000


def recovery(page: Page, link: LossyLink, outage: float) -> float:
    """The seconds from the end of an outage to a present frame."""
    link.loss = 1
    page.wait_for_timeout(1000 * outage)
    link.loss = 0
    return page.evaluate(UNTIL_LIVE) / 1000


async def beside_a_slow_viewer(server: str, kilobits: int = 500) -> str:
    async with websocket_viewer(server) as arrivals, aclosing(pictures(Address(server))) as slow:
        start, count = time.monotonic(), 0
        async for picture in slow:
            await asyncio.sleep(8 * len(picture.data) / (1000 * kilobits))
            count += 1
            if time.monotonic() - start > 2 * SECONDS:
                break
        behind = time.monotonic() - start - count / FPS
        return f"{1 / np.diff(arrivals).mean():.1f} fps, while it falls {behind:.0f} s behind"


@app.command()
def benchmark() -> None:
    with running_server() as server, connect(server.url) as client:
        client.sign(random.Random(0).choices(glosses_of("ase"), k=200))
        with lossy_viewer(server.url) as (page, link, joined):
            print(f"first frame {joined:.2f} s after the page was asked for")
            for outage in (0.2, 0.5, 2):
                times = []
                for _ in range(4):
                    page.wait_for_timeout(1100)
                    times.append(recovery(page, link, outage))
                print(f"after {outage} s lost: {np.median(times):.2f} s, at most {max(times):.2f}")
            for link.jitter in (0, 0.03, 0.1):
                page.wait_for_timeout(3000)
                gaps = np.diff(page.evaluate(SHOWN_AT, SECONDS))
                print(
                    f"with {1000 * link.jitter:.0f} ms of jitter: {1000 / gaps.mean():.1f} fps,"
                    f" {np.percentile(gaps, 95):.0f} ms apart at the 95th percentile"
                )
            link.loss, link.jitter, first = 0.05, 0, received(page)
            page.wait_for_timeout(1000 * SECONDS)
            frames = received(page)["framesDecoded"] - first["framesDecoded"]
            print(f"with 5% loss: {frames / SECONDS:.1f} fps decoded")
        print("beside a slow viewer:", asyncio.run(beside_a_slow_viewer(server.url)))


if __name__ == "__main__":
    run(app)
