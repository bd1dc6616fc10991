"""Recordings in tables: a row for each recording, or a row for each point."""

import re
import warnings
from dataclasses import dataclass
from itertools import dropwhile, islice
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
    "label": r"(class|activity)?(label|name)|y(true)?|class|activity|gesture|category|diagnosis",
    "subject": r"(subject|participant|patient|person|user|speaker|animal)(id)?",
    "id": r"(item|recording|record|trial|series|segment|session)(id)?|(sample)?id|file(name)?|path",
    "time": TIME_NAME,
    "rate": r"(sampl(e|ing))?rate(hz)?|fs",
}
_AXES = {"x", "z"}  # beside these, "y" is a channel and no label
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
        plain = {column: re.sub(r"[\W_]", "", column.lower()) for column in columns}
        if _AXES & set(plain.values()):
            plain = {column: name for column, name in plain.items() if name != "y"}
        stated = {role: getattr(self, f"{role}_column", None) for role in _NAMES}
        roles = {role: column for role, column in stated.items() if column in columns}
        for role, pattern in _NAMES.items():
            free = [column for column in plain if column not in roles.values()]
            matches = [column for column in free if re.fullmatch(pattern, plain[column])]
            if matches and not stated[role]:
                # A column that says "label" beats one that says "name" or "y".
                roles[role] = min(matches, key=lambda column: plain[column] in ("name", "y"))
        return roles

    def check(self, columns: list[str], *roles: str) -> None:
        for role in roles:
            if (stated := getattr(self, f"{role}_column")) not in (None, *columns):
                raise ValueError(f"it has no column {stated!r}. Its first are {columns[:10]}.")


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
        lines = dropwhile(lambda line: line[1].strip()[:1] in "#", enumerate(file))
        skipped, first = next(lines, (0, ""))
        second = next(lines, (0, first))[1]
        delimiter = next((mark for mark in "\t;," if mark in first), r"\s+")
        if delimiter == r"\s+" and len(first.split()) != len(second.split()):
            delimiter = ","  # one column, with a space in its name
        cells = [cell.strip('" ') for cell in re.split(delimiter, first.strip())]
        roles = layout.roles(cells)
        numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce")
        words = (numbers.isna() & ~pd.Series(cells).str.lower().isin(["", "nan", "?"])).sum()
        counts_up = (
            len(cells) > 3 and (numbers[1:] == np.arange(len(cells) - 1) + (cells[0] != "")).all()
        )
        has_header = bool(roles) or words > len(cells) / 2 or (counts_up and cells[0] in ("", "0"))
        if as_text:  # a table of labels is all words, but its header names no file
            has_header = bool(roles) or (
                has_header and len(cells) > 1 and not re.search(r"[.\d]", first)
            )
        texts = [roles[role] for role in ("id", "label", "subject") if role in roles]
        # Rows of recordings may differ in length.
        widths = (len(re.split(delimiter, line.strip())) for _, line in islice(lines, rows))
        width = (
            max(len(cells), len(re.split(delimiter, second.strip())), *widths)
            if not has_header
            else 0
        )
        file.seek(0)
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
        frame = pd.read_csv(
            file,
            sep=delimiter,
            decimal="," if delimiter in ";\t" and "," in second else ".",
            skiprows=skipped,
            skipinitialspace=True,
            header=0 if has_header else None,
            names=None if has_header else range(width),
            index_col=False,
            nrows=rows,
            na_values=["?"],
            converters=dict.fromkeys(
                range(len(cells)) if as_text else texts if has_header else [0], str.strip
            ),
            low_memory=False,
        )
    return frame.rename(columns=str.strip) if has_header else frame


def read_table(path: Path, layout: Layout, single: bool) -> Recordings:
    """A `single` recording has a row for each point, or a few long rows of channels."""
    frame = read_frame(path, layout)
    if frame.empty:
        raise ValueError("it has no rows.")
    named = isinstance(frame.columns[0], str)
    names = [str(column) for column in frame]
    layout.check(names, *(["time"] if single else ["id", "time"]))
    roles: dict[str, Any] = layout.roles(names) if named else {}
    index = [column for column in frame if str(column).startswith("Unnamed: ")]
    values = [column for column in frame if column not in [*roles.values(), *index]]
    if single and not named and len(values) > len(frame):
        return Recordings([_numbers(frame)], ids=[path.name])
    numbered = not named or all(re.match(r"(?!ch).*\d", each, re.I) for each in values[2:-2])
    repeats = frame[roles["id"]].duplicated().any() if "id" in roles else "time" in roles
    usual = "rows" if numbered and len(values) >= _FEWEST_POINTS and not repeats else "long"
    if not named and path.suffix.lower() == ".tsv":
        usual = "rows"
    if not single and (layout.layout or usual) == "rows":
        if index[:1] == [frame.columns[0]]:
            roles.setdefault("id", index[0])
        return _read_rows(frame, roles, values, ucr=path.suffix.lower() == ".tsv")
    if not named and len(values) > 1 and _is_clock(frame[0]):
        roles["time"] = values.pop(0)
    return _read_points(frame, roles, values, layout.time_unit, path.name, single)


