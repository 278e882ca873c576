"""Each kind of source gives the signs that plain clips do."""

import json
import shutil
import unicodedata

import numpy as np
import pympi
import pytest

from benchmarks.alignment import boundary_errors, composed
from benchmarks.rig import blank_page
from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.lexicon import Lexicon
from engine.pose import PLACE, arms, mirror
from engine.pose_files import as_track
from engine.rates import FPS
from tests.fixtures.signs import SIGNS, from_rest_to_rest, write_clip
from training.about import About
from training.lexicon.alignment import describe
from training.lexicon.build import Changes, Recipe, build_lexicon
from training.lexicon.likeness import distances, signatures
from training.lexicon.sources import Selection, find_clips

WAVE, KNOCK, BOTH = SIGNS.values()
CLIP_SECONDS = len(from_rest_to_rest(WAVE)) / FPS


@pytest.fixture
def build(tmp_path, ase):
    def run(source, about=None, review=False, **changes):
        recipe = Recipe(about or About(), ase.bundle, tmp_path / "run", review)
        run.said = "\n".join(
            build_lexicon(Changes(source, **changes), tmp_path / "words", recipe, 1)
        )
        return {
            entry.gloss: entry
            for entry in Lexicon(open_bundle("lexicon", tmp_path / "words")).entries
        }

    return run


@pytest.fixture
def film(tmp_path, puppet):
    write_clip(
        tmp_path / "talk.pose",
        puppet,
        np.vstack([from_rest_to_rest(m) for m in (WAVE, KNOCK, WAVE)]),
    )
    return tmp_path / "talk.pose"


def apart(first, second):
    return distances(signatures([first]), signatures([second]))[0, 0]


def same(entry, made, gloss):
    return (
        apart(entry.motion, Lexicon(open_bundle("lexicon", made.lexicon)).find(gloss).motion) < 0.35
    )


@pytest.mark.parametrize(
    "content",
    [
        'file,gloss\nÉté.mp4,"été, tôt"\n'.encode(),
        "\ufeffFile ; Gloss;\r\n.\\été.MP4 ; été, tôt;\r\n;;\r\n".encode(),
        "sep=;\r\nfile;gloss\r\nÉté.mp4;été, tôt".encode("cp1252"),
        "gloss\tfile\nété, tôt\tÉté.mp4".encode("utf-16"),
        'path,signed_language,start,end,words,glosses\nÉté.mp4,fsl,0,900,"été, tôt",\n'.encode(),
    ],
)
def test_an_index_as_people_save_it(tmp_path, content):
    (tmp_path / "Index.CSV").write_bytes(content)
    for name in (
        unicodedata.normalize("NFD", "Été.mp4"),
        "forgotten.MOV",
        "._Été.mp4",
        "Thumbs.db",
    ):
        (tmp_path / name).touch()
    found = find_clips(tmp_path)
    assert [(c.path.exists(), c.name, c.label, c.span) for c in found.clips] == [
        (True, "Été.mp4", "été, tôt", None)
    ]
    assert list(found.left_out) == ["forgotten.MOV"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"video,word\na.mp4,cat", "needs the columns"),
        (b"file,gloss\na.mp4,mine, my", "row 2, has more cells"),
        (b'file,gloss\na.mp4,"hello\nb.mp4,bye', "not CSV"),
        (b"file,gloss\na.mp4,", "row 2: it needs both"),
        (b"", "is empty"),
        (b"file,gloss,start,end\na.mp4,cat,2,1", "row 2: its end must come after"),
        (b"path,signed_language,glosses\na.pose,ase,A\nb.pose,gsg,A", "mixes ase, gsg"),
    ],
)
def test_a_bad_index_names_the_cause(tmp_path, content, cause):
    (tmp_path / "index.csv").write_bytes(content)
    with pytest.raises(GlosscastError, match=cause):
        find_clips(tmp_path)


def test_the_usual_take_of_a_folder_is_chosen(build, made, puppet, tmp_path):
    for name, motion in {"1": BOTH, "2": WAVE, "3": WAVE[::-1]}.items():
        write_clip(tmp_path / f"clips/Bye bye/{name}.pose", puppet, from_rest_to_rest(motion))
    (tmp_path / "clips/notes.xlsx").touch()
    (entry,) = build(tmp_path / "clips").values()
    assert entry.gloss == "BYE-BYE" and same(entry, made, "WAVE")
    assert (
        "its other takes are Bye bye/1.pose" in build.said and "left out notes.xlsx" in build.said
    )


