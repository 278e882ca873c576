import numpy as np
import pytest
from PIL import Image

from engine.errors import GlosscastError, LimitError
from tests.fixtures import phone
from training.clips import track_clip
from training.video import read_video, seconds_of

GREYS = [np.full((48, 64, 3), 2 * number, np.uint8) for number in range(100)]


def test_video_is_read_upright_with_square_pixels(tmp_path):
    picture = np.zeros((48, 96, 3), np.uint8)
    picture[:, 72:] = 255
    phone.write(tmp_path / "10:30.mp4", [picture], rotation=90, aspect=1.5)
    ((_, read),) = read_video(tmp_path / "10:30.mp4")
    assert read.shape == (96, 48, 3) and read[:20].min() > 200 and read[30:].max() < 50
    (tmp_path / "empty.mp4").touch()
    with pytest.raises(GlosscastError, match="cannot be read as video"):
        list(read_video(tmp_path / "empty.mp4"))


def test_tags_need_not_be_utf8(tmp_path):
    phone.write(path := tmp_path / "a.mp4", GREYS[:3])
    content = path.read_bytes()
    assert b"Lavf" in content and b"VideoHandler" in content
    path.write_bytes(content.replace(b"Lavf", b"Caf\xe9").replace(b"VideoH", b"Vid\xe9oH"))
    assert len(list(read_video(path))) == 3


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.webm", "libvpx"), ("a.ts", "libx264")]
)
def test_a_stretch_of_a_film_is_read_by_its_times(tmp_path, name, codec):
    phone.write(tmp_path / name, GREYS, [5 + number / 2 for number in range(100)], codec)
    times, pictures = zip(*read_video(tmp_path / name, (20, 22)), strict=True)
    assert times == pytest.approx([20, 20.5, 21, 21.5])
    assert pictures[0].mean() == pytest.approx(80, abs=1.6)
    assert seconds_of(tmp_path / name) == pytest.approx(49.5)
    with pytest.raises(LimitError, match="longer than 30 s"):
        track_clip(tmp_path / name)


def test_a_fast_camera_is_thinned_and_frames_are_read_in_number_order(tmp_path):
    phone.write(tmp_path / "a.mp4", GREYS[:60], [number / 60 for number in range(60)])
    assert len(list(read_video(tmp_path / "a.mp4"))) == 30
    for number in (9, 10, 11):
        Image.fromarray(GREYS[number]).resize((210, 260)).save(tmp_path / f"{number}.png")
    assert [(p.shape, p.mean()) for _, p in read_video(tmp_path)] == [
        ((300, 210, 3), g) for g in (18, 20, 22)
    ]
