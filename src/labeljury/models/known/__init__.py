"""Correcting a fit with labels that it has not seen."""
