"""The default generator in PyTorch, so that a whole frame can be made on a GPU.

Every shape is fixed and nothing is read back, as a CUDA graph requires. It runs on a CPU too,
slowly, where the tests hold it and the kernels of `engine.picture` to each other.
"""
