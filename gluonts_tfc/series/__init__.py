"""Checked and packed series, and the windows that are cut from them."""

from gluonts_tfc.series.packed import PackedSeries
from gluonts_tfc.series.reading import pack

__all__ = ["PackedSeries", "pack"]
