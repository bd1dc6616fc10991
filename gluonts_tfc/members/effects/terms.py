"""The regression's terms for holidays and for covariates. Scales are shares of a series' size."""

import numpy as np

from gluonts_tfc.core.calendar import (
    BRIDGE,
    EASTER,
    HOLIDAY,
    WEEKDAYS,
    named_holidays,
)
from gluonts_tfc.core.task import Task
from gluonts_tfc.members.effects.regression import irregular
from gluonts_tfc.members.history import History, Term, smoothed_terms
from gluonts_tfc.series.covariates import Covariate

_TURN_OF_THE_YEAR = ("24 Dec", "26 Dec", "27 to 30 Dec", "31 Dec")
_HOLIDAY_SCALE, _COVARIATE_SCALE = 0.06, 0.03
_SUNDAY_SCALE, _HOLIDAY_AS_SUNDAY = 0.2, 0.6  # shares of the way to a Sunday's value
_WEEKDAY_SCALE, _MOVING_HOLIDAY_SCALE = 0.15, 0.6  # shares of one day in a month's total
_MAX_LAG, _LAG_THRESHOLD = 400, 3.5  # in steps, and in standard errors


def holiday_terms(task: Task, years: range) -> list[Term]:
    """Each holiday departs from a term for all holidays, so an unseen one borrows from the rest."""
    days, named = task.days, named_holidays(task.holidays, years)
    if days > 92:
        return []
    if days > 27:
        # The season holds the fixed dates. What is left is the mix of weekdays, and what moves.
        moving = [name for name, dates in named.items() if _changes_month(dates)]
        lesser = [*WEEKDAYS, *(f"week before {name}" for name in moving if name == EASTER)]
        return [
            *(Term(name, scale=_WEEKDAY_SCALE / days) for name in lesser),
            *(Term(name, scale=_MOVING_HOLIDAY_SCALE / days) for name in moving),
        ]
    size = _HOLIDAY_SCALE / max(days, 1) ** 0.5
    general = [*_TURN_OF_THE_YEAR, *([HOLIDAY] if named else ["25 Dec", "1 Jan"])]
    if days > 1:
        terms = [Term(name, scale=size) for name in (*general, *named)]
        return terms + [Term(f"week before {name}", scale=size / 7) for name in named]
    general += [f"day before {HOLIDAY}", f"day after {HOLIDAY}", BRIDGE] if named else []
    terms = []
    for name in (*general, *named):
        expected = _HOLIDAY_AS_SUNDAY * (name == HOLIDAY)
        terms += [Term(name, scale=size), Term(name, "sunday", scale=_SUNDAY_SCALE, mean=expected)]
    around = (f"day {side} {name}" for name in named for side in ("before", "after"))
    return terms + [Term(name, scale=size / 2) for name in around]


def _changes_month(days: np.ndarray) -> bool:
    return len(set(days.astype("M8[D]").astype("M8[M]").astype(int) % 12)) > 1


def covariate_terms(task: Task, covariate: Covariate, histories: list[History]) -> list[Term]:
    """Hinges bend a number's effect. A flag can make a day like a Sunday."""
    name, size = covariate.name, _COVARIATE_SCALE
    if not covariate.known:
        return [Term(name, "lag", lag, 2 * size) for lag in _leading_lags(name, histories, task)]
    terms = [Term(name, scale=4 * size), Term(name, "lag", 1, size)]
    if covariate.scale == "flag":
        return terms + [Term(name, "sunday", scale=_SUNDAY_SCALE / 2)] * (task.days <= 1)
    terms += [Term(name, "hinge", knot, size) for knot in (-1, 0, 1)]
    return terms + smoothed_terms(covariate, task, size)


def _leading_lags(name: str, histories: list[History], task: Task) -> list[int]:
    """The lag at which a past covariate tells most of the target, if one stands out."""
    lags = np.arange(1, min(2 * max(task.horizon, task.seasons[0]), _MAX_LAG) + 1)
    products, variances = np.zeros((2, len(lags)))
    for history in histories:
        pair = np.stack([history.columns([Term(name)])[0], history.response])
        early, late = np.diff(irregular(history, pair))
        early, late = (each / (each.std() + 1e-9) for each in (early, late))
        products += [early[:-lag] @ late[lag:] for lag in lags]
        variances += 2 * (len(late) - lags).clip(0)
    strengths = np.abs(products) / np.sqrt(variances + 1)
    best = int(lags[strengths.argmax()])
    return [lag for lag in (best - 1, best, best + 1) if lag and strengths.max() > _LAG_THRESHOLD]
