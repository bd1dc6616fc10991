"""Frequencies, limits, quantile levels and the saved format."""
