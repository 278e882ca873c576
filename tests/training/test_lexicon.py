import shutil

import pytest
import torch

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.networks.catalogue import build_network, load_network
from engine.pose import REST
from training.about import About
from training.lexicon import forecasting
from training.lexicon.clip import Clip
from training.lexicon.naming import name_entries


def test_clips_become_named_signs(made):
    lexicon = Lexicon(open_bundle("lexicon", made.lexicon))
    assert [(entry.gloss, entry.aliases) for entry in lexicon.entries] == [
        ("KNOCK", ["RAP"]),
        ("TWO-HANDS", []),
        ("WAVE", []),
    ]


def test_a_bad_clip_is_named_and_does_not_cost_the_run(command, made, tmp_path, ase):
    clips = shutil.copytree(made.clips, tmp_path / "clips")
    (clips / "cut short.POSE").write_bytes((clips / "wave.pose").read_bytes()[:500])
    (clips / "._wave.pose").write_bytes(b"\0")
    result = command(
        "training",
        "lexicon",
        clips,
        "-o",
        tmp_path / "words",
        "--no-review",
        "--forecaster",
        "ase",
        "--workers",
        1,
    )
    assert "left out cut short.POSE: it cannot be read" in result.stderr
    lexicon = Lexicon(open_bundle("lexicon", tmp_path / "words"))
    assert lexicon.bundle.arrays("forecaster").keys() == ase.bundle.arrays("forecaster").keys()
    assert len(lexicon.entries) == 3 and list(lexicon.bundle.manifest["left_out"]) == [
        "cut short.POSE"
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("sensitve = []", "no setting"), ('sensitive = "cat"', "list"), ("=", "TOML")],
)
def test_a_bad_about_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "about.toml").write_text(text)
    with pytest.raises(GlosscastError, match=cause):
        About.read(tmp_path / "about.toml")


def test_a_second_clip_with_one_label_becomes_a_variant(tmp_path):
    fitted = [(Clip(tmp_path, label, {}), REST[None], {}) for label in ("why", "Why ?", "why 2")]
    assert [entry.gloss for entry in name_entries(fitted, About())] == ["WHY", "WHY_3", "WHY_2"]


def test_training_improves_the_forecaster_on_another_language(ase, fsl):
    episodes = forecasting.draw_episodes([entry.motion for entry in fsl.entries], 100, seed=7)
    with torch.no_grad():
        trained = forecasting.cost(load_network(ase.bundle, "forecaster"), *episodes)
        untrained = forecasting.cost(build_network(forecasting.NETWORK), *episodes)
    assert trained < 0.9 * untrained
