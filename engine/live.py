"""The engine: loaded bundles, channels, and the clock that drives them."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from engine.bundle import Bundle, Kind, built_in, built_in_folder, open_bundle
from engine.casting import MAIN, Cast, Repertoire, check_channel_name
from engine.channel import Channel
from engine.errors import GlosscastError, UnavailableError
from engine.forecaster import Forecaster
from engine.generator import Generator, load_generator
from engine.lexicon import Lexicon
from engine.picture.background import load_background
from engine.picture.background_names import USUAL_BACKGROUND, background_name
from engine.picture.size import USUAL_SIZE, Size
from engine.rates import FPS
from engine.rehearsal import rehearse
from engine.runtimes import open_runtime
from engine.tick import Job, work

# After a longer stall, such as a laptop's sleep, the clock resumes instead of racing to catch up.
LONGEST_STALL_SECONDS = 1.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tick:
    """Pictures drawn and dropped in one frame's time, and the seconds of each stage."""

    drawn: int
    dropped: int
    seconds: dict[str, float]


class Engine:
    def __init__(
        self,
        lexicons: Sequence[str | Path] = (),
        signers: Sequence[str | Path] = (),
        runtime: str = "auto",
        generators: Mapping[str, Generator] | None = None,
        size: Size = USUAL_SIZE,
        backgrounds: Sequence[str | Path] = (),
        on_tick: Callable[[Tick], None] = lambda tick: None,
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
        # A signer takes 60 MB. Built-in ones that nobody named wait until they are wanted,
        # except on a GPU, where loading one would stall the channels.
        for name in list(self.signers)[: None if signers or self.runtime.device != "cpu" else 1]:
            self._generators[name] = load_generator(self.signers[name], self.runtime, size)
        self._sizes = {n: g.size for n, g in (generators or {}).items()} | dict.fromkeys(
            self.signers, size
        )
        self.backgrounds = _name_all(backgrounds or [USUAL_BACKGROUND])
        self._pictures = {
            (name, each): load_background(source, each)
            for name, source in self.backgrounds.items()
            for each in set(self._sizes.values())
        }
        suited = {name: self._lexicons_for(bundle) for name, bundle in self.signers.items()}
        self.repertoire = Repertoire([*self.lexicons], [*self._sizes], [*self.backgrounds], suited)
        self.frame_seconds: dict[str, float] = {}  # by signer, once started
        self.channels: dict[str, Channel] = {}
        self._on_tick = on_tick
        self._thread = ThreadPoolExecutor(1, "glosscast-frames")
        self._clock: asyncio.Task[None] | None = None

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

    async def wait(self) -> None:
        """Raises if the engine fails."""
        assert self._clock
        await asyncio.shield(self._clock)

    def channel(
        self, name: str = MAIN, lexicon: str = "", signer: str = "", background: str = ""
    ) -> Channel:
        """A channel appears on first use, and keeps the cast that it began with."""
        if self._clock and self._clock.done():
            raise UnavailableError("the engine has stopped")
        wanted = Cast(lexicon, signer, background)
        cast = self.repertoire.cast(wanted)
        if name not in self.channels:
            check_channel_name(name)
            if cast.signer not in self._generators:
                bundle, size = self.signers[cast.signer], self._sizes[cast.signer]
                self._generators[cast.signer] = load_generator(bundle, self.runtime, size)
            generator = self._generators[cast.signer]
            self.channels[name] = Channel(
                name,
                cast,
                self.lexicons[cast.lexicon],
                self._forecasters[cast.lexicon],
                generator,
                self._pictures.get((cast.background, generator.size)),
                nvenc=self.runtime.device != "cpu",
            )
        self.channels[name].cast.require(wanted, name)
        return self.channels[name]

    async def reload(self, name: str, source: str | Path | None = None) -> None:
        """Reads a lexicon again, from its folder or another. If that fails, the old one stays."""
        if name not in self.lexicons:
            raise GlosscastError(f"the lexicon {name} is not loaded")

        def load() -> tuple[Lexicon, Forecaster]:
            bundle = open_bundle("lexicon", source or self.lexicons[name].bundle.folder)
            lexicon = Lexicon(bundle)
            for signer, suited in self.repertoire.suited.items():
                if name in suited:
                    lexicon.require_suits(self.signers[signer])
            return lexicon, Forecaster(bundle, self.runtime)

        self.lexicons[name], self._forecasters[name] = await asyncio.to_thread(load)
        for channel in self.channels.values():
            if channel.cast.lexicon == name:
                channel.use(self.lexicons[name], self._forecasters[name])

    def describe_signers(self) -> list[dict[str, object]]:
        return [
            {"name": name, "size": size}
            | (self.signers[name].about if name in self.signers else {})
            for name, size in self._sizes.items()
        ]

    def remove(self, name: str) -> None:
        """Stops a channel, and cancels what it has queued."""
        self.channels.pop(name).close("cancelled")

    def _lexicons_for(self, signer: Bundle) -> list[str]:
        if not (names := [name for name, each in self.lexicons.items() if each.suits(signer)]):
            next(iter(self.lexicons.values())).require_suits(signer)
        return names

    def _warm_up(self) -> None:
        """The first frame compiles the kernels, which no viewer should wait for."""
        for name, generator in self._generators.items():
            lexicon = self.repertoire.cast(Cast(signer=name)).lexicon
            self.frame_seconds[name] = rehearse(
                self.lexicons[lexicon], self._forecasters[lexicon], generator
            )
        usual = next(iter(self.frame_seconds.values()))
        self.frame_seconds = dict.fromkeys(self._sizes, usual) | self.frame_seconds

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
            if channel.idle:
                channel.performer.wait()
                continue
            cue, events = channel.performer.cue()
            channel.report(events)
            jobs.append(Job(channel, cue, draw and channel.viewers > 0, channel.encoding()))
        watched, seconds = sum(job.channel.viewers > 0 for job in jobs), {}
        if jobs:
            seconds = await asyncio.get_running_loop().run_in_executor(self._thread, work, jobs)
        for job in jobs:
            job.channel.publish(job.moment, job.draw, job.packet)
        self._on_tick(Tick(watched if draw else 0, 0 if draw else watched, seconds))


def _name_all(backgrounds: Sequence[str | Path]) -> dict[str, str | Path]:
    named: dict[str, str | Path] = {}
    for source in backgrounds:
        name = background_name(source)
        if named.setdefault(name, source) != source:
            raise GlosscastError(f"two backgrounds are named {name}; rename one file")
    return named


def _open_all(kind: Kind, names: Sequence[str | Path]) -> dict[str, Bundle]:
    bundles: dict[str, Bundle] = {}
    for name in names or [built_in_folder(kind, name) for name in built_in(kind)]:
        bundle = open_bundle(kind, name)
        if bundles.setdefault(bundle.name, bundle).folder != bundle.folder:
            raise GlosscastError(f"two {kind}s are named {bundle.name}; rename one folder")
    return bundles
