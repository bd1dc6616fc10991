"""The one way in: decide what the argument names, and hand it to its reader."""

import difflib
from pathlib import Path

import pandas as pd
from gluonts.dataset.common import TrainDatasets
from gluonts.dataset.repository import dataset_names

from gluonts_tfc.core import frequency
from gluonts_tfc.datasets import competition, m4, repository
from gluonts_tfc.datasets.tables import entries, sheets
from gluonts_tfc.datasets.tables.layout import Names, find_layout


def load_dataset(
    data: str | Path | pd.DataFrame | pd.Series,
    *,
    freq: str | None = None,
    id_column: Names = None,
    date_column: Names = None,
    value_column: Names = None,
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
    if isinstance(data, pd.DataFrame | pd.Series):
        table = sheets.read_frame(data)
    elif not isinstance(data, str | Path):
        raise TypeError(f"load_dataset takes a name, a path or a frame, not {type(data).__name__}.")
    elif isinstance(data, str) and data.startswith(competition.PREFIX):
        return _of_frequency(freq, competition.load_competition(data), data)
    elif data in dataset_names:
        return _of_frequency(freq, repository.load_repository(str(data), cache), data)
    elif (path := Path(data).expanduser()).is_dir():
        return _of_frequency(freq, repository.load_folder(path), data)
    elif not path.exists():
        similar = difflib.get_close_matches(str(data), [*competition.NAMES, *dataset_names], n=1)
        hint = f"Did you mean {similar[0]!r}?" if similar else "Check the path."
        raise FileNotFoundError(f"There is no file, folder or named set {str(data)!r}. {hint}")
    elif date_column is None and m4.is_m4_file(path):
        return m4.load_m4(path, freq)
    else:
        table = sheets.read_file(path, sheet, encoding)
    layout = find_layout(table, id_column, date_column, value_column)
    return entries.to_dataset(table, layout, freq, date_order, date_format, decimal)


def _of_frequency(freq: str | None, data: TrainDatasets, name: str | Path) -> TrainDatasets:
    if freq is not None and frequency.step(freq) != frequency.step(data.metadata.freq):
        raise ValueError(f"{name} has frequency {data.metadata.freq!r}. Leave out freq={freq!r}.")
    return data
