"""Renders a phrase to a file for a client, without taking time from the live channels."""

import asyncio
import os
import tempfile
from pathlib import Path
from typing import Any

from clients.messages import Error, Render
from engine.casting import Cast
from engine.errors import GlosscastError, LimitError, UnavailableError
from engine.rates import FPS
from server.replies import error_reply
from server.workers.link import Stock
from server.workers.pool import Pool
from server.workers.processes import Child

MOST_WAITING, MOST_SECONDS = 4, 60
PATIENCE_SECONDS = 300
MEDIA_TYPES = {"mp4": "video/mp4", "gif": "image/gif", "vtt": "text/vtt"}


class Downloads:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._turn, self.waiting = pool, asyncio.Lock(), 0
        self._stopped: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    def stop(self) -> None:
        self._stopped.cancel()

    async def render(self, phrase: Render) -> bytes | Error:
        catalogue = self._pool.catalogue
        cast = catalogue.repertoire.cast(Cast(phrase.lexicon, phrase.signer, phrase.background))
        if self.waiting >= MOST_WAITING:
            raise LimitError(f"{MOST_WAITING} downloads are being made; try again shortly")
        self.waiting += 1
        try:
            async with self._turn:
                return await self._make(phrase, cast)
        finally:
            self.waiting -= 1

    async def _make(self, phrase: Render, cast: Cast) -> bytes | Error:
        sources = [self._pool.source_of(kind, name) for kind, name in vars(cast).items()]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"phrase.{phrase.format}")
            async with Child(f"{__name__}:_render").running(
                phrase, sources, self._pool.stock, path
            ) as exited:
                ends = [exited, self._stopped]
                await asyncio.wait(ends, timeout=PATIENCE_SECONDS, return_when="FIRST_COMPLETED")
            if path.exists():
                return path.read_bytes()
            if (failure := path.with_suffix(".json")).exists():
                return Error.model_validate_json(failure.read_bytes())
        raise UnavailableError("the download could not be made in time")


def _render(phrase: Render, sources: list[str], stock: Stock, path: Path) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    from engine.performer import perform
    from engine.studio import Setup, Studio

    lexicon, signer, background = sources
    options = phrase.model_dump(include={"speed", "on_unknown", "left_handed"})
    try:
        studio = Studio(Setup(lexicon, signer, stock.size, background, stock.runtime, **options))
        plan = studio.plan(phrase.model_dump()["glosses"])
        if plan.frames > MOST_SECONDS * FPS:
            raise LimitError(f"a download can be {MOST_SECONDS} seconds long")
        studio.write(perform(plan, studio.forecaster), path)
    except GlosscastError as error:
        path.with_suffix(".json").write_text(error_reply(error).model_dump_json(), "utf-8")
