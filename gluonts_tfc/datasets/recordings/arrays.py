"""Recordings to classify: numpy's .npz, and the UCR archive's .ts and .tsv."""

from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.files import open_text
from gluonts_tfc.datasets.tables.numbers import looks_like_number


class Recordings(NamedTuple):
    series: list[np.ndarray]  # each (channels, time) or (time,)
    labels: np.ndarray | None


def holds_recordings(path: Path) -> bool:
    """A .tsv file does if its first line is a label and numbers, where a table has a header."""
    if path.suffix.lower() != ".tsv" or not path.is_file():
        return path.suffix.lower() in (".npz", ".ts")
    with open_text(path, "latin-1") as file:
        label, *cells = file.readline().rstrip().split("\t")
        recurs = any(line.startswith(f"{label}\t") for line in file)
    # A table's header can be numbers too: years, or ids. Those are whole, and it comes once.
    is_data = recurs or any("." in cell for cell in cells)
    return bool(cells) and is_data and all(map(looks_like_number, cells))


def load_recordings(path: str | Path, parts: tuple[str, ...] = ("train",)) -> Recordings:
    """Read series and, if the file has them, their labels.

    Parameters
    ----------
    path
        An .npz file with the arrays X (series, channels, time) or (series, time) and y; a .ts file;
        or a .tsv file with no header and one series a line, label first.
    parts
        For an .npz file without X: take the first of X_<part> that it has, with its y_<part>.
    """
    path = Path(path).expanduser()
    readers = {".npz": lambda path: _read_npz(path, parts), ".ts": _read_ts, ".tsv": _read_tsv}
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
    if path.suffix.lower() not in readers:
        raise ValueError(f"{path} must be an .npz, .ts or .tsv file of recordings.")
    try:
        series, labels = readers[path.suffix.lower()](path)
    except (ValueError, OSError, EOFError, BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as recordings: {error}") from None
    if not series or (labels is not None and labels.shape != (len(series),)):
        raise ValueError(f"{path} must hold some series, and one label for each or none at all.")
    return Recordings(series, labels)


def _read_npz(path: Path, parts: tuple[str, ...]) -> Recordings:
    suffixes = ["", *(f"_{part}" for part in parts)]
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        for suffix in suffixes:
            if f"X{suffix}" in arrays:
                series = arrays[f"X{suffix}"]
                if series.ndim not in (2, 3):
                    raise ValueError(f"X{suffix} is {series.shape}, not (series, channels, time).")
                return Recordings(list(series), arrays.get(f"y{suffix}"))
        wanted = " or ".join(f"X{suffix}" for suffix in suffixes)
        raise ValueError(f"it has the arrays {arrays.files}, and none named {wanted}.")


def _read_ts(path: Path) -> Recordings:
    from aeon.datasets import load_from_ts_file  # takes seconds

    series, labels, header = load_from_ts_file(str(path), return_meta_data=True)
    if header["timestamps"]:
        raise ValueError("time stamps are not supported. Save it with '@timeStamps false'.")
    if not header["classlabel"]:
        return Recordings(list(series), None)
    # aeon lowers the case of everything, but the header lists the labels as they were typed.
    with open_text(path) as file:
        typed = next(line for line in file if line.lower().lstrip().startswith("@classlabel"))
    spelling = {label.lower(): label for label in typed.split()[2:]}
    return Recordings(list(series), np.array([spelling.get(label, label) for label in labels]))


def _read_tsv(path: Path) -> Recordings:
    frame = pd.read_csv(path, sep="\t", header=None, converters={0: str}, encoding="utf-8-sig")
    values = frame.iloc[:, 1:].to_numpy(float)
    # The archive pads short series with NaN.
    padding = np.isnan(values[:, ::-1]).argmin(axis=1)
    series = [row[: len(row) - count] for row, count in zip(values, padding, strict=True)]
    return Recordings(series, frame[0].to_numpy(str))
