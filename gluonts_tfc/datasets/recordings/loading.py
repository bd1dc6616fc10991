"""From a path to recordings: the choice of a reader, folders, and tables of labels."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pandas.errors import ParserWarning

from gluonts_tfc.datasets.recordings import arrays, tables
from gluonts_tfc.datasets.recordings.collection import Recordings, join
from gluonts_tfc.datasets.recordings.tables import Layout

_ARRAY_SUFFIXES = (".npz", ".npy", ".ts", ".wav")
_IN_FOLDERS = (".csv", ".tsv", ".txt", ".parquet", ".wav", ".npy")
_LABEL_TABLES = ("labels", "metadata")
_NOTES = ("readme", "license", "licence", "notes")
_DATE_NAMES = {"date", "ds", "year", "quarter", "month", "week", "day", "period"}


def load_recordings(
    path: str | Path,
    parts: tuple[str, ...] | None = ("train",),
    *,
    labels: str | Path | None = None,
    rate: float | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    subject_column: str | None = None,
    time_column: str | None = None,
    time_unit: str | None = None,
    layout: str | None = None,
    encoding: str | None = None,
) -> Recordings:
    """Read series with their ids and, where the files have them, labels, subjects and rates.

    Parameters
    ----------
    path
        A folder with a file for each recording, or one file: .npz, .npy, .ts, .wav, or a table.
    parts
        For an .npz file without X: take the first X_<part> that it has. `None` takes all.
    labels
        A table of file names or ids with their labels and subjects, or an .npy file of labels.
        A folder's own `labels.csv` or `metadata.csv` is found without this.
    rate
        Points a second, for recordings that store no rate.
    id_column, label_column, subject_column, time_column
        The names of these columns, if they are unusual.
    time_unit
        "s", "ms", "us" or "ns", for time stamps that are numbers.
    layout
        "rows" if a table has a row for each recording, and "long" if for each point.
    encoding
        Of text files. The default is UTF-8.
    """
    path = Path(path).expanduser()
    if layout not in (None, "rows", "long"):
        raise ValueError(f"layout={layout!r} must be 'rows' or 'long'.")
    told = Layout(id_column, label_column, subject_column, time_column, time_unit, layout, encoding)
    table = Path(labels).expanduser() if labels else None
    if path.is_dir():
        recordings, table = _read_folder(path, table, told)
    else:
        recordings = _read_file(path, parts, replace(told, id_column=None) if table else told)
    if table:
        with _naming(table, "labels"):
            recordings = _with_labels(recordings, table, told)
    return recordings.assuming(rate)


def holds_recordings(path: Path) -> bool:
    """Whether this is for `load_recordings`, rather than dated series to forecast."""
    if path.is_dir():  # GluonTS's folders have this file
        return (
            not (path / "metadata.json").exists()
            and not (path / "train").is_dir()
            and any(file.suffix.lower() != ".parquet" for file in _files_in(path))
        )
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return path.suffix.lower() in _ARRAY_SUFFIXES
    try:
        top = tables.read_frame(path, Layout(encoding="latin-1"), rows=1_000)
    except (ValueError, ParserWarning):
        return False
    if top.columns.dtype != object:
        # A table's header can be numbers too: years, or ids. Those are whole, and it comes once.
        first = pd.to_numeric(top.iloc[0, 1:], errors="coerce") if len(top) else pd.Series()
        recurs = len(top) > 1 and (top[0][1:] == top[0][0]).any()
        return len(first) > 0 and not _has_dates(top) and bool(recurs or (first % 1).any())
    roles = Layout().roles(list(top))
    in_milliseconds = "time" in roles and "ms" in roles["time"].lower()
    is_labelled = roles.get("label", "y").lower() not in ("y", "name", "category")
    return (in_milliseconds or is_labelled) and not _has_dates(top)


def _has_dates(top: pd.DataFrame) -> bool:
    texts = pd.concat([top.columns.to_series(), top.iloc[-1:].select_dtypes(object).stack()])
    texts = texts.astype(str).str.lower()
    dated = texts.str.contains(r"(?:19|20)\d\d[-/ q]|[-/. ](?:19|20)\d\d$") | texts.isin(
        _DATE_NAMES
    )
    return bool(dated.any() or texts.str.fullmatch(r"(?:19|20)\d\d").mean() > 0.3)


@contextmanager
def _naming(path: Path, content: str) -> Iterator[None]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
    try:
        yield
    except (ValueError, OSError, EOFError, BadZipFile, struct.error, ParserWarning) as error:
        raise ValueError(f"{path} cannot be read as {content}: {error}") from None


def _read_file(
    path: Path, parts: tuple[str, ...] | None, told: Layout, single: bool = False
) -> Recordings:
    readers = {
        ".npz": lambda: arrays.read_npz(path, parts),
        ".npy": lambda: arrays.read_npy(path, single),
        ".ts": lambda: arrays.read_ts(path),
        ".wav": lambda: arrays.read_wav(path),
    } | dict.fromkeys(tables.SUFFIXES, lambda: tables.read_table(path, told, single))
    with _naming(path, "recordings"):
        if path.suffix.lower() not in readers:
            raise ValueError(f"its name must end in one of {', '.join(readers)}.")
        recordings = readers[path.suffix.lower()]()
        if not recordings.series:
            raise ValueError("it holds no series.")
    return recordings


def _files_in(folder: Path) -> list[Path]:
    """Without hidden files, such as the ._ twins that macOS adds, and without notes."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in _IN_FOLDERS
        and file.stem.lower() not in (*_NOTES, *_LABEL_TABLES)
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _read_folder(folder: Path, table: Path | None, told: Layout) -> tuple[Recordings, Path | None]:
    """The recordings of LABEL/FILE or LABEL/SUBJECT/FILE, and the table that labels them."""
    own = (folder / f"{stem}{suffix}" for stem in _LABEL_TABLES for suffix in tables.SUFFIXES)
    table = table or next(filter(Path.is_file, own), None)
    files = [
        file
        for file in _files_in(folder)
        if not (table and table.exists() and file.samefile(table))
    ]
    if not files:
        raise ValueError(f"{folder} has no file that ends in one of {', '.join(_IN_FOLDERS)}.")
    parts = []
    for file in files:
        part, name = _read_file(file, None, told, single=True), file.relative_to(folder)
        fields: dict[str, Any] = {"ids": [name.as_posix()] * len(part.series)}
        for field, value in zip(("labels", "subjects"), name.parts[:-1], strict=False):
            if getattr(part, field) is None:
                fields[field] = [value] * len(part.series)
        parts.append(replace(part, **fields))
    return join(parts), table


