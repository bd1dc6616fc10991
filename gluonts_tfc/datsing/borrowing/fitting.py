"""From a target and a source to the lenders that its new series borrow from."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gluonts_tfc.core.task import Task
from gluonts_tfc.datsing.borrowing.adjustment import LENDERS, Account, Borrowing
from gluonts_tfc.datsing.borrowing.by_date import ByDate
from gluonts_tfc.datsing.borrowing.lender import Lender, usual_limit
from gluonts_tfc.datsing.borrowing.likeness import likeness
from gluonts_tfc.datsing.borrowing.periods import at_frequency
from gluonts_tfc.datsing.borrowing.pool import Pool
from gluonts_tfc.datsing.borrowing.profiles import MIN_MEMBERS
from gluonts_tfc.datsing.borrowing.replay import replay
from gluonts_tfc.members.adjustment import Forecaster
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.packed import concatenate

_MIN_GAIN, _VERY_SHORT = 0.02, 52  # a share of the loss; points
_OFFSET_IN_LOWS, _OFFSET_SAMPLE = 3.0, 200
_SERIES_AT_ONCE, _NEGLIGIBLE_SHARE = 4_096, 0.005


def fit_borrowing(
    target: PackedSeries,
    source: Callable[[], PackedSeries] | None,
    task: Task,
    forecast: Forecaster,
    calibrate: bool = True,
) -> Borrowing | None:
    """None if no series is new, or if there is no older one beside them."""
    if not len(new := _new(target, task)):
        return None
    pool = _lending(target, source, new, task)
    _require_named(new, pool)
    new, borrowing = replace(new, offset=pool.offset), Borrowing(task, pool.offset)
    planned, notes = not new.lengths.all(), []
    for kind in LENDERS.values():
        if not (found := _lender(kind, pool, new, task, int(target.lengths.min()))):
            continue
        lender, older, served = found
        if (alike := likeness(lender, older, served)) == 0 and not planned:
            notes.append(f"The new series do not move like the older ones by {kind.name}.")
            continue
        evidence = replay(lender, older, served.lengths, forecast, calibrate)
        # Borrowing slows each forecast. Very short series keep it even without a proven gain, as
        # the replay sees less of the season than the forecast will.
        if evidence.gain.max() >= _MIN_GAIN or planned or np.median(served.lengths) < _VERY_SHORT:
            borrowing.accounts.append(Account(lender, evidence, alike))
    _record_shares(borrowing, new, forecast)
    notes = [*(_describe(borrowing, each, new) for each in borrowing.accounts), *notes]
    borrowing.note = "\n".join(filter(None, notes))
    return borrowing if notes else None


def moves_otherwise(target: PackedSeries, source: Callable[[], PackedSeries], task: Task) -> bool:
    """Whether the target's new series show that the source is unrelated or wrongly dated."""
    if not len(new := _new(target, task)):
        return False
    pool = _lending(target, source, new, task)
    found = _lender(ByDate, pool, replace(new, offset=pool.offset), task, int(target.lengths.min()))
    return found is not None and likeness(*found) == 0


def _new(target: PackedSeries, task: Task) -> Pool:
    pool = Pool.of(target, task)
    return pool.select(pool.lengths < usual_limit(task))


def _lender(
    kind: type[Lender], pool: Pool, new: Pool, task: Task, youngest: int
) -> tuple[Lender, Pool, Pool] | None:
    """The lender, the older series that it is made of, and the new ones that it serves."""
    older, limit = kind.older(pool, task, youngest)
    if len(older) < MIN_MEMBERS or not (new.lengths < limit).any():
        return None
    lender = kind.of(older, task, limit, list(new.series.details[new.lengths == 0]))
    served = new.select(lender.serves(new))
    return (lender, older, served) if len(served) else None


def _lending(
    target: PackedSeries, source: Callable[[], PackedSeries] | None, new: Pool, task: Task
) -> Pool:
    """The target's dated series and the source's, up to the new series' latest date."""
    series = _dated(target)
    if source is not None:
        others = at_frequency(source(), target.details[0].start)
        series = concatenate([series, _dated(others) if task.ignore else others]).in_fixed_order()
    # An adapter of `scope="series"` knows its series' future, so the replay must go without.
    pool = Pool.of(replace(series, training_rows=np.full(len(series), -1)), task)
    pool = pool.until(np.nanmax(new.ends) if new.dated.any() else np.inf)
    sample = pool.at_most(_OFFSET_SAMPLE).series
    lows = np.array([np.fmin.reduce(sample[row]) for row in range(len(sample))])
    lows = lows * sample.units + sample.origins
    if (lows < 0).sum() <= len(lows) / 2:
        return pool
    # Far enough above zero, a factor acts like a sum, which suits degrees and balances.
    return replace(pool, offset=-_OFFSET_IN_LOWS * float(lows[lows < 0].mean()))


def _dated(series: PackedSeries) -> PackedSeries:
    return series.select(np.array([each.dated for each in series.details], bool))


def _require_named(new: Pool, pool: Pool) -> None:
    named = [(each.item_id, name) for each in new.series.details for name in each.like]
    known = set(map(str, pool.series.ids)) if named else set()
    for item_id, name in named:
        if name not in known:
            raise ValueError(
                f"Series {item_id!r} is said to be like {name!r}, which is not in the data or the "
                "source, or has no earlier dates. Name an older series."
            )


def _record_shares(borrowing: Borrowing, new: Pool, forecast: Forecaster) -> None:
    """This also refuses the planned series that no lender serves."""
    shares = {
        each.lender.name: np.zeros((len(new), len(each.lender.profiles.curves)), np.float32)
        for each in borrowing.accounts
    }
    for first in range(0, len(new), _SERIES_AT_ONCE):
        batch = new.select(slice(first, first + _SERIES_AT_ONCE))
        for terms in borrowing.terms(batch, 1, forecast):
            rows, table = first + terms.loan.rows, shares[terms.account.lender.name]
            table[rows] = terms.loan.shares * terms.borrowed[:, None]
    kept = np.any([np.zeros(len(new)), *(each.any(1) for each in shares.values())], 0)
    borrowing.new_ids = [str(each) for each in new.series.ids[kept]]
    borrowing.shares = {name: each[kept] for name, each in shares.items()}


def _describe(borrowing: Borrowing, account: Account, new: Pool) -> str:
    lender, replay = account.lender, account.replay
    weights = borrowing.shares[lender.name].sum(1)
    if not (count := int((weights > _NEGLIGIBLE_SHARE).sum())):
        return ""
    older = len(lender.profiles.groups.ids)
    text = (
        f"{count:,} new series {'takes' if count == 1 else 'take'} {weights.sum() / count:.0%} of "
        f"the forecast from {older:,} older ones, matched by {lender.name}."
    )
    age = np.median(new.lengths[lender.serves(new)])
    misses = np.abs(np.log1p(replay.ages) - np.log1p(age))
    row = np.where((replay.windows > 0) & (replay.ages > 0), misses, np.inf).argmin()
    if not (replay.windows[row] and replay.ages[row]):
        return text
    return (
        f"{text} On {replay.windows[row]:,.0f} windows of older series cut to age "
        f"{replay.ages[row]:,.0f}, that saved {replay.gain[row]:.0%} of the loss."
    )