def test_a_left_handed_signer_gives_the_same_signs(build, puppet, tmp_path):
    uneven = BOTH.copy()
    arms(uneven)[:, 1, PLACE] = -0.5, -0.7, 0.8
    arms(uneven)[:, 1, 0] += np.linspace(0, 0.3, len(uneven))
    for name, motion in {"wave": WAVE, "uneven": uneven}.items():
        write_clip(tmp_path / f"right/{name}.pose", puppet, from_rest_to_rest(motion))
        write_clip(tmp_path / f"left/{name}.pose", puppet, mirror(from_rest_to_rest(motion)))
    right, left = build(tmp_path / "right"), build(tmp_path / "left")
    for gloss, entry in left.items():
        assert entry.source["mirrored"] and apart(entry.motion, right[gloss].motion) < 0.1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "talk.srt",
            "\ufeff1\r\n00:00:00,000 --> 00:00:01,850\r\n<i>R&amp;B</i>\r\n\r\n"
            "2\r\n00:00:01,900 --> 00:00:03,700\r\n100\r\n\r\n"
            "3\r\n00:09:00,000 --> 00:09:01,000\r\nlate\r\n",
        ),
        (
            "talk.en.vtt",
            "WEBVTT\n\none\n00:00.000 --> 00:01.850 line:0\n<v Her>R&amp;B\n\nNOTE checked\n\n"
            "two\n00:01.900 --> 00:03.700\n100\n\n09:00.000 --> 09:01.000\nlate\n",
        ),
        (
            "talk.csv",
            "path;signed_language;words;start;end\ntalk.pose;ase;R&B;0;1850\n"
            "talk.pose;ase;100;1900;3700\ntalk.pose;ase;late;540000;541000\n",
        ),
        (
            "talk.csv",
            "file;gloss;start;end\ntalk.pose;R&B;0;1,85\ntalk.pose;100;1,9;0:03,7\ntalk.pose;late;540;541\n",
        ),
    ],
)
def test_cues_cut_a_long_recording(build, made, film, name, text):
    film.with_name(name).write_text(text, encoding="utf-8", newline="")
    entries = build(film.with_name(name))
    assert list(entries) == ["R&B", "100"]
    assert same(entries["R&B"], made, "WAVE") and same(entries["100"], made, "KNOCK")
    assert "left out talk.pose@540.00: the file ends" in build.said


def test_an_elan_file_gives_its_strokes(build, made, film):
    document = pympi.Elan.Eaf()
    document.add_linked_file("file:///C:/corpus/talk.pose", mimetype="video/mp4", time_origin="500")
    for tier in ("RH-IDgloss", "Translation"):
        document.add_tier(tier)
    for index, gloss in enumerate(("WAVE", "KNOCK", "WAVE")):
        start = round(1000 * index * CLIP_SECONDS) + 30
        document.add_annotation("RH-IDgloss", start, start + 770, gloss)
    document.add_annotation("Translation", 0, 5000, "Hello")
    document.to_file(str(film.with_name("session.eaf")))
    entries = build(film.parent)
    assert list(entries) == ["WAVE", "KNOCK"] and entries["WAVE"].source["stroke"] == [0.53, 1.3]
    assert same(entries["KNOCK"], made, "KNOCK")
    with pytest.raises(GlosscastError, match="it has RH-IDgloss, Translation"):
        find_clips(film.with_name("session.eaf"), Selection(["Gloss"]))


def test_sentences_are_cut_by_their_gloss_order(build, fsl, tmp_path):
    sentences, rows = (
        composed(fsl, 7, 8, seed=3),
        ["name|video|start|end|speaker|orth|translation"],
    )
    aligned, even = boundary_errors(
        [(describe(as_track(p), glosses), t) for p, glosses, t in sentences]
    )
    assert aligned < even / 2
    for folder in ("annotations/manual", "features/train"):
        (tmp_path / "corpus" / folder).mkdir(parents=True)
    for number, (pose, glosses, _) in enumerate(sentences):
        with (tmp_path / f"corpus/features/train/day-{number}.pose").open("wb") as file:
            pose.write(file)
        rows.append(f'day-{number}|day-{number}/1/*.png|-1|-1|Signer01|{" ".join(glosses)}|"so .')
    rows.append("lost|lost/1/*.png|-1|-1|Signer01|__ON__ REGEN|regen")
    (tmp_path / "corpus/annotations/manual/train.corpus.csv").write_text("\n".join(rows), "utf-8")
    entries = build(tmp_path / "corpus")
    assert set(entries) == {gloss for _, glosses, _ in sentences for gloss in glosses}
    truths = signatures([fsl.find(gloss).motion for gloss in entries])
    nearest = distances(signatures([entry.motion for entry in entries.values()]), truths).argmin(
        axis=1
    )
    assert nearest.tolist() == list(range(len(entries))) and "left out lost" in build.said


def test_a_base_is_added_to_corrected_and_cut(build, clips, made, ase, tmp_path):
    source = shutil.copytree(clips, tmp_path / "clips")
    (source / "knock, rap.pose").rename(source / "rap.pose")
    (source / "wave.pose").rename(source / "mommy.pose")
    entries = build(source, About(credits="Our school."), base="ase", remove=["hello"])
    assert (
        len(entries) == len(ase.entries) + 1
        and "HELLO" not in entries
        and "replaced MOMMY" in build.said
    )
    assert (
        same(entries["MOMMY"], made, "WAVE")
        and entries["MOMMY"].aliases == ase.find("MOMMY").aliases
    )
    for old in ase.entries:
        if old.gloss not in ("MOMMY", "HELLO"):
            np.testing.assert_array_equal(entries[old.gloss].motion, old.motion)
            assert entries[old.gloss].describe() == old.describe()
    changed = Lexicon(open_bundle("lexicon", tmp_path / "words"))
    assert changed.alphabet.keys() == ase.alphabet.keys() and changed.pointing == ase.pointing
    assert (
        changed.bundle.about["credits"] == f"{ase.bundle.about['credits']} Additions: Our school."
    )
    assert "RAP" not in build(None, base=str(tmp_path / "words"), remove=["RAP"])
    with pytest.raises(GlosscastError, match="no MOM to remove"):
        build(None, base="ase", remove=["mom"])


