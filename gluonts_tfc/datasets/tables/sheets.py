"""Files and frames -> a `Table`."""

import warnings
from collections.abc import Iterator
from datetime import date, datetime
from itertools import zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import openpyxl
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from gluonts_tfc.datasets.files import find_encoding
from gluonts_tfc.datasets.tables.cells import TEXT, Table, as_text, tidy
from gluonts_tfc.datasets.tables.header import find_table
from gluonts_tfc.datasets.tables.text import read_text


def read_file(path: Path, sheet: str | None, encoding: str | None) -> Iterator[Table]:
    """The file's table, or that of each sheet that has one."""
    suffix = path.suffix.lower()
    if suffix == ".numbers":
        raise ValueError(f"{path}: {suffix} files are not read. Export it as .xlsx or .csv.")
    if suffix in (".npz", ".ts"):
        raise ValueError(f"{path} holds recordings, which have no dates. Embed or classify them.")
    if suffix in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"):
        yield from _read_workbook(path, sheet)
    elif suffix in (".parquet", ".pq"):
        try:
            frame = pd.read_parquet(path)
        except ValueError as error:
            raise ValueError(f"{path} is not a readable Parquet file ({error}).") from None
        yield read_frame(frame, str(path))
    else:
        yield read_text(path, encoding or find_encoding(path))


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
        elif pd.api.types.infer_dtype(column) == "string":
            columns[position] = pd.array(
                tidy(pa.array(column, pa.string(), from_pandas=True)), TEXT
            )
    header = [
        "/".join(filter(None, map(as_text, label))) if isinstance(label, tuple) else as_text(label)
        for label in [*frame.index.names, *labels]
    ]
    return Table(name, header, pd.DataFrame(dict(enumerate(columns))), freq=freq)


def _read_workbook(path: Path, sheet: str | None) -> Iterator[Table]:
    try:
        book = CalamineWorkbook.from_path(path)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"{path} has no sheet {sheet!r}. Its sheets are {names}.")
        found = False
        for name in names if sheet is None else [sheet]:
            rows = _sheet_rows(path, book, name)
            grid = pd.DataFrame(
                [[*map(_cell, row)] for row in rows], range(1, len(rows) + 1), dtype=object
            )
            if (grid.notna().sum(axis=1) > 1).sum() > 1:  # not a cover or an empty sheet
                found = True
                yield find_table(grid, f"{path}, sheet {name!r}" if len(names) > 1 else str(path))
        if not found:
            raise ValueError(f"{path} holds no table. It needs a header, then dates and values.")
    except (CalamineError, BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is not a readable workbook ({error}).") from None


def _sheet_rows(path: Path, book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """Errors and formulas without a saved value come as their text, never as gaps."""
    has_merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows: list = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1] if left < len(rows[0]) else ():
            if isinstance(rows[top][left], str | date):  # a label, merged over the rows it names
                row[left] = rows[top][left]
    if path.suffix.lower() in (".xlsx", ".xlsm") and rows:  # calamine does not see formulas
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it does not read
            typed = openpyxl.load_workbook(file, read_only=True)[name]
            typed.reset_dimensions()  # some programs state a wrong size
            pairs = zip_longest(rows, typed.values, fillvalue=())
            rows = [[b if a is None else a for a, b in zip_longest(*pair)] for pair in pairs]
    return rows


def _cell(cell: Any) -> Any:
    if isinstance(cell, datetime):  # a workbook holds times as inexact fractions of a day
        return pd.Timestamp(cell).round("s") if cell.microsecond else cell
    if isinstance(cell, CellError):
        return cell.value
    return (cell.strip() or None) if isinstance(cell, str) else cell
