"""An earlier forecast, beside the values that have since come in and beside a newer forecast."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from gluonts.dataset import Dataset
from gluonts.dataset.common import TrainDatasets

from gluonts_tfc.backtest.scores import Tally, as_text, score_terms
from gluonts_tfc.backtest.splits import whole_series
from gluonts_tfc.planning.forecast_files import levels_of, read_forecast, with_actuals

_SERIES_SHOWN = 10


@dataclass(frozen=True)
class Review:
    """What `review` found. Printing it gives the scores and the series to look at first.

    Attributes
    ----------
    scores
        Those of a backtest that the forecast's levels allow.
    by_series
        The same for each series, with the sums of its "actual" and "forecast" (mean) values, how
        many of its "points" fell "below" and "above" the band, and its "overshoot": the farthest
        that one fell outside, in widths of the band. With a newer forecast, also the sums of the
        "earlier" and "newer" means over the dates of both, and their difference, the "revision".
    points
        The forecast's rows that have come true, with "actual".
    band
        The forecast's lowest and highest level; 0 or 1 where it has none on that side.
    """

    scores: pd.Series
    by_series: pd.DataFrame
    points: pd.DataFrame
    band: tuple[float, float]

    @property
    def outside(self) -> pd.DataFrame:
        """The series that left their band, the farthest first."""
        left = self.by_series[self.by_series["below"] + self.by_series["above"] > 0]
        return left.sort_values("overshoot", ascending=False, kind="stable")

    @property
    def revised(self) -> pd.DataFrame:
        """The series whose forecast has changed, by the size of the change."""
        if "revision" not in self.by_series:
            return self.by_series[:0]
        changed = self.by_series[self.by_series["revision"].abs() > 0]
        return changed.sort_values("revision", key=abs, ascending=False, kind="stable")

    def __str__(self) -> str:
        count, series = len(self.points), self.points["item_id"].nunique()
        parts = [f"{count:,} values of {series:,} series have come in."]
        parts.append(as_text(self.scores.to_frame("forecast").T))
        if self.band != (0, 1):
            misses = int(self.by_series[["below", "above"]].sum().sum())
            title = (
                f"Outside the band from {self.band[0]:g} to {self.band[1]:g}: {misses:,} values "
                f"({misses / count:.0%}, where {1 - self.band[1] + self.band[0]:.0%} is expected)."
            )
            columns = ["actual", "forecast", "below", "above", "overshoot"]
            parts.append(_listing(title, self.outside[columns]))
        if "revision" in self.by_series:
            columns = ["earlier", "newer", "revision"]
            title = "Revised most." if len(self.revised) else "No forecast was revised."
            parts.append(_listing(title, self.revised[columns]))
        return "\n\n".join(parts)


def review(
    earlier: pd.DataFrame | str | Path,
    data: TrainDatasets | Dataset,
    newer: pd.DataFrame | str | Path | None = None,
) -> Review:
    """Score an earlier forecast on what has happened since.

    Parameters
    ----------
    earlier, newer
        Frames from `forecast_frame`, or files that `gluonts-tfc forecast` wrote.
    data
        The series as they now stand. Rows are matched to them by id and date.
    """
    entries = {str(each["item_id"]): each for each in whole_series(data, None)}
    forecast = read_forecast(earlier, entries)
    points = with_actuals(forecast, entries)
    levels = levels_of(points)
    band = min([*levels, 1]), max([*levels, 0])
    band = band[0] if band[0] < 0.5 else 0, band[1] if band[1] > 0.5 else 1
    tally = _tally(points, levels)
    points = points.drop(columns="scale")
    by_series = _misses(points, *(levels.get(each) for each in band))
    by_series = by_series.join(tally.scores("item_id").dropna(axis=1, how="all"))
    if newer is not None:
        revisions = _revisions(forecast, read_forecast(newer, entries))
        by_series = pd.concat([by_series, revisions], axis=1)
    return Review(tally.scores("model").iloc[0].dropna(), by_series, points, band)


def _tally(points: pd.DataFrame, levels: dict[float, str]) -> Tally:
    rows, ids = pd.factorize(points["item_id"])
    steps = points.groupby("item_id").cumcount().to_numpy()

    def padded(column: str) -> np.ndarray:
        table = np.full((len(ids), steps.max() + 1), np.nan)
        table[rows, steps] = points[column]
        return table

    columns = {level: padded(name) for level, name in ({0.5: "mean"} | levels).items()}
    terms = score_terms(padded("actual"), padded("scale")[:, 0], padded("mean"), columns)
    return Tally.of(terms, 1, model="forecast", item_id=ids)


def _misses(points: pd.DataFrame, lowest: str | None, highest: str | None) -> pd.DataFrame:
    """A band that is open on one side is as wide as its edge is far from the mean."""
    actual, low, high = points["actual"], points[lowest or "mean"], points[highest or "mean"]
    below, above = (low - actual) * bool(lowest), (actual - high) * bool(highest)
    distance = np.maximum(below, above).clip(0)
    columns = {"points": 1, "actual": actual, "forecast": points["mean"]}
    sums = pd.DataFrame(columns | {"below": below > 0, "above": above > 0})
    overshoot = (distance / (high - low).abs()).fillna(0).groupby(points["item_id"]).max()
    return sums.groupby(points["item_id"], sort=False).sum().assign(overshoot=overshoot)


def _revisions(earlier: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    keys = ["item_id", "date", "last_date"]
    sides = {"earlier": earlier, "newer": newer}
    first, second = (
        frame.reindex(columns=keys).astype(str).assign(**{name: frame["mean"]})
        for name, frame in sides.items()
    )
    sums = first.merge(second, on=keys).groupby("item_id", sort=False)[[*sides]].sum()
    if sums.empty:
        raise ValueError("The two forecasts share no series and date. Pass two that overlap.")
    return sums.assign(revision=sums["newer"] - sums["earlier"])


def _listing(title: str, table: pd.DataFrame) -> str:
    if table.empty:
        return title
    shown = table[:_SERIES_SHOWN].rename_axis(None)
    formats = {
        name: ("{:,.0f}" if name in ("below", "above") else "{:,.2f}").format for name in shown
    }
    rest = f"\n... and {len(table) - len(shown):,} more series" * (len(table) > len(shown))
    return f"{title}\n{shown.to_string(formatters=formats)}{rest}"
