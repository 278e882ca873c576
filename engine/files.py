"""Writes a performance to a video file."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from engine.easel import Easel, paint
from engine.encoder import BT709, TIME_BASE, Encoder
from engine.generator import Generator
from engine.kernel import kernel
from engine.performer import Moment
from engine.picture.background import load_background
from engine.picture.background_names import TRANSPARENT
from engine.rates import FPS
from engine.replacing import replacing

# Codec, pixel format and options, of the files that can be transparent.
WITH_ALPHA: dict[str, tuple[str, str, dict[str, str]]] = {
    ".webm": (
        "libvpx-vp9",
        "yuva420p",
        {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"},
    ),
    # A fixed quantiser of 2, in FFmpeg's units. Searching for one takes four times as long.
    ".mov": (
        "prores_ks",
        "yuva444p10le",
        {"profile": "4444", "global_quality": "236", "vendor": "apl0"},
    ),
}
VIDEO_SUFFIXES = (".mp4", ".gif", *WITH_ALPHA)
BLEED = 8  # pixels
PALETTE_FRAMES = 3 * FPS  # by when the palms and the mouth have been seen


def write_video(
    moments: Iterable[Moment],
    generator: Generator,
    path: Path,
    background: str | Path | None = None,
) -> None:
    """An MP4 has the packets that a live viewer would get. WebM and MOV are clear by default."""
    suffix, frames = path.suffix.lower(), _frames(moments, generator)
    clear = suffix in WITH_ALPHA and background in (None, TRANSPARENT)
    behind = None if clear else load_background(background, generator.size)
    options = {"movflags": "faststart"} if suffix in (".mp4", ".mov") else {}
    with replacing(path) as partial, av.open(partial, "w", suffix[1:], options) as file:
        if suffix in WITH_ALPHA:
            _write_with_alpha(file, frames, generator, suffix, behind)
        elif behind is not None:
            (_write_gif if suffix == ".gif" else write_h264)(file, frames, behind)


def _frames(moments: Iterable[Moment], generator: Generator) -> Iterator[np.ndarray]:
    easel = Easel()
    for moment in moments:
        paint(generator, [easel], [moment])
        yield easel.rgba


def _over(background: np.ndarray, rgba: np.ndarray) -> Image.Image:
    return Image.alpha_composite(Image.fromarray(background), Image.fromarray(rgba))


def _write_gif(file: Any, frames: Iterable[np.ndarray], background: np.ndarray) -> None:
    """One palette and no dithering, so that what stands still does not flicker."""
    pictures = (_over(background, rgba).convert("RGB") for rgba in frames)
    first = list(islice(pictures, PALETTE_FRAMES))
    # Maximum coverage spends no more colours on a wide background than on a fingernail.
    sheet = Image.fromarray(np.vstack([np.asarray(each)[::2, ::2] for each in first[::6]]))
    palette = sheet.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    colours = np.zeros((256, 4), np.uint8)
    used = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[: len(used), 0], colours[: len(used), 1:] = 255, used
    stream = file.add_stream("gif", FPS)
    (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = background.shape[:2], "pal8"
    for number, picture in enumerate(chain(first, pictures)):
        indices = np.asarray(picture.quantize(palette=palette, dither=Image.Dither.NONE))
        frame = av.VideoFrame.from_ndarray((indices, colours), "pal8")
        frame.pts, frame.time_base = number, TIME_BASE
        file.mux(stream.encode(frame))
    file.mux(stream.encode())


def write_h264(file: Any, frames: Iterable[np.ndarray], background: np.ndarray) -> None:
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
    settings = stream.cctx
    (settings.width, settings.height), settings.pix_fmt = generator.size, pixels
    settings.colorspace = settings.color_primaries = settings.color_trc = BT709
    for number, rgba in enumerate(frames):
        if background is None:
            _bleed(rgba)
        else:
            rgba = np.array(_over(background, rgba))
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
