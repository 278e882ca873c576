"""A real server and a real Chromium, for the stream's benchmark and for the tests."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Page, sync_playwright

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
  return { ...video, codec: stats.get(video.codecId).mimeType };
}"""


@contextmanager
def running_server(*options: str, python: str = sys.executable, **popen: Any) -> Iterator[str]:
    """Yields the address that it prints."""
    command = [python, "-m", "server", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            found = (re.search(r"http://\S+(?=/)", line) for line in process.stdout or ())
            if not (address := next(filter(None, found), None)):
                raise RuntimeError("the server ended without printing its address")
            yield address[0]
        finally:
            process.terminate()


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
        page.wait_for_function("() => document.querySelector('video').currentTime > 0.3")
        yield page


def received(page: Page) -> dict[str, Any]:
    """WebRTC's statistics for the page's video."""
    return page.evaluate(RECEIVED)
