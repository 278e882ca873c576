import ctypes
import json
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.gpu import card_check, check, on_card, on_host
from benchmarks.rig import running_server
from clients.sync import connect
from engine.bundle import built_in, open_bundle
from engine.encoder import NVENC, X264, Encoder, trouble_with
from engine.errors import GlosscastError
from engine.generator import GuidedGenerator
from engine.lexicon import Lexicon
from engine.picture.background import load_background
from engine.runtimes import open_runtime
from engine.runtimes.onnx import OnnxGraph, OnnxRuntime
from engine.runtimes.tensorrt import TensorRtGraph, TensorRtRuntime, require_fit, unavailable
from engine.runtimes.torch import TorchRuntime
from exporters.plans import half_precision, shapes_of
from exporters.torch_trt import exported

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def planned(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plans")
    command("exporters.trt", "-o", folder)
    return Lexicon(open_bundle("lexicon", folder / "ase")), open_bundle(
        "signer", folder / "charcoal"
    )


@pytest.mark.parametrize("lexicon", built_in("lexicon"))
def test_onnx_agrees_with_pytorch(lexicon):
    result = check(
        TorchRuntime("cpu"), Lexicon(open_bundle("lexicon", lexicon)), open_bundle("signer")
    )
    assert result["pose_error"] < 1e-3 and result["pixel_error"] <= 1


def test_the_half_precision_graphs_agree(ase):
    runtime = SimpleNamespace(
        load=lambda bundle, name: OnnxGraph(half_precision(bundle.file(f"{name}.onnx")))
    )
    result = check(runtime, ase, open_bundle("signer"))
    assert result["agrees"] and result["pose_error"] > 0


def test_plans_are_built_into_whole_bundles(planned):
    for bundle in (planned[0].bundle, planned[1]):
        for network in bundle.manifest["networks"]:
            assert bundle.file(f"{network}.plan").read_bytes()[1:4] == b"trt"
    expected = "onnx" if unavailable() else "tensorrt"
    assert open_runtime("auto", [planned[0].bundle, planned[1]]).name == expected


@needs_gpu
def test_tensorrt_agrees_with_onnx_runtime(planned):
    assert check(TensorRtRuntime(), *planned)["agrees"]


@needs_gpu
def test_cuda_agrees_with_onnx_runtime(planned):
    assert check(TorchRuntime("cuda"), *planned)["agrees"]


@pytest.mark.parametrize("signer", ["charcoal", "navy"])
def test_the_whole_frame_in_pytorch_matches_the_kernels(fsl, signer):
    assert card_check(TorchRuntime(), fsl, open_bundle("signer", signer))["whole_frame_db"] > 42


def test_a_frame_with_too_much_to_draw_is_made_on_the_host(ase, monkeypatch):
    monkeypatch.setattr("engine.card.pixels.BOX_PIXELS", 1)
    signer, runtime, pose = open_bundle("signer"), TorchRuntime("cpu"), ase.entries[0].motion[:1]
    made, true = (
        make(runtime, signer).step(pose, [None], [None])[0] for make in (on_card, on_host)
    )
    np.testing.assert_array_equal(made, true)


def test_auto_passes_over_a_runtime_that_draws_wrongly_and_says_so(monkeypatch):
    class Faulty:
        device, name, offset = "cuda", "torch", 0.3

        def load(self, bundle, network):
            graph = OnnxRuntime().load(bundle, network)
            return SimpleNamespace(
                run=lambda x: {k: v + self.offset for k, v in graph.run(x).items()}
            )

    monkeypatch.setattr("engine.runtimes.gpu_name", lambda: "a card")
    monkeypatch.setattr("engine.runtimes.torch.TorchRuntime", Faulty)
    monkeypatch.setattr("engine.card.generator.CardGenerator", GuidedGenerator)
    runtime = open_runtime("auto", [open_bundle("signer")])
    assert runtime.name == "onnx" and "not tensorrt" in runtime.note and "at only" in runtime.note
    Faulty.offset = 0
    runtime = open_runtime("auto", [open_bundle("signer")])
    assert runtime.name == "torch" and "matches the CPU's" in runtime.note


@pytest.mark.parametrize("change", [{"version": "0.1"}, {"gpu": "Another Card"}])
def test_a_plan_for_another_gpu_or_version_is_refused(planned, change):
    signer = planned[1]
    assert require_fit(signer, "This Card")
    other = replace(signer, manifest=signer.manifest | {"plans": signer.manifest["plans"] | change})
    with pytest.raises(GlosscastError, match=f"are for {next(iter(change.values()))}, not"):
        require_fit(other, "This Card")


def test_the_program_for_torch_tensorrt_takes_other_sizes():
    signer, guide = (
        open_bundle("signer"),
        np.random.default_rng(0).random((2, 32, 48, 8), np.float32),
    )
    program = exported(signer, "fine480", shapes_of(signer.manifest["networks"]["fine480"]), "cpu")
    expected = OnnxRuntime(exact=True).load(signer, "fine480").run({"guide": guide})["detail"]
    np.testing.assert_allclose(
        program.module()(torch.tensor(guide))[0].detach(), expected, atol=0.02
    )


def test_an_encoder_is_tried_before_it_is_used():
    assert trouble_with(X264) is None
    encoder = Encoder(load_background(None, (256, 256)), nvenc=True)
    assert encoder.encode(np.zeros((256, 256, 4), np.uint8), 0).is_keyframe
    assert encoder._codec.name == (X264 if trouble_with(NVENC) else NVENC)


class Doubling:
    """Stands in for a plan and its context, in host memory."""

    num_io_tensors = 2

    def __init__(self):
        self.addresses, self.batches = {}, []
        self.get_tensor_name, self.set_tensor_address = "yx".__getitem__, self.addresses.__setitem__
        self.get_tensor_mode = lambda name: SimpleNamespace(
            name="INPUT" if name == "x" else "OUTPUT"
        )
        self.get_tensor_shape, self.create_execution_context = (
            lambda name: (self.batches[-1], 5),
            lambda: self,
        )

    def set_input_shape(self, name, shape):
        self.batches.append(shape[0])
        return True

    def execute_async_v3(self, stream):
        x, y = (
            (ctypes.c_float * (5 * self.batches[-1])).from_address(self.addresses[n]) for n in "xy"
        )
        y[:] = [2 * value for value in x]
        return True


def test_a_batch_larger_than_the_plans_is_run_in_parts():
    plan, values = Doubling(), np.arange(35, dtype=np.float32).reshape(7, 5)
    graph = TensorRtGraph(None, plan, {"inputs": {"a": [5]}, "output": "b"}, 3, "cpu")
    np.testing.assert_array_equal(graph.run({"a": values})["b"], 2 * values)
    assert plan.batches == [3, 3, 1]


def test_the_gpu_command_runs_without_pyav_or_mediapipe(rig, tmp_path):
    for module in ("av", "mediapipe", "pose_format", "aiortc"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('not on a training machine')")
    options = f"--character {rig} -o {tmp_path / 'out'} --sequences 2 --frames 4"
    options += " --minutes 0.02 --size 192x160 --repeats 1"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu", *options.split()], env=environment, check=True
    )
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report[f"torch on {TorchRuntime().device}"]["agrees"]
    assert ("not run" in report["tensorrt"]) == bool(unavailable())


def test_made_bundles_are_exported_and_served(command, made, tmp_path):
    command("exporters.trt", "--lexicon", made.lexicon, "--signer", made.signer, "-o", tmp_path)
    bundles = "--lexicon", tmp_path / "words", "--signer", tmp_path / "puppet", "--size", "192x160"
    with running_server(*bundles) as server, connect(server.url) as client:
        assert next(client.frames()).rgb.shape == (160, 192, 3)
        request = client.sign("rap two hands")
        assert [item.gloss for item in request.plan] == ["KNOCK", "TWO-HANDS"]
        assert request.wait() == "done"
