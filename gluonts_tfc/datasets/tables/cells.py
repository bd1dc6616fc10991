"""A user's table as cells that remember where they came from."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.ArrowDtype(pa.string())


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. Columns go by position, since names may repeat."""

    name: str
    header: list[str]  # "" for a column without a name
    rows: pd.DataFrame  # indexed by the row numbers that the user sees
    row_word: str = "row"
    delimiter: str | None = None  # of a text file
    freq: str | None = None  # of a frame that holds periods
    across: int | None = None  # the column that was the header, before the cells below it
    _distinct: dict = field(default_factory=dict, init=False, repr=False)
    _samples: dict = field(default_factory=dict, init=False, repr=False)

    def distinct(self, column: int) -> tuple[np.ndarray, pd.Index]:
        """Each row's position among a column's distinct cells, and those cells."""
        if column not in self._distinct:
            cells = self.rows[column].array
            if (
                cells.dtype == TEXT
                and (cells[1:] > cells[:-1]).to_numpy(bool, na_value=False).all()
            ):
                codes, cells = np.arange(len(cells)), pd.Index(cells)  # a log's times: no hashing
            else:
                codes, cells = pd.factorize(self.rows[column], use_na_sentinel=False)
            cells = pd.Index(np.asarray(cells)) if cells.dtype == "category" else cells
            self._distinct[column] = codes.astype(np.min_scalar_type(-len(cells))), cells
        return self._distinct[column]

    def sample(self, column: int) -> list[str]:
        """Up to 40 filled cells from all over a column, as text."""
        if column not in self._samples:
            cells = self.rows[column].array
            filled = np.flatnonzero(~pd.isna(cells))
            self._samples[column] = list(map(as_text, cells[filled[:: len(filled) // 40 + 1]]))
        return self._samples[column]

    def groups(self, columns: Sequence[int]) -> int:
        """How many different rows these columns have."""
        keys, count = np.zeros(len(self.rows), np.int64), 1
        for column in columns:
            codes, cells = self.distinct(column)
            keys *= len(cells)
            keys += codes
            count *= len(cells)
            if count > 2**31:  # or the next product could overflow
                keys, count = np.unique(keys, return_inverse=True)[1], len(keys)
        keys.sort()
        return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))

    def filled_down(self, columns: Sequence[int]) -> "Table":
        gappy = {c: self.rows[c].ffill() for c in columns if self.rows[c].hasnans}
        return replace(self, rows=pd.DataFrame({**self.rows, **gappy})) if gappy else self

    def label(self, column: int) -> str:
        """A column without a name goes by its position."""
        return self.header[column] or f"#{column + 1}"

    def names(self, columns: Sequence[int]) -> str:
        return some(list(map(self.label, columns)), 8)

    def place(self, row: int | None, column: int) -> str:
        """Where a cell is in the file, given its position among the rows; None for the header."""
        name = self.label(column)
        if self.across is not None and column >= self.across and row is not None:
            name, row = self.rows[self.across].iloc[row], None if column == self.across else row
        line = "header" if row is None else f"{self.row_word} {self.rows.index[row]}"
        return f"{self.name}, {line}, column {name!r}"

    def refusal(self, row: int | None, column: int, problem: str) -> ValueError:
        return ValueError(f"{self.place(row, column)}: {problem}")


def joined(table: Table, columns: Sequence[int]) -> pd.api.extensions.ExtensionArray:
    """The cells of these columns, one column after the other: all numbers, all text, or mixed."""

    def plain_type(cells: pd.Series) -> pd.Series:
        if cells.dtype.kind in "iufb":
            return pd.Series(cells.to_numpy(np.float64, na_value=np.nan))
        if cells.dtype == "category" and cells.cat.categories.inferred_type == "string":
            texts = as_texts(cells.cat.categories).array
            return pd.Series(texts.take(cells.cat.codes.to_numpy(), allow_fill=True))
        return cells if cells.dtype == TEXT else cells.astype(object)

    return pd.concat([plain_type(table.rows[column]) for column in columns]).array


def as_text(cell: Any) -> str:
    """A cell as the user would have typed it, so a year that is stored as 2024.0 gives "2024"."""
    if isinstance(cell, str):
        return cell.strip()
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell).removesuffix(" 00:00:00")


def as_texts(cells: pd.Index | pd.Series) -> pd.Series:
    texts = cells.array if cells.dtype == TEXT else list(map(as_text, cells))
    series = pd.Series(texts, dtype=TEXT)
    return series.fillna("") if series.hasnans else series


def tidy(texts: pa.Array) -> pa.Array:
    """Without surrounding spaces, and null where that leaves nothing."""
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def release_memory() -> None:
    """Arrow keeps what it has freed, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def some(items: Sequence[Any], most: int = 3) -> str:
    return ", ".join(map(repr, items[:most])) + (", ..." if len(items) > most else "")


def warn(name: str, message: str) -> None:
    warnings.warn(f"{name}: {message}", stacklevel=2)
