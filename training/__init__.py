"""Tracking, fitting, synthetic rendering and training loops."""
