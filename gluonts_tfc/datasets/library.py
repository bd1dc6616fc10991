"""The default source: the training parts of M1 and M3, and synthetic series. It needs no files."""

from functools import lru_cache

from gluonts_tfc.copies import find_copies
from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.competition import competition_series
from gluonts_tfc.datasets.synthetic import synthetic_series
from gluonts_tfc.series.packed import PackedSeries, concatenate, pack_arrays

_PERIODS = {(12, "months"): "yearly", (3, "months"): "quarterly", (1, "months"): "monthly"}
_SYNTHETIC_POINTS, _MAX_SYNTHETIC_SERIES = 600_000, 3_000


def default_library(
    freq: str, seasons: tuple[int, int], exclude: PackedSeries | None = None
) -> PackedSeries:
    """The library for a frequency. A collection that holds a copy of `exclude` leaves whole."""
    period = _PERIODS.get(frequency.step(freq))
    collections = [_collection(name, period) for name in ("m1", "m3") if period]
    if exclude is not None:
        collections = [each for each in collections if not find_copies(each, exclude).any()]
    return concatenate([*collections, _synthetic(seasons)])


@lru_cache
def _collection(name: str, period: str) -> PackedSeries:
    series = competition_series(name, period)
    return pack_arrays((f"{name.upper()}/{label}", history) for label, history, _ in series)


@lru_cache(maxsize=4)
def _synthetic(seasons: tuple[int, int]) -> PackedSeries:
    season, longer = seasons
    length = max(40, min(15 * season, 5_760), min(3 * longer, 2_100))
    count = min(_MAX_SYNTHETIC_SERIES, _SYNTHETIC_POINTS // length)
    rows = synthetic_series(count, length, seasons)
    return pack_arrays((f"synthetic/{index}", row) for index, row in enumerate(rows))
