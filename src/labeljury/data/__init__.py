"""Ids, frames, arrays and errors. Nothing here knows about votes."""
