"""Finding the dates on which series depart from their usual course, again and again."""

import numpy as np

from gluonts_tfc.core.calendar import recurring_dates
from gluonts_tfc.core.task import Task
from gluonts_tfc.members.history import History, Term

_MAX_DATES, _MAX_OWN_SERIES, _MAX_YEARS = 24, 60, 40
_DATE_SCALE = 0.05
_SHARED_THRESHOLD, _OWN_THRESHOLD = 3.5, 5.5  # in standard errors


def daily_residuals(
    histories: list[History], residuals: list[np.ndarray]
) -> tuple[int, np.ndarray]:
    """The first day, and each day's mean residual as (series, days), with NaN in gaps."""
    dated = [
        (each.periods, errors)
        for each, errors in zip(histories, residuals, strict=True)
        if each.periods
    ]
    last = max(periods.days[1][len(errors) - 1] for periods, errors in dated)
    first = max(min(periods.days[0][0] for periods, _ in dated), last - _MAX_YEARS * 366)
    table = np.full((len(dated), last - first), np.nan, np.float32)
    for row, (periods, errors) in zip(table, dated, strict=True):
        firsts, ends = (each[: len(errors)] - first for each in periods.days)
        kept = np.isfinite(errors) & (firsts >= 0)
        widths = (ends - firsts)[kept]
        days = np.repeat(firsts[kept] - widths.cumsum() + widths, widths) + np.arange(widths.sum())
        sums, counts = (
            np.bincount(days, each, len(row)) for each in (errors[kept].repeat(widths), None)
        )
        row[:] = sums / np.where(counts > 0, counts, np.nan)
    return first, table


def independence(table: np.ndarray) -> float:
    """What a series counts for, given how much its residuals move with the others' on a day."""
    seen = np.isfinite(table)
    table = np.nan_to_num(table)
    shared = np.square(table.sum(0)).sum() / max(np.square(table).sum(), 1e-9)
    return float(1 / np.clip(shared, 1, max(seen.sum(0).max(), 1)))


def recurring_terms(first: int, table: np.ndarray, task: Task) -> list[Term]:
    """The dates on which residuals (series, days) stand out again and again, strongest first.

    Each date's most extreme day is left out, so a one-off is never taken for a yearly event.
    """
    width = max(round(task.days), 1)
    if width > 27:
        return []
    # The first row is all series together. A date may also matter to one of them alone.
    counts = np.isfinite(table).sum(0)
    table = np.r_[
        [np.nansum(table, 0) / np.sqrt(np.where(counts > 0, counts, np.nan))],
        table[: _MAX_OWN_SERIES * (len(table) > 1)],
    ]
    seen = np.isfinite(table)
    table = np.nan_to_num(table)
    table /= 1.25 * np.abs(table).sum(1, keepdims=True) / seen.sum(1, keepdims=True).clip(1) + 1e-3
    thresholds = np.r_[_SHARED_THRESHOLD, np.full(len(table) - 1, _OWN_THRESHOLD)]

    years = np.array([first, first + table.shape[1]], "M8[D]").astype("M8[Y]").astype(int) + 1970
    events = {}
    for name, days in recurring_dates(range(years[0] // 10 * 10, years[1] // 10 * 10 + 10)).items():
        days = days[(days >= first) & (days < first + table.shape[1])] - first
        # In coarser data, a run of days would count one period several times.
        if len(days) > 1 and (width == 1 or np.diff(days).min() >= width):
            events[name] = days
    if not events:
        return []
    days, names = np.concatenate([*events.values()]), [*events]
    starts = np.cumsum([0, *map(len, events.values())])[:-1]
    counts, terms = np.add.reduceat(seen[:, days], starts, 1), []
    for _ in range(_MAX_DATES):
        values = table[:, days]
        sums, highs, lows = (
            each.reduceat(values, starts, 1) for each in (np.add, np.maximum, np.minimum)
        )
        strengths = (
            np.maximum(sums - highs, lows - sums) / np.sqrt((counts - 1).clip(1)) * (counts > 1)
        )
        row, best = np.unravel_index((strengths / thresholds[:, None]).argmax(), sums.shape)
        if strengths[row, best] < thresholds[row]:
            break
        terms.append(Term(names[best], scale=_DATE_SCALE))
        covered = (events[names[best]][:, None] + np.arange(1 - width, width)).clip(
            0, table.shape[1] - 1
        )
        table[:, covered.ravel()] = 0
    return terms
