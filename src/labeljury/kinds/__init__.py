"""Votes that are more than one label. Each kind is a subclass of `Votes`, with its encoder."""
