"""Whether new series are of the older ones' kind, which no replay among the older can tell.

The constants were chosen on related, noisier, misdated and unrelated sources of many data sets.
"""

import numpy as np
from scipy.special import logsumexp

from gluonts_tfc.datsing.borrowing.consensus import MAX_COMPARED, MIN_LEVEL
from gluonts_tfc.datsing.borrowing.lender import HELD_OUT_A_ROUND, MAX_REPLAY_POOL, Lender
from gluonts_tfc.datsing.borrowing.pool import Pool

_FOLDS = 3
_SHARPNESS = 4.0  # how far a series' best profiles decide its agreement
# New series must reach this share of the older ones' agreement, less so many standard errors.
_SHARE_OF_AGREEMENT, _STANDARD_ERRORS, _MARGIN = 0.6, 2.0, 0.04
_SOFTNESS = 0.02  # the shortfall over which the likeness goes from 1 to 0
# Where older series agree this well, other dates may fit a single new one only so much better.
_CLEAR_AGREEMENT, _LEAD_BY_CHANCE = 0.35, 0.3
# How far the consensus may raise a history's log sum of squares. The second shrinks as 1 / n.
_EXCESS, _EXCESS_BY_CHANCE = 0.5, 2.5
_NEGLIGIBLE = 0.007  # a movement of the roots, which is 1.4% of the values


def likeness(lender: Lender, older: Pool, new: Pool) -> float:
    """From 0 to 1: whether `new` follow the profiles about as well as held-out older series do.

    Where the older series share no movement over these steps, nothing speaks against it.
    """
    new = new.select(new.lengths > 1).at_most(HELD_OUT_A_ROUND)
    ours, theirs = _compare(lender, older.at_most(MAX_REPLAY_POOL), new)
    if not (ours and theirs):
        return 1.0
    error = np.std(theirs) * (1 / len(new) + 1 / min(len(older), len(theirs))) ** 0.5
    least = _SHARE_OF_AGREEMENT * np.mean(theirs) - _STANDARD_ERRORS * error + _MARGIN
    shortfall = least - max(np.mean(ours), 0)
    if np.mean(theirs) > _CLEAR_AGREEMENT:
        shortfall = max(shortfall, _lead_of_other_dates(lender, new))
    return float(np.clip(1 - shortfall / _SOFTNESS, 0, 1))


def _lead_of_other_dates(lender: Lender, new: Pool) -> float:
    """How much better than by chance the series agree with the profiles at a wrong season."""
    if not (spans := _spans(lender, new)):
        return 0.0
    group, last, length = max(spans, key=lambda span: len(span[0]))
    roots = group.roots(group.lengths - length, length)
    lasts = range(last, max(last - max(lender.task.seasons), length - 1), -1)
    means = [np.mean(_agreements(lender, roots, each) or [0]) for each in lasts]
    return float(max(means) - means[0] - _LEAD_BY_CHANCE / len(group) ** 0.5)


def _compare(lender: Lender, older: Pool, new: Pool) -> tuple[list[float], list[float]]:
    """The agreements of new series and of held-out older ones, over the same steps."""
    ours: list[float] = []
    theirs: list[float] = []
    for fold in range(min(_FOLDS, len(older)) if len(new) else 0):
        held = np.arange(len(older)) % _FOLDS == fold
        rest = type(lender).of(older.select(~held), lender.task, lender.limit)
        held_out = older.select(held).at_most(HELD_OUT_A_ROUND)
        for group, last, length in _spans(rest, new):
            firsts = held_out.lengths - rest.moments(held_out) + last - length
            ours += _agreements(rest, group.roots(group.lengths - length, length), last)
            theirs += _agreements(rest, held_out.roots(firsts, length), last)
    return ours, theirs


def _spans(lender: Lender, new: Pool) -> list[tuple[Pool, int, int]]:
    """Series that cover the same steps of the profiles, the step after those, and their number."""
    cycle, lasts = max(lender.task.seasons), lender.moments(new)
    # A history past the profiles' end is compared with the same season of their last cycle.
    lasts = lasts - cycle * np.ceil((lasts - lender.profiles.curves.shape[1]).clip(0) / cycle)
    spans = np.stack([lasts, np.minimum(new.lengths, lasts).clip(max=MAX_COMPARED)], 1).astype(int)
    return [
        (new.select((spans == (last, length)).all(1)), last, length)
        for last, length in np.unique(spans[spans[:, 1] > 1], axis=0)
    ]


def _agreements(lender: Lender, roots: np.ndarray, last: int) -> list[float]:
    """A soft maximum over the profiles of Lin's concordance, for each series that moves.

    That is a correlation which also asks for movements of the same size.
    """
    curves, totals = lender.profiles.curves, lender.profiles.groups.totals
    ours, theirs = (
        _movements(each, lender.task.seasons[0], lender.matching.trend_discount)
        for each in (roots, curves[:, last - roots.shape[1] : last])
    )
    energies = (ours**2).sum(1, keepdims=True) + (theirs**2).sum(1)
    concordance = 2 * ours @ theirs.T / (energies + 1e-9)
    agreements = logsumexp(_SHARPNESS * concordance, 1, totals / totals.sum()) / _SHARPNESS
    return agreements[ours.any(1)].tolist()


def fit(roots: np.ndarray, consensus: np.ndarray, season: int) -> np.ndarray:
    """(series,) how well the `consensus` explains each history, like a log-likelihood.

    It is 2 where it does as well as a flat line. From 1 down to 0, the history is so much calmer
    than the consensus that borrowing fades out.
    """
    seen = np.isfinite(roots)
    ours, theirs = (_movements(each, season) for each in (roots, np.where(seen, consensus, np.nan)))
    ours, misses = ((each**2).mean(1) + _NEGLIGIBLE**2 for each in (ours, ours - theirs))
    excess = np.log(misses / ours)
    allowed = _EXCESS + _EXCESS_BY_CHANCE / (seen.sum(1) - 1).clip(1)
    return 2 - 1.5 * excess / allowed


def _movements(roots: np.ndarray, season: int, trend_discount: float = 0.0) -> np.ndarray:
    """Relative departures from the mean, or from the season where that shows twice; 0 in gaps."""
    length, seen = roots.shape[1], np.isfinite(roots)
    roots, season = np.nan_to_num(roots), season if length >= 2 * season else 1
    phases = np.eye(season)[np.arange(length) % season]
    usual = (roots @ phases / (seen @ phases).clip(1)) @ phases.T
    level = roots.sum(1, keepdims=True) / seen.sum(1, keepdims=True).clip(1)
    movements = (roots - usual) * seen / level.clip(MIN_LEVEL)
    line = np.arange(length) - (length - 1) / 2
    return movements - trend_discount * np.outer(movements @ line, line) * seen / (line @ line or 1)
