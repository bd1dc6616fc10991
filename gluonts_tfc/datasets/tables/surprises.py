"""Tables that can be read, but may not mean what they seem to."""

from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.core.clock import DAY, WEEK
from gluonts_tfc.datasets.tables.cells import some, warn
from gluonts_tfc.datasets.tables.points import Points
from gluonts_tfc.datasets.tables.slots import Slots

_CYCLES = {"seconds": (WEEK, DAY), "business days": (5,), "months": (12,)}


def opening_times(filled: np.ndarray, slots: Slots, freq: str) -> tuple[str, np.ndarray]:
    """The steps of a day, week or year that ever have a value, and which slots lie on them.

    The others are closed if the table spans three cycles, and its gaps are too few to explain them.
    """
    size, unit = frequency.step(freq)
    for cycle in (
        [] if filled.all() else [each // size for each in _CYCLES[unit] if each % size == 0]
    ):
        if 3 * cycle > slots.lengths.max():
            continue
        phases = np.repeat(slots.firsts // frequency.multiple(freq) - slots.begins, slots.spans)
        phases += np.arange(len(phases))
        phases %= cycle
        occurs = np.bincount(phases[filled], minlength=cycle) > 0
        gaps = 1 - filled[occurs[phases]].mean()
        is_open = occurs | (gaps ** (len(phases) / cycle) > 1e-3)
        if not is_open.all():
            return "".join(np.where(is_open, "1", "0")), is_open[phases]
    return "1", np.ones_like(filled)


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
