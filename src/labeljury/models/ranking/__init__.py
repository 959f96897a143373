"""Models that put items in order."""
