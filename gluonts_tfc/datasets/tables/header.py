"""Where the table is among titles and notes, and which of its rows are no data."""

import re
from dataclasses import replace
from statistics import median_low

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.tables.cells import Table, as_text, as_texts, some, warn
from gluonts_tfc.datasets.tables.columns import DATE_NAMES
from gluonts_tfc.datasets.tables.dates import looks_like_date
from gluonts_tfc.datasets.tables.numbers import is_number, looks_like_number, read_numbers
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.words import month_number, plain, unit_named

TOP_ROWS = 100
SUMMARY = r"(?i)\b(?:(?:sub)?tota+l|sum|(?:ins)?gesamt|average|avg|mean|annual|all\b)"
_SEVERAL = "another table begins here. This file holds several: save the one you want on its own."


def find_table(
    grid: pd.DataFrame, name: str, row_word: str = "row", delimiter: str | None = None
) -> Table:
    """`grid` is all of a file or sheet, indexed by row number, with nulls in its empty cells."""
    counts = np.zeros(len(grid), np.uint8)  # of filled cells, up to two
    for column in grid:
        counts += grid[column].notna().to_numpy() & (counts < 2)
    kept = np.flatnonzero(counts)

    def texts(rows: np.ndarray) -> list[list[str]]:
        return [list(map(as_text, row)) for row in grid.iloc[rows].to_numpy(object)]

    # Notes below the table: rows of one cell, and a last block without a number.
    block = np.flatnonzero(np.diff(kept[-TOP_ROWS:]) > 1)
    if len(block):
        notes = kept[-TOP_ROWS:][block[-1] + 1 :]
        if not any(
            is_number(text) or looks_like_date(text) for row in texts(notes) for text in row
        ):
            kept = kept[: -len(notes)]
    while len(kept) and counts[kept[-1]] == 1:
        kept = kept[:-1]
    if len(kept) < 2:
        raise ValueError(f"{name} holds no table. It needs a header, then dates and values.")

    top = _find_header(texts(kept[:TOP_ROWS]), kept[:TOP_ROWS])
    (header,), body = texts(kept[top : top + 1]), kept[top + 1 :]
    for upper in range(max(top - 1, 0), min(top + 1, len(kept) - 2)):
        if both := _two_rows_as_one(*texts(kept[upper : upper + 2])):
            header, body = both, kept[upper + 2 :]
    is_whole = body[-1] - body[0] == len(body) - 1
    rows = grid.iloc[slice(body[0], body[-1] + 1) if is_whole else body]
    table = Table(name, header, rows, row_word, delimiter)
    width = max(column for column, text in enumerate(header) if text) + 1
    for column in range(width, len(header)):
        if not all(re.fullmatch("[a-z]{1,2}", text) for text in table.sample(column)):  # flags
            row = int(rows[column].notna().argmax())
            if not any(map(is_number, texts(body[row : row + 1])[0])):
                raise table.refusal(row, column, _SEVERAL)
            raise table.refusal(
                row,
                column,
                f"{rows[column].iloc[row]!r} has no column name above it in {row_word} "
                f"{grid.index[kept[top]]}. Name the column, or quote text that holds commas.",
            )
    return replace(table, header=header[:width], rows=rows.iloc[:, :width])


def _two_rows_as_one(upper: list[str], lower: list[str]) -> list[str] | None:
    """Years above their quarters, say: each upper name spans a run of lower ones that recur."""
    names = [name for name in lower if name]
    spans = [name for name in upper[1:] if name]
    if not 1 < len(spans) < len(names) - 1 or len({*names}) == len(names):
        return None
    if any(map(looks_like_number, names)):
        return None
    filled = pd.Series([name or None for name in upper], dtype="string").ffill().fillna("")
    return [b and f"{a} {b}".strip() if a != b else b for a, b in zip(filled, lower, strict=True)]


