"""A user's table -> GluonTS entries: one series for each id, with NaN at its missing dates."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset.common import MetaData, TrainDatasets

from gluonts_tfc.core import frequency
from gluonts_tfc.core.limits import MAX_SERIES_LENGTH
from gluonts_tfc.datasets.tables import spacing
from gluonts_tfc.datasets.tables.cells import Cells, Table, as_text
from gluonts_tfc.datasets.tables.dates import read_dates
from gluonts_tfc.datasets.tables.layout import Layout, plain
from gluonts_tfc.datasets.tables.numbers import read_numbers


@dataclass(frozen=True)
class _Points:
    """The table's value cells, sorted by series and then by date."""

    cells: Cells
    ids: list[Any]  # one for each series
    series: np.ndarray  # (points,) positions in `ids`
    dates: pd.DatetimeIndex
    values: np.ndarray
    origins: np.ndarray  # (points,) positions in `cells`

    def select(self, which: np.ndarray) -> "_Points":
        fields = ("series", "dates", "values", "origins")
        return replace(self, **{field: getattr(self, field)[which] for field in fields})

    def refusal(self, point: int, problem: str) -> ValueError:
        subject = f"{as_text(self.dates[point])} of series {self.ids[self.series[point]]!r}"
        return self.cells.refusal(self.origins[point], f"{subject} {problem}")


def to_dataset(
    table: Table,
    layout: Layout,
    freq: str | None,
    date_order: str | None,
    date_format: str | None,
    decimal: str | None,
) -> TrainDatasets:
    """Each series runs from its first value to its last; the whole table is the training part."""
    dates = read_dates(_date_cells(table, layout), date_order, date_format)
    cells = table.cells(layout.values)
    rows, columns = np.divmod(np.arange(len(cells.values)), len(layout.values))
    ids, series = _identify(table, layout, rows, columns)
    dates = dates[rows if layout.dates else columns]
    points = _Points(cells, ids, series, dates, read_numbers(cells, decimal), np.arange(len(rows)))
    points = points.select(np.lexsort((dates.asi8, series)))

    freq = freq or table.freq or spacing.infer_freq(points.dates, points.series)
    if freq is None:
        raise ValueError(
            f"{table.name}: no series has two dates to tell the frequency by. Pass freq (--freq), "
            "or name the right id_column (--id-column)."
        )
    freq = frequency.period_freq(freq)
    points = points.select(~np.isnan(points.values))
    if not len(points.values):
        raise ValueError(f"{table.name} has no value in {table.names(layout.values)}.")
    with spacing.business_days_allowed():
        entries = _entries(points, freq)
    _warn_of_surprises(table, ids, entries, freq)
    return TrainDatasets(MetaData(freq=freq), entries)


def _date_cells(table: Table, layout: Layout) -> Cells:
    if not layout.dates:
        names = np.array([table.header[column] for column in layout.values], dtype=object)
        return Cells(table, names, None, np.array(layout.values))
    cells = table.cells(layout.dates[:1])
    for column in layout.dates[1:]:
        letter = {"quarter": "Q", "week": "W"}.get(plain(table.header[column]), "")
        parts = map(as_text, table.rows[column])
        joined = [
            f"{as_text(first)} {letter * part.isdigit()}{part or '?'}"
            for first, part in zip(cells.values, parts, strict=True)
        ]
        cells = replace(cells, values=np.array(joined, dtype=object))
    return cells


def _identify(
    table: Table, layout: Layout, rows: np.ndarray, columns: np.ndarray
) -> tuple[list[Any], np.ndarray]:
    """The ids in order of appearance, and each cell's series. Parts of an id are joined by "/"."""
    parts = []
    for column in layout.ids:
        labels = table.rows[column]
        if labels.isna().any():
            problem = "the series has no name. Fill it in on every row."
            raise table.cells([column]).refusal(int(labels.isna().argmax()), problem)
        parts.append(labels.to_numpy(dtype=object)[rows])
    if layout.dates and (len(layout.values) > 1 or not parts):
        names = pd.Index([table.header[column] for column in layout.values])
        if names.has_duplicates:
            raise ValueError(
                f"{table.name}: two columns are named {names[names.duplicated()][0]!r}. Rename one."
            )
        parts.append(names.to_numpy()[columns])
    if len(parts) == 1:
        series, ids = pd.factorize(parts[0])
        return list(ids), series
    series, combinations = pd.MultiIndex.from_arrays(parts).factorize()
    return ["/".join(map(as_text, combination)) for combination in combinations], series


def _entries(points: _Points, freq: str) -> list[dict[str, Any]]:
    periods = points.dates.to_period(freq)
    firsts = np.flatnonzero(np.diff(points.series, prepend=-1))
    lasts = np.append(firsts[1:], len(periods)) - 1
    # Ordinals count single units, so those of "15min" are minutes.
    elapsed = periods.asi8 - np.repeat(periods.asi8[firsts], lasts - firsts + 1)
    positions, remainders = np.divmod(elapsed, periods.freq.n)

    repeated = (np.diff(points.series) == 0) & (np.diff(elapsed) == 0)
    if repeated.any():
        first = int(repeated.argmax())
        same = points.dates[first] == points.dates[first + 1]
        raise points.refusal(
            first + 1,
            f"{'repeats the date' if same else f'is in the same period ({freq}) as the date'} at "
            f"{points.cells.place(points.origins[first])}. Remove one or add them up, or "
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
    entries = []
    for first, last, start, offset in zip(firsts, lasts, periods[firsts], offsets, strict=True):
        target = np.full(positions[last] + 1, np.nan)
        target[positions[first : last + 1]] = points.values[first : last + 1]
        item_id, info = points.ids[points.series[first]], {spacing.DATE_OFFSET: offset}
        entries.append({"item_id": item_id, "start": start, "target": target, "info": info})
    return entries


def _warn_of_surprises(
    table: Table, ids: list[Any], entries: list[dict[str, Any]], freq: str
) -> None:
    kept = {entry["item_id"] for entry in entries}
    spellings = pd.Series(map(str, ids)).str.normalize("NFKC").str.casefold()
    spellings = spellings.str.replace(r"[\s\0]+", " ", regex=True).str.strip()
    surprises = {
        "are left out for having no value. Fill them in or remove them": [
            item_id for item_id in ids if item_id not in kept
        ],
        f"are mostly gaps at frequency {freq}. Check their dates, and write 0 where you mean it": [
            entry["item_id"] for entry in entries if np.isnan(entry["target"]).mean() > 0.5
        ],
        "differ only in case or spacing and are kept apart. Spell them alike if they are one": [
            ids[index] for index in np.flatnonzero(spellings.duplicated(keep=False))
        ],
    }
    for surprise, affected in surprises.items():
        if affected:
            shown = ", ".join(map(repr, affected[:3])) + (", ..." if len(affected) > 3 else "")
            warnings.warn(f"{table.name}: series ({shown}) {surprise}.", stacklevel=4)
