import re
import sys
from contextlib import suppress

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from engine.errors import GlosscastError
from engine.overwriting import require_replaceable
from engine.phrases import read_phrases
from engine.studio import Setup, Studio
from engine.subtitles import as_webvtt, read_subtitles
from engine.timed import perform_subtitles
from tests.fixtures.sockets import eventually

FILM = """1
00:00:01,000 --> 00:00:04,000
HELLO
MOMMY

2
00:00:04,500 --> 00:00:06,000
<i>PLEASE CAT</i>

3
00:00:06,000 --> 00:00:06,500
DOG CAT DOG

4
00:00:09,000 --> 00:00:11,000
YES
"""


@pytest.fixture(scope="module")
def studio():
    return Studio(Setup(size=(256, 192), captions=True))


def test_timed_glosses_keep_step_with_their_cues(studio, tmp_path):
    (tmp_path / "film.srt").write_text(FILM, "utf-16", newline="\r\n")
    told = []
    studio.write(perform_subtitles(tmp_path / "film.srt", studio, told.append), tmp_path / "a.mp4")
    starts, ends, glosses = zip(*read_subtitles(tmp_path / "a.vtt"), strict=True)
    assert " ".join(glosses) == "HELLO MOMMY PLEASE CAT DOG CAT DOG YES"
    assert [starts[i] for i in (0, 2, 4, 7)] == [1000, 4500, 6000, 9000]
    assert ends[1] < 4000 and 5800 < ends[3] <= 6000
    assert len(told) == 1 and re.fullmatch(r"the cue at 00:00:06.000 runs \S+ s over", told[0])
    with av.open(tmp_path / "a.mp4") as file:
        assert 11 <= file.duration / av.time_base < 12.5


def test_a_bad_cue_is_named_and_the_cues_are_never_written_over(command, studio, tmp_path):
    (tmp_path / "film.vtt").write_text(as_webvtt([(61_000, 62_000, "HELO")]))
    with pytest.raises(GlosscastError, match=r"cue at 00:01:01.000: ase has no sign HELO"):
        perform_subtitles(tmp_path / "film.vtt", studio, print)
    words = "--cues", tmp_path / "film.vtt", "--captions", "-o", tmp_path / "film.mp4"
    assert "write over" in command("engine", "render", *words, succeeds=False).stderr


@pytest.mark.parametrize(
    ("suffix", "rest"),
    [
        ("vtt", "0:03.000 --> 0:04.000\nDOG"),
        ("srt", "00:03,000 --> 00:04,000\nDOG"),
        ("srt", "DOG"),
        ("srt", "2\n00:00:03,000 --> 00:00:04,000\n{neg: DOG} CAT"),
        ("srt", "2\n00:00:03,000 --> 00:00:04,000 DOG"),
        ("vtt", "00:00:03.000 --> 00:00:04.000 line:0 DOG\nCAT"),
        ("srt", "2\n00:00:03,000 --> 00:00:04,000\n<q: YOU DOG>"),
        ("srt", "2\n00:00:03,000 --> 00:00:04,000\n<I DOG>"),
        ("srt", "NOTE DOG"),
    ],
)
def test_no_gloss_of_a_subtitle_file_is_passed_over(tmp_path, suffix, rest):
    (path := tmp_path / f"a.{suffix}").write_text(f"00:00:01.000 --> 00:00:02.000\nCAT\n\n{rest}")
    with pytest.raises(GlosscastError, match="DOG"):
        read_subtitles(path)


@pytest.mark.parametrize("start", ["100:01.000", "-00:00:01.000"])
def test_a_time_that_would_be_misread_is_refused(tmp_path, start):
    (path := tmp_path / "a.vtt").write_text(f"WEBVTT\n\n{start} --> 02:00:00.000\nCAT")
    with pytest.raises(GlosscastError, match="not a cue's times"):
        read_subtitles(path)


def test_a_number_is_a_cues_own_only_just_before_its_times(tmp_path):
    (path := tmp_path / "a.srt").write_text(re.sub(r"(?m)^(\d)$", r"\1\n", FILM))
    assert len(read_subtitles(path)) == 4
    path.write_text(FILM.replace("MOMMY", "\n5"))
    with pytest.raises(GlosscastError, match="'5' does not have a cue's times"):
        read_subtitles(path)


