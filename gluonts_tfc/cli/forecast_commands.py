"""The flags of the commands that forecast."""

import argparse
from pathlib import Path
from typing import Any

from gluonts_tfc.cli.flags import (
    DATA,
    RECORDINGS,
    Command,
    add_history,
    add_outputs,
    add_save,
    add_table_flags,
    add_training,
    at_least,
    level,
)


def add_commands(command: Command) -> None:
    forecast = command("forecast", "forecasting", "forecast every series of a table")
    add_history(forecast)
    add_outputs(forecast, "a row for each series and date", "a picture of the forecasts")
    forecast.add_argument(
        "--quantiles",
        type=level,
        nargs="+",
        metavar="LEVEL",
        help="the levels to write (default: 0.1 0.5 0.9)",
    )
    forecast.add_argument(
        "--picture",
        choices=["forecasts", "borrowed", "neighbours", "domains", "parts", "effects"],
        default="forecasts",
        help="what --plot shows (default: forecasts)",
    )
    forecast.add_argument(
        "--series", nargs="+", metavar="ID", help="which series --plot shows (default: the first)"
    )
    add_save(forecast)
    sums = forecast.add_argument_group("totals")
    _add_hierarchy(sums, "also forecast the totals by these columns, so that all add up")
    sums.add_argument(
        "--sum-over",
        type=_span,
        metavar="SPAN",
        help="write the sum of the first N steps, or sums by D, W, M, Q or Y",
    )
    sums.add_argument(
        "--samples", type=at_least(2), metavar="N", help="the futures to draw (default: 400)"
    )
    add_forecaster(forecast)

    backtest = command("backtest", "forecasting", "score forecasts of the latest known values")
    add_history(backtest)
    backtest.add_argument(
        "--cutoffs", type=at_least(1), default=1, metavar="N", help="how many (default: 1)"
    )
    backtest.add_argument(
        "--step", type=at_least(1), metavar="N", help="between cut-offs (default: the horizon)"
    )
    backtest.add_argument(
        "--per-series",
        action="store_const",
        const=True,
        help="count back from each series' own end, not from the table's last date",
    )
    backtest.add_argument(
        "--compare",
        action="extend",
        nargs="+",
        default=[],
        metavar="MODEL",
        help="AutoETS, AutoTheta or Chronos-2, whose packages must be installed",
    )
    _add_hierarchy(backtest, "also score the totals by these columns")
    add_outputs(backtest, "the forecasts beside the actual values", "a picture of the scores")
    add_forecaster(backtest)

    _add_review(command)

    pretrain = command("pretrain", "forecasting", "pre-train on a source, for use as --model")
    pretrain.add_argument("data", metavar="source", help=f"{DATA}; or {RECORDINGS}")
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
    add_forecaster(pretrain, has_source=False)


def _add_review(command: Command) -> None:
    review = command("review", "planning", "score an earlier forecast on the values since")
    review.set_defaults(model=None)
    review.add_argument("earlier", metavar="forecast", help="a file that forecast wrote")
    add_history(review)
    review.add_argument("--newer", metavar="FILE", help="a later forecast, to list what changed")
    _add_hierarchy(review, "as it was given to forecast")
    review.add_argument(
        "--output",
        "-o",
        type=Path,
        metavar="FILE",
        help="a row for each series (.csv, .tsv, .xlsx, .parquet)",
    )
    review.add_argument("--quiet", "-q", action="store_true", help="no notes")
    review.add_argument("--debug", action="store_true", help="show tracebacks")
    add_table_flags(review)


def _add_hierarchy(parser: Any, purpose: str) -> None:
    parser.add_argument("--hierarchy", action="extend", nargs="+", metavar="NAME", help=purpose)


def _span(text: str) -> int | str:
    return text if text[:1].isalpha() else at_least(1)(text)


def add_forecaster(parser: argparse.ArgumentParser, has_source: bool = True) -> None:
    group = add_training(parser, "other series to learn from" if has_source else None)
    group.add_argument(
        "--horizon", type=at_least(1), metavar="N", help="steps ahead (default: a named set's own)"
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
        "--season-length", type=at_least(1), metavar="N", help="(default: by the frequency)"
    )
    group.add_argument("--holidays", metavar="COUNTRY", help="such as DE, or AU-VIC for a region")
    group.add_argument("--upper-bound", type=float, metavar="X", help="such as 100 for a share")
    group.add_argument(
        "--ignore",
        action="append",
        nargs=2,
        metavar=("FIRST", "LAST"),
        help="dates of a period not to learn from; repeatable",
    )
    add_table_flags(parser)
