"""Frames a second."""

FPS = 30
SLOWEST_FPS = 22  # below which signing is hard to read
