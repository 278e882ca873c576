"""The wire messages, the Python client and the browser viewer."""
