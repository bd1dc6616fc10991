"""One series with its dates and covariates, in the forms that models of their effects read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.linalg import solve_banded

from gluonts_tfc.core.calendar import shared_periods
from gluonts_tfc.core.task import Task
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.covariates import Covariate

_LOG_SHIFT = 0.02  # of the series' size; lets zeros through the logarithm
_SUNDAY = 6


@dataclass(frozen=True)
class Term:
    """One form of an event or of a covariate.

    "sunday" is scaled by the distance from that moment's usual value to a Sunday's, so that a
    coefficient of 1 turns any day into a Sunday. "hinge" is the excess over `at`, "lag" the value
    `at` steps earlier, and "smooth" the exponential mean over `at` steps.
    """

    source: str
    form: Literal["plain", "sunday", "hinge", "lag", "smooth"] = "plain"
    at: float = 0.0
    scale: float = 0.1  # its coefficient's typical size, before any evidence
    mean: float = 0.0  # and its expected value


def smoothed_terms(covariate: Covariate, task: Task, scale: float = 0.1) -> list[Term]:
    """Buildings and the like answer to the last few hours and to the last day."""
    spans = [days / task.days for days in (1 / 6, 1) if covariate.scale != "flag"]
    return [Term(covariate.name, "smooth", span, scale) for span in spans if span > 1.5]


@dataclass
class History:
    """Row `row` of `series`. Its dates and covariates go on for `horizon` steps."""

    series: PackedSeries
    row: int
    horizon: int
    task: Task
    covariates: Sequence[Covariate]

    def __post_init__(self) -> None:
        details, first = self.series.details[self.row], int(self.series.skipped[self.row])
        self.values = self.series[self.row].astype(np.float64)
        self.count = len(self.values) + self.horizon
        self.periods = shared_periods(details.start, first, self.count) if details.dated else None
        self.readings = {
            each.name: each.read(details, first, first + len(self.values), self.horizon)
            for each in self.covariates
        }

    @cached_property
    def seen(self) -> np.ndarray:
        return np.isfinite(self.values)

    @cached_property
    def scaling(self) -> tuple[float, float | None]:
        """The series' size, and what is added before the logarithm; None if it has negatives."""
        seen = self.values[self.seen]
        if not seen.any():
            return 1.0, 1.0
        if seen.min() < 0:
            return np.abs(seen).mean(), None
        # Counts are shifted by 1, as a zero is then no outlier.
        size = seen.mean()
        return size, max(_LOG_SHIFT * size, seen[seen > 0].min() * (seen.min() == 0))

    @cached_property
    def response(self) -> np.ndarray:
        """The target on a scale where 0.1 is about a tenth of the series' size; 0 in gaps."""
        size, shift = self.scaling
        if shift is None:
            return np.where(self.seen, self.values / size, 0)
        logs = np.log((self.values + shift) / (size + shift))
        return np.where(self.seen, logs * (size + shift) / size, 0)

    def sources(self, names: Sequence[str]) -> np.ndarray:
        """(names, count) events and covariates, with NaN where a covariate is not known."""
        if self.periods:
            table = self.periods.events(self.task.holidays, names).copy()
        else:
            table = np.zeros((len(names), self.count), np.float32)
        for row, name in enumerate(names):
            if name in self.readings:
                table[row] = self.readings[name]
        return table

    def columns(self, terms: Sequence[Term]) -> np.ndarray:
        """(terms, count). A covariate that is not known stands at its usual value."""
        table = self.sources([term.source for term in terms])
        np.copyto(table, 0, where=np.isnan(table))
        for row, term in enumerate(terms):
            if term.form == "hinge":
                table[row] = np.maximum(np.sign(term.at or 1) * (table[row] - term.at), 0)
            elif term.form == "lag":
                table[row] = np.concatenate([np.zeros(int(term.at)), table[row]])[: self.count]
            elif term.form == "smooth":  # mean[t] - (1 - 1 / at) mean[t - 1] = value[t] / at
                bands = np.repeat([[1], [1 / term.at - 1]], self.count, 1)
                table[row] = solve_banded((1, 0), bands, table[row] / term.at, check_finite=False)
        if like_sunday := [row for row, term in enumerate(terms) if term.form == "sunday"]:
            table[like_sunday] *= self._distance_to_sunday().astype(np.float32)
        return table

    def _distance_to_sunday(self) -> np.ndarray:
        if self.periods is None:
            return np.zeros(self.count)
        slots = self.periods.week_slots
        sums, counts = (
            np.bincount(slots[: len(self.values)], each, slots.max() + 7)
            for each in (self.response, self.seen)
        )
        sundays, means = slots - slots % 7 + _SUNDAY, sums / counts.clip(1)
        return (means[sundays] - means[slots]) * (counts[sundays] * counts[slots] > 0)
