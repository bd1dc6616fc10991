"""Frequencies in any spelling that pandas has had, and the seasons that they imply."""

import re
import warnings
from fractions import Fraction

import pandas as pd

_SPELLING = re.compile(r"(\d*)([A-Za-z]+)(-[A-Za-z]{3})?")
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(D|h|min|T|s)", re.IGNORECASE)
# pandas has no periods of business years, quarters, months or hours, nor of custom business days.
# Each counts as the plain unit, in which closed hours and days are gaps.
_UNITS = {
    **dict.fromkeys(["Y", "YE", "YS", "A", "AS", "BA", "BAS", "BY", "BYE", "BYS"], "Y"),
    **dict.fromkeys(["Q", "QE", "QS", "BQ", "BQE", "BQS"], "Q"),
    **dict.fromkeys(["M", "ME", "MS", "BM", "BME", "BMS", "CBM", "CBME", "CBMS"], "M"),
    **dict.fromkeys(["B", "C"], "B"),
    **dict.fromkeys(["H", "BH", "CBH"], "h"),
    **dict.fromkeys(["MIN", "T"], "min"),
    **{"W": "W", "D": "D", "S": "s"},
}
_SECONDS = {"s": 1, "min": 60, "h": 3_600, "D": 86_400, "W": 604_800}
_MONTHS = {"M": 1, "Q": 3, "Y": 12}
_DAY, _WEEK, _YEAR = 86_400, 604_800, 31_557_600


def _in_one_unit(freq: str) -> str:
    """Write "0.5h" as "30min" and "1h30min" as "90min". Other spellings stay as they are."""
    if _SPELLING.fullmatch(freq) or _DURATION_PART.sub("", freq):
        return freq
    parts = _DURATION_PART.findall(freq)
    seconds = sum(Fraction(count) * _SECONDS[_UNITS[name.upper()]] for count, name in parts)
    units = [unit for unit in ("D", "h", "min", "s") if seconds % _SECONDS[unit] == 0]
    return f"{seconds // _SECONDS[units[0]]}{units[0]}" if units else freq


def _parse(freq: str) -> tuple[int, str, str]:
    """Split into (multiple, unit, anchor)."""
    match = _SPELLING.fullmatch(_in_one_unit(freq.strip()))
    # pandas reads "ms" as milliseconds, and only "MS" as month starts.
    if not match or match[2] == "ms" or match[2].upper() not in _UNITS or int(match[1] or 1) < 1:
        raise ValueError(
            f"freq={freq!r} is not a frequency from years to seconds. Use a pandas alias such as "
            "'Y', 'Q', 'M', 'W', 'D', 'B', 'h' or '15min'."
        )
    name = match[2].upper()
    anchor = "" if name.endswith("S") else (match[3] or "").upper()
    return int(match[1] or 1), _UNITS[name], anchor


def period_freq(freq: str) -> str:
    """The spelling of `freq` that `pd.Period` takes: "MS" and "ME" give "M", "H" gives "h"."""
    multiple, unit, anchor = _parse(freq)
    return f"{multiple if multiple > 1 else ''}{unit}{anchor}"


def period(date: object, freq: str) -> pd.Period:
    """The period of frequency `freq` that holds `date`."""
    # pandas deprecates business-day periods, but GluonTS has no other way to state them.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return pd.Period(date, freq=period_freq(freq))


def shift(start: pd.Period, steps: int) -> pd.Period:
    """`start + steps`, without pandas' warning about business days."""
    if not isinstance(start.freq, pd.offsets.BusinessDay):
        return start + steps
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return start + steps


def step(freq: str) -> tuple[int, str]:
    """The length of one step, equal for equal frequencies: "Q" and "3M" give (3, "months")."""
    multiple, unit, _ = _parse(freq)
    if unit in _MONTHS:
        return multiple * _MONTHS[unit], "months"
    if unit == "B":
        return multiple, "business days"
    return multiple * _SECONDS[unit], "seconds"


def multiple(freq: str) -> int:
    """How far the ordinals of two periods in a row lie apart: 15 for "15min"."""
    return _parse(freq)[0]


def is_finer(freq: str, seconds: int) -> bool:
    size, unit = step(freq)
    return unit != "months" and size * (_DAY if unit == "business days" else 1) < seconds


def seasons(freq: str, season_length: int | None = None) -> tuple[int, int]:
    """The season and the longer calendar cycle around it, in steps; 1 where there is none.

    Hourly data gives (24, 168), daily (7, 365), weekly (1, 52) and monthly (12, 1).
    """
    size, unit = step(freq)
    if unit == "months":
        cycle, longer = 12, 1
    elif unit == "business days":
        cycle, longer = 5, round(261 / size)
    elif size < _DAY:
        cycle, longer = _DAY if size >= 60 else 3_600, round(_WEEK / size)
    else:
        cycle, longer = _WEEK, round(_YEAR / size)
    season = season_length or (cycle // size if cycle % size == 0 else 1)
    return season, longer if longer > season else 1
