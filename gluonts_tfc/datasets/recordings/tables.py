"""Recordings in tables: a row for each recording, or a row for each point."""

import re
import warnings
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.files import open_text
from gluonts_tfc.datasets.recordings.collection import Recordings
from gluonts_tfc.datasets.recordings.stamps import TIME_NAME, on_a_grid, seconds

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
# What a column is, by its name in lower case and without punctuation.
_NAMES = {
    "label": r"(label|class|activity|gesture|category|diagnosis)(label|name|id|code)?|y(true)?",
    "subject": r"(subject|participant|patient|person|user|speaker|animal)(id)?",
    "id": r"(item|recording|record|trial|series|segment|session)(id)?|(sample)?id|(file)?name|file",
    "time": TIME_NAME,
    "rate": r"sampl(e|ing)rate(hz)?|ratehz|fs",
}
# These names fill a role only if no other does, and may otherwise be channels.
_VAGUE = {"y", "t", "name"}
_COUNTERS = {
    "sample",
    "index",
}  # of the points in a long table, and of the recordings in a wide one
_BLANKS = ("", "nan", "?")
_FEWEST_POINTS = 8  # fewer numbered columns than this are taken for channels
_LONGEST_PAUSE = 20  # in steps; where labels change, a longer one ends a piece


@dataclass(frozen=True)
class Layout:
    """What the user says about a table. `load_recordings` describes the fields."""

    id_column: str | None = None
    label_column: str | None = None
    subject_column: str | None = None
    time_column: str | None = None
    time_unit: str | None = None
    layout: str | None = None
    encoding: str | None = None

    def roles(self, columns: list[str]) -> dict[str, str]:
        """The column for each role that one has."""
        stated = {role: getattr(self, f"{role}_column", None) for role in _NAMES}
        roles = {role: column for role, column in stated.items() if column in columns}
        has_axes = bool({"x", "z"} & set(map(_plain, columns)))  # then "y" is a channel
        for column in sorted(columns, key=lambda each: _plain(each) in _VAGUE | _COUNTERS):
            role = None if has_axes and _plain(column) == "y" else _role(column)
            if role and not stated[role] and column not in roles.values():
                roles.setdefault(role, column)
        return roles


def _plain(column: Any) -> str:
    return re.sub(r"[\W_]", "", str(column).lower())


def _role(column: Any) -> str | None:
    return next(
        (role for role, names in _NAMES.items() if re.fullmatch(names, _plain(column))), None
    )


def read_frame(
    path: Path, layout: Layout, rows: int | None = None, as_text: bool = False
) -> pd.DataFrame:
    """The table, with ids, labels and subjects as typed. With no header, columns are numbers."""
    if path.suffix.lower() == ".parquet":
        frame = pd.read_parquet(path)
        return frame.reset_index(drop=frame.index.names == [None]).rename(columns=str)
    if path.suffix.lower() == ".xlsx":
        frame = pd.read_excel(path, dtype=object, nrows=rows, keep_default_na=False, na_values="")
        return frame.rename(columns=str)
    with open_text(path, layout.encoding or "utf-8-sig") as file, warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
        numbered = dropwhile(lambda line: line[1].strip()[:1] in "#", enumerate(file))
        skipped, first = next(numbered, (0, ""))
        second = next(numbered, (0, first))[1]
        spaces = r"\s+" if len(first.split()) == len(second.split()) else ","
        delimiter = next((mark for mark in "\t;," if mark in first), spaces)
        cells = [cell.strip('" ') for cell in re.split(delimiter, first.strip(" \r\n"))]
        roles = layout.roles(cells)
        if roles or _is_header(cells, as_text):
            texts: list[Any] = [roles[role] for role in ("id", "label", "subject") if role in roles]
            texts += [0] if cells[0] == "" or _plain(cells[0]) in _COUNTERS else []
            names = None
        else:  # rows may differ in length
            lines = chain([first, second], (line for _, line in islice(numbered, rows)))
            names = range(max(len(re.split(delimiter, line.strip(" \r\n"))) for line in lines))
            texts = [0]
        file.seek(0)
        frame = pd.read_csv(
            file,
            sep=delimiter,
            decimal="," if delimiter in ";\t" and "," in second else ".",
            skiprows=skipped,
            skipinitialspace=True,
            names=names,
            index_col=False,
            nrows=rows,
            na_values=["?"],
            converters=dict.fromkeys(range(len(cells)) if as_text else texts, str.strip),
            low_memory=False,
        )
    return frame if names else frame.rename(columns=str.strip)


