"""Flags that several commands share."""

import argparse
import codecs
from collections.abc import Callable
from pathlib import Path
from typing import Any

# (name, module that runs it, purpose) -> its parser
Command = Callable[[str, str, str], argparse.ArgumentParser]
DATA = "a table, a GluonTS folder, or a name such as competition:tourism_quarterly"
RECORDINGS = "an .npz file, or a .ts or .tsv file as in the UCR archive"
_COLUMNS = {"action": "extend", "nargs": "+", "metavar": "NAME"}
# Flags that `load_dataset` takes under the same names.
TABLE_FLAGS: dict[str, dict[str, Any]] = {
    "freq": {"help": "such as Y, Q, M, W, D, B, h or 15min"},
    "aggregate": {"choices": ["sum", "mean"], "help": "gather orders or readings by --freq"},
    "id_column": {"action": "append", "metavar": "NAME", "help": "names the series; repeatable"},
    "date_column": {"action": "append", "metavar": "NAME", "help": "holds the dates; repeatable"},
    "value_column": {"action": "append", "metavar": "NAME", "help": "is forecast; repeatable"},
    "known": {**_COLUMNS, "help": "covariates that are known ahead, such as a price"},
    "past": {**_COLUMNS, "help": "covariates that are known only up to now"},
    "static": {**_COLUMNS, "help": "groups, such as a region"},
    "date_order": {"choices": ["dmy", "mdy", "ymd"], "help": "for dates such as 01/02/2024"},
    "date_format": {"metavar": "FORMAT", "help": "a strptime format, for unusual dates"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "the decimal mark, '.' or ','"},
    "sheet": {"metavar": "NAME", "help": "of a workbook (default: the first with a table)"},
    "encoding": {"help": "of a text file (default: UTF-8, UTF-16 or Windows-1252)"},
}


def add_history(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help=DATA)
    parser.add_argument("more", nargs="*", default=[], help="further tables of the same history")


def add_outputs(parser: argparse.ArgumentParser, table: str, picture: str) -> None:
    parser.add_argument(
        "--output", "-o", type=Path, metavar="FILE", help=f"{table} (.csv, .tsv, .xlsx, .parquet)"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help=f"{picture} (.png, .svg, .pdf)")


def add_save(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep the model, for --model")


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    table = parser.add_argument_group("reading a table (all inferred if left out)")
    for name, flag in TABLE_FLAGS.items():
        kind = _encoding if name == "encoding" else str
        table.add_argument(f"--{name.replace('_', '-')}", type=kind, **flag)
    table.add_argument(
        "--mark",
        dest="marks",
        action="append",
        nargs=2,
        metavar=("TEXT", "VALUE"),
        help="what a text among the numbers means, such as '<1' 0.5, - 0 or x gap; repeatable",
    )
    table.add_argument("--future", metavar="FILE", help="future values of the --known columns")


def add_training(parser: argparse.ArgumentParser, source: str | None) -> Any:
    group = parser.add_argument_group("training")
    if source:
        group.add_argument("--source", metavar="DATA", help=source)
    group.add_argument("--model", type=Path, metavar="FOLDER", help="a saved model to start from")
    group.add_argument("--pretrain-steps", type=at_least(0), metavar="N", help="on the source")
    group.add_argument("--max-steps", type=at_least(1), metavar="N", help="cap on every stage")
    group.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="(default: 0)")
    parser.add_argument("--quiet", "-q", action="store_true", help="no progress bars or notes")
    parser.add_argument("--debug", action="store_true", help="show tracebacks and libraries' logs")
    return group


def at_least(lowest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} up")
        return int(text)

    return count


def level(text: str) -> float:
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a level between 0 and 1, such as 0.9")


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not an encoding, such as cp1252") from None