def _read_rows(frame: pd.DataFrame, roles: dict[str, Any], values: list, ucr: bool) -> Recordings:
    """Columns at either end that hold text, or whole numbers beside fractions, are no points."""
    inner = pd.to_numeric(frame[values[len(values) // 2]], errors="coerce")
    for column in dict.fromkeys([*values[:2], values[-1]]):
        numbers = pd.to_numeric(frame[column], errors="coerce")
        is_text = _is_text(frame[column])
        is_code = column in (0, len(frame.columns) - 1) and (
            (ucr and column == 0)
            or (
                numbers.notna().all()
                and not (numbers % 1).any()
                and (inner % 1).any()
                and 1 < numbers.nunique() < len(numbers)
            )
        )
        if is_text or (is_code and "label" not in roles):
            values = [each for each in values if each != column]
            is_id = frame[column].is_unique and not (ucr and column == 0)
            roles.setdefault("id" if is_id else "label", column)
    fields = {
        f"{role}s": frame[column].to_numpy() for role, column in roles.items() if role != "time"
    }
    return Recordings(list(_numbers(frame[values])), **fields)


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
    if roles.get("label") in ("y", "Y") and not values:
        values = [roles.pop("label")]
    values = [column for column in values if not _is_text(frame[column])]
    if not values:
        raise ValueError(f"none of its columns {list(frame)[:10]} holds a channel's numbers.")
    points = _numbers(frame[values])
    keys = pd.DataFrame(
        {role: frame[roles[role]] if role in roles else "" for role in ("id", "subject", "label")},
        frame.index,
    ).fillna("")
    clock = seconds(frame[roles["time"]], time_unit) if "time" in roles else None
    stated = _numbers(frame[[roles["rate"]]])[:, 0] if "rate" in roles else None
    shared_ids = "id" in roles and (keys.groupby("id")["subject"].nunique() > 1).any()
    labels, pieces = keys["label"].to_numpy(), []
    groups = keys.groupby(["id", "subject"], observed=True).indices
    for (own_id, subject), rows in sorted(groups.items(), key=lambda group: group[1][0]):
        item_id = f"{subject}/{own_id}" if shared_ids else own_id
        item_id = next(each for each in (item_id, "" if single else subject, name) if each != "")
        times = np.arange(len(rows)) if clock is None else clock.values[rows]
        kinds = pd.factorize(labels[rows])[0]
        order = np.lexsort((times, kinds))
        steps = np.diff(times[order])
        pause = 1 if clock is None else _LONGEST_PAUSE * np.median(np.r_[steps[steps > 0], 0])
        ends = (np.diff(kinds[order]) != 0) | ((steps > pause) & kinds.any())
        for run in sorted(np.split(order, np.flatnonzero(ends) + 1), key=lambda run: times[run[0]]):
            series, step = on_a_grid(item_id, times[run], points[rows[run]])
            start = times[run[0]] - times.min()
            rate = 1 / step if clock and clock.in_seconds else np.nan
            if stated is not None and np.isnan(rate):
                rate = stated[rows[0]]
                start /= rate
            start = start if kinds.any() else np.nan
            pieces.append((series, labels[rows[run[0]]], item_id, subject, rate, start))
    return _from_pieces(pieces, values)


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
        wrong = numbers.isna() & frame[name].notna() & ~texts.isin(["", "nan", "?"])
        if wrong.any():
            row = int(wrong.argmax())
            raise ValueError(
                f"column {name!r} has {frame[name].iloc[row]!r} in data row {row + 1}, which is "
                "no number. Correct it, or leave the cell empty."
            )
        frame[name] = numbers
    return frame.to_numpy(float, na_value=np.nan)