def _is_header(cells: list[str], among_text: bool) -> bool:
    if among_text:  # all rows of a table of labels are words, but its header names no file
        return len(cells) > 1 and not re.search(r"[.\d]", "".join(cells))
    if cells[cells[0] == "" :] == [str(each) for each in range(len(cells) - (cells[0] == ""))]:
        return True  # what pandas writes for columns without names
    words = pd.Series([cell for cell in cells if cell.lower() not in _BLANKS], dtype=object)
    return _to_numbers(words).isna().sum() > len(cells) / 2


def read_table(path: Path, layout: Layout, single: bool) -> Recordings:
    """A `single` recording has a row for each point, or a few long rows of channels."""
    frame = read_frame(path, layout)
    if frame.empty:
        raise ValueError("it has no rows.")
    for stated in (layout.time_column, None if single else layout.id_column):
        if stated not in (None, *frame):
            raise ValueError(f"it has no column {stated!r}. Its first are {list(frame)[:10]}.")
    named = isinstance(frame.columns[0], str)
    if single and not named and frame.shape[1] > len(frame):
        return Recordings([_numbers(frame)], ids=[path.name])
    roles: dict[str, Any] = layout.roles(list(frame)) if named else {}
    index = [column for column in frame if str(column).startswith("Unnamed: ")]
    # A second column of labels or times must not pass for a channel.
    others = [column for column in frame if _role(column) and _plain(column) not in _VAGUE]
    values = [column for column in frame if column not in {*roles.values(), *index, *others}]
    points = [column for column in values if re.match(r"(?!ch).*\d", str(column), re.I)]
    is_wide = len(points) >= max(_FEWEST_POINTS, 0.6 * len(values))
    if is_wide and not single and _plain(roles.get("time")) in _COUNTERS:
        index.insert(0, roles.pop("time"))
    repeats = frame[roles["id"]].duplicated().any() if "id" in roles else "time" in roles
    is_ucr = not named and path.suffix.lower() == ".tsv"
    usual = "rows" if is_ucr or (is_wide and not repeats) else "long"
    if not single and (layout.layout or usual) == "rows":
        if frame.columns[0] in index:
            roles.setdefault("id", frame.columns[0])
        if not named:
            points = _between_labels(frame, is_ucr)
        return _read_rows(frame, roles, values, points if is_wide or not named else values)
    if not named and len(values) > 1 and _is_clock(frame[0]):
        roles["time"] = values.pop(0)
    return _read_points(frame, roles, values, layout.time_unit, path.name, single)


