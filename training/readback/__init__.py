"""Measures whether generated signs can be recognised as their sources."""
