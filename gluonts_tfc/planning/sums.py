"""Sample paths added up over time: over a lead time, or into weeks and months."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry, Dataset
from gluonts.dataset.common import TrainDatasets
from gluonts.model.forecast import Forecast, SampleForecast

from gluonts_tfc.core import clock, frequency
from gluonts_tfc.datasets.frames import COLUMNS
from gluonts_tfc.datasets.tables.calendars import DATE_OFFSET, OPEN, STAND_INS, is_open, labels_of

LAST_DATE = "last_date"


def totals(
    paths: Iterable[Forecast], over: int | str, history: Dataset | TrainDatasets | None = None
) -> Iterator[SampleForecast]:
    """Add each path up over time. `forecast_frame` gives the sums' quantiles, with a "last_date".

    Weekdays and times of day that the table never has count as zero.

    Parameters
    ----------
    paths
        What `predictor.sample` or `Hierarchy.reconcile` gives.
    over
        A number gives one sum, over that many steps from the first: a lead time. A frequency,
        such as "W" or "M", gives a sum for each such period that the paths cover to its end.
    history
        The series that were forecast, in the same order. Their values complete a period that has
        already begun. Without them, or where they have a gap, that period is left out.
    """
    entries = history.train if isinstance(history, TrainDatasets) else history
    pairs = ((each, None) for each in paths) if entries is None else _paired(paths, entries)
    for each, entry in pairs:
        samples, info = samples_of(each), each.info or {}
        start, steps = each.start_date, samples.shape[1]
        spans = find_spans(start, steps, over, info)
        samples = samples[:, : spans.edges[-1]] * open_steps(start, spans.edges[-1], info)
        sums = np.add.reduceat(samples, spans.edges[:-1].clip(0), axis=1)
        sums[:, 0] += _latest_sum(entry, start, -spans.edges[0], info)
        first = int(spans.edges[0] < 0 and np.isnan(sums[0, 0]))
        if first == sums.shape[1]:
            raise ValueError(
                f"The only {over!r} period that series {each.item_id!r} reaches has begun, and its "
                "values so far are missing. Pass a history without gaps, or a longer horizon."
            )
        columns = info.get(COLUMNS, {}) | {LAST_DATE: spans.last_dates[first:]}
        info = info | {COLUMNS: columns, OPEN: "1", DATE_OFFSET: spans.style}
        yield as_paths(sums[:, first:], frequency.shift(spans.first, first), each.item_id, info)


def open_steps(start: pd.Period, length: int, info: dict[str, Any] | None) -> np.ndarray:
    return is_open(start, length, (info or {}).get(OPEN, "1"))


def samples_of(forecast: Forecast) -> np.ndarray:
    if not isinstance(forecast, SampleForecast) or forecast.samples.ndim != 2:
        raise ValueError(
            f"A {type(forecast).__name__} has no paths of one series, and quantiles do not add "
            "up. Pass predictor.sample(data), not predictor.predict(data)."
        )
    return forecast.samples


def as_paths(samples: np.ndarray, start: pd.Period, item_id: Any, info: Any) -> SampleForecast:
    paths = SampleForecast(samples, start, info=info)
    paths.item_id = item_id  # the constructor would turn it into text
    return paths


@dataclass(frozen=True)
class Spans:
    first: pd.Period
    edges: np.ndarray  # (spans + 1,) in steps from the forecast's first, so below 0 if under way
    last_dates: np.ndarray  # (spans,)
    style: dict[str, Any]  # of their dates


def find_spans(start: pd.Period, steps: int, over: int | str, info: dict[str, Any]) -> Spans:
    """The spans to add up, in `steps` from `start` on."""
    style = info.get(DATE_OFFSET) or {}
    if isinstance(over, str):
        if STAND_INS & {*style}:
            raise ValueError(
                f"The table's own calendar does not divide into {over!r} periods. "
                "Sum over a number of steps."
            )
        return _calendar_spans(start, steps, over, **style)
    if not isinstance(over, Integral) or not 1 <= over <= steps:
        raise ValueError(
            f"The forecast has {steps:,} steps, so {over!r} of them cannot be added up. "
            "Sum over fewer, or use a longer horizon."
        )
    return _first_steps(start, int(over), **style)


@cache  # most series of a table end together
def _first_steps(start: pd.Period, count: int, **style: Any) -> Spans:
    last = labels_of(start, count, {DATE_OFFSET: style})[-1:]
    return Spans(start, np.array([0, count]), last.to_numpy(), style)


@cache
def _calendar_spans(start: pd.Period, steps: int, over: str, **style: Any) -> Spans:
    moments = clock.times(start, np.arange(steps + 1))
    first = frequency.period(pd.Timestamp(moments[0], unit="s"), over)
    if first.freq.n > 1:
        raise ValueError(f"{over!r} has no fixed place in the calendar. Use D, W, M, Q or Y.")
    bounds = clock.times(first, np.arange(clock.steps_until(first, moments[-1]) + 1))
    if len(bounds) < 2:
        raise ValueError(
            f"The forecast ends before the {over!r} period {first} does. Use a longer horizon."
        )
    with clock.business_days_allowed():
        periods = pd.to_datetime(bounds, unit="s").to_period(start.freq)
    edges = (periods.asi8 - start.ordinal) // start.freq.n
    # A period may begin on a weekend, which business days pass over.
    if (clock.times(start, edges) < bounds).any() or not np.diff(edges).all():
        raise ValueError(
            f"Steps of {start.freqstr!r} do not fit into {over!r} periods. "
            "Sum over a number of steps, or forecast days."
        )
    lasts = labels_of(start, steps, {DATE_OFFSET: style})[edges[1:] - 1]
    return Spans(first, edges, lasts.to_numpy(), {})


def _paired(paths: Iterable[Forecast], entries: Dataset) -> Iterator[tuple[Forecast, DataEntry]]:
    remaining = iter(entries)
    for each in paths:
        entry = next(remaining, None)
        if entry is None or str(entry.get("item_id")) != str(each.item_id):
            raise ValueError(
                f"The history does not have series {each.item_id!r} where the paths do. "
                "Pass the series that were forecast, in the same order."
            )
        yield each, entry


def _latest_sum(entry: DataEntry | None, start: pd.Period, count: int, info: Any) -> float:
    """Of the `count` values before `start`; NaN if one is missing. A new series had none."""
    if not count or entry is None:
        return np.nan if count else 0.0
    end = (start.ordinal - entry["start"].ordinal) // start.freq.n
    count = min(count, end)
    values = np.asarray(entry["target"], np.float64)[end - count : end]
    if len(values) < count:
        return np.nan
    return float(values[open_steps(frequency.shift(start, -count), count, info)].sum())
