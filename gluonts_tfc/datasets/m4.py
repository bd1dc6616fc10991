"""M4's own CSV layout: a header "V1,V2,...", then one series a row, id first, with no dates."""

import csv
import re
from pathlib import Path

import numpy as np
from gluonts.dataset.common import TrainDatasets

from gluonts_tfc.datasets.files import open_text
from gluonts_tfc.datasets.undated import with_stand_in_dates

_HEADER = re.compile(r'"?V1"?,"?V2"?(,|\s*$)')
_ID = re.compile(r"([YQMWDH])\d+")
_HORIZONS = {"Y": 6, "Q": 8, "M": 18, "W": 13, "D": 14, "H": 48}


def is_m4_file(path: Path) -> bool:
    if not path.name.lower().endswith((".csv", ".csv.gz")):
        return False
    # Latin-1 decodes any bytes, and the header is ASCII. Spreadsheets put a UTF-8 mark before it.
    with open_text(path, "latin-1") as file:
        return bool(_HEADER.match(file.readline(32).removeprefix("\xef\xbb\xbf")))


def sibling_test_file(path: Path) -> Path:
    return path.with_name("test".join(path.name.rsplit("train", 1)))


def load_m4(path: Path, freq: str | None = None) -> TrainDatasets:
    """Read a training file and, if it lies beside it, the file with "test" for "train"."""
    histories = _read_rows(path)
    test_path = sibling_test_file(path)
    futures = _read_rows(test_path) if test_path != path and test_path.is_file() else {}
    letters = {match[1] if (match := _ID.fullmatch(name)) else "" for name in histories}
    letter = letters.pop() if len(letters) == 1 else ""
    if not (freq or letter):
        raise ValueError(
            f"{path} has M4's layout, but its ids do not tell one frequency, as Q1, Q2, ... would. "
            "Pass freq (--freq)."
        )
    horizon = max(map(len, futures.values()), default=_HORIZONS.get(letter))
    for name, future in futures.items():
        futures[name] = np.concatenate([future, np.full((horizon or 0) - len(future), np.nan)])
    series = [(name, history, futures.get(name)) for name, history in histories.items()]
    return with_stand_in_dates(series, freq or letter, horizon)


def _read_rows(path: Path) -> dict[str, np.ndarray]:
    series: dict[str, np.ndarray] = {}
    with open_text(path) as file:
        # Nine cells in ten are the blanks after a short series: drop them before parsing.
        rows = csv.reader(line.rstrip(",\r\n") for line in file)
        next(rows)
        for name, *cells in filter(None, rows):
            place = f"{path}, line {rows.line_num}"
            if name in series:
                raise ValueError(f"{place}: the id {name!r} comes twice. Keep one row an id.")
            try:
                values = np.array(
                    [cell if cell not in ("", "NA") else "nan" for cell in cells], float
                )
            except ValueError as error:
                raise ValueError(f"{place}: {error}. Leave a cell empty for a gap.") from None
            observed = np.flatnonzero(~np.isnan(values))
            if not len(observed):
                raise ValueError(f"{place}: series {name!r} has no value. Remove the row.")
            series[name] = values[: observed[-1] + 1]
    if not series:
        raise ValueError(f"{path} has a header and no series.")
    return series
