"""Writes networks for the runtimes: ONNX graphs and TensorRT plans."""
