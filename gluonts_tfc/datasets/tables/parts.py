"""Dates in parts: a year beside a month, or a day beside an hour."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from gluonts_tfc.core.clock import DAY, HOUR
from gluonts_tfc.datasets.tables.cells import Table, as_texts
from gluonts_tfc.datasets.tables.dates import FISCAL, GRAINS, Dates, read_clocks, read_dates
from gluonts_tfc.datasets.tables.options import TableOptions
from gluonts_tfc.datasets.tables.words import month_number, unit_named, weekday_number

# For each grain of date, the units that divide it, and the numbers that the last of them may have.
DIVISIONS: dict[str, dict[str, Sequence[int]]] = {
    "year": {"month": (12, 13), "quarter": (4,), "half": (2,), "week": (52, 53), "day": (365, 366)},
    "month": {"day": (28, 29, 30, 31)},
    "week": {"weekday": (7,)},
    "day": {
        "hour": (23, 24, 25),
        "half hour": (47, 48, 50),
        "quarter hour": (95, 96, 100),
        "weekday": (),
        "clock": (),
    },
    "hour": {"minute": (30, 45, 50, 55, 59)},
}
_MONTHS = {"half": 6, "quarter": 3, "month": 1}
_SECONDS = {"hour": HOUR, "half hour": 1_800, "quarter hour": 900, "minute": 60}
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")


@dataclass(frozen=True)
class Part:
    column: int
    unit: str
    is_certain: bool  # or only the range of its numbers suggests the unit


def split(text: str) -> tuple[str | None, int]:
    """What the texts of one part share, and this one's number: ("q", 3) for "Q3"."""
    if re.match(r"(?i)\d\d?(:\d\d| ?[ap]m$)", text):
        return "<clock>", 0
    if match := re.fullmatch(r"(\D*?)\W*(\d{1,3})(?:[.,]0)?\W*(\D*)", text):
        return (match[1] + match[3]).strip(" _").casefold(), int(match[2])
    if text in _ROMAN:
        return "", _ROMAN.index(text) + 1
    if month := month_number(text):
        return "<month>", month
    weekday = weekday_number(text)
    return (None, -1) if weekday is None else ("<weekday>", weekday + 1)


def find_part(column: int, name: str, texts: Sequence[str], grain: str) -> Part | None:
    """How the distinct `texts`, under the header `name`, divide a date of that grain, if so."""
    units, pieces = DIVISIONS.get(grain, {}), list(map(split, texts))
    is_timed = all(re.fullmatch(r"0|([01]?\d|2[0-4])?[.h]?[0-5][05]", text) for text in texts)
    if grain == "day" and is_timed and len(texts) > 7 and max(map(len, texts)) > 3:  # as 1330
        return Part(column, "clock", False)
    kinds = Counter(kind for kind, _ in pieces)
    kind, count = max(kinds.items(), key=lambda item: item[1], default=(None, 0))
    if kind is None or count < 0.75 * len(texts):  # perhaps months, in an unknown language
        may_be = grain == "year" and (len(texts) == 12 or kinds["<month>"] > 1)
        return Part(column, "month", False) if may_be else None
    numbers = {number for each, number in pieces if each == kind}
    low, high = min(numbers), max(numbers)
    named = kind.strip("<>") if kind.startswith("<") else unit_named(kind) or unit_named(name)
    if named in units and (grain, named, high <= 31) != ("year", "day", True):
        return Part(column, named, True)
    # Most numbers occur, or those of a run over the end, as from November to February.
    wraps = len(numbers) > 3 and np.count_nonzero(np.diff(sorted(numbers)) > 1) == 1
    for unit, lasts in {} if kind.startswith("<") else units.items():
        if high in lasts and low <= 1 and (2 * len(numbers) > high or wraps or unit == "minute"):
            # The letter counts only with the range: M1 to M3 are measures of money.
            return Part(column, unit, kind == unit[0])
    # A season, or opening hours. Ids that are counted begin at 1.
    unit = next(iter(units), "")
    if unit and not kind and 1 < low < high - 4 and high - low < len(numbers):
        return Part(column, unit, False) if high <= max(units[unit]) else None
    return None


def read_dates_in_parts(
    table: Table, date: int, parts: Sequence[Part], options: TableOptions, order: str | None
) -> Dates:
    """Each row's date. Each part divides the one before, and the first the column `date`."""
    codes, cells = table.distinct(date)
    if parts and options.date_format:  # which describes the parts too, unless it has no time
        has_time = re.search("%[HI]", options.date_format)
        joined = [p.column for p in parts if has_time or p.unit not in (*_SECONDS, "clock")]
        texts = as_texts(cells).take(codes).array
        for column in joined:
            texts = texts + " " + as_texts(table.rows[column]).array
        (codes, cells), parts = pd.factorize(pd.Index(texts)), parts[len(joined) :]
    unit = None if parts else unit_named(table.header[date])
    dates = read_dates(cells, partial(_refusal, table, date, codes), options, unit, order)
    grain = GRAINS[dates.grains[0]]
    dates = dates.take(codes)
    for part in parts:
        dates, grain = _add_part(table, part, dates, grain), part.unit
    return dates


