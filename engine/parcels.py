"""Carries a bundle or a picture to a machine that cannot see its folder."""

import hashlib
import io
import tempfile
from functools import cached_property
from pathlib import Path
from zipfile import ZipFile


def pack(source: str | Path) -> bytes:
    path, parcel = Path(source).resolve(), io.BytesIO()
    with ZipFile(parcel, "w") as archive:
        for file in filter(Path.is_file, path.iterdir() if path.is_dir() else [path]):
            archive.write(file, file.relative_to(path.parent))
    return parcel.getvalue()


class Inbox:
    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="glosscast-")

    def open(self, source: str, parcel: bytes) -> str:
        """Where the source is on this machine. Without a parcel, that is where it was."""
        if not parcel:
            return source
        folder = Path(self._scratch.name, hashlib.sha256(parcel).hexdigest()[:16])
        if not folder.exists():
            ZipFile(io.BytesIO(parcel)).extractall(folder)
        return str(folder / Path(source).name)
