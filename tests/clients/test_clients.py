import socket

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.rig import received, viewer

PICTURE = """() => {
  const context = new OffscreenCanvas(64, 48).getContext("2d");
  context.drawImage(document.querySelector("video"), 0, 0, 64, 48);
  return [...context.getImageData(0, 0, 64, 48).data];
}"""


@pytest.mark.parametrize("transport", ["WebRTC", "websocket"])
def test_chromium_plays_the_signing(address, transport):
    with viewer(f"{address}/?channel={transport}", loopback_webrtc=transport == "WebRTC") as page:
        errors = []
        page.on("pageerror", errors.append)
        if transport == "WebRTC":
            assert received(page)["codec"] == "video/H264" and received(page)["framesDecoded"] > 0
        # With a network, WebRTC connects even without the flags.
        if transport == "WebRTC" or len(socket.if_nameindex()) == 1:
            expect(page.locator("#connection")).to_contain_text(transport)
        resting = np.array(page.evaluate(PICTURE))
        page.fill("#glosses", "HELLO MOMMY PLEASE")
        page.press("#glosses", "Enter")
        page.wait_for_selector("#gloss:text-is('PLEASE')")
        signing = np.array(page.evaluate(PICTURE))
        assert (np.abs(signing - resting) > 40).sum() > 100
        expect(page.locator("#glosses")).to_have_value("")
        expect(page.locator("#description")).to_contain_text("one-handed child vocabulary")
        assert not errors


def test_completion_and_refusal(address):
    with viewer(f"{address}/?channel=typing") as page:
        box, options = page.locator("#glosses"), page.locator("#completions li")
        box.press_sequentially("hello than")
        box.press("Tab")
        expect(box).to_have_value("hello THANK-YOU ")
        box.press_sequentially("pen")
        assert "PENGUIN" in options.all_inner_texts() and "PENIS" not in options.all_inner_texts()
        box.fill("<b>HELO</b>")
        box.press("Enter")
        expect(page.locator("#message")).to_contain_text("no sign <b>HELO</b>")
        expect(box).to_have_value("<b>HELO</b>")
        page.select_option("#lexicon", "fsl")
        expect(page.locator("#description")).to_contain_text("French")
        box.press_sequentially("dog")
        expect(options.first).to_contain_text("CHIEN")


def test_say(command, address):
    lines = command(
        "clients", "say", "hello zoe", "--url", address, "--on-unknown", "spell"
    ).stdout.splitlines()
    assert [line.split(" ", 1)[-1] for line in lines] == [
        "HELLO ZOE (spell)",
        "HELLO",
        "ZOE",
        "done",
    ]
    assert "try HELLO" in command("clients", "say", "helo", "--url", address, succeeds=False).stderr


def test_say_gives_the_reason_for_a_refused_channel(command, address):
    result = command(
        "clients", "say", "MERCI", "--url", address, "--lexicon", "fsl", succeeds=False
    )
    assert "use another name" in result.stderr


def test_say_without_a_server(command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert (
            f"no answer from a Glosscast server at {url}"
            in command("clients", "say", "CAT", "--url", url, succeeds=False).stderr
        )
