"""What Chromium decodes while the signer signs: `python -m benchmarks.stream`."""

import random
from pathlib import Path

from benchmarks.rig import received, running_server, viewer
from engine.bundle import open_bundle
from engine.command_line import new_app, run
from engine.lexicon import Lexicon

COUNT_SHOWN = """() => {
  const video = document.querySelector("video");
  video.requestVideoFrameCallback(function note(_, frame) {
    window.shown = frame.presentedFrames;
    video.requestVideoFrameCallback(note);
  });
}"""
app = new_app()


@app.command()
def benchmark(lexicon: str = "ase", seconds: int = 30, screenshot: Path | None = None) -> None:
    entries = [
        entry for entry in Lexicon(open_bundle("lexicon", lexicon)).entries if not entry.sensitive
    ]
    glosses = [entry.gloss for entry in random.Random(0).choices(entries, k=3 * seconds)]
    with running_server("--lexicon", lexicon) as server, viewer(server.url) as page:
        page.evaluate(COUNT_SHOWN)
        page.fill("#glosses", " ".join(glosses))
        page.click("#sign")
        page.wait_for_selector("#gloss:not(:empty)")
        first = received(page) | {"shown": page.evaluate("shown")}
        page.wait_for_timeout(1000 * seconds)
        last = received(page) | {"shown": page.evaluate("shown")}
        if not page.text_content("#gloss"):
            raise RuntimeError("the signer finished before the measurement did")
        if screenshot:
            page.screenshot(path=screenshot)
    change = {
        key: last[key] - first[key]
        for key in ("timestamp", "framesDecoded", "shown", "bytesReceived")
    }
    print(
        f"{last['codec']} {last['frameWidth']}x{last['frameHeight']}: "
        f"{1000 * change['framesDecoded'] / change['timestamp']:.1f} fps decoded, "
        f"{1000 * change['shown'] / change['timestamp']:.1f} shown, "
        f"{8 * change['bytesReceived'] / change['timestamp']:.0f} kbit/s"
    )


if __name__ == "__main__":
    run(app)