def _with_labels(recordings: Recordings, path: Path, told: Layout) -> Recordings:
    """A recording that the table does not list has no label."""
    if path.suffix.lower() == ".npy":
        return replace(recordings, labels=np.load(path, allow_pickle=False))
    table = tables.read_frame(path, told, as_text=True)
    roles: dict[str, Any] = told.roles([str(column) for column in table])
    ids = [str(each) for each in recordings.ids]
    candidates = (
        [roles["id"]] if "id" in roles else [each for each in table if each != roles.get("label")]
    )
    if len(table.columns) == 1:
        candidates = []
    matches = {column: _match(ids, table[column]) for column in candidates}
    key = max(matches, key=lambda column: len(set(matches[column]) - {-1}), default=None)
    rows = matches.get(key, np.full(len(ids), -1))
    by_position = len(table) == len(ids) and (recordings.ids == np.arange(len(ids))).all()
    if by_position and len(set(rows) - {-1}) < len(ids):
        key, rows = roles.get("id"), np.arange(len(ids))
    elif len(absent := np.setdiff1d(np.arange(len(table)), rows)):
        example = table[table.columns[0] if key is None else key].iloc[absent[0]]
        raise ValueError(
            f"{len(absent)} of its rows, such as {example!r}, name no recording or repeat one. "
            f"Recordings have names such as {ids[0]!r}. Correct or remove those rows."
        )
    others = [column for column in table if column not in (key, *roles.values())]
    if roles.get("label", key) == key:
        roles.pop("label", None)
        if len(others) > 1:
            raise ValueError(f"name its column of labels (label_column, --label-column): {others}.")
        roles |= dict(zip(["label"], others, strict=False))
    fields: dict[str, Any] = {
        f"{role}s": np.array([*table[roles[role]], None])[rows]
        for role in ("label", "subject")
        if role in roles
    }
    if "rate" in roles:
        stated = np.append(pd.to_numeric(table[roles["rate"]]), np.nan)[rows]
        fields["rates"] = np.where(np.isnan(recordings.rates), stated, recordings.rates)
    return replace(recordings, **fields)


def _match(ids: list[str], names: pd.Series) -> np.ndarray:
    """Each id's row in `names`, or -1. A file's folders and its ending may be left off."""
    rows = {str(name).replace("\\", "/").removeprefix("./"): row for row, name in enumerate(names)}
    forms = [
        (each, each.removesuffix(path.suffix), path.name, path.stem)
        for each in ids
        for path in [PurePosixPath(each)]
    ]
    # A short form that two recordings share would give both the label of one.
    owners = pd.Series([form for each in set(forms) for form in set(each)]).value_counts()
    return np.array(
        [next((rows[f] for f in each if f in rows and owners[f] == 1), -1) for each in forms]
    )
