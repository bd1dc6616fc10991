"""Scores of forecasts. Each is a ratio of two sums, so that it can be pooled in any way."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from gluonts.ev.ts_stats import seasonal_error

LEVELS = [tenths / 10 for tenths in range(1, 10)]
COVERAGE = "80% coverage"
FORMATS = {"MASE": ".3f", "sMAPE": ".2f", "SQL": ".3f", COVERAGE: ".1%", "WAPE": ".1%"}
FORMATS |= {"bias": "+.1%"}
Terms = dict[str, tuple[np.ndarray, np.ndarray]]  # numerators and denominators, (windows, steps)


def naive_error(history: np.ndarray, season: int) -> float:
    """The in-sample error of seasonal naive; NaN where no two values are a season apart."""
    if len(history) < 2:
        return np.nan
    error = seasonal_error(np.ma.masked_invalid(history), season if len(history) > season else 1)
    return np.ma.filled(error, np.nan).item()


def score_terms(
    actuals: np.ndarray, scales: np.ndarray, mean: np.ndarray, levels: Mapping[float, np.ndarray]
) -> Terms:
    """For (windows, steps) arrays and `scales` (windows,). A missing level gives no score.

    Gaps are left out, as are errors whose scale is zero. WAPE and bias weigh each point by its
    size. In the other scores, every window has the same weight.
    """
    unknown = np.full_like(actuals, np.nan)
    low, median, high = (levels.get(level, unknown) for level in (0.1, 0.5, 0.9))
    errors = np.abs(actuals - median)
    misses = [(level, actuals - levels.get(level, unknown)) for level in LEVELS]
    pinball = sum(np.maximum(level * each, (level - 1) * each) for level, each in misses)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = {
            "MASE": errors / scales[:, None],
            "sMAPE": 200 * errors / (np.abs(actuals) + np.abs(median)),
            "SQL": 2 * pinball / len(LEVELS) / scales[:, None],
            COVERAGE: np.heaviside(actuals - low, 1) * np.heaviside(high - actuals, 1),
        }
    terms = {}
    for name, value in values.items():
        counted = np.isfinite(value)
        weights = counted / counted.sum(1, keepdims=True).clip(1)
        terms[name] = np.where(counted, value, 0) * weights, weights
    for name, value in {"WAPE": errors, "bias": mean - actuals}.items():
        terms[name] = np.nan_to_num(value), np.where(np.isnan(value), 0, np.abs(actuals))
    return terms


@dataclass(frozen=True)
class Tally:
    """The two sums of each score, in frames with a column a score and the same labelled rows."""

    numerators: pd.DataFrame
    denominators: pd.DataFrame

    @classmethod
    def of(cls, terms: Terms, axis: int, **labels: object) -> "Tally":
        """`terms` added up along `axis`. `labels` name the rows that are left."""
        index = pd.MultiIndex.from_frame(pd.DataFrame(labels))
        sums = ({name: pair[side].sum(axis) for name, pair in terms.items()} for side in (0, 1))
        return cls(*(pd.DataFrame(each, index) for each in sums))

    @classmethod
    def joined(cls, tallies: list["Tally"]) -> "Tally":
        numerators = pd.concat([each.numerators for each in tallies])
        return cls(numerators, pd.concat([each.denominators for each in tallies]))

    def scores(self, *by: str) -> pd.DataFrame:
        """For each row, or pooled over all labels but `by`."""
        top, bottom = (
            each.groupby(list(by), sort=False).sum() if by else each
            for each in (self.numerators, self.denominators)
        )
        return top / bottom.where(bottom > 0).to_numpy()


def as_text(scores: pd.DataFrame) -> str:
    formatters = {name: f"{{:{FORMATS.get(name, '.3f')}}}".format for name in scores}
    table = scores.rename_axis(index=None, columns=None)
    return table.to_string(formatters=formatters, na_rep="-", col_space=8)
