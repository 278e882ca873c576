"""The papers' metrics, and their reader studies."""
