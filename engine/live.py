"""The engine: loaded bundles, channels, and the clock that drives them."""

import asyncio
import logging
import re
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from engine.bundle import Bundle, Kind, built_in, built_in_folder, open_bundle
from engine.channel import Channel
from engine.encoder import Encoder
from engine.errors import GlosscastError, LimitError
from engine.forecaster import Forecaster
from engine.generator import Generator, load_generator
from engine.lexicon import Lexicon
from engine.picture.background import load_background
from engine.picture.camera import USUAL_SIZE, Size
from engine.pose import FPS, REST
from engine.runtimes import open_runtime
from engine.scheduler import AT_REST
from engine.tick import Job, work

MAIN = "main"
MOST_CHANNELS = 32
# After a longer stall, such as a laptop's sleep, the clock resumes instead of racing to catch up.
LONGEST_STALL_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Engine:
    def __init__(
        self,
        lexicons: Sequence[str | Path] = (),
        signers: Sequence[str | Path] = (),
        runtime: str = "auto",
        generators: Mapping[str, Generator] | None = None,
        size: Size = USUAL_SIZE,
        background: str | Path | None = None,
    ) -> None:
        """Loads every built-in bundle unless some are named. The first of a kind is the default.

        `generators` are signers of your own making, by name.
        """
        self.lexicons = {name: Lexicon(b) for name, b in _open_all("lexicon", lexicons).items()}
        self.signers = _open_all("signer", signers) if signers or not generators else {}
        bundles = [lexicon.bundle for lexicon in self.lexicons.values()]
        self.runtime = open_runtime(runtime, [*bundles, *self.signers.values()])
        self._forecasters = {bundle.name: Forecaster(bundle, self.runtime) for bundle in bundles}
        self._generators: dict[str, Generator] = dict(generators or {})
        self._generators |= {
            name: load_generator(b, self.runtime, size) for name, b in self.signers.items()
        }
        sizes = {generator.size for generator in self._generators.values()}
        self._backgrounds = {each: load_background(background, each) for each in sizes}
        self.channels: dict[str, Channel] = {}
        self.frames_drawn, self.frames_skipped, self.seconds_working = 0, 0, 0.0
        self._thread = ThreadPoolExecutor(1, "glosscast-frames")
        self._clock: asyncio.Task[None] | None = None
        self.channel()

    async def __aenter__(self) -> Self:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._warm_up)
        self._clock = asyncio.create_task(self._run())
        return self

    async def __aexit__(self, *error: object) -> None:
        assert self._clock
        self._clock.cancel()
        await asyncio.wait([self._clock])
        await asyncio.to_thread(self._thread.shutdown)
        for channel in self.channels.values():
            channel.close("cancelled")
        if not self._clock.cancelled():
            self._clock.result()

    @property
    def running(self) -> bool:
        return self._clock is not None and not self._clock.done()

    def channel(
        self, name: str = MAIN, lexicon: str | None = None, signer: str | None = None
    ) -> Channel:
        """A channel appears on first use, and keeps the lexicon and signer that it began with."""
        if self._clock and self._clock.done():
            raise GlosscastError("the engine has stopped")
        for kind, wanted, loaded in (
            ("lexicon", lexicon, self.lexicons),
            ("signer", signer, self._generators),
        ):
            if wanted and wanted not in loaded:
                raise GlosscastError(
                    f"the {kind} {wanted} is not loaded; there are {', '.join(loaded)}"
                )
        if name not in self.channels:
            if not re.fullmatch(r"[\w.-]{1,64}", name):
                raise GlosscastError("a channel's name is 1 to 64 letters, digits, dots and dashes")
            if len(self.channels) >= MOST_CHANNELS:
                raise LimitError(f"there can be {MOST_CHANNELS} channels")
            lexicon, signer = (
                lexicon or next(iter(self.lexicons)),
                signer or next(iter(self._generators)),
            )
            self.channels[name] = Channel(
                name,
                self.lexicons[lexicon],
                self._forecasters[lexicon],
                signer,
                self._generators[signer],
                self._backgrounds[self._generators[signer].size],
            )
        channel = self.channels[name]
        if lexicon not in (None, channel.lexicon.name) or signer not in (None, channel.signer):
            raise GlosscastError(
                f"the channel {name} has {channel.signer} signing {channel.lexicon.name}; "
                "use another name"
            )
        return channel

    def describe_signers(self) -> list[dict[str, object]]:
        return [
            {"name": name, "size": generator.size}
            | (self.signers[name].about if name in self.signers else {})
            for name, generator in self._generators.items()
        ]

    def remove(self, name: str) -> None:
        """Stops a channel, and cancels what it has queued."""
        self.channels.pop(name).close("cancelled")

    def _warm_up(self) -> None:
        """The first frame compiles the kernels, which no viewer should wait for."""
        for generator in self._generators.values():
            frames, _ = generator.step(REST[None].copy(), [AT_REST], [None])
            Encoder(self._backgrounds[generator.size]).encode(frames[0], 0)

    async def _run(self) -> None:
        due, skipped = time.monotonic(), 0
        try:
            while True:
                late = time.monotonic() - due
                if late > LONGEST_STALL_SECONDS:
                    due, late = time.monotonic(), 0
                # Motion keeps to the clock; it is pictures that a slow machine does without.
                draw = late < 2 / FPS or skipped >= FPS
                skipped = 0 if draw else skipped + 1
                await self._tick(draw)
                due += 1 / FPS
                await asyncio.sleep(due - time.monotonic())
        except Exception:
            logger.exception("the engine stopped")
            for channel in self.channels.values():
                channel.close("error")
            raise

    async def _tick(self, draw: bool) -> None:
        jobs = []
        for channel in self.channels.values():
            cue, events = channel.performer.cue()
            channel.report(events)
            jobs.append(Job(channel, cue, draw and channel.viewers > 0, channel.encoding()))
        started = time.perf_counter()
        await asyncio.get_running_loop().run_in_executor(self._thread, work, jobs)
        self.seconds_working += time.perf_counter() - started
        for job in jobs:
            self.frames_drawn += job.draw
            self.frames_skipped += not draw and job.channel.viewers > 0
            job.channel.publish(job.moment, job.rgba, job.packet)


def _open_all(kind: Kind, names: Sequence[str | Path]) -> dict[str, Bundle]:
    bundles: dict[str, Bundle] = {}
    for name in names or [built_in_folder(kind, name) for name in built_in(kind)]:
        bundle = open_bundle(kind, name)
        if bundles.setdefault(bundle.name, bundle).folder != bundle.folder:
            raise GlosscastError(f"two {kind}s are named {bundle.name}; rename one folder")
    return bundles
