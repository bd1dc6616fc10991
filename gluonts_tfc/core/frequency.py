"""Frequencies in any spelling that pandas has had, and the seasons that they imply."""

import re
import warnings

import pandas as pd

_SPELLING = re.compile(r"(\d*)([A-Za-z]+)(-[A-Za-z]{3})?")
_UNITS = {
    **dict.fromkeys(["Y", "YE", "YS", "A", "AS", "BY", "BYE", "BYS"], "Y"),
    **dict.fromkeys(["Q", "QE", "QS", "BQ", "BQE", "BQS"], "Q"),
    **dict.fromkeys(["M", "ME", "MS", "BM", "BME", "BMS"], "M"),
    **dict.fromkeys(["MIN", "T"], "min"),
    **{"W": "W", "D": "D", "B": "B", "H": "h", "S": "s"},
}
_SECONDS = {"s": 1, "min": 60, "h": 3_600, "D": 86_400, "W": 604_800}
_MONTHS = {"M": 1, "Q": 3, "Y": 12}
_DAY, _WEEK, _YEAR = 86_400, 604_800, 31_557_600


def _parse(freq: str) -> tuple[int, str, str]:
    """Split into (multiple, unit, anchor)."""
    match = _SPELLING.fullmatch(freq.strip())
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
