"""A real server and a real Chromium, for the stream's benchmark and for the tests."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
from playwright.sync_api import Page, sync_playwright

from server.workers.processes import WORKER

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Without these and the camera permission, Chromium has no WebRTC on a host with only loopback.
LOOPBACK = [
    "--allow-loopback-in-peer-connection",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
]
KEEP_PEERS = """
window.peers = [];
window.RTCPeerConnection = class extends RTCPeerConnection {
  constructor(...settings) { super(...settings); peers.push(this); }
};
"""
RECEIVED = """async () => {
  const stats = await peers.at(-1).getStats();
  const video = [...stats.values()].find((entry) => entry.type === "inbound-rtp");
  return { ...video, codec: stats.get(video?.codecId)?.mimeType };
}"""


@dataclass
class Server:
    url: str
    process: subprocess.Popen[str]

    def workers(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self.process.pid).children()
            return [each for each in children if WORKER in "".join(each.cmdline())]
        return []

    def processes(self) -> list[psutil.Process]:
        web = psutil.Process(self.process.pid)
        return [web, *web.children()]

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the web process, and of the workers."""
        web, *others = (sum(each.cpu_times()[:2]) for each in self.processes())
        return web, sum(others)

    def megabytes(self) -> float:
        """Proportional set size, which counts shared libraries once."""
        return sum(each.memory_full_info().pss for each in self.processes()) / 1e6


@contextmanager
def running_server(*options: object, **popen: Any) -> Iterator[Server]:
    command = [sys.executable, "-m", "server", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            found = (re.search(r"https?://\S+(?=/)", line) for line in process.stdout or ())
            if not (address := next(filter(None, found), None)):
                raise RuntimeError("the server ended without printing its address")
            yield Server(address[0], process)
        finally:
            process.kill()


@contextmanager
def blank_page(loopback_webrtc: bool = False) -> Iterator[Page]:
    if not (chromium := shutil.which("chromium")):
        raise RuntimeError("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = QUIET + (LOOPBACK if loopback_webrtc else [])
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser.new_page(permissions=["camera"] if loopback_webrtc else [])


@contextmanager
def viewer(address: str, loopback_webrtc: bool = True) -> Iterator[Page]:
    """The page, once its video plays."""
    with blank_page(loopback_webrtc) as page:
        page.add_init_script(KEEP_PEERS)
        page.goto(address)
        page.wait_for_function("() => document.querySelector('video')?.currentTime > 0.3")
        yield page


def received(page: Page) -> dict[str, Any]:
    """WebRTC's statistics for the page's video."""
    return page.evaluate(RECEIVED)
