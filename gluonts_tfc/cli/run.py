"""Runs one command, and shows its warnings and errors as single lines."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gluonts_tfc.cli.arguments import PROGRAM, create_parser


def main() -> int:
    return run_command(sys.argv[1:])


def run_command(argv: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    args = create_parser().parse_args(argv)
    shown: set[str] = set()

    def show_warning(message: Warning | str, *_: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            _complain("warning", message)

    # Imported only now, so that `--help` is quick.
    module, function = args.command.split(":")
    try:
        with warnings.catch_warnings():
            if not args.debug:
                warnings.showwarning = show_warning  # type: ignore[assignment]
                for category in (FutureWarning, DeprecationWarning):  # meant for developers
                    warnings.simplefilter("ignore", category)
                logging.disable(logging.WARNING)
            getattr(import_module(f"gluonts_tfc.cli.{module}"), function)(args)
    except KeyboardInterrupt:
        _complain("stopped", "interrupted before the end.")
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if args.debug:
            raise
        expected = isinstance(error, ValueError | OSError | FloatingPointError)
        _complain("error", error if expected else f"{error!r}. Add --debug for the traceback.")
        return 1
    finally:
        logging.disable(logging.NOTSET)
    return 0


def _complain(kind: str, message: object) -> None:
    print(f"{PROGRAM}: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
