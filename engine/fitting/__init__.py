"""From tracked landmarks to poses. It is here so that `render --pose` works without torch."""
