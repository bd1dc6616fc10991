"""The `gluonts-tfc` command."""

from gluonts_tfc.cli.run import main, run_command

__all__ = ["main", "run_command"]
