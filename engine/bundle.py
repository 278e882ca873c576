"""A bundle is a folder: a manifest, arrays, and a graph for each network."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from engine.errors import GlosscastError

# NumPy is imported on demand: the web process opens bundles, and reads no arrays.
if TYPE_CHECKING:
    import numpy as np

FORMAT = 1
MANIFEST = "manifest.json"
BUILT_IN = Path(__file__).parent / "bundles"
DEFAULTS = {"lexicon": "ase", "signer": "charcoal"}
ABOUT = ("description", "language", "credits", "licence")

Kind = Literal["lexicon", "signer"]


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def about(self) -> dict[str, Any]:
        return {key: self.manifest[key] for key in ABOUT if key in self.manifest}

    def file(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise GlosscastError(f"the bundle {self.folder} lacks {name}")
        return self.folder / name

    def arrays(self, name: str) -> dict[str, "np.ndarray"]:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = self.file(f"{name}.safetensors")
        try:
            return load_file(path)
        except SafetensorError as error:
            raise GlosscastError(f"{path} is damaged: {error}") from error

    def save_arrays(self, name: str, arrays: dict[str, "np.ndarray"]) -> None:
        import numpy as np
        from safetensors.numpy import save_file

        contiguous = {key: np.ascontiguousarray(value) for key, value in arrays.items()}
        path = self.folder / f"{name}.safetensors"
        save_file(contiguous, path)
        # safetensors writes for its owner only; a server may run as someone else.
        path.chmod(self.folder.stat().st_mode & 0o666)


def built_in(kind: Kind) -> list[str]:
    """Their names, the default first."""
    names = [path.parent.name for path in (BUILT_IN / f"{kind}s").glob(f"[!.]*/{MANIFEST}")]
    return sorted(names, key=lambda name: (name != DEFAULTS[kind], name))


def built_in_folder(kind: Kind, name: str) -> Path:
    return BUILT_IN / f"{kind}s" / name


def open_bundle(kind: Kind, name: str | Path | None = None) -> Bundle:
    """A built-in name, a folder, or the default."""
    if name and name in built_in(kind) and Path(name, MANIFEST).is_file():
        raise GlosscastError(f"{name} is built in and a folder here too; write ./{name} for that")
    is_built_in = not name or name in built_in(kind)
    folder = built_in_folder(kind, str(name or DEFAULTS[kind])) if is_built_in else Path(name or "")
    _recover(folder)
    if not (folder / MANIFEST).is_file():
        raise GlosscastError(
            f"{name} is neither a built-in {kind} ({', '.join(built_in(kind))}) "
            f"nor a folder with a {MANIFEST}"
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        found, version = manifest["kind"], manifest["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise GlosscastError(f"{folder / MANIFEST} is not a bundle's manifest: {error}") from error
    if found != kind:
        raise GlosscastError(f"{name} is a {found}, not a {kind}")
    if version != FORMAT:
        raise GlosscastError(f"{name} has format {version}; this Glosscast reads format {FORMAT}")
    return Bundle(folder.resolve(), manifest)


def check_replaceable(kind: Kind, folder: Path) -> None:
    """Only an empty folder, or a bundle with nothing else in it, may be written over."""
    _recover(folder)
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise GlosscastError(f"{folder} exists and is not a {kind}; choose another folder")
    own = {MANIFEST, *open_bundle(kind, folder).manifest.get("files", ())}
    if others := sorted(path.name for path in folder.iterdir() if path.name not in own):
        raise GlosscastError(f"rebuilding {folder} would delete {', '.join(others)}; move them")


@contextmanager
def writing_bundle(kind: Kind, folder: Path, manifest: dict[str, Any]) -> Iterator[Bundle]:
    """Yields a bundle to fill. It takes the folder's place only once it is whole."""
    check_replaceable(kind, folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
    bundle = Bundle(scratch / "new", {"format": FORMAT, "kind": kind, **manifest})
    bundle.folder.mkdir()
    try:
        yield bundle
        bundle.manifest["files"] = sorted(path.name for path in bundle.folder.iterdir())
        text = json.dumps(bundle.manifest, indent=1, ensure_ascii=False)
        (bundle.folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
        check_replaceable(kind, folder)
        if folder.exists():
            shutil.rmtree(_set_aside(folder), ignore_errors=True)
            folder.rename(_set_aside(folder))
        bundle.folder.rename(folder)
    finally:
        _recover(folder)
        shutil.rmtree(scratch)
    shutil.rmtree(_set_aside(folder), ignore_errors=True)


def _set_aside(folder: Path) -> Path:
    return folder.absolute().parent / f".{folder.name}.replaced"


def _recover(folder: Path) -> None:
    """A process that is killed between the two renames leaves the old bundle set aside."""
    if not folder.exists() and _set_aside(folder).is_dir():
        _set_aside(folder).rename(folder)
