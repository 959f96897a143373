"""Saved fits: a versioned archive of JSON and arrays."""
