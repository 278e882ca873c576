import shutil

import av
from PIL import Image

from benchmarks.cluster import lose_a_node, two_nodes
from engine.bundle import open_bundle


def test_a_channel_outlasts_its_node_and_a_batch_is_rendered_on_the_other(command, tmp_path):
    words = shutil.copytree(open_bundle("lexicon").folder, tmp_path / "words")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "wall.png")
    (tmp_path / "phrases.txt").write_text("YES\nNO\n")
    own = "--lexicon", words, "--background", tmp_path / "wall.png", "--size", "256x192"
    with two_nodes() as cluster:
        result = lose_a_node(cluster, *own)
        batch = "--batch", tmp_path / "phrases.txt", "-o", tmp_path / "out"
        command("engine", "render", *batch, "--ray", cluster.address, *own)
    assert (result["ending"], result["next"]) == ("internal", "done")
    for name in ("001-yes.mp4", "002-no.mp4"):
        with av.open(tmp_path / "out" / name) as file:
            assert next(file.decode(video=0)).to_ndarray(format="rgb24")[2, 2, 0] > 240
