"""One or several tables as a single list of (series, date, value) points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.tables.cells import as_text, release_memory
from gluonts_tfc.datasets.tables.dates import GRAINS, Dates
from gluonts_tfc.datasets.tables.layout import Layout
from gluonts_tfc.datasets.tables.numbers import read_numbers
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.parts import read_dates_in_parts

_GRAIN_FREQS = {"year": "Y", "half": "6M", "quarter": "Q", "month": "M"}
_ARRAYS = ("series", "seconds", "utc_offsets", "values", "rows", "columns")


@dataclass(frozen=True)
class Points:
    """A row without a value is a point whose value is NaN."""

    layouts: Sequence[Layout]
    ids: list[Any]  # one for each series
    style: dict[str, Any]  # of the dates; see `calendars.dates_of`
    # Each of these is (points,).
    series: np.ndarray  # positions in `ids`
    seconds: np.ndarray  # as in `Dates`
    utc_offsets: np.ndarray
    values: np.ndarray
    rows: np.ndarray  # positions among the rows of all the tables, laid end to end
    columns: np.ndarray  # the column that holds the value

    @property
    def name(self) -> str:
        return " and ".join(layout.table.name for layout in self.layouts)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.seconds.view("datetime64[s]"))

    @property
    def tables(self) -> np.ndarray:
        """Each point's position in `layouts`."""
        ends = np.cumsum([len(layout.table.rows) for layout in self.layouts])
        return np.searchsorted(ends, self.rows, side="right")

    @property
    def continues(self) -> np.ndarray:
        """(points - 1,) whether the next point is of the same series."""
        return self.series[1:] == self.series[:-1]

    def select(self, which: np.ndarray) -> "Points":
        if which.all():
            return self
        return replace(self, **{field: getattr(self, field)[which] for field in _ARRAYS})

    def sort(self) -> None:
        """By series and date; in place, to save memory."""
        is_sorted = (self.series[1:] >= self.series[:-1]).all()
        if is_sorted and (self.seconds[1:] >= self.seconds[:-1])[self.continues].all():
            return
        keys = [pd.factorize(self.seconds, sort=True)[0], self.series]
        keys = [key.astype(np.min_scalar_type(key.max())) for key in keys]  # 16 bits sort fastest
        order = np.lexsort(keys)
        for array in (getattr(self, field) for field in _ARRAYS):
            array[:] = array[order]

    def distinct_dates(self) -> pd.DatetimeIndex:
        seconds = np.sort(self.seconds)
        return pd.DatetimeIndex(seconds[np.r_[True, seconds[1:] > seconds[:-1]]].view("M8[s]"))

    def show(self, seconds: int) -> str:
        return (
            f"step {seconds}" if "steps" in self.style else as_text(pd.Timestamp(seconds, unit="s"))
        )

    def summary(self) -> str:
        first, last = (self.show(each(self.seconds)) for each in (np.min, np.max))
        return f"{self.layouts[0]}; from {first} to {last}"

    def place(self, point: int) -> str:
        row = self.rows[point]
        for layout in self.layouts:
            if row < len(layout.table.rows):
                break
            row -= len(layout.table.rows)
        return layout.table.place(row, self.columns[point])

    def refusal(self, point: int, problem: str) -> ValueError:
        subject = f"{self.show(self.seconds[point])} of series {self.ids[self.series[point]]!r}"
        return ValueError(f"{self.place(point)}: {subject} {problem}")


