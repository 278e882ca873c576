"""Makes a dataset and a proxy from footage of a real person."""
