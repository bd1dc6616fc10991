"""Dates as people type them. One order of day and month must fit the whole table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gluonts_tfc.datasets.tables.cells import TEXT, as_texts
from gluonts_tfc.datasets.tables.options import CHOICES, TableOptions
from gluonts_tfc.datasets.tables.words import month_number, unit_named

GRAINS = ("year", "half", "quarter", "month", "week", "day", "time")  # what a date can name
Refusal = Callable[[int, str], ValueError]

_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:T|,?\s+)(?P<clock>\d\d?:\d\d.*))?$"
_WORD = re.compile(r"\d+|[^\W\d]+")
_END_OF_RANGE = r"\s+[-\u2013]\s+\d+\D\d.*"  # a range, such as 09:00 - 10:00, goes by its start
_FILLER = re.compile(
    r"\b(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b|\bde\b"
    rf"|[年月日년월일]|[(\[].*|{_END_OF_RANGE}"
)
_LETTERS = {letter: letter for letter in "qwmph"} | {"t": "q", "k": "q", "mm": "m", "s": "h"}
_LETTERS |= {"quarter": "q", "week": "w"}
_DIGITS = {1: "n", 2: "n", 4: "Y", 6: "YM", 8: "YMD"}
# The words of a date give its shape: n is one or two digits, Y four, and b a month's name.
_FORMATS = {
    "Y": "%Y",
    "YM": "%Y%m",
    "YMD": "%Y%m%d",
    "Y n": "%Y %m",
    "Y m n": "%Y m %m",
    "Y p n": "%Y p %m",
    "Y b": "%Y %m",
    "n Y": "%m %Y",
    "b Y": "%m %Y",
    "b n": "%m %y",
    "Y n n": "%Y %m %d",
    "Y b n": "%Y %m %d",
    "n b Y": "%d %m %Y",
    "n b n": "%d %m %y",
    "b n Y": "%m %d %Y",
    "Y q n": "%Y q %m",
    "q n n": "q %m %y",
    "Y h n": "%Y h %m",
    "Y w n": "%G w %V",
    "Y w n n": "%G w %V %u",
}
_ORDERED_FORMATS = {
    "dmy": {**_FORMATS, "n n Y": "%d %m %Y", "n n n": "%d %m %y"},
    "mdy": {**_FORMATS, "n n Y": "%m %d %Y", "n n n": "%m %d %y"},
    "ymd": {**_FORMATS, "n n n": "%y %m %d"},
}
_FIRST_YEAR, _LAST_YEAR = pd.Timestamp.min.year + 1, pd.Timestamp.max.year - 1
# "2008-09", "2008/2009" or "FY21", perhaps with a quarter, half or period before or after it.
FISCAL = re.compile(
    r"(?i)(?P<before>[qhp]\d+[ -]?)?(?P<prefix>FY ?)?(?P<year>\d{4}|\d\d)"
    r"(?:(?P<dash>[-/\u2013])(?P<next>\d{4}|\d\d))?(?P<after>[ -]?[qhp]\d+)?"
)


class Day(NamedTuple):
    date: datetime
    grain: str


@dataclass(frozen=True)
class Dates:
    seconds: np.ndarray  # since 1970 on the local clock; or whole-number steps, as they are
    utc_offsets: np.ndarray  # in quarters of an hour; 0 where none is stated
    grains: np.ndarray  # positions in `GRAINS`
    style: dict[str, Any] = field(default_factory=dict)  # see `calendars.dates_of`
    order: str | None = None  # of day and month, if the dates show one

    def take(self, which: np.ndarray) -> "Dates":
        arrays = ("seconds", "utc_offsets", "grains")
        return replace(self, **{name: getattr(self, name)[which] for name in arrays})


def grain_of(text: str) -> str | None:
    """The entry of `GRAINS` that the text names, or None if it is no date."""
    day, clock = re.match(_DAY_AND_CLOCK, text).groups()  # type: ignore[union-attr]
    for order in CHOICES["date_order"]:
        if found := _read_day(day, order) or _read_day(_from_fiscal(day) or "", order):
            return "time" if clock else found.grain
    return None


def looks_like_date(text: str) -> bool:
    return grain_of(text) is not None


def read_dates(
    cells: pd.Index, refusal: Refusal, options: TableOptions, unit: str | None, order: str | None
) -> Dates:
    """Read distinct cells. `unit` is what their header names, and `order` that of another table."""
    if isinstance(cells, pd.DatetimeIndex) and not cells.hasnans:
        local = cells.tz_localize(None).round("s").as_unit("s").asi8
        utc = cells.tz_convert(None).round("s").as_unit("s").asi8 if cells.tz else local
        grains = np.full(len(cells), GRAINS.index("day"), np.int8)
        return Dates(local, ((local - utc) // 900).astype(np.int8), grains)
    texts = as_texts(cells)

    def refuse(index: int, problem: str) -> ValueError:
        if not texts[index]:
            return refusal(index, "the date is empty. Fill it in or drop the row.")
        return refusal(index, f"{texts[index]!r} {problem}")

    if options.date_format:
        spelt = [_by_format(text, options.date_format) for text in texts]
        if None in spelt:
            problem = f"does not fit the date format {options.date_format!r}."
            raise refuse(spelt.index(None), problem)
        return read_dates(pd.Index(spelt), refusal, TableOptions(), None, None)
    if steps := _read_steps(texts, refuse, options):
        return steps

    # A million times of day hold few days and few clock readings, and each is read once.
    split = texts.str.extract(_DAY_AND_CLOCK) if texts.str.contains(":").any() else None
    day_codes, days = pd.factorize(texts if split is None else split["day"])

    def refuse_day(index: int, problem: str) -> ValueError:
        return refuse(int((day_codes == index).argmax()), problem)

    days, style = _respell(days.tolist(), unit)
    read, order = _read_days(days, refuse_day, options.date_order, order)
    _check_for_days_without_a_year(days, read, refuse_day)
    seconds = np.array([day.date for day in read], "datetime64[s]").astype(np.int64)[day_codes]
    grains = np.array([GRAINS.index(day.grain) for day in read], np.int8)[day_codes]
    if split is None:
        return Dates(seconds, np.zeros(len(texts), np.int8), grains, style, order)
    for index in np.flatnonzero((grains < GRAINS.index("day")) & (split["clock"] != ""))[:1]:
        raise refuse(index, "has a time of day, but no day. Write it like 2024-01-31 13:45.")
    times, utc_offsets = read_clocks(split["clock"], refuse)
    return Dates(seconds + times, utc_offsets, grains, style, order)


def read_clocks(texts: pd.Series, refuse: Refusal) -> tuple[np.ndarray, np.ndarray]:
    """Whole seconds since midnight, and the zone's offset from UTC in quarters of an hour."""
    codes, distinct = pd.factorize(texts)
    tenths = pc.replace_substring_regex(pa.array(distinct), r"(:\d\d)[.,](\d)\d*", r"\1.\2")
    again, distinct = pd.factorize(pd.array(tenths, TEXT))
    codes, clocks = again[codes], list(map(_read_clock, distinct))
    if None in clocks:
        index = int((codes == clocks.index(None)).argmax())
        raise refuse(index, "has no readable time of day. Write it like 13:45.")
    seconds, utc_offsets = np.array(clocks).T
    return seconds[codes], utc_offsets.astype(np.int8)[codes]


