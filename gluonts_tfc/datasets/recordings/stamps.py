"""From a column of time stamps to evenly spaced points and a sampling rate."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_UNIT_NAMES = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "[uµμ]s|micros|microseconds?",
    "ns": "ns|nanos|nanoseconds?",
}
_STEM = "(?:unix|epoch|date|elapsed)?(?:time(?:stamp)?)|elapsed|epoch|ts|t"
_ANY_UNIT = "|".join(_UNIT_NAMES.values())
TIME_NAME = (
    f"(?:{_STEM})(?:in)?(?:{_ANY_UNIT})?|(?!.s?$)(?:{_ANY_UNIT})(?:elapsed)?|ms|sample|index"
)
# Counted from 1970, any date since 1973 is at least this large.
_EPOCH_SIZES = {"ns": 1e17, "us": 1e14, "ms": 1e11, "s": 1e8}
_MAX_REPEATS = 0.1
_MAX_FILLING = 10  # points on the grid for each row


class Clock(NamedTuple):
    values: np.ndarray
    in_seconds: bool  # or else it counts points


def seconds(column: pd.Series, unit: str | None) -> Clock:
    """With no `unit`, the column's name decides, or else the size of its numbers and steps."""
    if unit not in (None, *UNITS):
        raise ValueError(f"time_unit={unit!r} must be one of {list(UNITS)}.")
    numbers = pd.to_numeric(column, errors="coerce")
    if column.dtype.kind in "mM" or numbers.isna().mean() > 0.5:
        is_span = column.dtype.kind == "m"
        moments = (
            column if is_span else pd.to_datetime(column, errors="coerce", utc=True, format="mixed")
        )
        numbers, unit = (moments - moments.min()).dt.total_seconds(), "s"
    if numbers.isna().any():
        row = int(numbers.isna().argmax())
        raise ValueError(
            f"column {column.name!r} has {column.iloc[row]!r} in data row {row + 1}, which is no "
            "time. Correct or remove the row."
        )
    unit = unit or _named_unit(str(column.name)) or _likely_unit(numbers)
    # The difference comes first, since floats cannot hold nanoseconds since 1970.
    return Clock((numbers - numbers.min()).to_numpy(float) * UNITS[unit or "s"], unit is not None)


def _named_unit(name: str) -> str | None:
    plain = re.sub(r"[\W_]|elapsed$", "", name.lower())
    for unit, names in _UNIT_NAMES.items():
        if plain not in ("ts", "times") and re.fullmatch(f"(?:{_STEM})?(?:in)?(?:{names})", plain):
            return unit
    return None


def _likely_unit(numbers: pd.Series) -> str | None:
    step = numbers.diff().abs().where(lambda steps: steps > 0).median()
    for unit, size in _EPOCH_SIZES.items():
        if numbers.min() >= size:
            return unit
    return None if step == 1 else "ms" if step > 1 else "s"


def on_a_grid(name: Any, times: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
    """(channels, time) values and their step, from `points` (rows, channels) at sorted `times`."""
    steps = np.diff(times)
    if (steps == 0).sum() > _MAX_REPEATS * len(times):
        raise ValueError(
            f"recording {name!r} repeats its time stamps. Give each channel its own column, and "
            "name the column that tells recordings apart (id_column, --id-column)."
        )
    if not steps.any():
        return points.T, np.nan
    # The mean undoes rounding, as in the steps 8, 8, 7, 8 ms of 128 Hz. Lost rows must not count.
    step = np.median(steps)
    for limit in (1.75, 1.5):
        step = steps[steps < limit * step].mean()
    count = round((times[-1] - times[0]) / step) + 1
    if count > _MAX_FILLING * len(times):
        raise ValueError(
            f"recording {name!r} is mostly pauses, the longest {steps.max() / step:,.0f} steps. "
            "Give each of its stretches its own id."
        )
    grid = np.linspace(times[0], times[-1], count)
    if count == len(times) and np.abs(times - grid).max() < step / 2:
        return points.T, grid[1] - grid[0]
    channels = [
        np.interp(grid, times[seen], channel[seen]) if seen.any() else np.full(count, np.nan)
        for channel, seen in zip(points.T, ~np.isnan(points.T), strict=True)
    ]
    return np.array(channels), grid[1] - grid[0]
