"""Writes a performance to a video file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from engine.encoder import TIME_BASE, Encoder
from engine.generator import Generator
from engine.kernel import kernel
from engine.performer import Moment
from engine.picture.background import TRANSPARENT, load_background
from engine.pose import FPS
from engine.replacing import replacing

# Codec, pixel format and options, of the files that can be transparent.
WITH_ALPHA: dict[str, tuple[str, str, dict[str, str]]] = {
    ".webm": (
        "libvpx-vp9",
        "yuva420p",
        {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"},
    ),
    ".mov": ("prores_ks", "yuva444p10le", {"profile": "4444", "qscale": "4", "vendor": "apl0"}),
}
VIDEO_SUFFIXES = (".mp4", *WITH_ALPHA)
BT709 = 1
BLEED = 8  # pixels


def write_video(
    moments: Iterable[Moment], generator: Generator, path: Path, background: str | None = None
) -> None:
    """An MP4 has the packets that a live viewer would get. The others are clear by default."""
    suffix, frames = path.suffix.lower(), _frames(moments, generator)
    clear = suffix in WITH_ALPHA and background in (None, TRANSPARENT)
    behind = None if clear else load_background(background, generator.size)
    options = {} if suffix == ".webm" else {"movflags": "faststart"}
    with replacing(path) as partial, av.open(partial, "w", suffix[1:], options) as file:
        if suffix in WITH_ALPHA:
            _write_with_alpha(file, frames, generator, suffix, behind)
        elif behind is not None:
            _write_h264(file, frames, behind)


def _frames(moments: Iterable[Moment], generator: Generator) -> Iterator[np.ndarray]:
    states = [None]
    for moment in moments:
        frames, new_states = generator.step(moment.pose[None], [moment.cue], states)
        states = list(new_states)
        yield frames[0]


def _write_h264(file: Any, frames: Iterable[np.ndarray], background: np.ndarray) -> None:
    encoder, (height, width) = Encoder(background), background.shape[:2]
    stream = file.add_mux_stream("h264", rate=FPS, width=width, height=height)
    stream.time_base = TIME_BASE
    for number, rgba in enumerate(frames):
        packet = encoder.encode(rgba, number)
        packet.stream, packet.duration = stream, 1
        file.mux(packet)


def _write_with_alpha(
    file: Any,
    frames: Iterable[np.ndarray],
    generator: Generator,
    suffix: str,
    background: np.ndarray | None,
) -> None:
    codec, pixels, options = WITH_ALPHA[suffix]
    stream = file.add_stream(codec, FPS, options)
    (stream.width, stream.height), stream.pix_fmt = generator.size, pixels
    settings = stream.codec_context
    settings.colorspace = settings.color_primaries = settings.color_trc = BT709
    for number, rgba in enumerate(frames):
        if background is None:
            _bleed(rgba)
        else:
            rgba = np.array(Image.alpha_composite(*map(Image.fromarray, (background, rgba))))
        frame = av.VideoFrame.from_ndarray(rgba, "rgba")
        frame = frame.reformat(format=pixels, dst_colorspace="ITU709", dst_color_range="MPEG")
        frame.pts, frame.time_base = number, TIME_BASE
        file.mux(stream.encode(frame))
    file.mux(stream.encode())


@kernel
def _bleed(rgba: np.ndarray) -> None:
    """Runs the edge's colour on into the clear, or compression would draw a dark fringe."""
    reach = np.where(rgba[..., 3] > 0, BLEED + 1, 0).astype(np.uint8)
    height, width = reach.shape
    for step in (1, -1):
        rows, columns = np.arange(height)[::step], np.arange(width)[::step]
        for y in rows:
            for x in columns:
                for v, u in ((y - step, x), (y, x - step)):
                    if 0 <= v < height and 0 <= u < width and reach[v, u] > reach[y, x] + 1:
                        reach[y, x] = reach[v, u] - 1
                        for i in range(3):
                            rgba[y, x, i] = rgba[v, u, i]
