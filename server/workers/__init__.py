"""The processes that render, and the ZeroMQ link to them."""
