import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.networks.catalogue import build_network, load_network
from engine.pose import REST
from training.about import About
from training.lexicon import forecasting
from training.lexicon.naming import name_entries
from training.lexicon.sources import Clip, find_clips
from training.tracking import read_video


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
    "text",
    [
        'file,gloss\na.mp4,"été, tôt"\n',
        "\ufeffFile ; Gloss;\r\na.mp4 ; été, tôt;\r\n;;\r\n",
        "gloss\tfile\nété, tôt\ta.mp4",
    ],
)
def test_an_index_as_people_save_it(tmp_path, text):
    (tmp_path / "index.csv").write_text(text, encoding="utf-8", newline="")
    (tmp_path / "forgotten.MOV").touch()
    clips, unlisted = find_clips(tmp_path)
    assert [(clip.path.name, clip.label) for clip in clips] == [("a.mp4", "été, tôt")]
    assert [path.name for path in unlisted] == ["forgotten.MOV"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"video,word\na.mp4,cat", "needs the columns"),
        (b"file,gloss\na.mp4,mine, my", "row 2, has more cells"),
        (b'file,gloss\na.mp4,"hello\nb.mp4,bye', "not CSV"),
        (b"file,gloss\na.mp4,", "row 2, needs both"),
        ("file,gloss\na.mp4,été".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_bad_index_names_the_cause(tmp_path, content, cause):
    (tmp_path / "index.csv").write_bytes(content)
    with pytest.raises(GlosscastError, match=cause):
        find_clips(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("sensitve = []", "no setting"), ('sensitive = "cat"', "list"), ("=", "TOML")],
)
def test_a_bad_about_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "about.toml").write_text(text)
    with pytest.raises(GlosscastError, match=cause):
        About.read(tmp_path / "about.toml")


def test_a_second_take_becomes_a_variant(tmp_path):
    fitted = [(Clip(tmp_path, label, {}), REST[None], {}) for label in ("why", "Why ?", "why 2")]
    assert [entry.gloss for entry in name_entries(fitted, About())] == ["WHY", "WHY_3", "WHY_2"]


def test_video_is_read_upright_with_square_pixels(tmp_path):
    with av.open(tmp_path / "phone.mp4", "w") as file:
        stream = file.add_stream("libx264", 30, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(90)
        picture = np.zeros((48, 64, 3), np.uint8)
        picture[:, 48:] = 255
        file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")) + stream.encode())
    ((_, read),) = read_video(tmp_path / "phone.mp4")
    assert read.shape == (96, 48, 3) and read[:20].min() > 200 and read[30:].max() < 50
    with pytest.raises(GlosscastError, match="cannot be read as video"):
        (tmp_path / "empty.mp4").touch() or list(read_video(tmp_path / "empty.mp4"))


def test_training_improves_the_forecaster_on_another_language(ase, fsl):
    episodes = forecasting.draw_episodes([entry.motion for entry in fsl.entries], 100, seed=7)
    with torch.no_grad():
        trained = forecasting.cost(load_network(ase.bundle, "forecaster"), *episodes)
        untrained = forecasting.cost(build_network(forecasting.NETWORK), *episodes)
    assert trained < 0.9 * untrained