def _find_header(rows: list[list[str]], numbers: np.ndarray) -> int:
    """The first row as wide as the table; by preference one of words only, above two of data."""
    # The first column does not count: a title fills it, and a header may leave it empty.
    margin = min(next(i for i, text in enumerate(row) if text) for row in rows)
    widths = [sum(map(bool, row[margin + 1 :])) for row in rows]
    usual = max(median_low(widths), 1)
    wide = [index for index, width in enumerate(widths[:-1]) if width >= usual] or [0]
    for index in range(wide[0] + 1):  # dates across may have columns of flags between them
        if sum(map(looks_like_date, rows[index])) >= max(3, usual / 3, widths[index] / 2):
            return index

    def has_data(index: int) -> bool:
        return any(looks_like_number(text) or looks_like_date(text) for text in rows[index] if text)

    def is_of_words(index: int) -> bool:
        return not has_data(index) and any(map(str.isalpha, "".join(rows[index][margin + 1 :])))

    if has_data(wide[0]) and wide[0] and not rows[wide[0] - 1][margin]:  # the dates have no name
        wide = [i for i in range(wide[0]) if 0 < widths[i] == max(widths[: wide[0]])] + wide
    for last in wide:
        below = range(last + 1, min(last + 3, len(rows)))
        if rows[last][margin] and is_of_words(last) and all(map(has_data, below)):
            break
    else:
        return wide[0]
    # That may be a row of units. The names then stand above it, with no empty row between. With
    # two columns, what stands above is as likely a line such as "Station,Berlin".
    stacked = [
        index
        for index in wide
        if index <= last
        and numbers[last] - numbers[index] == last - index
        and widths[index] >= max(widths[last], 2)
        and len({*rows[index][margin + 1 :]} - {""}) == widths[index]
        and is_of_words(index)
    ]
    dating = [i for i in stacked if any(plain(t) in DATE_NAMES or unit_named(t) for t in rows[i])]
    return [*dating, *stacked, last][0]


def drop_labelled_rows(table: Table, column: int, options: TableOptions) -> Table:
    """Leave out the rows that have a label or nothing where a date belongs, if they are no data.

    Those are units and the like below the header, the header repeated, notes at the end, and
    totals. Any other stays, and is refused when its date is read.
    """
    codes, cells = table.distinct(column)
    if cells.dtype.kind == "M" and not cells.hasnans:
        return table
    texts = as_texts(cells)
    texts = texts[~texts.str.fullmatch(r"\d[\d\W]*").to_numpy(bool)]  # most dates, at little cost
    labels = texts.index[(~texts.str.contains(r"\d") | texts.str.contains(SUMMARY)).to_numpy(bool)]
    labelled = np.isin(codes, [label for label in labels if not month_number(texts[label])])
    if not labelled.any() or labelled.all() or column == table.across:
        return table

    dated = np.flatnonzero(~labelled)
    numeric = [c for c in table.rows if c != column and _mostly_numbers(table, c, dated)]
    dropped: list[int] = []
    totals: list[int] = []
    for row in np.flatnonzero(labelled)[::-1]:
        words = list(map(as_text, table.rows.iloc[row]))
        values = [words[c] for c in numeric]
        if words == table.header or (row < dated[0] and dropped and dropped[-1] < dated[0]):
            dropped.append(row)
        elif not any(map(is_number, values)):
            if dated[0] < row < dated[-1] and any(values):
                raise table.refusal(row, column, _SEVERAL)
            if not dated[0] < row < dated[-1]:
                dropped.append(row)
        elif re.search(SUMMARY, " ".join(words)) or (
            row in (dated[0] - 1, dated[-1] + 1) and _is_sum(table, row, dated, numeric, options)
        ):
            totals.insert(0, row)
        else:
            break
    if totals:
        lines = some(table.rows.index[totals].unique().tolist())
        warn(table.name, f"{table.row_word} {lines} is left out, as it sums up the others.")
    return replace(table, rows=table.rows.drop(table.rows.index[dropped + totals]))


def _mostly_numbers(table: Table, column: int, rows: np.ndarray) -> bool:
    cells = table.rows[column].iloc[rows[:: len(rows) // 40 + 1]].dropna()
    return 2 * sum(looks_like_number(as_text(cell)) for cell in cells) > len(cells)


def _is_sum(
    table: Table, row: int, others: np.ndarray, columns: list[int], options: TableOptions
) -> bool:
    part = replace(table, rows=table.rows.iloc[[row, *others]])
    values = read_numbers(part, columns, options).reshape(len(columns), -1)
    total, sums = values[:, 0], np.nansum(values[:, 1:], axis=1)
    return len(others) > 1 and np.allclose(total[~np.isnan(total)], sums[~np.isnan(total)], 1e-3)
