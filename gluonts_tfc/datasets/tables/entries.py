"""Points -> GluonTS entries: one series for each id, with NaN at its missing dates."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset.common import MetaData, TrainDatasets

from gluonts_tfc.core import frequency
from gluonts_tfc.core.limits import MAX_SERIES_LENGTH
from gluonts_tfc.datasets.tables import spacing
from gluonts_tfc.datasets.tables.covariates import read_features, read_labels
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.points import Points


def to_dataset(points: Points, options: TableOptions) -> TrainDatasets:
    """Each series runs from its first value to its last; the whole table is the training part."""
    freq = options.freq or points.tables[0][0].freq
    freq = freq or spacing.infer_freq(points.dates, points.series)
    if freq is None:
        raise ValueError(
            f"{points.name}: no series has two dates to tell the frequency by. Pass freq (--freq), "
            "or name the right id_column (--id-column)."
        )
    freq = frequency.period_freq(freq)
    if np.isnan(points.values).all() and not options.static:
        table, layout = points.tables[0]
        raise ValueError(f"{points.name} has no value in {table.names(layout.values)}.")
    with spacing.business_days_allowed():
        entries = _entries(points, freq, options)
    _warn_of_surprises(points.name, points.ids, entries, freq)
    return TrainDatasets(MetaData(freq=freq), entries)


def _entries(points: Points, freq: str, options: TableOptions) -> list[dict[str, Any]]:
    known, past = (read_features(points, names, options) for names in (options.known, options.past))
    labels = read_labels(points, options.static)
    filled = ~np.isnan(points.values)
    begun = pd.Series(filled).groupby(points.series).cummax().to_numpy()
    planned = np.bincount(points.series, filled)[points.series] == 0
    points = points.select((begun if known or past else filled) | (planned & bool(labels)))
    periods = points.dates.to_period(freq)
    firsts = np.flatnonzero(np.diff(points.series, prepend=-1))
    lasts = np.append(firsts[1:], len(periods)) - 1
    # Ordinals count single units, so those of "15min" are minutes.
    elapsed = periods.asi8 - np.repeat(periods.asi8[firsts], lasts - firsts + 1)
    positions, remainders = np.divmod(elapsed, periods.freq.n)

    repeated = (np.diff(points.series) == 0) & (np.diff(elapsed) == 0)
    repeated &= (np.diff(points.table_numbers) == 0) | (np.abs(np.diff(points.values)) > 0)
    if repeated.any():
        first = int(repeated.argmax())
        same = points.dates[first] == points.dates[first + 1]
        raise points.refusal(
            first + 1,
            f"{'repeats the date' if same else f'is in the same period ({freq}) as the date'} at "
            f"{points.place(first)}. Remove one or add them up, or "
            + ("tell the series apart with id_column (--id-column)." if same else "pass --freq."),
        )
    if remainders.any():
        problem = f"is out of step with the frequency {freq}. Correct it, or pass freq (--freq)."
        raise points.refusal(int(remainders.nonzero()[0][0]), problem)
    gaps = int(positions[lasts].sum()) + len(lasts) - len(positions)
    if gaps > MAX_SERIES_LENGTH:
        raise points.refusal(
            int(np.diff(positions).argmax()) + 1,
            f"is far from the date before it: at frequency {freq} the table has {gaps:,} gaps, and "
            f"the limit is {MAX_SERIES_LENGTH:,}. Correct the dates, or pass freq (--freq).",
        )

    in_months = frequency.step(freq)[1] == "months"
    offsets = spacing.date_offsets(points.dates[lasts], points.dates, freq, in_months)
    codes = np.array([np.unique(each, return_inverse=True)[1] for each in labels.values()]).T
    names = {"known": list(known), "past": list(past)}
    entries = []
    for first, last, start, offset in zip(firsts, lasts, periods[firsts], offsets, strict=True):
        own, series = slice(first, last + 1), points.series[first]
        columns = [
            points.values[own],
            *(each[points.rows[own]] for each in (known | past).values()),
        ]
        grid = np.full((len(columns), positions[last] + 1), np.nan)
        for row, column in zip(grid, columns, strict=True):
            row[positions[own][~np.isnan(column)]] = column[~np.isnan(column)]
        length = np.flatnonzero(~np.isnan(grid[0])).max(initial=-1) + 1
        info: dict[str, Any] = {spacing.DATE_OFFSET: offset}
        entry = {"item_id": points.ids[series], "start": start, "target": grid[0, :length]}
        if known:
            entry["feat_dynamic_real"] = grid[1 : 1 + len(known)]
        if past:
            entry["past_feat_dynamic_real"] = grid[1 + len(known) :, :length]
        if labels:
            entry["feat_static_cat"] = codes[series]
        if known or past or labels:
            static = {name: each[series] for name, each in labels.items()}
            info["covariates"] = {**names, "static": static}
        entries.append({**entry, "info": info})
    return entries


def _warn_of_surprises(name: str, ids: list[Any], entries: list[dict[str, Any]], freq: str) -> None:
    kept = {entry["item_id"] for entry in entries}
    spellings = pd.Series(map(str, ids)).str.normalize("NFKC").str.casefold()
    spellings = spellings.str.replace(r"[\s\0]+", " ", regex=True).str.strip()
    surprises = {
        "are left out for having no value. Fill them in or remove them": [
            item_id for item_id in ids if item_id not in kept
        ],
        f"are mostly gaps at frequency {freq}. Check their dates, and write 0 where you mean it": [
            entry["item_id"]
            for entry in entries
            if 2 * np.isnan(entry["target"]).sum() > len(entry["target"])
        ],
        "differ only in case or spacing and are kept apart. Spell them alike if they are one": [
            ids[index] for index in np.flatnonzero(spellings.duplicated(keep=False))
        ],
    }
    for surprise, affected in surprises.items():
        if affected:
            shown = ", ".join(map(repr, affected[:3])) + (", ..." if len(affected) > 3 else "")
            warnings.warn(f"{name}: series ({shown}) {surprise}.", stacklevel=4)
