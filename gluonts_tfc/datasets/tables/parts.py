"""Dates in parts: a year beside a month, a day beside an hour, or months across the header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.tables.cells import HEADER, Table, as_text, as_texts
from gluonts_tfc.datasets.tables.dates import FISCAL, Dates, read_clocks, read_dates
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.words import month_number, unit_named, weekday_number

# For each grain of date, the units that divide it, and the numbers that the last of them may have.
DIVISIONS: dict[str, dict[str, Sequence[int]]] = {
    "year": {
        "month": (12, 13),
        "quarter": (4,),
        "half": (2,),
        "week": (52, 53),
        "day of year": (365, 366),
    },
    "month": {"day": (28, 29, 30, 31)},
    "week": {"weekday": (7,)},
    "day": {"hour": (23, 24), "half hour": (47, 48), "quarter hour": (95, 96), "weekday": ()},
    "hour": {"minute": (30, 45, 50, 55, 59)},
}
_LETTERS = {"m": "month", "q": "quarter", "w": "week", "h": "half"}
_SECONDS = {"hour": 3_600, "half hour": 1_800, "quarter hour": 900, "minute": 60}
_NUMBERED = re.compile(r"([^\d]*?)\W*(\d{1,3})\W*([^\d]*)")
_CLOCK = re.compile(r"\d\d?:\d\d")


@dataclass(frozen=True)
class Part:
    column: int  # or `HEADER`
    unit: str
    is_certain: bool  # or only the range of its numbers suggests the unit


def kind_of(text: str) -> str | None:
    """What texts of one part have in common: "q" for "Q1" to "Q4", and "" for bare numbers."""
    if _CLOCK.match(text):
        return "<clock>"
    if match := _NUMBERED.fullmatch(text):
        return (match[1] + match[3]).strip(" _").casefold()
    if month_number(text):
        return "<month>"
    return None if weekday_number(text) is None else "<weekday>"


def find_part(column: int, name: str, texts: Sequence[str], grain: str) -> Part | None:
    """How the distinct `texts`, under the header `name`, divide a date of that grain, if so."""
    units = DIVISIONS.get(grain, {})
    kind, count = Counter(map(kind_of, texts)).most_common(1)[0]
    if kind is None or count < 0.75 * len(texts):
        # Twelve words may be months in a language that is not known here.
        return Part(column, "month", False) if grain == "year" and len(texts) == 12 else None
    if kind.startswith("<"):
        unit = kind.strip("<>")
        fits = grain == "day" if unit == "clock" else unit in units
        return Part(column, unit, True) if fits else None

    numbers = {_number(text) for text in texts if kind_of(text) == kind}
    low, high = min(numbers), max(numbers)
    named = unit_named(kind) or unit_named(name)
    for unit in (named, "day of year" if named == "day" else None):
        if unit and high <= max(units.get(unit, ()), default=-1):
            return Part(column, unit, True)
    for unit, lasts in units.items():
        if high in lasts and low <= 1 and len(numbers) > min(high / 2, 60 / high - 1):
            # A letter alone proves nothing: M1 to M3 are measures of money.
            return Part(column, unit, _LETTERS.get(kind) == unit)
    # Opening hours or a season: ids that are counted begin at 1.
    unit = {"year": "month", "day": "hour"}.get(grain, "")
    if unit and not kind and 1 < low < high - 4 and high - low < len(numbers):
        return Part(column, unit, False) if high <= max(units[unit]) else None
    return None


def _number(text: str) -> int:
    match = _NUMBERED.fullmatch(text)
    return int(match[2]) if match else -1


def read_dates_in_parts(
    table: Table,
    main: int,
    parts: Sequence[Part],
    values: Sequence[int],
    rows: np.ndarray,
    columns: np.ndarray,
    options: TableOptions,
    order: str | None,
) -> tuple[Dates, np.ndarray]:
    """The distinct dates, and which one each point has. Points lie at `rows`, `values[columns]`."""

    def distinct(column: int) -> tuple[np.ndarray, pd.Index]:
        if column == HEADER:
            return columns, pd.Index([table.header[each] for each in values])
        codes, cells = table.distinct(column)
        return codes[rows], cells

    def refusal(point: int, column: int, problem: str) -> ValueError:
        if column == HEADER:
            return table.refusal(HEADER, values[columns[point]], problem)
        return table.refusal(rows[point], column, problem)

    def refuse(index: int, problem: str) -> ValueError:
        return refusal(int((codes == index).argmax()), main, problem)

    codes, cells = distinct(main)
    is_time = [part.unit in (*_SECONDS, "clock") or part.unit == "weekday" for part in parts]
    for part in (part for part, later in zip(parts, is_time, strict=True) if not later):
        part_codes, part_cells = distinct(part.column)
        codes, pairs = pd.factorize(codes.astype(np.int64) * len(part_cells) + part_codes)
        wholes, pieces = as_texts(cells).tolist(), as_texts(part_cells).tolist()
        texts = [(wholes[a], pieces[b]) for a, b in zip(*divmod(pairs, len(pieces)), strict=True)]
        if part.unit == "month" and (problem := _roll_fiscal_years(texts)):
            raise refuse(0, problem)
        cells = pd.Index([_join(whole, piece, part.unit) for whole, piece in texts])
    unit = None if main == HEADER or parts else unit_named(table.header[main])
    if options.date_format and any(not later for later in is_time):
        cells = pd.Index([" ".join(pair) for pair in texts])  # the format is for the text as typed
    dates = read_dates(cells, refuse, options, unit, order)

    for part in (part for part, later in zip(parts, is_time, strict=True) if later):
        part_codes, part_cells = distinct(part.column)
        pieces = as_texts(part_cells)

        def refuse_piece(index: int, problem: str) -> ValueError:
            point = int((part_codes == index).argmax())  # noqa: B023
            return refusal(point, part.column, f"{pieces[index]!r} {problem}")  # noqa: B023

        seconds, offsets = dates.seconds[codes], dates.utc_offsets[codes]
        if part.unit == "clock":
            added, stated = read_clocks(pieces.replace("", "?"), refuse_piece)
            offsets = stated[part_codes]
        else:
            added = _seconds_into(pieces.tolist(), part.unit, seconds)
            if (added < 0).any():
                problem = f"is no {part.unit} counted from the date beside it. Correct it."
                raise refuse_piece(int((added < 0).argmax()), problem)
        grains = dates.grains[codes]
        dates = replace(
            dates, seconds=seconds + added[part_codes], utc_offsets=offsets, grains=grains
        )
        codes = np.arange(len(codes))
    return dates, codes


def _join(whole: str, piece: str, unit: str) -> str:
    number = month_number(piece) or _number(piece)
    if number < 0 or not whole:
        return f"{whole} {piece or '?'}"
    if unit == "day of year" and whole.isdigit() and len(whole) == 4:
        day = np.datetime64(whole, "D") + number - 1
        return str(day) if str(day).startswith(whole) else f"{whole} day {number}"
    if unit == "day":
        return f"{whole} {number}" if whole[:4].isdigit() else f"{number} {whole}"
    if unit == "month":
        kind = kind_of(piece) if kind_of(piece) in ("m", "p") else "" if whole.isdigit() else "p"
        return f"{whole} {kind}{number:02}"
    return f"{whole} {unit[0].upper()}{number}"


def _roll_fiscal_years(pairs: list[tuple[str, str]]) -> str | None:
    """Where April to March stand under "2019-20", give the last three the year 2020, in place.

    Returns the problem, if the year of a month cannot be told.
    """
    months: dict[str, list[int]] = {}
    for year, month in pairs:
        months.setdefault(year, []).append(month_number(month) or _number(month))
    steps = {step % 12 for each in months.values() for step in np.diff(each)}
    runs = [each[:: 1 if steps == {1} else -1] for each in months.values() if {1, 12} <= {*each}]
    wraps = steps in ({1}, {11}) and bool(runs) and all(run[0] != 1 for run in runs)
    names = [FISCAL.fullmatch(year) for year in months]
    if wraps and all(name and name[4] and len(name[2]) == 4 for name in names):
        first = max(runs, key=len)[0]
        for index, (year, month) in enumerate(pairs):
            rolls = (month_number(month) or _number(month)) < first
            pairs[index] = str(int(FISCAL.fullmatch(year)[2]) + rolls), month  # type: ignore[index]
    elif wraps or (month_number(pairs[0][1]) and names[0] and not pairs[0][0].isdigit()):
        return (
            f"{pairs[0][0]!r} seems to be a fiscal year, so the calendar year of its months is not "
            "known. Write it like 2019-20, with the months in order, or give whole dates."
        )
    return None


def _seconds_into(pieces: list[str], unit: str, starts: np.ndarray) -> np.ndarray:
    """How far each piece lies from the start of its date; negative where it cannot be told."""
    if unit == "weekday":
        named = [weekday_number(as_text(piece)) for piece in pieces]
        days = np.array(
            [_number(p) - 1 if n is None else n for p, n in zip(pieces, named, strict=True)]
        )
        # A week must be dated by the day that the table puts first. 1970 began on a Thursday.
        fits = (days >= 0) & ((starts // 86_400 + 3) % 7 == days[0]).all()
        return np.where(fits, (days - days[0]) % 7 * 86_400, -1)
    numbers = np.array(list(map(_number, pieces)))
    # Hours that run from 1 to 24 are counted, as are the half hours of a day.
    is_counted = unit != "minute" and numbers.max() == 86_400 // _SECONDS[unit] and 0 not in numbers
    return (numbers - is_counted) * _SECONDS[unit]
