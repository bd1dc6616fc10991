"""Tables that `forecast_frame` made, read back and matched to the values of their series."""

import warnings
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry

from gluonts_tfc.backtest.scores import naive_error
from gluonts_tfc.core import clock, frequency
from gluonts_tfc.datasets.tables.calendars import DATE_OFFSET, STAND_INS, labels_of
from gluonts_tfc.planning.sums import LAST_DATE, open_steps

Series = Mapping[str, DataEntry]  # by id


def read_forecast(source: pd.DataFrame | str | Path, series: Series) -> pd.DataFrame:
    """With ids as text, spelt as in `series`."""
    name = source if isinstance(source, str | Path) else "The frame"
    frame = _read_file(Path(source).expanduser()) if isinstance(source, str | Path) else source
    frame = frame.rename(columns=str).reset_index(drop=True)
    for column in {"item_id", "date", "mean"}.difference(frame):
        raise ValueError(
            f"{name} has no column {column!r}. Pass a forecast as it was written, then the data."
        )
    for column in ["mean", *levels_of(frame).values()]:
        frame[column] = pd.to_numeric(frame[column], errors="coerce").astype(float)
        if not np.isfinite(frame[column]).all():
            raise ValueError(f"{name} has a cell in {column!r} that is not a number. Correct it.")
    # A text file has an apostrophe before an id that a spreadsheet would run as a formula.
    ids = (
        each if each in series else each.removeprefix("'") for each in map(str, frame["item_id"])
    )
    frame["item_id"] = list(ids)
    for row in np.flatnonzero(frame.duplicated(["item_id", "date"]))[:1]:
        raise ValueError(
            f"{name} has series {frame['item_id'][row]!r} twice on {frame['date'][row]}. "
            "Pass one forecast at a time."
        )
    return frame


def _read_file(path: Path) -> pd.DataFrame:
    suffix = path.suffix.lower()
    texts = dict.fromkeys(["item_id", "date", LAST_DATE], str)
    if suffix == ".parquet":
        return pd.read_parquet(path)
    if suffix == ".xlsx":
        return pd.read_excel(path, dtype={"item_id": str}, keep_default_na=False)
    separator = "\t" if suffix == ".tsv" else ","
    return pd.read_csv(path, sep=separator, dtype=texts, keep_default_na=False)


def levels_of(frame: pd.DataFrame) -> dict[float, str]:
    """The column of each level."""
    numbers = pd.to_numeric(frame.columns, errors="coerce")
    return {float(a): b for a, b in zip(numbers, frame.columns, strict=True) if 0 < a < 1}


def with_actuals(forecast: pd.DataFrame, series: Series) -> pd.DataFrame:
    """The rows that have come true, with "actual" and the "scale" of their errors."""
    firsts = forecast["date"].astype(str).to_numpy()
    lasts = forecast.get(LAST_DATE, forecast["date"]).astype(str).to_numpy()
    actuals, scales = np.full((2, len(forecast)), np.nan)
    groups = forecast.groupby("item_id", sort=False).indices
    for name in groups.keys() & series.keys():
        rows, entry = groups[name], series[name]
        start, values, info = entry["start"], entry["target"], entry.get("info") or {}
        style = info.get(DATE_OFFSET) or {}
        first, last = (_places((*x[rows],), start, len(values), **style) for x in (firsts, lasts))
        _require_same_steps(name, first, last, entry)
        opened = np.where(open_steps(start, len(values), info), values, 0)
        for row, begin, end in zip(rows, first, last + 1, strict=True):
            if 0 < end <= len(values):  # a sum may begin before a new series does
                actuals[row] = opened[max(begin, 0) : end].sum()
        if (first == last).all():  # sums have no scale
            season = frequency.seasons(start.freqstr)[0]
            scales[rows] = naive_error(values[: first[first >= 0].min(initial=len(values))], season)

    unknown = [name for name in groups if name not in series]
    if np.isnan(actuals).all():
        reason = f"has no series {unknown[0]!r}" if unknown else f"has none for {min(firsts)} on"
        raise ValueError(
            f"No forecast value can be scored: the data {reason}. Pass the table with its new "
            "rows, read as it was for the forecast."
        )
    if unknown:
        warnings.warn(
            f"{len(unknown):,} series of the forecast, such as {unknown[0]!r}, are not in the data "
            "and are not scored. For totals, pass the same hierarchy (--hierarchy).",
            stacklevel=3,
        )
    points = forecast.assign(actual=actuals, scale=scales)
    return points[~np.isnan(actuals)].reset_index(drop=True)


@cache  # most series of a table share their dates
def _places(dates: tuple[str, ...], start: pd.Period, length: int, **style: Any) -> np.ndarray:
    """Of `dates` in a series, which they may lie outside of."""
    if STAND_INS & {*style}:
        return labels_of(start, length, {DATE_OFFSET: style}).astype(str).get_indexer(dates)
    stamps = pd.to_datetime(dates, format="ISO8601", errors="coerce")
    if stamps.hasnans:
        raise ValueError(
            f"The forecast has the date {dates[stamps.isna().argmax()]!r}. Pass the file as it was "
            "written, with dates such as 2024-01-31."
        )
    with clock.business_days_allowed():
        return (stamps.to_period(start.freq).asi8 - start.ordinal) // start.freq.n


def _require_same_steps(name: str, first: np.ndarray, last: np.ndarray, entry: DataEntry) -> None:
    """Refuse a forecast of days beside actual months, and the reverse."""
    found = first >= 0
    strides = np.sort(first[found])[1:] - np.sort(last[found])[:-1]
    is_closed = not open_steps(entry["start"], len(entry["target"]), entry.get("info")).all()
    if len(strides) and (strides.min() < 1 or (strides.min() > 1 and not is_closed)):
        raise ValueError(
            f"The forecast of series {name!r} does not go in steps of {entry['start'].freqstr!r}, "
            "as the data does. Read the data with the forecast's freq and aggregate."
        )
