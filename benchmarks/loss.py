"""How soon Chromium has a picture, on joining and after loss: `python -m benchmarks.loss`."""

import random
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from playwright.sync_api import Page, Route

from benchmarks.peers import glosses_of
from benchmarks.rig import KEEP_PEERS, blank_page, received, running_server
from clients.sync import connect
from engine.command_line import new_app, run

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
app = new_app()


class LossyLink:
    """Stands between one browser and its WebRTC port."""

    def __init__(self) -> None:
        self.loss = 0.0  # the share of the server's packets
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
        with suppress(OSError):
            while True:
                data, source = self.socket.recvfrom(2000)
                if source != server:
                    browser = source
                    self.socket.sendto(data, server)
                elif browser and chooser.random() >= self.loss:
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
            link.loss, first = 0.05, received(page)
            page.wait_for_timeout(10_000)
            frames = received(page)["framesDecoded"] - first["framesDecoded"]
            print(f"with 5% loss: {frames / 10:.1f} fps decoded")


if __name__ == "__main__":
    run(app)
