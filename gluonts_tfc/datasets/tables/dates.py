"""Dates as people type them. One order of day and month must fit the whole table."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd

from gluonts_tfc.datasets.tables.cells import Cells, as_text

DATE_ORDERS = ("dmy", "mdy", "ymd")
_CLOCK = re.compile(r"(?:T|,?\s+)(?=\d\d?:\d\d)")
_WORD = re.compile(r"\d+|[^\W\d]+")
_FILLER = re.compile(
    r"\b(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b"
)
_MONTH = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?"
)
_DIGITS = {1: "n", 2: "n", 4: "Y", 6: "YM", 8: "YMD"}
# The words of a date give its shape: n is one or two digits, Y four, and b a month's name.
_FORMATS = {
    "Y": "%Y",
    "YM": "%Y%m",
    "YMD": "%Y%m%d",
    "Y n": "%Y %m",
    "Y m n": "%Y m %m",
    "Y b": "%Y %b",
    "n Y": "%m %Y",
    "b Y": "%b %Y",
    "b n": "%b %y",
    "Y n n": "%Y %m %d",
    "Y b n": "%Y %b %d",
    "n b Y": "%d %b %Y",
    "n b n": "%d %b %y",
    "b n Y": "%b %d %Y",
    "Y q n": "%Y q %m",
    "q n Y": "q %m %Y",
    "q n n": "q %m %y",
    "Y w n n": "%G w %V %u",
}
_ORDERED_FORMATS = {
    "dmy": {**_FORMATS, "n n Y": "%d %m %Y", "n n n": "%d %m %y"},
    "mdy": {**_FORMATS, "n n Y": "%m %d %Y", "n n n": "%m %d %y"},
    "ymd": {**_FORMATS, "n n n": "%y %m %d"},
}
_FIRST_YEAR, _LAST_YEAR = pd.Timestamp.min.year + 1, pd.Timestamp.max.year - 1


def looks_like_date(text: str) -> bool:
    day = _CLOCK.split(text, maxsplit=1)[0]
    return any(_read_day(day, order) for order in DATE_ORDERS)


def read_dates(cells: Cells, order: str | None, date_format: str | None) -> pd.DatetimeIndex:
    """The cells as times on the local clock, without a time zone."""
    if order not in (None, *DATE_ORDERS):
        raise ValueError(f"date_order={order!r} must be one of {', '.join(DATE_ORDERS)}.")
    codes, distinct = cells.distinct()
    texts = [as_text(cell) for cell in distinct]

    def refusal(index: int, problem: str) -> ValueError:
        text = texts[index]
        problem = (
            f"{text!r} {problem}" if text else "the date is empty. Fill it in or drop the row."
        )
        return cells.refusal(int((codes == index).argmax()), problem)

    if date_format:
        for index, text in enumerate(texts):
            try:
                texts[index] = datetime.strptime(text, date_format).isoformat()
            except ValueError:
                raise refusal(index, f"does not fit the date format {date_format!r}.") from None
    days, clocks = zip(*([*_CLOCK.split(text, maxsplit=1), ""][:2] for text in texts), strict=True)

    readings = {
        order: [_read_day(day, order) for day in days]
        for order in ([order] if order else _possible_orders(days))
    }
    best = min(readings, key=lambda order: readings[order].count(None))
    if None in readings[best]:
        index = readings[best].index(None)
        if looks_like_date(texts[index]):
            raise refusal(index, f"is not in the order {best}. Write all dates in one order.")
        raise refusal(
            index,
            f"is not a date from {_FIRST_YEAR} to {_LAST_YEAR}. Drop the row, format the cell as a "
            "date like 2024-01-31, or pass date_format (--date-format).",
        )
    for other, reading in readings.items():
        if None not in reading and reading != readings[best]:
            index = int((np.array(reading) != np.array(readings[best])).argmax())
            raise refusal(
                index,
                f"may be {readings[best][index]:%d %B %Y} or {reading[index]:%d %B %Y}. "
                f"Say which with date_order (--date-order {best} or --date-order {other}).",
            )

    times = [_read_clock(clock) for clock in clocks]
    if None in times:
        raise refusal(times.index(None), "has no readable time of day. Write it like 13:45.")
    seconds, utc_offsets = np.array(times).T
    if np.ptp(seconds):
        # Daylight saving skips and repeats hours, so all times go on the latest date's clock.
        latest = max(range(len(times)), key=lambda i: (readings[best][i], seconds[i]))
        seconds = seconds - utc_offsets + utc_offsets[latest]
    return (pd.DatetimeIndex(readings[best]) + pd.to_timedelta(seconds, unit="s"))[codes]


def _possible_orders(days: tuple[str, ...]) -> tuple[str, ...]:
    """No country puts the month first between dots, nor a short year first between slashes."""
    if all(day.count(".") == 2 for day in days):
        return ("dmy",)
    return ("dmy", "mdy") if any("/" in day for day in days) else DATE_ORDERS


@lru_cache(maxsize=4_096)
def _read_day(text: str, order: str) -> datetime | None:
    if re.fullmatch(r"[-+].*|\d{4}[.,]\d+", text):  # a number, though it has a date's shape
        return None
    words = _WORD.findall(_FILLER.sub("", text.casefold()))
    words = [word[:3] if _MONTH.fullmatch(word) else word for word in words]
    shape = " ".join(map(_shape, words))
    if shape == "Y w n":  # an ISO week stands for its Monday
        shape, words = "Y w n n", [*words, "1"]
    if shape not in _ORDERED_FORMATS[order]:
        return None
    date_format = _ORDERED_FORMATS[order][shape]
    try:
        day = datetime.strptime(" ".join(words), date_format)
        if "q" in words:
            day = day.replace(month=3 * day.month - 2)
        if "%y" in date_format and day.year > datetime.now().year + 10:
            day = day.replace(year=day.year - 100)  # Python reads '68 as 2068
    except ValueError:
        return None
    return day if _FIRST_YEAR <= day.year <= _LAST_YEAR else None


def _shape(word: str) -> str:
    if word.isdigit():
        return _DIGITS.get(len(word), "?")
    return "b" if _MONTH.fullmatch(word) else word if word in ("q", "m", "w") else "?"


@lru_cache(maxsize=4_096)
def _read_clock(text: str) -> tuple[int, int] | None:
    """Whole seconds since midnight, and the zone's offset from UTC in seconds."""
    try:
        time = pd.Timestamp(f"2000-01-01 {text}")
    except ValueError:
        return None
    offset = time.utcoffset()
    seconds = (time.tz_localize(None) - pd.Timestamp("2000-01-01")).total_seconds()
    return round(seconds), int(offset.total_seconds()) if offset else 0
