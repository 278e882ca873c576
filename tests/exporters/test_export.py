import ctypes
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.gpu import check
from benchmarks.rig import running_server
from clients.sync import connect
from engine.bundle import built_in, open_bundle
from engine.lexicon import Lexicon
from engine.runtimes import open_runtime
from engine.runtimes.onnx import OnnxGraph
from engine.runtimes.tensorrt import TensorRtGraph, TensorRtRuntime, unavailable
from engine.runtimes.torch import TorchRuntime
from exporters.plans import half_precision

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


class HostDevice:
    """Stands in for CUDA and for a plan that doubles its input, in host memory."""

    num_io_tensors = 2
    api = SimpleNamespace(cudaFree=id, cudaMemcpyKind=SimpleNamespace(cudaMemcpyDefault=0))
    TensorIOMode = SimpleNamespace(OUTPUT="y")

    def __init__(self):
        self.memory, self.tensors, self.batches = {}, {}, []
        self.get_tensor_name, self.get_tensor_mode = "xy".__getitem__, str
        self.get_tensor_shape, self.create_execution_context = (
            lambda name: (self.batches[-1], 5),
            lambda: self,
        )

    def call(self, function, *arguments):
        if function == "cudaMalloc":
            block = np.zeros(arguments[0] // 4, np.float32)
            self.memory[block.ctypes.data] = block
            return block.ctypes.data
        return ctypes.memmove(*arguments[:3]) if function == "cudaMemcpyAsync" else 0

    def set_tensor_address(self, name, address):
        self.tensors[name] = self.memory[address]

    def set_input_shape(self, name, shape):
        self.batches.append(shape[0])
        return True

    def execute_async_v3(self, stream):
        self.tensors["y"][:] = 2 * self.tensors["x"]
        return True


def test_a_batch_larger_than_the_plans_is_run_in_parts():
    device, values = HostDevice(), np.arange(35, dtype=np.float32).reshape(7, 5)
    np.testing.assert_array_equal(
        TensorRtGraph(device, device, device, 3).run({"x": values})["y"], 2 * values
    )
    assert device.batches == [3, 3, 1]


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
