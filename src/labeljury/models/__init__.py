"""The models: immutable settings that choose a truth part and a worker part."""
