import json

import pytest

from benchmarks.rig import blank_page
from engine.errors import GlosscastError
from engine.studio import Setup, Studio
from training.evaluation.study import count_answers, write_study


def test_a_reader_answers_blind_and_is_counted(tmp_path):
    for method, signer in (("filmed", "charcoal"), ("drawn", "navy")):
        studio = Studio(Setup(signer=signer, size=(96, 96), speed=2))
        for sign in ("YES", "NO"):
            studio.render(sign, tmp_path / method / f"{sign.lower()}.mp4")
    write_study([tmp_path / "filmed", tmp_path / "drawn"], folder := tmp_path / "study", 4, 0)
    assert not any(
        b"drawn" in path.read_bytes() + path.name.encode() for path in (folder / "page").iterdir()
    )
    key = json.loads((folder / "key.json").read_text())
    with blank_page() as page:
        page.goto((folder / "page/index.html").as_uri())
        page.wait_for_function("() => document.querySelector('video').videoWidth == 480")
        for video in map(key["videos"].get, key["signs"]):
            page.click(
                f"#choices >> text='{video['sign'] if video['method'] == 'filmed' else 'NO'}'"
            )
        page.reload()
        for left, _ in key["pairs"]:
            page.click("text=Left" if key["videos"][left]["method"] == "filmed" else "text=Right")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / "answers.json")
    assert count_answers(folder, [tmp_path / "answers.json"]) == {
        "drawn is recognised": (1, 2),
        "drawn looks more real than filmed": (0, 2),
        "filmed is recognised": (2, 2),
    }
    with pytest.raises(GlosscastError, match="not empty"):
        write_study([tmp_path / "filmed", tmp_path / "drawn"], folder, 4, 0)
