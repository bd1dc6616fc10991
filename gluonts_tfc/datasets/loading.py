"""The one way in: decide what the argument names, and hand it to its reader."""

import difflib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from gluonts.dataset.common import TrainDatasets
from gluonts.dataset.repository import dataset_names

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets import competition, m4, repository
from gluonts_tfc.datasets.tables import entries, sheets
from gluonts_tfc.datasets.tables.cells import Table
from gluonts_tfc.datasets.tables.layout import find_layout
from gluonts_tfc.datasets.tables.options import Names, TableOptions
from gluonts_tfc.datasets.tables.points import read_points


def load_dataset(
    data: str | Path | pd.DataFrame | pd.Series,
    *,
    freq: str | None = None,
    id_column: Names = None,
    date_column: Names = None,
    value_column: Names = None,
    known: Names = None,
    past: Names = None,
    static: Names = None,
    future: Any = None,
    date_order: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    cache: str | Path | None = None,
) -> TrainDatasets:
    """Load a named set, a folder that GluonTS saved, a file or a pandas frame.

    Parameters
    ----------
    data
        One of "competition:{tourism,m1,m3}_{yearly,quarterly,monthly}" (offline); a name in
        GluonTS's repository, such as "m4_quarterly"; a folder written by `TrainDatasets.save`; a
        file in M4's CSV layout; or a long or wide table, as a frame or a CSV, TSV, Parquet or
        Excel file.
    freq
        The frequency of a table or an M4 file. Left unset, it is inferred, as are the columns,
        the order of day and month, and the decimal mark.
    id_column, date_column, value_column
        A column's name, or several. Several ids are joined by "/", several dates are the parts of
        one (year and month), and several value columns are a series each.
    known, past, static
        Columns of covariates: known ahead, known only up to now, and constant within a series.
        Rows with an empty target give the future of the known ones.
    future
        A second table with the future of the known covariates.
    date_order
        "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
    date_format
        A `strptime` format, for dates that are not otherwise read.
    decimal
        "." or ",".
    sheet
        The sheet of a workbook; by default the first that holds a table.
    encoding
        Of a text file; by default UTF-8.
    cache
        Where repository sets are kept; by default GluonTS's own `~/.gluonts/datasets`.

    Returns
    -------
    TrainDatasets
        For a table, `train` is all of it and `test` is None.

    Examples
    --------
    >>> data = load_dataset("competition:tourism_quarterly")
    >>> len(data.train), data.metadata.freq, data.metadata.prediction_length
    (427, 'Q', 8)
    """
    options = TableOptions(
        freq,
        id_column,
        date_column,
        value_column,
        known,
        past,
        static,
        date_order,
        date_format,
        decimal,
        sheet,
        encoding,
    )
    return load(data, options, future, cache)


def load(
    data: Any, options: TableOptions, future: Any = None, cache: str | Path | None = None
) -> TrainDatasets:
    table = _open(data, options, cache)
    if isinstance(table, TrainDatasets):
        return _of_frequency(options.freq, table, data)
    layout = find_layout(table, options)
    tables = [(table, layout)]
    if future is not None:
        ahead = _open(future, options, cache)
        assert isinstance(ahead, Table)
        ids, dates = ([table.header[c] for c in columns] for columns in (layout.ids, layout.dates))
        alike = replace(options, id_column=ids, date_column=dates, covariates_optional=True)
        tables.append((ahead, find_layout(ahead, alike, is_future=True)))
    return entries.to_dataset(read_points(tables, options), options)


def _open(data: Any, options: TableOptions, cache: str | Path | None) -> Table | TrainDatasets:
    if isinstance(data, pd.DataFrame | pd.Series):
        return sheets.read_frame(data)
    if not isinstance(data, str | Path):
        raise TypeError(f"load_dataset takes a name, a path or a frame, not {type(data).__name__}.")
    if isinstance(data, str) and data.startswith(competition.PREFIX):
        return competition.load_competition(data)
    path = Path(data).expanduser()
    if path.is_dir():
        return repository.load_folder(path)
    if path.exists():
        if options.date_column is None and m4.is_m4_file(path):
            return m4.load_m4(path, options.freq)
        return sheets.read_file(path, options.sheet, options.encoding)
    if data in dataset_names:
        return repository.load_repository(str(data), cache)
    similar = difflib.get_close_matches(str(data), [*competition.NAMES, *dataset_names], n=1)
    hint = f"Did you mean {similar[0]!r}?" if similar else "Check the path."
    raise FileNotFoundError(f"There is no file, folder or named set {str(data)!r}. {hint}")


def _of_frequency(freq: str | None, data: TrainDatasets, name: str | Path) -> TrainDatasets:
    if freq is not None and frequency.step(freq) != frequency.step(data.metadata.freq):
        raise ValueError(f"{name} has frequency {data.metadata.freq!r}. Leave out freq={freq!r}.")
    return data
