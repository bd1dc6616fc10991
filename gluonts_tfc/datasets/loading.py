"""The one way in: decide what the argument names, and hand it to its reader."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from gluonts.dataset.common import TrainDatasets
from gluonts.dataset.repository import dataset_names

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets import competition, m4, repository, series_files
from gluonts_tfc.datasets.tables import sheets
from gluonts_tfc.datasets.tables.options import Names, TableOptions
from gluonts_tfc.datasets.tables.reading import Sheets, read_tables


def load_dataset(
    data: Any,
    *,
    freq: str | None = None,
    aggregate: str | None = None,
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
    marks: Mapping[str, float | None] | None = None,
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
        file in M4's CSV layout, .tsf or GluonTS's JSON Lines; or a table, as a pandas, polars or
        Arrow frame or a text, Parquet or spreadsheet file. A list of tables is read as one history.
    freq
        The frequency of a table or file. Left unset, it is inferred, as are the columns, the order
        of day and month, and the decimal mark.
    aggregate
        "sum" or "mean", to gather rows of orders or readings into periods of `freq`. Under "sum",
        a period without a row is zero.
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
    marks
        What texts among the numbers mean, with None for a gap: `{"-": 0, "<1": 0.5, "x": None}`.
    sheet
        The sheet of a workbook; by default the first that holds dated values.
    encoding
        Of a text file; by default UTF-8, UTF-16 or Windows-1252, whichever it is.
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
        freq, aggregate, id_column, date_column, value_column, known, past, static,
        date_order, date_format, decimal, marks, sheet, encoding,
    )  # fmt: skip
    return load(data, options, future, cache)[0]


def load(
    data: Any, options: TableOptions, future: Any = None, cache: str | Path | None = None
) -> tuple[TrainDatasets, str]:
    """The dataset and, for tables, a line that says how they were read."""
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise ValueError("The list of tables is empty. Pass at least one.")
    opened = [_open(each, options, cache) for each in sources + [future] * (future is not None)]
    tables = [each for each in opened if not isinstance(each, TrainDatasets)]
    if len(tables) == len(opened):
        return read_tables(tables[: len(sources)], None if future is None else tables[-1], options)

    name, dataset = next(
        (name, each)
        for name, each in zip([*sources, future], opened, strict=False)
        if isinstance(each, TrainDatasets)
    )
    if len(opened) > 1 or options.aggregate or (options.covariates and not options.is_source):
        raise ValueError(
            f"{name} is not a table. Pass it alone, and without aggregate, known, past, static or "
            "future, which are for tables."
        )
    if options.freq and frequency.step(options.freq) != frequency.step(dataset.metadata.freq):
        raise ValueError(
            f"{name} has frequency {dataset.metadata.freq!r}. Leave out freq={options.freq!r}."
        )
    return dataset, ""


def _open(data: Any, options: TableOptions, cache: str | Path | None) -> Sheets | TrainDatasets:
    if hasattr(data, "to_pandas"):  # polars and Arrow
        data = data.to_pandas()
    if isinstance(data, pd.DataFrame | pd.Series):
        return [sheets.read_frame(data)]
    if not isinstance(data, str | Path):
        raise TypeError(f"load_dataset takes a name, a path or a frame, not {type(data).__name__}.")
    if isinstance(data, str) and data.startswith(competition.PREFIX):
        return competition.load_competition(data)
    path = Path(data).expanduser()
    if path.is_dir():
        return repository.load_folder(path)
    if path.exists():
        if series_files.is_series_file(path):
            return series_files.load_series_file(path, options.freq)
        if options.date_column is None and m4.is_m4_file(path):
            return m4.load_m4(path, options.freq)
        return sheets.read_file(path, options.sheet, options.encoding)
    if data in dataset_names:
        return repository.load_repository(str(data), cache)
    similar = difflib.get_close_matches(str(data), [*competition.NAMES, *dataset_names], n=1)
    hint = f"Did you mean {similar[0]!r}?" if similar else "Check the path."
    raise FileNotFoundError(f"There is no file, folder or named set {str(data)!r}. {hint}")
