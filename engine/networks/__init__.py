"""The networks in PyTorch. Only training, export and the PyTorch runtime import them."""