def _refusal(table: Table, column: int, codes: np.ndarray, code: int, problem: str) -> ValueError:
    return table.refusal(int((codes == code).argmax()), column, problem)


def _add_part(table: Table, part: Part, dates: Dates, grain: str) -> Dates:
    codes, cells = table.distinct(part.column)
    texts, unit = as_texts(cells), part.unit

    def refuse(code: int, problem: str) -> ValueError:
        return _refusal(table, part.column, codes, code, f"{texts[code]!r} {problem}")

    if unit == "clock":
        seconds, offsets = read_clocks(texts.replace("", "?"), refuse)
        return replace(dates, seconds=dates.seconds + seconds[codes], utc_offsets=offsets[codes])
    kinds, numbers = zip(*map(split, texts), strict=True)
    numbers, kind = np.array(numbers)[codes], kinds[codes[0]]
    if unit == "month" and (kind == "m") and (numbers == 13).any():  # the code for a whole year
        dates = replace(dates, grains=np.where(numbers == 13, 0, GRAINS.index(unit)))
        numbers[numbers == 13] = 1
    elif unit == "month" and _run_into_next_year(dates.seconds, numbers, dates.style, kind):
        dates = _in_calendar_years(dates, numbers, partial(refuse, codes[0]))
    if unit in _MONTHS and "label" in dates.style:
        letter = "P0" if unit == "month" else unit[0].upper()
        dates = replace(dates, style={"label": f"{dates.style['label']} {letter}1"})
    seconds, fits = _start_of_part(dates.seconds, numbers, unit, grain)
    if not fits.all():
        row = int(fits.argmin())
        whole = f"{pd.Timestamp(dates.seconds[row], unit='s'):{'%Y' if grain == 'year' else '%F'}}"
        raise table.refusal(
            row,
            part.column,
            f"{whole} has no {unit} {texts[codes[row]]}. Correct it, or give whole dates"
            + "; if the weeks are not ISO's, pass date_format (--date-format '%Y %U')"
            * (unit == "week")
            + ".",
        )
    return replace(dates, seconds=seconds)


def _start_of_part(
    wholes: np.ndarray, numbers: np.ndarray, unit: str, grain: str
) -> tuple[np.ndarray, np.ndarray]:
    """When each numbered part of the dates `wholes` begins, and whether the date has that part."""

    def floor(seconds: np.ndarray, grain: str) -> np.ndarray:
        return seconds.view("M8[s]").astype(f"M8[{'h' if grain == 'hour' else grain[0].upper()}]")

    weekdays = (wholes // DAY + 3) % 7 + 1  # 1970 began on a Thursday
    if unit == "weekday":  # a week must be dated by the weekday that the table puts first
        fits = (numbers > 0) & (numbers < 8) & (weekdays == (1 if grain == "week" else numbers[0]))
        return wholes + (numbers - weekdays) % 7 * DAY, fits
    if unit == "week":  # an ISO week belongs to the year of its Thursday
        thursdays = wholes + ((4 - weekdays) % 7 + 7 * (numbers - 1)) * DAY
        return thursdays - 3 * DAY, floor(thursdays, grain) == floor(wholes, grain)
    if unit in _MONTHS:
        starts = (floor(wholes, "month") + (numbers - 1) * _MONTHS[unit]).astype("M8[s]").view(int)
    else:  # hours run from 0 to 23, or from 1 to 24
        size = _SECONDS.get(unit, DAY)
        starts = wholes + (numbers - (numbers.min() > 0 and numbers.max() * size >= DAY)) * size
    return starts, floor(starts, grain) == floor(wholes, grain)


def _run_into_next_year(
    years: np.ndarray, months: np.ndarray, style: dict, kind: str | None
) -> bool:
    """Whether the years are fiscal: named so, or with January next to December in each."""
    by_year = pd.DataFrame({"year": years, "month": months}).drop_duplicates().groupby("year")
    steps = by_year["month"].diff().dropna().abs()
    whole = by_year["month"].agg(np.ptp).eq(11).sum()
    wraps = {*steps} == {1, 11} and steps.eq(11).sum() == whole
    return wraps or ("label" in style and kind == "<month>")


def _in_calendar_years(dates: Dates, months: np.ndarray, refuse: partial[ValueError]) -> Dates:
    """Where April to March stand beside "2019-20", the last three are of 2020."""
    name = FISCAL.fullmatch(dates.style.get("label", ""))
    fullest = pd.Series(months).groupby(dates.seconds).nunique().idxmax()
    order = pd.unique(months[dates.seconds == fullest])
    if not (name and name["next"] and len(order) == 12 and (np.diff(order) % 12 == 1).all()):
        raise refuse(
            "seems to lie in a fiscal year, so its calendar year is not known. Write the years "
            "like 2019-20, with twelve months in order, or give whole dates."
        )
    years = dates.seconds.view("M8[s]").astype("M8[Y]") + (months < order[0]).astype(int)
    return replace(dates, seconds=years.astype("M8[s]").view(int), style={})
