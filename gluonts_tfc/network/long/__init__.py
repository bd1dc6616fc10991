"""What a long-context network reads of a history: a few summaries, and candidates for each step."""

from gluonts_tfc.network.long.window import LongWindow, read_windows

__all__ = ["LongWindow", "read_windows"]