def test_a_comma_cannot_spill_glosses_into_a_column_without_a_name(tmp_path):
    (path := tmp_path / "a.csv").write_text(",name,glosses,\n0,a,HELLO,\n")
    assert read_phrases(path)[0].glosses == "HELLO"
    path.write_text("name,glosses,\n1,HELLO, MOMMY\n")
    with pytest.raises(GlosscastError, match="quote its commas"):
        read_phrases(path)


def test_only_what_was_rendered_is_replaced(studio, tmp_path):
    studio.render("YES", film := tmp_path / "film.mp4")
    require_replaceable(film, captions=True)
    (tmp_path / "film.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:02.000\nGood morning")
    require_replaceable(film, captions=False)
    with pytest.raises(GlosscastError, match=r"write over .*film\.vtt"):
        require_replaceable(film, captions=True)
    with av.open(film, "w") as file:
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        sound.sample_rate, stream = 48000, file.add_stream("aac", 48000)
        file.mux([*stream.encode(sound), *stream.encode()])
    with pytest.raises(GlosscastError, match="a film with sound"):
        require_replaceable(film, captions=False)


def test_a_killed_batch_leaves_no_worker(tmp_path):
    (tmp_path / "a.txt").write_text("CAT\n" * 200)
    words = "-m engine render --batch a.txt -o out --workers 2 --size 128x96"
    with psutil.Popen([sys.executable, *words.split()], cwd=tmp_path) as process:
        eventually(lambda: list(tmp_path.glob("out/*.mp4")), 120)
        workers = process.children()
        process.kill()
    assert len(workers) >= 2
    eventually(lambda: not any(map(is_alive, workers)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_repeated_gloss_has_a_caption_each_time(studio, tmp_path):
    (tmp_path / "a.csv").write_text("glosses\nCAT CAT #HI\n")
    studio.render(read_phrases(tmp_path / "a.csv")[0].glosses, tmp_path / "a.vtt")
    assert [text for *_, text in read_subtitles(tmp_path / "a.vtt")] == ["CAT", "CAT", "HI"]


def test_a_gloss_stays_text_in_captions():
    assert as_webvtt([(0, 1, "<b>{A}\n\n--> &")]).endswith("\n&lt;b&gt;{A} --&gt; &amp;\n")


def test_a_gif_loops_with_the_videos_time_and_colours(studio, tmp_path):
    for name in ("a.gif", "a.mp4"):
        studio.render("PLEASE", tmp_path / name)
    with av.open(tmp_path / "a.mp4") as file, Image.open(tmp_path / "a.gif") as gif:
        frames = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
        assert (gif.n_frames, gif.info["loop"]) == (len(frames), 0)
        gif.seek(25)
        assert np.abs(np.asarray(gif.convert("RGB"), int) - frames[25]).mean() < 3
    with av.open(tmp_path / "a.gif") as file:
        assert file.duration / av.time_base == pytest.approx(len(frames) / 30, abs=0.05)


def test_a_batch_is_written_whole_or_not_at_all(command, tmp_path):
    words = "render", "--batch", tmp_path / "a.csv", "-o", tmp_path / "out", "--size", "128x96"
    (tmp_path / "a.csv").write_text("name;glosses\ngreeting;HELLO\n;HELO\n")
    assert "line 3: ase has no sign" in command("engine", *words, succeeds=False).stderr
    assert not (tmp_path / "out").exists()
    (tmp_path / "a.csv").write_text('Name;Glosses\r\ncafé;HELLO\r\n;"cat, dog"\r\n', "cp1252")
    command("engine", *words, "--captions", "--speed", 2)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        f"{name}.{suffix}" for name in ("café", "002-cat-dog") for suffix in ("mp4", "vtt")
    }


@pytest.mark.parametrize(("names", "cause"), [("../a b", "file's name"), ("a A", "both named")])
def test_a_phrase_cannot_leave_the_folder_or_replace_another(tmp_path, names, cause):
    (tmp_path / "a.csv").write_text("name,glosses\n" + "".join(f"{n},CAT\n" for n in names.split()))
    with pytest.raises(GlosscastError, match=cause):
        read_phrases(tmp_path / "a.csv")
