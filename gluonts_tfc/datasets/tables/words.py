"""Names of months, weekdays and units of time in many languages, from Unicode's CLDR."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from babel import Locale
from babel.units import format_unit

_LANGUAGES = "en de fr es it pt nl sv da fi pl cs tr ru zh".split()  # noqa: SIM905
_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute")
# Usual in headers, but not CLDR's name for the unit.
_OTHER_NAMES = {
    "year": "yr année annee jaartal fy fiscal_year financial_year 年份 年度",
    "half": "half semester halbjahr",
    "season": "season saison",
    "quarter": "qtr",
    "month": "mo mon mth mnth mnd mes 月 月份",
    "week": "wk kw iso_week week_number week_of_year",
    "day": "dy dag 日 日期 doy yday day_of_year dayofyear",
    "hour": "hr hour_ending hour_of_day",
}


def plain(name: str) -> str:
    return re.sub(r"[\s_.-]+", "_", name.casefold()).strip("_")


def month_number(word: str) -> int | None:
    return _names("months").get(plain(word))


def weekday_number(word: str) -> int | None:
    """Monday is 0."""
    return _names("days").get(plain(word))


def unit_named(word: str) -> str | None:
    """The unit of time that a header names, such as "month" for "Monat"."""
    return _units().get(plain(word))


@cache
def _names(kind: str) -> dict[str, int]:
    def names(languages: Iterable[str]) -> dict[str, int]:
        meanings = defaultdict(set)
        for language in languages:
            for context in getattr(Locale(language), kind).values():
                for number, name in [*context["wide"].items(), *context["abbreviated"].items()]:
                    meanings[plain(name)].add(number)
        return {name: numbers.pop() for name, numbers in meanings.items() if len(numbers) == 1}

    return names(_LANGUAGES) | names(["en"]) | ({"mrz": 3} if kind == "months" else {})


@cache
def _units() -> dict[str, str]:
    units = {name: unit for unit, names in _OTHER_NAMES.items() for name in names.split()}
    for language in _LANGUAGES:
        for unit in _UNITS:
            name = format_unit(1, f"duration-{unit}", locale=language).replace("1", "")
            units.setdefault(plain(name), unit)
    return units
