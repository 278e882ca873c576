"""Writes networks for the runtimes: ONNX graphs and TensorRT plans."""

import engine  # noqa: F401  It must come before ONNX Runtime.
