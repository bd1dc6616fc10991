"""The parser of the command line."""

import argparse
from typing import NoReturn

from gluonts_tfc import __version__
from gluonts_tfc.cli import forecast_commands, recording_commands

PROGRAM = "gluonts-tfc"
_NOT_IN_EVERY_COMMAND = (
    "future",
    "labelled",
    "source",
    "exclude",
    "checkpoints",
    "output",
    "plot",
    "save",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}\nSee '{self.prog} --help'.\n")


def create_parser() -> argparse.ArgumentParser:
    parser = _Parser(PROGRAM, description="Forecast and classify time series from little data.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, purpose: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        subparser.set_defaults(command=f"{module}:{name}", **dict.fromkeys(_NOT_IN_EVERY_COMMAND))
        return subparser

    forecast_commands.add_commands(command)
    recording_commands.add_commands(command)
    return parser
