"""Compiled loops over integer arrays. No frames, paths or objects reach them."""
