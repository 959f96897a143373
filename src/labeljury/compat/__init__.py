"""Other libraries' interfaces, over labeljury's models."""
