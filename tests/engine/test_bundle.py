import json

import numpy as np
import pytest

from engine.bundle import BUILT_IN, Bundle, open_bundle, writing_bundle
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.pose import PLACE, REST, arms


def write(folder, value, fail=False):
    with writing_bundle("lexicon", folder, {"value": value}) as bundle:
        bundle.save_arrays("numbers", {"value": np.array([value])})
        if fail:
            raise KeyboardInterrupt


def test_an_interrupted_build_leaves_the_old_bundle(tmp_path):
    write(tmp_path / "words", 1)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "words", 2, fail=True)
    assert open_bundle("lexicon", tmp_path / "words").arrays("numbers")["value"] == [1]
    write(tmp_path / "words", 3)
    assert open_bundle("lexicon", tmp_path / "words").manifest["value"] == 3
    assert [path.name for path in tmp_path.iterdir()] == ["words"]


@pytest.mark.parametrize("is_bundle", [False, True])
def test_a_users_files_are_never_written_over(tmp_path, is_bundle):
    if is_bundle:
        write(tmp_path, 1)
    (tmp_path / "clip.mp4").write_text("mine")
    with pytest.raises(GlosscastError):
        write(tmp_path, 2)
    assert (tmp_path / "clip.mp4").read_text() == "mine"


def test_what_cannot_be_opened_says_why(tmp_path):
    with pytest.raises(GlosscastError, match=r"neither a built-in lexicon \(ase, fsl\)"):
        open_bundle("lexicon", "nosuch")
    write(tmp_path, 1)
    with pytest.raises(GlosscastError, match="is a lexicon, not a signer"):
        open_bundle("signer", tmp_path)
    (tmp_path / "numbers.safetensors").write_bytes(b"cut")
    with pytest.raises(GlosscastError, match="damaged"):
        open_bundle("lexicon", tmp_path).arrays("numbers")
    (tmp_path / "manifest.json").write_text(json.dumps({"kind": "lexicon", "format": 9}))
    with pytest.raises(GlosscastError, match="format 9"):
        open_bundle("lexicon", tmp_path)


def test_the_built_in_bundles_are_small_and_credited(ase):
    assert sum(path.stat().st_size for path in BUILT_IN.rglob("*.*")) < 24e6
    for path in BUILT_IN.glob("*/*/manifest.json"):
        assert all(json.loads(path.read_bytes())[key] for key in ("credits", "licence", "recipe"))
    assert not any(b"site-packages" in path.read_bytes() for path in BUILT_IN.rglob("*.onnx"))
    assert "one-handed child vocabulary, for demonstration" in ase.describe()["description"]
    assert len(ase.entries) == 403 and {entry.source["batch"] for entry in ase.entries} == {
        "1",
        "2",
    }


def test_an_entry_cut_from_the_manifest_does_not_shift_the_others(ase):
    edited = Bundle(
        ase.bundle.folder, ase.bundle.manifest | {"entries": ase.bundle.manifest["entries"][1:]}
    )
    with pytest.raises(GlosscastError, match="do not match its motion"):
        Lexicon(edited)


def test_no_sign_of_the_one_handed_lexicon_shows_a_second_hand(ase_motion):
    moved = np.abs(arms(ase_motion - REST)[..., PLACE]).max(axis=2) > 0.02
    assert not moved.all(axis=1).any()
