import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["engine.runtimes.onnx", "exporters.int8"])
def test_onnx_runtime_makes_no_device_id_and_queues_no_report(module, tmp_path):
    fresh = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    script = f"import {module}, onnxruntime.datasets as d, onnxruntime as o"
    script += "; o.InferenceSession(d.get_example('sigmoid.onnx'))"
    subprocess.run([sys.executable, "-c", script], env=fresh, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