def _between_labels(frame: pd.DataFrame, is_ucr: bool) -> list[int]:
    """Without a header, all columns but those at either end with text, or with a class's code."""
    has_fractions = (_to_numbers(frame[frame.shape[1] // 2]) % 1).any()

    def is_code(column: pd.Series) -> bool:
        numbers = _to_numbers(column)
        return has_fractions and (numbers % 1 == 0).all() and 1 < numbers.nunique() < len(numbers)

    ends = [0, frame.shape[1] - 1]
    texts = [column for column in (*ends, 1) if column in frame and _is_text(frame[column])]
    codes = [0] if is_ucr else [column for column in ends if is_code(frame[column])][:1]
    return [column for column in frame if column not in (*texts, *codes)]


def _read_rows(
    frame: pd.DataFrame, roles: dict[str, Any], values: list, points: list
) -> Recordings:
    """Of the `values` that are no `points`, unnamed ones and "target" are the id and the label."""
    for column in pd.Index(values).difference(points, sort=False):
        if not isinstance(column, str) or _plain(column) == "target":
            is_id = frame[column].is_unique and len(values) > len(points) + 1
            roles.setdefault("id" if is_id else "label", column)
    fields = {f"{role}s": frame[name].to_numpy() for role, name in roles.items() if role != "time"}
    return Recordings(list(_numbers(frame[points])), **fields)


def _read_points(
    frame: pd.DataFrame,
    roles: dict[str, Any],
    values: list,
    time_unit: str | None,
    name: str,
    single: bool,
) -> Recordings:
    """A recording for each id and subject, in pieces if its label changes."""
    if "id" in roles and (single or frame[roles["id"]].is_unique):  # it only counts the rows
        del roles["id"]
    values = [column for column in values if not _is_text(frame[column])]
    if not values and "label" in roles and not _is_text(frame[roles["label"]]):
        values = [roles.pop("label")]  # such as "y", or an actigraph's "activity"
    if not values:
        raise ValueError(f"none of its columns {list(frame)[:10]} holds a channel's numbers.")
    points = _numbers(frame[values])
    keys = pd.DataFrame(
        {role: frame[roles[role]] if role in roles else "" for role in ("id", "subject", "label")},
        frame.index,
        dtype=object,
    )
    keys = keys.where(keys.notna(), "")
    clock = seconds(frame[roles["time"]], time_unit) if "time" in roles else None
    stated = _numbers(frame[[roles["rate"]]])[:, 0] if "rate" in roles else None
    shared_ids = "id" in roles and (keys.groupby("id")["subject"].nunique() > 1).any()
    labels, pieces = keys["label"].to_numpy(), []
    groups = keys.groupby(["id", "subject"], sort=False).indices
    for (own_id, subject), rows in sorted(groups.items(), key=lambda group: group[1][0]):
        item_id = f"{subject}/{own_id}" if shared_ids else own_id
        item_id = next(each for each in (item_id, "" if single else subject, name) if each != "")
        times = np.arange(len(rows)) if clock is None else clock.values[rows]
        runs = _runs(times, labels[rows], counts_rows=clock is None)
        for run in runs:
            series, step = on_a_grid(item_id, times[run], points[rows[run]])
            start = times[run[0]] - times.min() if len(runs) > 1 else np.nan
            rate = 1 / step if clock and clock.in_seconds else np.nan
            if stated is not None and np.isnan(rate):
                rate = stated[rows[0]]
                start /= rate
            pieces.append((series, labels[rows[run[0]]], item_id, subject, rate, start))
    return _from_pieces(pieces, values)


def _runs(times: np.ndarray, labels: np.ndarray, counts_rows: bool) -> list[np.ndarray]:
    """One recording's rows in the order of time, split into stretches of one label."""
    kinds = pd.factorize(labels)[0]
    order = np.lexsort((times, kinds))
    steps = np.diff(times[order])
    pause = 1 if counts_rows else _LONGEST_PAUSE * np.median(np.r_[steps[steps > 0], 0])
    ends = (np.diff(kinds[order]) != 0) | ((steps > pause) & kinds.any())
    return sorted(np.split(order, np.flatnonzero(ends) + 1), key=lambda run: times[run[0]])


def _from_pieces(pieces: list[tuple], values: list) -> Recordings:
    series, labels, ids, subjects, rates, starts = zip(*pieces, strict=True)
    return Recordings(
        list(series),
        np.array(labels),
        list(ids),
        np.array(subjects),
        rates,
        starts=None if np.isnan(starts).all() else np.nan_to_num(starts),
        channels=tuple(values) if isinstance(values[0], str) else None,
    )


def _is_text(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return False
    filled = column[column.notna() & (column != "")].head(1_000).astype(str)
    return _to_numbers(filled).isna().mean() > 0.5


def _is_clock(column: pd.Series) -> bool:
    """Whether a column without a name rises in steps that are mostly even."""
    steps = _to_numbers(column).diff()[1:]
    return len(steps) > 2 and (steps > 0).all() and steps.quantile(0.9) < 1.6 * steps.quantile(0.1)


def _to_numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    frame = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        numbers, texts = _to_numbers(frame[name]), frame[name].astype(str).str.lower()
        wrong = numbers.isna() & frame[name].notna() & ~texts.isin(_BLANKS)
        if wrong.any():
            row = int(wrong.argmax())
            raise ValueError(
                f"column {name!r} has {frame[name].iloc[row]!r} in data row {row + 1}, which is "
                "no number. Correct it, or leave the cell empty."
            )
        frame[name] = numbers
    return frame.to_numpy(float, na_value=np.nan)
