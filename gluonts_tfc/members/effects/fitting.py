"""Learning the effects of dates and covariates from a set of series."""

from dataclasses import dataclass, replace

import numpy as np

from gluonts_tfc.core.task import Task
from gluonts_tfc.members.effects.closures import Closure, closed_by, find_closures
from gluonts_tfc.members.effects.recurring import daily_residuals, independence, recurring_terms
from gluonts_tfc.members.effects.regression import Likelihood, Pooled, pool, regress
from gluonts_tfc.members.effects.terms import covariate_terms, holiday_terms
from gluonts_tfc.members.history import History, Term
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.covariates import find_covariates

_VAGUE = 3.0  # times a term's scale: its prior deviation until the series have been pooled
_MIN_LOG_EVIDENCE = 3.0
_LOG_CANDIDATES = 6.7  # what a date pays for being the best of some 800


@dataclass(frozen=True)
class Fit:
    terms: list[Term]
    closures: list[Closure]
    pooled: Pooled


def fit_effects(histories: list[History]) -> Fit | None:
    """None where the data shows no effect, and no holidays are named."""
    task, covariates = histories[0].task, histories[0].covariates
    years = [year for each in histories if each.periods for year in each.periods.years]
    terms = holiday_terms(task, range(min(years), max(years) + 1)) if years else []
    for covariate in covariates:
        terms += covariate_terms(task, covariate, histories)
    if not terms:
        return None
    closures, likelihoods, residuals = _regress_each(histories, terms)
    share, found = 1.0, []
    if years:
        first, table = daily_residuals(histories, residuals)
        share, given = independence(table), {term.source for term in terms}
        found = [each for each in recurring_terms(first, table, task) if each.source not in given]
    if found:
        terms += found
        closures, likelihoods, _ = _regress_each(histories, terms)
    means, scales = _priors(terms)
    pooled = pool(likelihoods, means, scales, share)
    asked = task.holidays and task.days < 27  # a holiday may be ahead though none was seen
    needed = (0 if covariates else _MIN_LOG_EVIDENCE) + _LOG_CANDIDATES * len(found)
    shown = closures or pooled.log_evidence > needed
    return Fit(terms, closures, pooled) if asked or shown else None


def covariates_matter(series: PackedSeries, task: Task) -> bool:
    """Whether the series show clearly that their known covariates move or close them."""
    covariates = [each for each in find_covariates(series) if each.known]
    if not covariates:
        return False
    histories = [History(series, row, 0, task, covariates) for row in range(len(series))]
    terms = [term for each in covariates for term in covariate_terms(task, each, histories)]
    closures, likelihoods, _ = _regress_each(histories, terms)
    means, scales = _priors(terms)
    # Series may share their luck, so each counts for little.
    pooled = pool(likelihoods, means, scales, len(series) ** -0.5)
    return bool(closures) or pooled.log_evidence > _MIN_LOG_EVIDENCE


def closing_days(task: Task, events: list[Term]) -> list[tuple[str, int]]:
    """The conditions that these events hold. No event closes a whole week."""
    return [*{each.source: 1 for each in events if task.days <= 1}.items()]


def while_open(history: History, closures: list[Closure]) -> tuple[History, np.ndarray]:
    """With gaps for the zeros of closures, and (count, closures) where each holds."""
    closed = closed_by(history, closures)
    if closed.any():
        history = replace(history)
        history.values[closed[: len(history.values)].any(1) & (history.values == 0)] = np.nan
    return history, closed


def _priors(terms: list[Term]) -> np.ndarray:
    """(2, terms): the coefficients' expected values and typical sizes."""
    return np.array([(each.mean, each.scale) for each in terms]).T


def _regress_each(
    histories: list[History], terms: list[Term]
) -> tuple[list[Closure], list[Likelihood], list[np.ndarray]]:
    task, covariates = histories[0].task, histories[0].covariates
    flags = [each.name for each in covariates if each.scale == "flag" and each.known]
    events = [each for each in terms if each.source not in histories[0].readings]
    conditions = closing_days(task, events) + [(name, on) for name in flags for on in (0, 1)]
    closures = find_closures(histories, conditions)
    means, scales = _priors(terms)
    opened = (while_open(each, closures)[0] for each in histories)
    results = [regress(each, each.columns(terms), means, (_VAGUE * scales) ** 2) for each in opened]
    return closures, [each for each, _ in results], [each for _, each in results]
