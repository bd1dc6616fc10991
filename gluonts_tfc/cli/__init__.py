"""The `gluonts-tfc` command."""

from gluonts_tfc.cli.run import main

__all__ = ["main"]
