"""A user's table as cells that remember where they came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. Columns go by position, since names may repeat."""

    name: str
    header: list[str]  # "" for a column without a name
    rows: pd.DataFrame  # indexed by the row numbers that the user sees
    row_word: str = "row"
    delimiter: str | None = None  # of a text file
    freq: str | None = None  # of a frame that holds periods

    def cells(self, columns: list[int]) -> "Cells":
        """The cells of these columns, row after row."""
        return Cells(
            self,
            self.rows[columns].to_numpy().ravel(),
            np.repeat(self.rows.index, len(columns)),
            np.tile(columns, len(self.rows)),
        )

    def sample(self, column: int) -> list[str]:
        """Up to 40 filled cells from all over a column, as text."""
        values = self.rows[column].to_numpy()
        filled = values[~pd.isna(values)]
        return [as_text(cell) for cell in filled[:: len(filled) // 40 + 1]]

    def names(self, columns: list[int]) -> str:
        shown = ", ".join(repr(self.header[column]) for column in columns[:8])
        return shown + (", ..." if len(columns) > 8 else "")


@dataclass(frozen=True)
class Cells:
    table: Table
    values: np.ndarray  # (cells,)
    rows: np.ndarray | None  # (cells,) row numbers, or None for the header
    columns: np.ndarray  # (cells,)

    def place(self, index: int) -> str:
        table, column = self.table, self.columns[index]
        row = "header" if self.rows is None else f"{table.row_word} {self.rows[index]}"
        return f"{row}, column {table.header[column] or int(column) + 1!r}"

    def refusal(self, index: int, problem: str) -> ValueError:
        return ValueError(f"{self.table.name}, {self.place(index)}: {problem}")

    def distinct(self) -> tuple[np.ndarray, list[Any]]:
        """Each cell's position in the list of distinct values, and that list."""
        codes, values = pd.factorize(self.values, use_na_sentinel=False)
        return codes, list(values)


def as_text(cell: Any) -> str:
    """A cell as the user would have typed it, so a year that is stored as 2024.0 gives "2024"."""
    if isinstance(cell, str):
        return cell.strip()
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell).removesuffix(" 00:00:00")