def _read_steps(texts: pd.Series, refuse: Refusal, options: TableOptions) -> Dates | None:
    if not texts.str.fullmatch(r"-?[0-9]{1,15}").all():
        return None
    steps = texts.astype("int64[pyarrow]").to_numpy(np.int64)
    sample = texts[:: len(texts) // 200 + 1]
    if 2 * sum(map(looks_like_date, sample)) > len(sample) or steps.min() > 190_000:
        return None
    if not options.freq or (len(steps) > 1 and np.median(np.diff(np.sort(steps))) > 1):
        raise refuse(
            0,
            "is not a date. If the column counts steps 1, 2, 3, ..., give their length as freq "
            "(--freq). Otherwise format it as dates, or pass date_format (--date-format).",
        )
    zeros = np.zeros(len(steps), np.int8)
    return Dates(steps, zeros, zeros, {"steps": 1})


def _respell(days: list[str], unit: str | None) -> tuple[list[str], dict[str, Any]]:
    """Spell out the dates that can be told only from the whole column."""
    fiscal = list(map(_from_fiscal, days))
    # One "2011-12" is a month. Several such as that, and nothing else, are years.
    if all(fiscal) and (len(days) > 1 or not _read_day(days[0], "ymd")):
        return fiscal, {"label": days[0]}  # type: ignore[return-value]
    if all(re.fullmatch(r"\d{4}[-/ ]?\d\d", day) for day in days):
        numbers = {int(day[-2:]) for day in days}
        past_twelve = {13, 14} <= numbers and len(days) > 2 * len({day[:4] for day in days})
        if unit == "week" or past_twelve:
            return [f"{day[:4]} w{day[-2:]}" for day in days], {}
    if all(re.fullmatch(r"\d{4}([.,]\d+)?", day) for day in days):
        months = 12 * np.array([day.replace(",", ".") for day in days], float)
        for start in (months, months - 0.5):  # of the month, which may be dated by its middle
            if (months % 12).any() and (abs(start - start.round()) < 0.07).all():
                return [f"{n // 12} {n % 12 + 1}" for n in start.round().astype(int)], {}
    # Periods P1 to P12 are a firm's own, and need not be the calendar's months.
    is_own = re.fullmatch(r"(?i)\d{4}\W*p\d+", days[0])
    return days, {"label": days[0]} if is_own else {}


def _from_fiscal(text: str) -> str | None:
    """A fiscal year goes by the first calendar year in its name."""
    match = FISCAL.fullmatch(text)
    if not match:
        return None
    before, prefix, year, _, following, after = match.groups("")
    if following and int(following[-2:]) != (int(year) + 1) % 100:
        return None
    if not prefix and not (following and len(year) == 4):
        return None
    return f"{before} {_strptime(year[-2:], '%y').year if len(year) == 2 else year} {after}"


def _read_days(
    days: list[str], refuse: Refusal, stated: str | None, likely: str | None
) -> tuple[list[Day], str | None]:
    readings: dict[str, list] = {
        order: [_read_day(day, order) for day in days]
        for order in ([stated] if stated else _possible_orders(days))
    }
    best = min(readings, key=lambda order: (readings[order].count(None), order != likely))
    if None in readings[best]:
        index = readings[best].index(None)
        if any(_read_day(days[index], order) for order in CHOICES["date_order"]):
            raise refuse(index, f"is not in the order {best}. Write all dates in one order.")
        if week := re.fullmatch(r"(?i)(\d{4})\W*w\w*?\W*(0+|53)", days[index]):
            raise refuse(
                index,
                f"is not a date: {week[1]} has no week {int(week[2])} in the ISO calendar. Give "
                "each week's date instead, or its format as date_format (--date-format '%Y %U').",
            )
        raise refuse(
            index,
            f"is not a date from {_FIRST_YEAR} to {_LAST_YEAR}. Drop the row, format the cell as a "
            "date like 2024-01-31, or pass date_format (--date-format; %s is Unix time).",
        )
    rivals = [order for order in readings if readings[order] != readings[best]]
    for other in rivals:
        if None not in readings[other] and best != likely:
            pairs = enumerate(zip(readings[best], readings[other], strict=True))
            index, (first, second) = next(pair for pair in pairs if pair[1][0] != pair[1][1])
            raise refuse(
                index,
                f"may be {first.date:%d %B %Y} or {second.date:%d %B %Y}. "
                f"Say which with date_order (--date-order {best} or --date-order {other}).",
            )
    return readings[best], best if rivals else None


def _check_for_days_without_a_year(days: list[str], read: list[Day], refuse: Refusal) -> None:
    """ "Jan 24" is a month only if the whole column runs more evenly as months than as days."""
    if len(days) < 2 or not all(_words(day)[1] == "b n" for day in days):
        return
    years, months = np.array([(day.date.year, day.date.month) for day in read]).T
    as_months = np.diff(np.sort(12 * years + months))
    as_days = np.diff(np.sort(31 * months + years % 100))
    evenness = max((as_months == step).mean() for step in (1, 3, 6))
    if (years % 100).max() <= 31 and (evenness < 0.5 or evenness <= (as_days == 1).mean()):
        raise refuse(
            0,
            "may be a day without a year. Add the year to the dates or, if the number is the year, "
            "say so with date_format (--date-format '%b %y').",
        )


def _possible_orders(days: list[str]) -> tuple[str, ...]:
    """No country puts the month first between dots, nor a short year first between slashes."""
    if all(day.count(".") == 2 for day in days):
        return ("dmy",)
    return ("dmy", "mdy") if any("/" in day for day in days) else CHOICES["date_order"]


@lru_cache(maxsize=4_096)
def _read_day(text: str, order: str) -> Day | None:
    text = re.sub(r"^(\d{4})[.,]0$", r"\1", text)  # a year that has been through a float
    if re.fullmatch(r"[-+].*|\d{4}[.,]\d+", text):  # a number, though it has a date's shape
        return None
    words, shape = _words(text)
    if shape not in _ORDERED_FORMATS[order]:
        return None
    if shape == "Y m n" and words[2] == "13":  # statistics offices' code for the whole year
        return _read_day(words[0], order)
    date_format = _ORDERED_FORMATS[order][shape]
    grain = "day" if "%d" in date_format or "%u" in date_format else "week" if "w" in words else ""
    grain = grain or ("month" if "%m" in date_format else "year")
    try:
        day = _strptime(" ".join(words), date_format)
        for letter, months, name in (("q", 3, "quarter"), ("h", 6, "half")):
            if letter in words:
                day, grain = day.replace(month=months * (day.month - 1) + 1), name
    except ValueError:
        return None
    return Day(day, grain) if _FIRST_YEAR <= day.year <= _LAST_YEAR else None


def _words(text: str) -> tuple[list[str], str]:
    """The words, with numbers for months' names, and their shape."""
    words, shapes = _WORD.findall(_FILLER.sub(" ", text.casefold())), []
    if len(words) > 4 or not any(map(str.isdigit, words)):
        return words, "?"
    for index, word in enumerate(words):
        if word.isdigit():
            shapes.append(_DIGITS.get(len(word), "?"))
        elif letter := _LETTERS.get(word) or _LETTERS.get(unit_named(word) or ""):
            words[index] = letter
            shapes.append(letter)
        else:
            words[index] = str(month_number(word))
            shapes.append("b" if month_number(word) else "?")
    if len(shapes) == 3 and {*shapes} - {*_LETTERS} == {"Y", "n"} and {*shapes} & {*_LETTERS}:
        order = np.argsort([{"Y": 0, "n": 2}.get(shape, 1) for shape in shapes])  # 1Q2024, W5 2024
        words, shapes = [words[i] for i in order], [shapes[i] for i in order]
    return words, " ".join(shapes)


def _strptime(text: str, date_format: str) -> datetime:
    if re.search("%[VUW]", date_format) and not re.search("%[uwaA]", date_format):
        # A week stands for its first day. Without one, Python ignores or refuses the week.
        text, date_format = f"{text} {int('%U' not in date_format)}", f"{date_format} %w"
    day = datetime.strptime(text, date_format)
    if "%V" in date_format and day.isocalendar().week == 1 and re.search(r"53\D", text[4:]):
        raise ValueError("Before 3.13, Python takes a week 53 that does not exist for week 1.")
    if "%y" in date_format and day.year > datetime.now().year + 10:
        day = day.replace(year=day.year - 100)  # Python reads '68 as 2068
    return day


def _by_format(text: str, date_format: str) -> str | None:
    if date_format == "%s":  # Unix time, in seconds or a fraction of them
        return str(np.datetime64(int(text[:10]), "s")) if text[:10].isdecimal() else None
    if not re.search("%[YyGcx]", date_format):
        raise ValueError(
            f"date_format={date_format!r} has no year. Add it to the dates and format."
        )
    for spelling in (text, f"0{text}"):  # strptime wants two digits in a year
        try:
            return _strptime(spelling, date_format).isoformat()
        except ValueError:
            continue
    return None


def _read_clock(text: str) -> tuple[int, int] | None:
    text = re.sub(r"^(\d\d?)[.h]?(\d\d)$", r"\1:\2", re.sub(_END_OF_RANGE, "", text).zfill(3))
    next_day = text.startswith("24:")
    try:
        time = pd.Timestamp(f"2000-01-01 {'00' + text[2:] if next_day else text}")
    except ValueError:
        return None
    offset = time.utcoffset()
    seconds = 86_400 * next_day + 3_600 * time.hour + 60 * time.minute + time.second
    return seconds + (time.microsecond >= 500_000), int(
        offset.total_seconds() / 900
    ) if offset else 0
