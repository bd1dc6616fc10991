"""Tables that can be read, but may not mean what they seem to."""

from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.tables.cells import some, warn
from gluonts_tfc.datasets.tables.clocks import DAY
from gluonts_tfc.datasets.tables.points import Points
from gluonts_tfc.datasets.tables.spacing import is_finer


def open_slots(has_row: np.ndarray, firsts: np.ndarray, spans: np.ndarray, freq: str) -> np.ndarray:
    """False at the weekdays and hours that never occur, which are closed rather than missing.

    `has_row` covers all series end to end. They begin at step `firsts` and are `spans` long.
    """
    season, longer = frequency.seasons(freq)
    cycles = (season, longer) if is_finer(freq, DAY) else (season,)
    cycle = max((each for each in cycles if 2 * each <= spans.max()), default=1)
    if cycle == 1 or has_row.all():
        return np.ones_like(has_row)
    phases = np.repeat(firsts - np.cumsum(spans) + spans, spans)
    phases += np.arange(len(phases))
    phases %= cycle
    occurs = np.zeros(cycle, bool)
    occurs[phases[has_row]] = True
    return occurs[phases]


def check_for_unwritten_zeros(points: Points, absent: np.ndarray, freq: str) -> None:
    """Refuse counts that are never zero but often absent: a log leaves out what did not happen."""
    if absent.mean() > 0.15 and np.count_nonzero(absent[1:] & ~absent[:-1]) >= 5:
        if (points.values <= 0).any() or (points.values % 1 > 0).any():
            return
        raise ValueError(
            f"{points.name}: no count is zero, but {absent.mean():.0%} of the dates have no row. "
            f"If they are zeros, pass aggregate='sum' and freq={freq!r} (--aggregate sum --freq "
            f"{freq}); if they are unknown, pass aggregate='mean' instead."
        )


def warn_of_surprises(
    points: Points, entries: list[dict[str, Any]], freq: str, mostly_gaps: list[Any]
) -> None:
    kept = {entry["item_id"] for entry in entries}
    spellings = pd.Series(map(str, points.ids)).str.normalize("NFKC").str.casefold()
    spellings = spellings.str.replace(r"[\s\0]+", " ", regex=True).str.strip()
    entries = [entry for entry in entries if len(entry["target"])]
    ids = np.array([entry["item_id"] for entry in entries], object)
    firsts = np.array([entry["start"].ordinal // entry["start"].freq.n for entry in entries], int)
    lengths = np.array([len(entry["target"]) for entry in entries], int)
    ends = firsts + lengths
    end, span = (ends.max(), ends.max() - firsts.min()) if entries else (0, 0)
    surprises = {
        "are left out for having no value. Fill them in or remove them": [
            item_id for item_id in points.ids if item_id not in kept
        ],
        f"are mostly gaps at frequency {freq}. Check their dates, and write 0 where you mean it": (
            mostly_gaps
        ),
        "differ only in case or spacing and are kept apart. Spell them alike if they are one": [
            points.ids[index] for index in np.flatnonzero(spellings.duplicated(keep=False))
        ],
        "ended long before the table did, so their forecasts lie in the past": ids[
            end - ends > max(2, min(frequency.seasons(freq)[0], span // 10))
        ],
        "is the sum of the others. It is forecast as one more series": ids[_total(entries, firsts)],
    }
    for surprise, affected in surprises.items():
        if len(affected):
            warn(points.name, f"series ({some(list(affected))}) {surprise}.")


def _total(entries: list[dict[str, Any]], firsts: np.ndarray) -> list[int]:
    """The position of a series that is the sum of the others, if there is one."""
    if len(entries) < 3:
        return []
    largest = int(np.argmax([np.nansum(abs(entry["target"])) for entry in entries]))
    total = entries[largest]["target"]
    sums = np.zeros(len(total))
    for entry, shift in zip(entries, firsts - firsts[largest], strict=True):
        shared = entry["target"][max(-shift, 0) : max(len(total) - shift, 0)]
        sums[max(shift, 0) :][: len(shared)] += np.where(np.isnan(shared), 0, shared)
    is_known = ~np.isnan(total)
    is_total = is_known.sum() > 2 and np.allclose(sums[is_known], 2 * total[is_known], 2e-3, 0)
    return [largest] if is_total and total[is_known].any() else []
