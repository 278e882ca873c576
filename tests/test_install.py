"""The base install, outside the checkout. These fetch packages, so they run apart from the rest."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).parents[1]
SIGN = """
import importlib.util, subprocess, sys
from clients.sync import connect

def main(address):
    with connect(address) as client:
        print(next(client.frames()).rgb.shape, client.sign("HELLO", speed=2).wait())

assert importlib.util.find_spec("torch") is None
command = [sys.executable, "-m", "server", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        opening = next(line for line in server.stdout if line.startswith("Open"))
        main(opening.split()[1])
    finally:
        server.terminate()
"""


def run(*words, cwd):
    return subprocess.run(
        words, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True, timeout=400
    ).stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_server_signs(programs, source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, CHECKOUT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    run(programs / "pip", "uninstall", "-qy", "glosscast", cwd=tmp_path)
    run(programs / "pip", "install", "-q", "--no-compile", package, cwd=tmp_path)
    output = run(CHECKOUT / ".ci/loopback", programs / "python", "-c", SIGN, cwd=tmp_path)
    assert output == "(480, 640, 3) done\n"

    (tmp_path / "server.py").write_text("raise SystemExit('the user\\'s own server.py was run')")
    assert "--lexicon" in run(programs / "glosscast", "server", "--help", cwd=tmp_path)
