"""Soft-DTW (Cuturi and Blondel, 2017) between sets of series, and a neighbour search under it."""

from gluonts_tfc.softdtw.api import cdist, nearest

__all__ = ["cdist", "nearest"]