def read_points(layouts: Sequence[Layout], options: TableOptions) -> Points:
    """Where a later table leaves the order of day and month open, it follows the first."""
    ids: dict[str, Any] = {}  # by their text, since one file's 17 is another's "17"
    kept: list[Layout] = []
    parts, styles, order, rows_before = [], [], None, 0
    for layout in layouts:
        layout = _without_impossible_days(layout, options)
        table, kept = layout.table, [*kept, layout]
        # A table of future covariates has no values. If it names no series, it is for all of them.
        width = len(layout.values) or (1 if layout.ids else len(ids))
        if layout.values:
            values = read_numbers(table, layout.values, options)
            release_memory()
        else:
            values = np.full(width * len(table.rows), np.nan)
        columns, rows = np.divmod(np.arange(len(values), dtype=np.int32), len(table.rows))
        if layout.values or layout.ids:
            names, series = _identify(layout, rows, columns)
        else:
            names, series = list(ids.values()), columns
        for name in names:
            ids.setdefault(as_text(name), name)
        series = pd.Index(list(ids)).get_indexer(list(map(as_text, names))).astype(np.int32)[series]

        dates = read_dates_in_parts(table, layout.date, layout.parts, options, order)
        dates = dates.take(rows) if width > 1 else dates
        columns = np.array(
            layout.values or [layout.date] * width, np.min_scalar_type(len(table.header))
        )[columns]
        rows += rows_before
        part = [series, dates.seconds, dates.utc_offsets, values, rows, columns]
        if (wanted := _of_one_grain(table.name, dates, options.freq)) is not None:
            part = [each[wanted] for each in part]
        parts.append(part)
        styles.append(dates.style)
        order, rows_before = order or dates.order, rows_before + len(table.rows)
    if any(style.keys() != styles[0].keys() for style in styles):
        names = [layout.table.name for layout in layouts]
        raise ValueError(
            f"{' and '.join(names)} do not count time in one way. Write the dates alike."
        )
    arrays = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Points(list(map(_without_cells, kept)), list(ids.values()), styles[0], *arrays)


def _without_cells(layout: Layout) -> Layout:
    """They take much memory. Covariates are still to be read, and errors name the former header."""
    table = layout.table
    needed = [c for c in table.rows if c in (*layout.covariates.values(), table.across)]
    return replace(layout, table=replace(table, rows=table.rows[needed]))


def _without_impossible_days(layout: Layout, options: TableOptions) -> Layout:
    """A grid has cells for 30 February too, which are empty."""
    table = layout.table
    if table.across is None or not layout.parts:
        return layout
    filled = ~np.isnan(read_numbers(table, layout.values, options))
    return replace(layout, table=replace(table, rows=table.rows[filled]))


def _of_one_grain(name: str, dates: Dates, freq: str | None) -> np.ndarray | None:
    """Which dates to keep, where a table lists years or quarters beside their months."""
    grains = [GRAINS[index] for index in sorted(pd.unique(dates.grains))]
    if len(grains) < 2 or grains[0] not in ("year", "half", "quarter"):
        return None
    for grain in grains:
        if freq and frequency.step(freq) == frequency.step(_GRAIN_FREQS.get(grain, grain[0])):
            return dates.grains == GRAINS.index(grain)
    raise ValueError(
        f"{name} mixes dates that name a {' and a '.join(grains)}. Correct them, or choose the "
        "rows to read with freq (--freq)."
    )


def _identify(layout: Layout, rows: np.ndarray, columns: np.ndarray) -> tuple[list, np.ndarray]:
    """The ids in order of appearance, and each point's series. Parts of an id are joined by "/"."""
    table, parts = layout.table, []
    for column in layout.ids:
        codes, labels = table.distinct(column)
        if labels.hasnans:
            row = int(table.rows[column].isna().argmax())
            raise table.refusal(row, column, "the series has no name. Fill it in on every row.")
        parts.append((codes[rows], labels.tolist()))
    if len(layout.values) > 1 or not parts:
        names = pd.Index([table.header[column] for column in layout.values])
        if names.has_duplicates:
            raise ValueError(
                f"{table.name}: two columns are named {names[names.duplicated()][0]!r}. Rename one."
            )
        parts.append((columns, names.tolist()))
    series, ids = parts[0]
    for codes, labels in parts[1:]:
        series, pairs = pd.factorize(series.astype(np.int64) * len(labels) + codes)
        pairs = zip(*np.divmod(pairs, len(labels)), strict=True)
        ids = [f"{as_text(ids[first])}/{as_text(labels[second])}" for first, second in pairs]
    return ids, series
