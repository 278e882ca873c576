"""H.264 that every browser decodes: constrained baseline, no delay, Annex B."""

from contextlib import suppress
from fractions import Fraction
from functools import cache

import av
import numpy as np
from av.video.frame import PictureType

from engine.picture.colour import to_yuv420
from engine.picture.size import USUAL_SIZE, Size
from engine.rates import FPS

TIME_BASE = Fraction(1, FPS)
KEYFRAME_SECONDS = 2
USUAL_KILOBITS = 1500  # the most a second at the usual size; larger pictures get more
BUFFER_SECONDS = 0.4
QUALITY = "21"  # two busy hands then just fit within USUAL_KILOBITS
BT709 = 1
X264, NVENC = "libx264", "h264_nvenc"
_OPTIONS = {
    X264: {
        "preset": "superfast",
        "tune": "zerolatency",
        "crf": QUALITY,
        # Adaptive quantisation would move bits from the fingers to flat cloth.
        "x264-params": "aq-mode=0:scenecut=0:repeat-headers=1",
    },
    NVENC: {
        "preset": "p4",
        "tune": "ull",
        "rc": "vbr",
        "cq": QUALITY,
        "b": "0",
        "zerolatency": "1",
        "delay": "0",
    },
}
LEAST_DB = 30  # for another encoder's trial pictures


def open_codec(name: str, size: Size) -> av.VideoCodecContext:
    kilobits = round(USUAL_KILOBITS * max(np.prod(size) / np.prod(USUAL_SIZE), 1) ** 0.65)
    codec = av.VideoCodecContext.create(name, "w")
    assert isinstance(codec, av.VideoCodecContext)
    (codec.width, codec.height), codec.pix_fmt = size, "yuv420p"
    codec.time_base, codec.framerate = TIME_BASE, Fraction(FPS)
    codec.thread_count, codec.gop_size, codec.max_b_frames = 1, KEYFRAME_SECONDS * FPS, 0
    codec.colorspace = codec.color_primaries = codec.color_trc = BT709
    limits = {"maxrate": f"{kilobits}k", "bufsize": f"{round(BUFFER_SECONDS * kilobits)}k"}
    codec.options = {**_OPTIONS[name], **limits, "profile": "baseline", "forced-idr": "1"}
    codec.open()
    return codec


@cache
def trouble_with(name: str) -> str | None:
    """Why an encoder cannot be used: it does not open, holds frames back, or spoils them."""
    width, height = USUAL_SIZE
    rows, columns = np.mgrid[: height * 3 // 2, :width]
    try:
        codec, decoder = open_codec(name, USUAL_SIZE), av.VideoCodecContext.create("h264", "r")
        for number in range(3):
            planes = (128 + 60 * np.sin(rows / 20) * np.sin(columns / 30 + number)).astype(np.uint8)
            (frame,) = decoder.decode(_encode(codec, planes, number, False))
            error = np.square(frame.to_ndarray() - planes.astype(float)).mean()
            if error > 255**2 / 10 ** (LEAST_DB / 10):
                return "its pictures are wrong"
    except (av.FFmpegError, ValueError) as failure:
        return str(failure)
    return None


def _encode(
    codec: av.VideoCodecContext, planes: np.ndarray, number: int, keyframe: bool
) -> av.Packet:
    frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
    frame.pts, frame.time_base = number, TIME_BASE
    if keyframe:
        frame.pict_type = PictureType.I
    (packet,) = codec.encode(frame)
    return packet


class Encoder:
    def __init__(self, background: np.ndarray, nvenc: bool = False) -> None:
        """The background, from `load_background`, has the frames' size."""
        self._background, (height, width) = background, background.shape[:2]
        codec = None
        if nvenc and not trouble_with(NVENC):
            # A card has only so many sessions.
            with suppress(av.FFmpegError):
                codec = open_codec(NVENC, (width, height))
        self._codec = codec or open_codec(X264, (width, height))
        self._planes = np.empty((height * 3 // 2, width), np.uint8)
        self._stale = np.tile((0, width), (height // 2, 1))
        self._last: np.ndarray | None = None

    def encode(self, rgba: np.ndarray, number: int, keyframe: bool = False) -> av.Packet:
        """The same array as last time is taken to hold the same picture."""
        if rgba is not self._last:
            to_yuv420(rgba, self._background, self._stale, self._planes)
        self._last = rgba
        return _encode(self._codec, self._planes, number, keyframe)