def test_corrections_made_on_the_review_page_survive_rebuilds(build, clips, tmp_path):
    source = shutil.copytree(clips, tmp_path / "clips")
    shutil.copy(source / "wave.pose", source / "<img src=x onerror=alert(1)>.pose")
    (source / "broken.pose").write_text("?")
    before = build(source, review=True)
    with blank_page() as page:
        page.goto((tmp_path / "run/review.html").as_uri())
        cards = page.locator(".sign")
        assert cards.count() == 5 and page.locator("img").count() == 0
        assert (
            "cannot be read" in cards.first.inner_text()
            and page.get_by_text("confused with WAVE").count() == 1
        )
        wave, knock = (page.locator(f".sign[data-gloss={gloss}]") for gloss in ("WAVE", "KNOCK"))
        wave.scroll_into_view_if_needed()
        playing = "(card) => [...card.querySelectorAll('video')].every((v) => v.currentTime > 0.2)"
        page.wait_for_function(playing, arg=wave.element_handle())
        wave.get_by_label("Start").fill("0.6")
        wave.get_by_label("End").fill("1")
        knock.get_by_label("leads with").select_option("left")
        page.locator(".sign[data-gloss=TWO-HANDS]").get_by_label("Reject").check()
        page.reload()
        with page.expect_download() as download:
            page.get_by_text("Save corrections").click()
        download.value.save_as(source / download.value.suggested_filename)
    assert json.loads((source / "corrections.json").read_text())["wave.pose"]["stroke"] == [0.6, 1]
    for _ in range(2):
        after = build(source, review=True)
        assert len(after["WAVE"].motion) == 13 and "TWO-HANDS" not in after
        np.testing.assert_array_equal(after["KNOCK"].motion, mirror(before["KNOCK"].motion))
    assert '"reject": true' in (tmp_path / "run/review.html").read_text()


def test_a_take_that_is_rejected_leaves_the_base_it_went_into(build, clips, tmp_path):
    source, words = shutil.copytree(clips, tmp_path / "clips"), str(tmp_path / "words")
    (source / "wave.pose").rename(source / "jet, mom.pose")
    assert build(source, base="ase")["JET"].aliases == [] and "MOM still means MOMMY" in build.said
    fixes = {
        "jet, mom.pose": {"reject": True},
        "two hands.pose": {"reject": True, "content": "old"},
    }
    (source / "corrections.json").write_text(json.dumps(fixes))
    (source / "corrections (1).json").write_text("{}")
    entries = build(source, base=words)
    assert "JET" not in entries and "TWO-HANDS" in entries
    assert "two hands.pose has changed" in build.said and "(1).json is not read" in build.said


def test_a_bundle_holds_no_paths_or_people(build, clips, tmp_path):
    for name in ("hello", "bye"):
        (tmp_path / name).mkdir()
        shutil.copy(clips / "wave.pose", tmp_path / name / "1.pose")
    (tmp_path / "list").mkdir()
    rows = [f"{tmp_path}/{name}/1.pose,{name},Ann Other" for name in ("hello", "bye", "lost")]
    (tmp_path / "list/signs.csv").write_text("\n".join(["file,gloss,signer", *rows, "total,,"]))
    (tmp_path / "list/corrections.json").write_text('{"1.pose#bye": {"reject": true}}')
    assert list(build(tmp_path / "list")) == ["HELLO"] and "signs.csv, row 5" in build.said
    manifest = (tmp_path / "words/manifest.json").read_text()
    assert tmp_path.name not in manifest and "Ann" not in manifest


def test_nothing_in_a_folder_is_passed_over_in_silence(clips, tmp_path):
    (tmp_path / "linked").symlink_to(clips)
    for name in (
        "a.mp4",
        "no extension",
        "old/list.csv",
        "hi/bad/1.mp4",
        "Talk.MP4",
        "out-run/review-videos/0.mp4",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "talk.srt").write_text("1\n00:00:01,000 -> 00:00:02\nhello\n")
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:02.000\nyes, room\n12\n")
    found = find_clips(tmp_path)
    assert {clip.label for clip in found.clips} == {"yes room 12", "linked"}
    assert set(found.left_out) == {
        "no extension",
        "old/list.csv",
        "hi/bad/1.mp4",
        "Talk.MP4",
        "talk.srt",
    }


def test_a_folder_with_a_built_in_name_is_not_passed_over(ase, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ase.bundle.folder, tmp_path / "ase").parent)
    with pytest.raises(GlosscastError, match=r"write \./ase"):
        open_bundle("lexicon", "ase")
    assert open_bundle("lexicon", "./ase").folder != open_bundle("lexicon").folder
