"""Carries a bundle or a picture to a machine that cannot see its folder."""

import hashlib
import io
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import platformdirs

from engine.replacing import replacing


def pack(source: str | Path) -> bytes:
    path, parcel = Path(source).resolve(), io.BytesIO()
    with ZipFile(parcel, "w") as archive:
        for file in filter(Path.is_file, path.iterdir() if path.is_dir() else [path]):
            archive.write(file, file.relative_to(path.parent))
    return parcel.getvalue()


def unpack(source: str, parcel: bytes) -> str:
    """Where the source is on this machine. Without a parcel, that is where it was."""
    if not parcel:
        return source
    # By content, so that a killed worker's successor finds it and leaves no second copy.
    folder = (
        platformdirs.user_cache_path("glosscast")
        / "parcels"
        / hashlib.sha256(parcel).hexdigest()[:16]
    )
    if not folder.exists():
        # Another worker may get there first.
        with suppress(OSError), replacing(folder) as partial:
            ZipFile(io.BytesIO(parcel)).extractall(partial)
    return str(folder / Path(source).name)
