"""One or several tables as a single list of (series, date, value) points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.tables.cells import Cells, Table, as_text
from gluonts_tfc.datasets.tables.dates import read_dates
from gluonts_tfc.datasets.tables.layout import Layout, plain
from gluonts_tfc.datasets.tables.numbers import read_numbers
from gluonts_tfc.datasets.tables.options import TableOptions


@dataclass(frozen=True)
class Points:
    """Sorted by series and then by date. A row without a value is a point whose value is NaN."""

    tables: Sequence[tuple[Table, Layout]]
    ids: list[Any]  # one for each series
    series: np.ndarray  # (points,) positions in `ids`
    dates: pd.DatetimeIndex
    values: np.ndarray
    rows: np.ndarray  # (points,) positions among the rows of all the tables, laid end to end
    columns: np.ndarray  # (points,) the column that holds the value

    @property
    def name(self) -> str:
        return " and ".join(table.name for table, _ in self.tables)

    @property
    def table_numbers(self) -> np.ndarray:
        ends = np.cumsum([len(table.rows) for table, _ in self.tables])
        return np.searchsorted(ends, self.rows, side="right")

    def select(self, which: np.ndarray) -> "Points":
        fields = ("series", "dates", "values", "rows", "columns")
        return replace(self, **{field: getattr(self, field)[which] for field in fields})

    def place(self, point: int) -> str:
        row = self.rows[point]
        for table, _ in self.tables:
            if row < len(table.rows):
                break
            row -= len(table.rows)
        return f"{table.name}, {table.cells([self.columns[point]]).place(row)}"

    def refusal(self, point: int, problem: str) -> ValueError:
        subject = f"{as_text(self.dates[point])} of series {self.ids[self.series[point]]!r}"
        return ValueError(f"{self.place(point)}: {subject} {problem}")


def read_points(tables: Sequence[tuple[Table, Layout]], options: TableOptions) -> Points:
    ids: dict[str, Any] = {}  # by their text, since one file's 17 is another's "17"
    parts, rows_before = [], 0
    for table, layout in tables:
        dates = read_dates(_date_cells(table, layout), options.date_order, options.date_format)
        if layout.values:
            values = read_numbers(table.cells(layout.values), options.decimal)
            rows, columns = np.divmod(np.arange(len(values)), len(layout.values))
            names, series = _identify(table, layout, rows, columns)
        else:
            rows, names, series = _future_rows(table, layout, list(ids.values()))
            values, columns = np.full(len(rows), np.nan), np.zeros_like(rows)
        for name in names:
            ids.setdefault(as_text(name), name)
        series = pd.Index(list(ids)).get_indexer(list(map(as_text, names)))[series]
        dates = dates[rows if layout.dates else columns].to_numpy()
        columns = np.array(layout.values or layout.dates)[columns]
        parts.append((series, dates, values, rows + rows_before, columns))
        rows_before += len(table.rows)
    series, dates, *others = map(np.concatenate, zip(*parts, strict=True))
    points = Points(tables, list(ids.values()), series, pd.DatetimeIndex(dates), *others)
    return points.select(np.lexsort((dates, series)))


def _future_rows(
    table: Table, layout: Layout, ids: list[Any]
) -> tuple[np.ndarray, list[Any], np.ndarray]:
    """A table of future covariates that names no series is for all of them."""
    if layout.ids:
        rows = np.arange(len(table.rows))
        return rows, *_identify(table, layout, rows, rows)
    rows, series = np.divmod(np.arange(len(table.rows) * len(ids)), len(ids))
    return rows, ids, series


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
