"""Remove the effects of dates and covariates, have the rest forecast, and restore them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS, MEDIAN
from gluonts_tfc.core.task import Task
from gluonts_tfc.members.adjustment import Adjustment, Forecaster, once_a_batch
from gluonts_tfc.members.base import Saved, split_arrays
from gluonts_tfc.members.effects.closures import Closure
from gluonts_tfc.members.effects.fitting import Fit, closing_days, fit_effects, while_open
from gluonts_tfc.members.effects.regression import regress
from gluonts_tfc.members.effects.sizes import COLUMNS, describe, typical_effects
from gluonts_tfc.members.effects.terms import holiday_terms
from gluonts_tfc.members.history import History, Term
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.covariates import Covariate, column_of, find_covariates
from gluonts_tfc.series.packed import concatenate

_MAX_POOLED_SERIES, _MAX_POOLED_POINTS = 200, 150_000
_STRETCH, _MAX_STRETCHES = 2_200, 20  # points that one regression reads
_SHORT_DAYS = 550  # a target with less history than this pools with a dated source
_USUAL_YEARS, _USUALLY_CLOSED = range(2000, 2040), 0.02
_UNFITTED_SPREAD = 1.5  # times a term's scale
_MIN_POINTS = 4
_MIN_FACTOR = 0.3
_MAX_EFFECT = 5.0  # on the logarithm
_NORMAL_SCORES = ndtri(LEVELS)


@dataclass(frozen=True)
class SeriesEffects:
    """Effects multiply a series, unless it has negative values."""

    adjusted: np.ndarray  # (points,) its history without them
    scaling: tuple[float, float | None]  # as `History.scaling`
    by_term: np.ndarray  # (terms, horizon) on the scale of `History.response`
    deviation: np.ndarray  # (horizon,) the standard error of their sum
    closed: np.ndarray  # (horizon, closures) bool
    zero: float  # in packed units

    def restore(self, quantiles: np.ndarray) -> np.ndarray:
        quantiles = _apply(quantiles, self.by_term.sum(0)[:, None], self.scaling)
        median = quantiles[:, MEDIAN, None]
        doubt = _apply(median, self.deviation[:, None] * _NORMAL_SCORES, self.scaling) - median
        quantiles = median + np.sign(_NORMAL_SCORES) * np.hypot(quantiles - median, doubt)
        return np.where(self.closed.any(1, keepdims=True), self.zero, quantiles)


def _apply(
    values: np.ndarray, effect: np.ndarray, scaling: tuple[float, float | None]
) -> np.ndarray:
    size, shift = scaling
    if shift is None:
        return values + effect * size
    return values * np.exp(effect.clip(-_MAX_EFFECT, _MAX_EFFECT))


class Effects(Adjustment):
    """Keeps what the series share. Each one's own effects are read from its history, every time.

    `source` gives further series to learn the shared effects from.
    """

    kind = "effects"

    def __init__(self, task: Task, source: Callable[[], PackedSeries] | None = None) -> None:
        super().__init__(task)
        self.source = source
        self.covariates: list[Covariate] = []
        # Until it is fitted, it knows the country's holidays and what holidays usually do.
        self.terms = holiday_terms(task, _USUAL_YEARS) if task.holidays else []
        self.zero_shot = bool(self.terms) and task.days < 27
        self.closures: list[Closure] = [
            (*each, _USUALLY_CLOSED) for each in closing_days(task, self.terms)
        ]
        self.mean = np.array([each.mean for each in self.terms])  # (terms,) of the coefficients
        self.variance = np.array([_UNFITTED_SPREAD * each.scale for each in self.terms]) ** 2
        self.groups: list[str] = []  # such as "region=north", and the stretches of one series
        self.shifts = np.zeros((0, 0))  # (groups, terms) from `mean`
        self.sizes: list[list[Any]] = []  # the rows of the report's table

    @property
    def history_length(self) -> int:
        return max(self.task.context_length, _STRETCH)

    def fit(self, target: PackedSeries, stage: str) -> "Effects | None":
        fitted = Effects(self.task)
        series = self._to_pool(target)
        fitted.covariates = find_covariates(series)
        histories = [fitted._history(series, row, 0) for row in range(len(series))]
        histories = [each for each in histories if each.seen.sum() >= _MIN_POINTS]
        if not (histories and (fit := fit_effects(histories))):
            return None
        fitted.terms, fitted.closures = fit.terms, fit.closures
        fitted.mean, fitted.variance = fit.pooled.mean, fit.pooled.variance
        fitted._fit_groups(histories, fit)
        fitted.sizes = typical_effects(histories, fit) if stage == "adapting" else []
        return fitted

    def _to_pool(self, target: PackedSeries) -> PackedSeries:
        """The longest series, which tell most, and those of the source if the target is short."""
        series, ends = target, [each for each in target.end_times() if each is not None]
        if self.source and ends and np.median(target.lengths) * self.task.days < _SHORT_DAYS:
            source = self.source().until(max(ends))
            alike = [
                each.dated and each.start.freq == target.details[0].start.freq
                for each in source.details
            ]
            series = concatenate([target, source.select(np.array(alike))])
        # Effects drift, so a long history is pooled as several stretches, the latest first.
        length, series = (
            self.history_length,
            series.select(np.argsort(-series.lengths, kind="stable")),
        )
        series = series.select(slice(_MAX_POOLED_SERIES))
        backs, rows = (series.lengths > length * np.arange(_MAX_STRETCHES)[:, None]).nonzero()
        series = series.select(rows).without_last(backs * length).latest(length)
        return series.select(series.lengths.cumsum() <= _MAX_POOLED_POINTS + length)

    def _fit_groups(self, histories: list[History], fit: Fit) -> None:
        members = defaultdict(list)
        for row, history in enumerate(histories):
            for group in _groups(history):
                members[group].append(row)
        self.groups = sorted(
            each for each, rows in members.items() if 1 < len(rows) < len(histories)
        )
        shifts = [fit.pooled.group_shift(np.array(members[each])) for each in self.groups]
        self.shifts = np.reshape(shifts, (-1, len(self.terms)))

    def _history(self, series: PackedSeries, row: int, horizon: int) -> History:
        return History(series, row, horizon, self.task, self.covariates)

    def _of_series(self, series: PackedSeries, row: int, horizon: int) -> SeriesEffects:
        history, closed = while_open(self._history(series, row, horizon), self.closures)
        columns, points, mean = history.columns(self.terms), len(history.values), self.mean
        if groups := [self.groups.index(each) for each in _groups(history) if each in self.groups]:
            mean = mean + self.shifts[groups].mean(0)
        # The forecast starts from the latest level, so only a change from there is in doubt.
        latest = columns[:, max(points - max(self.task.seasons[0], 8), 0) : max(points, 1)]
        changes = columns[:, points:] - latest.mean(1, keepdims=True)
        coefficients, errors = mean, self.variance[:, None] * changes
        if history.seen.sum() >= _MIN_POINTS:
            likelihood = regress(history, columns, mean, self.variance)[0]
            coefficients = likelihood.posterior_mean(mean, self.variance)
            errors = likelihood.covariance_times(self.variance, changes)
        past = coefficients @ columns[:, :points]
        # Scaling up a value that was all but switched off gives only noise, and a zero stays zero.
        switched_off = (past < np.log(_MIN_FACTOR)) & (history.scaling[1] is not None)
        return SeriesEffects(
            np.where(switched_off, np.nan, _apply(history.values, -past, history.scaling)),
            history.scaling,
            columns[:, points:] * coefficients[:, None],
            np.sqrt((errors * changes).sum(0).clip(0)),
            closed[points:],
            -series.origins[row] / series.units[row],
        )

    @once_a_batch
    def _split(
        self, series: PackedSeries, horizon: int
    ) -> tuple[PackedSeries, list[SeriesEffects]]:
        series = series.latest(self.history_length)
        effects = [self._of_series(series, row, horizon) for row in range(len(series))]
        return series.with_values([each.adjusted for each in effects]), effects

    def remove(self, series: PackedSeries) -> PackedSeries:
        series = series.latest(self.history_length)
        rows = [self._of_series(series, row, 0).adjusted for row in range(len(series))]
        return series.with_values(rows)

    def predict(self, series: PackedSeries, horizon: int, forecast: Forecaster) -> Tensor:
        adjusted, effects = self._split(series, horizon)
        pairs = zip(effects, forecast(adjusted, horizon).numpy(), strict=True)
        return torch.from_numpy(np.array([each.restore(row) for each, row in pairs], np.float32))

    def parts(
        self, series: PackedSeries, horizon: int, forecast: Forecaster
    ) -> dict[str, np.ndarray]:
        """One for each covariate, and "calendar". Each applies to what those before it leave."""
        adjusted, effects = self._split(series, horizon)
        columns = {each.name: column_of(each.name) for each in self.covariates}
        owners = np.array([columns.get(each.source, "calendar") for each in self.terms])
        closers = np.array([columns.get(name, "calendar") for name, *_ in self.closures], str)
        parts = {str(name): np.zeros((len(series), horizon)) for name in dict.fromkeys(owners)}
        for row, below in enumerate(forecast(adjusted, horizon)[..., MEDIAN].numpy()):
            each, closed = effects[row], np.zeros(horizon, bool)
            for name, part in parts.items():
                closed |= each.closed[:, closers == name].any(1)
                above = _apply(below, each.by_term[owners == name].sum(0), each.scaling)
                above = np.where(closed, each.zero, above)
                part[row], below = above - below, above
        return parts

    def findings(self) -> dict[str, Any]:
        return {"effects": pd.DataFrame(self.sizes, columns=COLUMNS)}

    def summary(self) -> str:
        return describe(self.findings()["effects"])

    def to_saved(self) -> Saved:
        state = {name: each for name, each in vars(self).items() if name not in ("task", "source")}
        state |= {name: [*map(astuple, state[name])] for name in ("covariates", "terms")}
        return split_arrays(state)

    @classmethod
    def from_saved(cls, task: Task, config: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
        effects = super().from_saved(task, config, tensors)
        effects.covariates = [Covariate(*each) for each in effects.covariates]
        effects.terms = [Term(*each) for each in effects.terms]
        return effects


def _groups(history: History) -> list[str]:
    details = history.series.details[history.row]
    groups = {**details.static, "": details.item_id if isinstance(details.item_id, str) else None}
    return [f"{name}={label}" for name, label in groups.items() if label is not None]
