"""What a series has besides its values: an id, dates and covariates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

_KNOWN = ("feat_dynamic_real", "feat_dynamic_cat")
_PAST = ("past_feat_dynamic_real", "past_feat_dynamic_cat")
_MAX_CATEGORIES = 60
_STATIC = ("feat_static_cat", "feat_static_real")
_LIKE = "like"  # a field of an entry, or a static column of a table


@dataclass(frozen=True, slots=True)
class Details:
    """Covariates go by name, begin with the target, and have NaN where a value is missing."""

    item_id: Any  # or the series' position, where it has none
    start: pd.Period | None = None
    dated: bool = False  # False where `start` is only a stand-in
    known: Mapping[str, np.ndarray] = field(default_factory=dict)  # (time,) known ahead
    past: Mapping[str, np.ndarray] = field(default_factory=dict)  # (time,) known up to now
    static: Mapping[str, str] = field(default_factory=dict)  # its group in each grouping
    like: tuple[str, ...] = ()  # the ids of older series that a new one is said to resemble


def is_dated(entry: Any) -> bool:
    if not (isinstance(entry, Mapping) and isinstance(entry.get("start"), pd.Period)):
        return False
    return not isinstance(entry.get("info"), Mapping) or bool(entry["info"].get("dated", True))


def read_details(entry: Mapping[str, Any], item_id: Any) -> Details:
    """`load_dataset` puts the covariates' names, and whether the dates are real, in `info`."""
    info = entry["info"] if isinstance(entry.get("info"), Mapping) else {}
    names, start = info.get("covariates", {}), entry.get("start")
    start = start if isinstance(start, pd.Period) else None
    static = names.get("static") or {
        f"{key}[{index}]": str(label)
        for key in _STATIC
        for index, label in enumerate(np.ravel(entry[key]) if key in entry else ())
    }
    known = _rows(entry, _KNOWN, names.get("known", []))
    past = _rows(entry, _PAST, names.get("past", []))
    like = entry.get(_LIKE, static.get(_LIKE))
    like = () if like is None else tuple(filter(None, map(str, np.ravel(np.array(like, object)))))
    static = {name: label for name, label in static.items() if name != _LIKE}
    return Details(item_id, start, is_dated(entry), known, past, static, like)


def _rows(
    entry: Mapping[str, Any], keys: tuple[str, ...], names: list[str]
) -> dict[str, np.ndarray]:
    rows: dict[str, np.ndarray] = {}
    for key in (key for key in keys if entry.get(key) is not None):
        try:
            table = np.array(entry[key], np.float64, ndmin=2)
            _features, _time = table.shape
        except (TypeError, ValueError):
            raise ValueError(f"has a bad {key}. Give it numbers as (features, time).") from None
        if np.isinf(table).any():
            raise ValueError(f"has an infinity in {key}. Replace it, with NaN for a gap.")
        for index, row in enumerate(table if table.size else ()):
            rows |= (
                _categories(f"{key}[{index}]", row)
                if key.endswith("_cat")
                else {f"{key}[{index}]": row}
            )
    return dict(zip(names, rows.values(), strict=True)) if len(names) == len(rows) else rows


def _categories(name: str, row: np.ndarray) -> dict[str, np.ndarray]:
    """A flag for each category of a row of codes. Very many codes are read as a number."""
    codes = np.unique(row[np.isfinite(row)])
    if len(codes) > _MAX_CATEGORIES:
        return {name: row}
    return {f"{name}={code:g}": np.where(np.isnan(row), np.nan, row == code) for code in codes}
