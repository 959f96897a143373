"""Statistics that both the models and the analysis use."""
