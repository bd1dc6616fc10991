"""Checked and packed series, and the windows that are cut from them."""

from gluonts_tfc.series.packed import PackedSeries, pack

__all__ = ["PackedSeries", "pack"]
