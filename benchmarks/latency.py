"""From a gloss sent to a moved wrist on Chromium's screen: `python -m benchmarks.latency`."""

import random

import numpy as np

from benchmarks.peers import glosses_of
from benchmarks.rig import running_server, viewer
from engine.command_line import new_app, run

# At rest the right wrist is at the picture's lower edge. Breathing and the codec change no pixel
# there by this much between frames, and a movement of two pixels changes its whole outline.
TRIAL = """async ([gloss, wait]) => {
  const signer = document.querySelector("glosscast-signer"), video = signer.video;
  const context = new OffscreenCanvas(160, 24).getContext("2d", { willReadFrequently: true });
  const frame = () => new Promise((resolve) => video.requestVideoFrameCallback((_, shown) => {
    context.drawImage(video, 140, 456, 160, 24, 0, 0, 160, 24);
    resolve({ at: shown.expectedDisplayTime, pixels: context.getImageData(0, 0, 160, 24).data });
  }));
  const resting = (await frame()).pixels;
  await new Promise((resolve) => setTimeout(resolve, wait));
  const sent = performance.now(), request = signer.sign([gloss]);
  for (;;) {
    const { at, pixels } = await frame();
    if (pixels.filter((value, i) => Math.abs(value - resting[i]) > 40).length >= 48) {
      (await request).cancel();
      return at - sent;
    }
  }
}"""
RESTING_MILLISECONDS = 900
app = new_app()


@app.command()
def benchmark(trials: int = 60) -> None:
    chooser = random.Random(0)
    with running_server() as server:
        for transport in ("webrtc", "websocket"):
            with viewer(f"{server.url}/?transport={transport}") as page:
                times = []
                for gloss in chooser.sample(glosses_of("ase"), trials):
                    page.wait_for_timeout(RESTING_MILLISECONDS)
                    times.append(page.evaluate(TRIAL, [gloss, chooser.uniform(0, 100 / 3)]))
            least, median, high = np.percentile(times, (0, 50, 95))
            print(f"{transport}: median {median:.0f} ms, 95th {high:.0f}, least {least:.0f}")


if __name__ == "__main__":
    run(app)
