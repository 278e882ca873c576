import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.rig import received, running_server, viewer
from clients.address import Address
from clients.sync import connect
from tests.fixtures.sockets import ONE_OF_EACH, free_port

expect.set_options(timeout=30_000)

PICTURE = """() => {
  const context = new OffscreenCanvas(64, 48).getContext("2d");
  context.drawImage(document.querySelector("video"), 0, 0, 64, 48);
  return [...context.getImageData(0, 0, 64, 48).data];
}"""
# For each caption, the frames by which the picture is ahead of its gloss's start.
CAPTION_LAGS = """() => {
  const signer = document.querySelector("glosscast-signer"), starts = {};
  let caption;
  window.lags = [];
  signer.addEventListener("reply", ({ detail }) => (starts[detail.gloss] ??= detail.time));
  signer.addEventListener("gloss", ({ detail }) => (caption = detail.gloss));
  signer.video.requestVideoFrameCallback(function shown(_, frame) {
    if (caption) lags.push(frame.rtpTimestamp / 3000 - starts[caption] * 30);
    caption = null;
    signer.video.requestVideoFrameCallback(shown);
  });
}"""


def violations(page):
    return [(v["id"], v["nodes"][0]["html"]) for v in Axe().run(page).response["violations"]]


@pytest.mark.parametrize("transport", ["WebRTC", "websocket"])
def test_chromium_plays_the_signing(address, transport):
    with viewer(f"{address}/?channel={transport}", loopback_webrtc=transport == "WebRTC") as page:
        errors = []
        page.on("pageerror", errors.append)
        if transport == "WebRTC":
            assert received(page)["codec"] == "video/H264" and received(page)["framesDecoded"] > 0
            assert "playout-delay" in page.evaluate("peers.at(-1).remoteDescription.sdp")
        # With a network, WebRTC connects even without the flags.
        if transport == "WebRTC" or len(socket.if_nameindex()) == 1:
            expect(page.locator("#connection")).to_contain_text(transport)
        resting = np.array(page.evaluate(PICTURE))
        page.evaluate(CAPTION_LAGS)
        page.fill("#glosses", "HELLO MOMMY PLEASE")
        page.press("#glosses", "Enter")
        page.wait_for_selector("#gloss:text-is('PLEASE')")
        signing = np.array(page.evaluate(PICTURE))
        assert (np.abs(signing - resting) > 40).sum() > 100
        if transport == "WebRTC":
            assert -0.1 < min(page.evaluate("lags")) < 2.1
        expect(page.locator("#glosses")).to_have_value("")
        expect(page.locator("#description")).to_contain_text("one-handed child vocabulary")
        assert not errors


def test_the_controls_work_by_keyboard_and_on_a_phone(address):
    with viewer(f"{address}/?channel=typing") as page:
        box, options = page.locator("#glosses"), page.locator("#completions li")
        assert not violations(page)
        box.press_sequentially("hello than")
        box.press("Tab")
        expect(box).to_have_value("hello THANK-YOU ")
        box.press_sequentially("pen")
        assert "PENGUIN" in options.all_inner_texts() and "PENIS" not in options.all_inner_texts()
        page.set_viewport_size({"width": 320, "height": 640})
        assert not violations(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        box.fill("<b>HELO</b>")
        box.press("Enter")
        expect(page.locator("#message")).to_contain_text("no sign <b>HELO</b>")
        expect(box).to_have_value("<b>HELO</b>")

        page.select_option("#lexicon", "fsl")
        expect(page.locator("#description")).to_contain_text("French")
        page.select_option("#signer", "linen")
        page.select_option("#speed", "0.5")
        page.fill("#search", "dog")
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#gloss")).to_have_text("CHIEN")
        page.press("#stop", "Enter")
        expect(page.locator("#repeat")).to_be_focused()
        expect(page.locator("#gloss")).to_be_empty()
        page.select_option("#speed", "1.5")
        page.press("#repeat", "Enter")
        expect(page.locator("#gloss")).to_have_text("CHIEN")
        with page.expect_download(timeout=60_000) as download:
            page.press("#download", "Enter")
        assert download.value.suggested_filename == "CHIEN.mp4"
        with av.open(download.value.path()) as file:
            shirt = next(file.decode(video=0)).to_ndarray(format="rgb24")[380, 320]
        assert shirt.min() > 120, "linen's, and not charcoal's"
        page.press("#fullscreen", "Enter")
        page.wait_for_function("() => document.fullscreenElement?.localName == 'glosscast-signer'")


def test_the_page_follows_a_sender_who_chooses_the_lexicon(address):
    with viewer(f"{address}/?channel=recast") as page:
        expect(page.locator("#description")).to_contain_text("American")
        with connect(address, "recast", lexicon="fsl"):
            expect(page.locator("#description")).to_contain_text("French")
            expect(page.locator("#lexicon")).to_have_value("fsl")


def test_the_element_plays_in_a_page_elsewhere_and_the_viewer_asks_for_a_token(guarded, tmp_path):
    token = Address(guarded.url, "lobby", guarded.token).watch_token()
    (tmp_path / "index.html").write_text(
        f"""<script type="module" src="{guarded.url}/viewer/glosscast.js"></script>
        <glosscast-signer channel="lobby" token="{token}"></glosscast-signer>"""
    )
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        with (
            viewer(f"http://localhost:{site.server_port}") as page,
            connect(guarded.url, "lobby", token=guarded.token) as client,
        ):
            site.shutdown()
            assert received(page)["framesDecoded"] > 0
            client.sign("PLEASE")
            expect(page.locator("#gloss")).to_have_text("PLEASE")
            attempt = "document.querySelector('glosscast-signer').sign('CAT').catch((e) => e.code)"
            assert page.evaluate(attempt) == "forbidden"

            page.goto(f"{guarded.url}/obs?channel=lobby#token={token}")
            expect(page.locator("video")).to_be_visible()
            assert page.locator("video").bounding_box().items() >= page.viewport_size.items()

            page.goto(f"{guarded.url}/#token={guarded.watch_token}")
            expect(page.locator("#form")).to_be_hidden()
            page.goto(f"{guarded.url}/?channel=lobby")
            page.fill("#token", guarded.token)
            assert not violations(page)
            page.press("#token", "Enter")
            expect(page.locator("#connection")).to_contain_text("Live")


def test_the_viewer_finds_a_restarted_server():
    options = *ONE_OF_EACH, "--port", free_port()
    with running_server(*options) as first, viewer(first.url) as page:
        first.process.terminate()
        expect(page.locator("#connection")).to_contain_text("Reconnecting")
        first.process.wait(30)
        with running_server(*options):
            page.fill("#glosses", "PLEASE")
            page.press("#glosses", "Enter")
            expect(page.locator("#gloss")).to_have_text("PLEASE")
            expect(page.locator("#connection")).to_contain_text("Live")
