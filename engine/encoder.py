"""H.264 that every browser decodes: constrained baseline, no delay, Annex B."""

from fractions import Fraction

import av
import numpy as np
from av.video.frame import PictureType

from engine.picture.colour import to_yuv420
from engine.picture.size import USUAL_SIZE
from engine.pose import FPS

TIME_BASE = Fraction(1, FPS)
KEYFRAME_SECONDS = 2
USUAL_KILOBITS = 1500  # the most a second at the usual size; larger pictures get more
BUFFER_SECONDS = 0.4
_SETTINGS = {
    "crf": 22,
    # Adaptive quantisation would move bits from the fingers to flat cloth.
    "aq-mode": 0,
    "keyint": KEYFRAME_SECONDS * FPS,
    "scenecut": 0,
    "repeat-headers": 1,
    "colorprim": "bt709",
    "transfer": "bt709",
    "colormatrix": "bt709",
}


class Encoder:
    def __init__(self, background: np.ndarray) -> None:
        """The background, from `load_background`, has the frames' size."""
        self._background, (height, width) = background, background.shape[:2]
        kilobits = round(USUAL_KILOBITS * max(width * height / np.prod(USUAL_SIZE), 1) ** 0.65)
        limits = {"vbv-maxrate": kilobits, "vbv-bufsize": round(BUFFER_SECONDS * kilobits)}
        self._codec = av.VideoCodecContext.create("libx264", "w")
        self._codec.width, self._codec.height, self._codec.pix_fmt = width, height, "yuv420p"
        self._codec.time_base, self._codec.framerate = TIME_BASE, Fraction(FPS)
        self._codec.thread_count = 1
        self._codec.options = {
            "preset": "superfast",
            "tune": "zerolatency",
            "profile": "baseline",
            "forced-idr": "1",
            "x264-params": ":".join(
                f"{key}={value}" for key, value in (_SETTINGS | limits).items()
            ),
        }
        self._planes = np.empty((height * 3 // 2, width), np.uint8)
        self._stale = np.tile((0, width), (height // 2, 1))
        self._last: np.ndarray | None = None

    def encode(self, rgba: np.ndarray, number: int, keyframe: bool = False) -> av.Packet:
        """The same array as last time is taken to hold the same picture."""
        if rgba is not self._last:
            to_yuv420(rgba, self._background, self._stale, self._planes)
        self._last = rgba
        frame = av.VideoFrame.from_numpy_buffer(self._planes, "yuv420p")
        frame.pts, frame.time_base = number, TIME_BASE
        if keyframe:
            frame.pict_type = PictureType.I
        (packet,) = self._codec.encode(frame)
        return packet
