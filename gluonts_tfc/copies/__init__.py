"""Source series that copy a target series, and so could leak its future."""

from gluonts_tfc.copies.search import find_copies

__all__ = ["find_copies"]
