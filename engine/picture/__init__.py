"""From joints to pixels: the proxy mesh, its guide picture, and compositing."""
