"""Covariates on a common scale, so that series can pool what they learn of them."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gluonts_tfc.series.details import Details
from gluonts_tfc.series.packed import PackedSeries

_PRIOR_POINTS = 10  # at which a series' own spread counts as much as the typical one
_MAX_DEVIATIONS = 6.0


@dataclass(frozen=True)
class Covariate:
    """How one covariate is read.

    A "flag" has two values, and is 1 at the rarer. Others are standardised within each series,
    after a logarithm if they are positive, so that their unit does not matter.
    """

    name: str
    known: bool  # ahead of time
    scale: Literal["flag", "log", "linear"]
    usual: float  # a flag's common value, or the typical mean
    spread: float  # the step to a flag's other value, or the typical standard deviation

    def read(self, details: Details, first: int, end: int, horizon: int) -> np.ndarray:
        """The points from `first` to `end + horizon`; NaN where they are not known at `end`."""
        rows, known_until = (details.known, end + horizon) if self.known else (details.past, end)
        values, begin = np.full(end + horizon - first, np.nan), max(first, 0)
        if self.name in rows:
            given = rows[self.name][begin:known_until]
            values[begin - first :][: len(given)] = given
        elif "=" in self.name and column_of(self.name) in map(column_of, rows):
            values[begin - first : known_until - first] = 0  # a category that this series lacks
        if self.scale == "flag":
            return (values - self.usual) / self.spread
        if self.scale == "log":
            values = np.log(values.clip(min=np.exp(self.usual - 10 * self.spread - 3)))
        seen = values[: end - first][np.isfinite(values[: end - first])]
        mean, spread = (seen.mean(), seen.std()) if len(seen) else (self.usual, 0)
        own = len(seen) / (len(seen) + _PRIOR_POINTS) * (spread > 1e-9 * self.spread)
        centred = (values - mean) / (spread**own * self.spread ** (1 - own))
        return centred.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def find_covariates(series: PackedSeries) -> list[Covariate]:
    """Those that vary in the series' histories."""
    found: dict[tuple[str, bool], list[np.ndarray]] = {}
    for details, end in zip(series.details, series.skipped + series.lengths, strict=True):
        for known, rows in ((True, details.known), (False, details.past)):
            for name, row in rows.items():
                seen = row[: max(end, 0)]
                found.setdefault((name, known), []).append(seen[np.isfinite(seen)])
    # The most common category of a column is what the others are measured against.
    categories = sorted(
        (key for key in found if "=" in key[0]), key=lambda key: (sum(map(np.sum, found[key])), key)
    )
    for key in {column_of(name): (name, known) for name, known in categories}.values():
        if sum(column_of(name) == column_of(key[0]) for name, _ in categories) > 1:
            del found[key]
    covariates = []
    for (name, known), rows in sorted(found.items()):
        values, counts = np.unique(np.concatenate(rows), return_counts=True)
        if "=" in name and values.tolist() == [1]:
            values, counts = np.array([0.0, 1.0]), np.array([1, 0])  # other series lack it
        if len(values) == 2:
            usual, other = values[np.argsort(-counts, kind="stable")].tolist()
            covariates.append(Covariate(name, known, "flag", usual, other - usual))
        elif len(values) > 2:
            # A logarithm would stretch the values of one that comes near zero, such as degrees.
            positive = all(row.min() > 0.2 * np.median(row) > 0 for row in rows if len(row))
            rows = [np.log(row) if positive else row for row in rows if len(row)]
            if spreads := [row.std() for row in rows if np.ptp(row) > 0]:
                typical = float(np.median([row.mean() for row in rows])), float(np.median(spreads))
                covariates.append(Covariate(name, known, "log" if positive else "linear", *typical))
    return covariates


def column_of(name: str) -> str:
    """Each category of a column is a covariate of its own, named "column=category"."""
    return name.partition("=")[0]


def columns_of(details: Details) -> list[str]:
    known, past = ({*map(column_of, rows)} for rows in (details.known, details.past))
    return [*sorted(known), *(f"{name} (past only)" for name in sorted(past))]


def usable_covariates(details: Details, points: int, trained: list[list[str]]) -> Details:
    """`details` without the known covariates that end before `points`, which it warns of.

    `trained` holds each set of columns that a training series had. Any other set is refused.
    """
    columns = columns_of(details)
    if not any(trained):
        if columns:
            _unused(columns, "the model was not trained with covariates")
        return details
    if columns not in trained:
        raise ValueError(
            f"Series {details.item_id!r} has the covariates {columns}, but the model was trained "
            f"with {max(trained, key=len)}. Pass the same ones, or train again."
        )
    if short := {column_of(name) for name, row in details.known.items() if len(row) < points}:
        _unused(sorted(short), "there are no future values. Give them to the end of the forecast")
        known = {name: row for name, row in details.known.items() if column_of(name) not in short}
        return replace(details, known=known)
    return details


def _unused(columns: list[str], reason: str) -> None:
    warnings.warn(f"The covariates {', '.join(columns)} went unused, as {reason}.", stacklevel=2)
