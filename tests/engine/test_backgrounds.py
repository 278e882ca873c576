import av
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_erosion

from engine.bundle import open_bundle
from engine.errors import GlosscastError
from engine.files import write_video
from engine.generator import load_generator
from engine.performer import replay
from engine.picture.background import load_background
from engine.picture.size import read_size
from engine.runtimes.onnx import OnnxRuntime
from tests.fixtures.signs import SIGNS


@pytest.fixture(scope="module")
def film():
    generator = load_generator(open_bundle("signer", "linen"), OnnxRuntime())
    moments = list(replay(SIGNS["wave"][:4]))

    def run(path, background=None):
        write_video(moments, generator, path, background)
        with av.open(path) as file:
            # FFmpeg's own VP9 decoder ignores alpha.
            decoder = file.streams.video[0].cctx
            decoder = (
                av.CodecContext.create("libvpx-vp9", "r") if path.suffix == ".webm" else decoder
            )
            frames = [frame for packet in file.demux() for frame in decoder.decode(packet)]
        assert len(frames) == len(moments)
        return frames[-1].to_ndarray(format="rgba").astype(int)

    run.true = generator.step(moments[-1].pose[None], [None], [None])[0][0].astype(int)
    return run


@pytest.mark.parametrize("name", ["clear.webm", "clear.mov"])
def test_a_file_keeps_the_matte_without_a_dark_fringe(film, tmp_path, name):
    frame, matte = film(tmp_path / name), film.true[..., 3]
    assert np.abs(frame[..., 3] - matte).mean() < 0.5 and not frame[:, :60, 3].any()
    for part, most in ((matte == 255, 2.5), ((matte > 30) & (matte < 225), 5)):
        assert np.abs((frame - film.true)[part, :3].mean(axis=0)).max() < most


def test_a_chroma_key_gives_back_the_matte(film, tmp_path):
    red, green, blue, _ = film(tmp_path / "key.mp4", "chroma").transpose(2, 0, 1)
    assert np.abs(green[:, :60] - 177).max() <= 2 and np.ptp(green[:, :60]) == 0
    keyed, matte = green - np.maximum(red, blue) < 55, film.true[..., 3]
    # Colour is stored at half size, so the key is exact to within a pixel.
    assert keyed[binary_erosion(matte == 255)].all()
    assert not keyed[binary_erosion(matte == 0)].any()


@pytest.mark.parametrize("name", ["over.mp4", "over.mov"])
def test_a_picture_fills_the_frame_upright(film, tmp_path, name):
    picture, exif = Image.new("RGB", (900, 1000), "red"), Image.Exif()
    picture.paste("blue", (450, 0, 900, 1000))
    exif[0x0112] = 6
    picture.convert("CMYK").save(tmp_path / "Wall 1.JPG", exif=exif)
    frame = film(tmp_path / name, str(tmp_path / "Wall 1.JPG"))
    np.testing.assert_allclose(frame[[10, 470], 10], [(255, 0, 0, 255), (0, 0, 255, 255)], atol=5)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("greenish", "not a colour"),
        ("#00000080", "opaque"),
        ("none.png", "cannot be read"),
        (__file__, "cannot be read"),
        ("transparent", ".webm"),
    ],
)
def test_a_bad_background_names_the_cause(source, cause):
    with pytest.raises(GlosscastError, match=cause):
        load_background(source, (64, 64))


@pytest.mark.parametrize("text", ["720p", "641x480", "4000x2000", "0x0"])
def test_a_bad_size_is_refused(text):
    with pytest.raises(GlosscastError, match=text):
        read_size(text)
