"""Private copies of the operator's bundles, so that every worker has the same ones.

A worker can start at any time, and by then a folder may have been changed, or be half copied.
"""

import os
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from engine.bundle import Kind, built_in, open_bundle
from engine.errors import GlosscastError
from engine.picture.background_names import is_picture
from server.workers.link import Stock


class Shelf:
    def __init__(self) -> None:
        self._sources: dict[str, str] = {}  # of each copy

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        scratch = tempfile.TemporaryDirectory(prefix="glosscast-")
        # systemd deletes temporary files after some days, unless their folder is locked.
        if sys.platform == "linux":
            import fcntl

            fcntl.flock(os.open(scratch.name, os.O_RDONLY), fcntl.LOCK_SH)
        return scratch

    def stock(self, wanted: Stock) -> Stock:
        return replace(
            wanted,
            lexicons=tuple(
                self._bundle("lexicon", name) for name in dict.fromkeys(wanted.lexicons)
            ),
            signers=tuple(self._bundle("signer", name) for name in dict.fromkeys(wanted.signers)),
            backgrounds=tuple(map(self._background, dict.fromkeys(wanted.backgrounds))),
        )

    def again(self, lexicon: str) -> str:
        """A new copy of the folder that this one was made from."""
        return self._bundle("lexicon", self._sources[lexicon]) if self.holds(lexicon) else lexicon

    def holds(self, name: str) -> bool:
        return name in self._sources

    def discard(self, copy: str) -> None:
        if self._sources.pop(copy, None):
            shutil.rmtree(Path(copy).parent)

    def explain(self, message: str) -> str:
        """With the paths that the operator knows."""
        for copy, source in self._sources.items():
            message = message.replace(copy, source)
        return message

    def _bundle(self, kind: Kind, name: str) -> str:
        folder = open_bundle(kind, name).folder
        if name in built_in(kind):
            return name
        copy = self._place(name)
        copy.mkdir()
        for path in filter(Path.is_file, folder.iterdir()):
            shutil.copyfile(path, copy / path.name)
        return str(copy)

    def _background(self, source: str) -> str:
        try:
            return (
                str(shutil.copyfile(source, self._place(source))) if is_picture(source) else source
            )
        except OSError as error:
            raise GlosscastError(f"the background {source} cannot be read: {error}") from error

    def _place(self, source: str) -> Path:
        # Not resolved: a link keeps its own name, and a reload follows it anew.
        source = os.path.abspath(source)
        place = Path(tempfile.mkdtemp(dir=self._scratch.name), Path(source).name).resolve()
        self._sources[str(place)] = source
        return place
