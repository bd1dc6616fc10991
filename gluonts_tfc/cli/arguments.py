"""The commands and their flags."""

import argparse
import codecs
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from gluonts_tfc import __version__

PROGRAM = "gluonts-tfc"
_DATA = "a table, a GluonTS folder, or a name such as competition:tourism_quarterly"
_RECORDINGS = "an .npz file, or a .ts or .tsv file as in the UCR archive"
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
_COLUMNS = {"action": "extend", "nargs": "+", "metavar": "NAME"}
# Flags that `load_dataset` takes under the same names.
TABLE_FLAGS: dict[str, dict[str, Any]] = {
    "freq": {"help": "such as Y, Q, M, W, D, B, h or 15min"},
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
    "encoding": {"help": "of a text file (default: UTF-8)"},
}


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

    forecast = command("forecast", "forecasting", "forecast every series of a table")
    forecast.add_argument("data", help=_DATA)
    _add_outputs(forecast, "a row for each series and date", "a picture of the forecasts")
    forecast.add_argument(
        "--quantiles",
        type=_level,
        nargs="+",
        metavar="LEVEL",
        help="the levels to write (default: 0.1 0.5 0.9)",
    )
    forecast.add_argument(
        "--picture",
        choices=["forecasts", "neighbours", "domains", "parts"],
        default="forecasts",
        help="what --plot shows (default: forecasts)",
    )
    forecast.add_argument(
        "--series", nargs="+", metavar="ID", help="which series --plot shows (default: the first)"
    )
    _add_save(forecast)
    _add_forecaster(forecast)

    backtest = command("backtest", "forecasting", "score forecasts of the latest known values")
    backtest.add_argument("data", help=_DATA)
    backtest.add_argument(
        "--cutoffs", type=_at_least(1), default=1, metavar="N", help="how many (default: 1)"
    )
    backtest.add_argument(
        "--step", type=_at_least(1), metavar="N", help="between cut-offs (default: the horizon)"
    )
    backtest.add_argument(
        "--per-series",
        action="store_const",
        const=True,
        help="count back from each series' own end, not from the table's last date",
    )
    _add_outputs(backtest, "the forecasts beside the actual values", "a picture of the scores")
    _add_forecaster(backtest)

    pretrain = command("pretrain", "forecasting", "pre-train on a source, for use as --model")
    pretrain.add_argument("data", metavar="source", help=f"{_DATA}; or {_RECORDINGS}")
    pretrain.add_argument(
        "--output",
        "--save",
        "-o",
        dest="save",
        type=Path,
        metavar="FOLDER",
        required=True,
        help="where to save the model",
    )
    pretrain.add_argument("--exclude", metavar="DATA", help="leave out copies of these series")
    pretrain.add_argument(
        "--checkpoints", type=Path, metavar="FOLDER", help="lets a killed run resume from there"
    )
    _add_forecaster(pretrain, has_source=False)

    embed = command("embed", "representations", "describe each series by a vector")
    embed.add_argument("data", help=f"{_DATA}; or {_RECORDINGS}")
    _add_outputs(embed, "a row for each series", "a map of the vectors")
    _add_save(embed)
    _add_training(embed, "series to pre-train on (default: those to embed)")
    _add_table_flags(embed)

    classify = command("classify", "representations", "label recordings from a few labelled ones")
    classify.add_argument("labelled", help=_RECORDINGS)
    classify.add_argument(
        "data", metavar="unlabelled", nargs="?", help="those to label (default: the first's X_test)"
    )
    _add_outputs(classify, "a row for each recording", "a map of the recordings by their label")
    _add_save(classify)
    _add_training(classify, "recordings to pre-train on (default: both files' own)")
    return parser


def _add_outputs(parser: argparse.ArgumentParser, table: str, picture: str) -> None:
    parser.add_argument(
        "--output", "-o", type=Path, metavar="FILE", help=f"{table} (.csv, .tsv, .xlsx, .parquet)"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help=f"{picture} (.png, .svg, .pdf)")


def _add_save(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep the model, for --model")


def _add_forecaster(parser: argparse.ArgumentParser, has_source: bool = True) -> None:
    group = _add_training(parser, "other series to learn from" if has_source else None)
    group.add_argument(
        "--horizon", type=_at_least(1), metavar="N", help="steps ahead (default: a named set's own)"
    )
    group.add_argument(
        "--estimator", choices=["datsing", "tfc"], help="(default: --model's, or datsing)"
    )
    group.add_argument(
        "--from-scratch", action="store_true", help="start from random weights, not the bundled"
    )
    group.add_argument(
        "--scope", choices=["dataset", "series"], help="adapt one model to all series, or to each"
    )
    group.add_argument(
        "--loss", choices=["quantile", "mase", "mape", "smape"], help="what the 0.5 level aims at"
    )
    group.add_argument(
        "--season-length", type=_at_least(1), metavar="N", help="(default: by the frequency)"
    )
    _add_table_flags(parser)


def _add_table_flags(parser: argparse.ArgumentParser) -> None:
    table = parser.add_argument_group("reading a table (all inferred if left out)")
    for name, flag in TABLE_FLAGS.items():
        kind = _encoding if name == "encoding" else str
        table.add_argument(f"--{name.replace('_', '-')}", type=kind, **flag)
    table.add_argument("--future", metavar="FILE", help="future values of the --known columns")


def _add_training(parser: argparse.ArgumentParser, source: str | None) -> Any:
    group = parser.add_argument_group("training")
    if source:
        group.add_argument("--source", metavar="DATA", help=source)
    group.add_argument("--model", type=Path, metavar="FOLDER", help="a saved model to start from")
    group.add_argument("--pretrain-steps", type=_at_least(0), metavar="N", help="on the source")
    group.add_argument("--max-steps", type=_at_least(1), metavar="N", help="cap on every stage")
    group.add_argument("--seed", type=_at_least(0), default=0, metavar="N", help="(default: 0)")
    parser.add_argument("--quiet", "-q", action="store_true", help="no progress bars or notes")
    parser.add_argument("--debug", action="store_true", help="show tracebacks and libraries' logs")
    return group


def _at_least(lowest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} up")
        return int(text)

    return count


def _level(text: str) -> float:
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
