"""Writes a performance to a file."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from engine.encoder import TIME_BASE, Encoder
from engine.generator import Generator
from engine.performer import Moment
from engine.pose import FPS


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which takes this one's place only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)


def write_video(moments: Iterable[Moment], generator: Generator, path: Path) -> None:
    """The packets that a live viewer would get, in an MP4."""
    encoder, states = Encoder(*generator.size), [None]
    with (
        replacing(path) as partial,
        av.open(partial, "w", "mp4", {"movflags": "faststart"}) as file,
    ):
        width, height = generator.size
        stream = file.add_mux_stream("h264", rate=FPS, width=width, height=height)
        stream.time_base = TIME_BASE
        for moment in moments:
            frames, new_states = generator.step(moment.pose[None], [moment.cue], states)
            packet, states = encoder.encode(frames[0], moment.number), list(new_states)
            packet.stream, packet.duration = stream, 1
            file.mux(packet)
