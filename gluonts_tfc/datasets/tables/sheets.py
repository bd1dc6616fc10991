"""Files and frames -> a `Table`: find the delimiter and the header, and drop titles and notes."""

import csv
import warnings
from collections.abc import Iterable
from itertools import groupby, islice
from pathlib import Path
from statistics import median_low
from typing import Any
from zipfile import BadZipFile

import openpyxl
import pandas as pd

from gluonts_tfc.datasets.files import open_text
from gluonts_tfc.datasets.tables.cells import Table, as_text
from gluonts_tfc.datasets.tables.dates import looks_like_date
from gluonts_tfc.datasets.tables.numbers import looks_like_number

_DELIMITERS = "\t;|,"  # the comma loses ties, since it may be the decimal mark
_TOP_ROWS = 40
_Rows = dict[int, list[Any]]  # by row number, with None for an empty cell


def read_file(path: Path, sheet: str | None, encoding: str | None) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ValueError(f"{path}: {suffix} files are not read. Save it as .xlsx or .csv.")
    if suffix in (".npz", ".ts"):
        raise ValueError(f"{path} holds recordings, which have no dates. Embed or classify them.")
    if suffix in (".xlsx", ".xlsm"):
        return _read_excel(path, sheet)
    if suffix in (".parquet", ".pq"):
        try:
            frame = pd.read_parquet(path)
        except ValueError as error:
            raise ValueError(f"{path} is not a readable Parquet file ({error}).") from None
        return read_frame(frame, str(path))
    return _read_text(path, encoding or "utf-8-sig")


def read_frame(frame: pd.DataFrame | pd.Series, name: str = "the frame") -> Table:
    """The frame's index counts as its first columns. Rows are numbered from 0, as `iloc` does."""
    frame = frame.to_frame(frame.name or "value") if isinstance(frame, pd.Series) else frame
    if frame.empty:
        raise ValueError(f"There is no data in {name}.")
    columns = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns += [pd.Index(column) for _, column in frame.items()]
    freq = None
    labels = frame.columns
    if isinstance(labels, pd.PeriodIndex):
        freq, labels = labels.freqstr, labels.to_timestamp()
    for position, column in enumerate(columns):
        if isinstance(column, pd.PeriodIndex):
            freq, columns[position] = column.freqstr, column.to_timestamp()
    header = [
        "/".join(map(as_text, label)) if isinstance(label, tuple) else as_text(label)
        for label in [*frame.index.names, *labels]
    ]
    return Table(name, header, pd.DataFrame(dict(enumerate(columns))), freq=freq)


def _read_excel(path: Path, sheet: str | None) -> Table:
    # Not through pandas, which turns errors such as #DIV/0! into gaps.
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it does not read
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (BadZipFile, KeyError) as error:
            raise ValueError(f"{path} is not a readable Excel workbook ({error}).") from None
        names = [page.title for page in book.worksheets if page.sheet_state == "visible"]
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are {names}.")
        for name in names if sheet is None else [sheet]:
            page = book[name]
            page.reset_dimensions()  # some programs state a wrong size
            rows = _filled(enumerate(page.values, start=1))
            if sum(len(row) > 1 for row in rows.values()) > 1:  # not a cover or an empty sheet
                break
    return _from_rows(rows, f"{path}, sheet {name!r}" if len(names) > 1 else str(path), "row")


def _read_text(path: Path, encoding: str) -> Table:
    with open_text(path, encoding) as file:
        top = list(islice(filter(str.strip, file), _TOP_ROWS))
        file.seek(0)
        line = 0
        try:
            delimiter = max(_DELIMITERS, key=lambda delimiter: _longest_block(top, delimiter))
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            rows = _filled((line := reader.line_num, row) for row in reader)
        except csv.Error as error:
            raise ValueError(f"{path}, line {line + 1}: {error}. Check the quotes.") from None
    return _from_rows(rows, str(path), "line", delimiter)


def _longest_block(lines: list[str], delimiter: str) -> int:
    """The most lines in a row that split into the same number of cells, two at least."""
    widths = map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return max((len(list(run)) for width, run in groupby(widths) if width > 1), default=0)


def _filled(numbered_rows: Iterable[tuple[int, Iterable[Any]]]) -> _Rows:
    """The rows that hold anything, each without its trailing empty cells."""
    rows = {}
    for number, cells in numbered_rows:
        row = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells]
        while row and row[-1] is None:
            row.pop()
        if row:
            rows[number] = row
    return rows


def _from_rows(rows: _Rows, name: str, row_word: str, delimiter: str | None = None) -> Table:
    numbers = list(rows)
    while numbers and sum(cell is not None for cell in rows[numbers[-1]]) == 1:
        numbers.pop()  # a note below the table: one cell cannot hold both a date and a value
    if len(numbers) < 2:
        raise ValueError(f"{name} holds no table. It needs a header, then dates and values.")
    top = _find_header([rows[number] for number in numbers[:_TOP_ROWS]])
    header, body = [as_text(cell) for cell in rows[numbers[top]]], numbers[top + 1 :]
    for number in body:
        if len(rows[number]) > len(header):
            raise ValueError(
                f"{name}, {row_word} {number}: {rows[number][-1]!r} has no column name above it "
                f"in {row_word} {numbers[top]}. Name the column, or quote text that holds commas."
            )
    frame = pd.DataFrame([rows[number] for number in body], index=body, dtype=object)
    return Table(name, header, frame.reindex(columns=range(len(header))), row_word, delimiter)


def _find_header(rows: list[list[Any]]) -> int:
    """The first row as wide as the table; by preference one of words only, above two of data."""
    # The first column does not count: a title fills it, and a header may leave it empty.
    margin = min(next(i for i, cell in enumerate(row) if cell is not None) for row in rows) + 1
    widths = [sum(cell is not None for cell in row[margin:]) for row in rows]
    usual = max(median_low(widths), 1)
    wide = [index for index, width in enumerate(widths[:-1]) if width >= usual] or [0]
    has_data = [
        any(looks_like_number(text) or looks_like_date(text) for text in map(as_text, row) if text)
        for row in rows
    ]
    of_words = (
        index
        for index in wide
        if rows[index][margin - 1] is not None  # a row of units has none for the dates
        and not has_data[index]
        and all(has_data[index + 1 : index + 3])
    )
    return next(of_words, wide[0])
