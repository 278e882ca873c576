"""Fixtures are made by the product's own commands, from a procedural rig and made-up signs."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from benchmarks.rig import running_server
from engine.bundle import open_bundle
from engine.forecaster import Forecaster
from engine.generator import load_guide
from engine.lexicon import Lexicon
from engine.runtimes.onnx import OnnxRuntime
from tests.fixtures.rig import write_rig
from tests.fixtures.signs import write_clips
from tests.fixtures.sockets import ONE_OF_EACH
from training.synthetic.character import load_character


@pytest.fixture(scope="session")
def command():
    def run(*words, succeeds=True):
        result = subprocess.run(
            [sys.executable, "-m", *map(str, words)], capture_output=True, text=True
        )
        assert (result.returncode == 0) == succeeds, result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    return write_rig(tmp_path_factory.mktemp("rig") / "rig.glb")


@pytest.fixture(scope="session")
def puppet(rig):
    return load_character(rig).shape


@pytest.fixture(scope="session")
def clips(tmp_path_factory, puppet):
    return write_clips(tmp_path_factory.mktemp("source") / "clips", puppet)


@pytest.fixture(scope="session")
def made(tmp_path_factory, command, rig, clips):
    folder = tmp_path_factory.mktemp("made")
    made = SimpleNamespace(
        clips=clips, lexicon=folder / "words", dataset=folder / "dataset", signer=folder / "puppet"
    )
    command("training", "lexicon", clips, "-o", made.lexicon, "--steps", 20, "--workers", 1)
    options = "--scatter --no-vary --no-maps --sequences 4 --frames 6 --size 192x160 --workers 1"
    command("training", "synth", rig, made.lexicon, "-o", made.dataset, *options.split())
    command("training", "signer", made.dataset, "-o", made.signer, "--steps", 150)
    return made


@pytest.fixture(scope="session")
def ase():
    return Lexicon(open_bundle("lexicon", "ase"))


@pytest.fixture(scope="session")
def fsl():
    return Lexicon(open_bundle("lexicon", "fsl"))


@pytest.fixture(scope="session")
def forecaster(ase):
    return Forecaster(ase.bundle, OnnxRuntime())


@pytest.fixture(scope="session")
def guide():
    return load_guide(open_bundle("signer"))


@pytest.fixture(scope="session")
def server():
    with running_server("--workers", 3) as server:
        yield server


@pytest.fixture(scope="session")
def address(server):
    return server.url


@pytest.fixture
def http(address):
    with httpx.Client(base_url=address, trust_env=False, timeout=60, verify=False) as client:
        yield client


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("GLOSSCAST_DATA", "../shared/data"))
    assert (folder / "asl-dpan").is_dir(), f"the data is not in {folder}; set DATA"
    return folder


# A closed browser would go on counting against its limits, until its WebRTC session timed out.
@pytest.fixture(scope="module")
def guarded():
    token, watch_token = "may-sign:(a+b)/c=d", "may-only-watch-it"
    limits = "--most-channels", 3, "--most-viewers", 3
    with running_server(
        *ONE_OF_EACH, "--token", token, "--watch-token", watch_token, *limits
    ) as server:
        yield SimpleNamespace(url=server.url, token=token, watch_token=watch_token)


@pytest.fixture(scope="session")
def ase_motion(ase):
    return np.concatenate([entry.motion for entry in ase.entries])
