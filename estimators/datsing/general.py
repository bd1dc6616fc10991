"""What the `general` backbone trains on: real series at several frequencies, and generated ones."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from estimators.datsing import processes
from estimators.datsing.m4 import M4
from estimators.datsing.paths import Source
from estimators.datsing.processes import Process, Seasons
from estimators.datsing.real import RealSet
from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.synthetic import synthetic_series

# The share of the windows that real series have, by the seconds in a step; 0 is months and years.
_REAL_SHARES = {1_800: 0.07, 43_200: 0.17, 86_400: 0.17, 604_800: 0.07, 0: 0.05}
_COARSER = ("5min", "15min", "30min", "h", "3h", "D", "W")
_POOLED_WEIGHT, _MIN_POOLED_POINTS = 0.5, 50
_M4 = {"Hourly": "h", "Weekly": "W", "Monthly": "M", "Quarterly": "Q", "Yearly": "Y"}

_MADE_SHARE, _MADE_POINTS = 0.47, 100_000_000
_MADE_SEASONS = [  # the share of the made windows, the seasons, and the length of a series
    (0.25, (24, 168), 2_400),
    (0.14, (7, 365), 1_900),
    (0.10, (7, 365), 600),
    (0.16, (1, 52), 500),
    (0.03, (5, 261), 1_200),
    (0.04, (48, 336), 2_400),
    (0.03, (96, 672), 2_600),
    (0.07, (288, 2_016), 3_000),
    (0.01, (1_440, 10_080), 3_000),
    (0.03, (1, 1), 900),
    (0.02, (1, 1), 100),
    (0.01, (2, 1), 100),
    (0.015, (4, 28), 600),
    (0.015, (12, 84), 1_000),
    (0.02, (12, 1), 250),
    (0.01, (13, 52), 300),
    (0.02, (52, 1), 400),
    (0.01, (168, 1), 2_000),
    (0.01, (365, 1), 1_900),
    (0.01, (30, 365), 1_200),
]


def general_sources(corpus: dict[str, RealSet], m4: M4) -> list[Source]:
    sets = [(each.freq, each.training) for each in corpus.values()]
    sets += [(freq, list(m4(period))) for period, freq in _M4.items()]
    return [*_real(sets), *_made()]


def _real(sets: list[tuple[str, list[np.ndarray]]]) -> Iterator[Source]:
    """A set's share grows slowly with its size, so that no publisher rules a frequency."""
    groups = defaultdict(list)
    for own, original in sets:
        for weight, freq, series in _at_each_frequency(own, original):
            size, unit = frequency.step(freq)
            seconds = {"seconds": size, "business days": 86_400, "months": 0}[unit]
            group = min(each for each in _REAL_SHARES if each >= seconds)
            weight *= min(sum(map(len, series)), 500_000) ** 0.35
            groups[group].append(Source(weight, frequency.seasons(freq), series, True))
    for group, sources in groups.items():
        factor = _REAL_SHARES[group] / sum(each.share for each in sources)
        yield from (each._replace(share=each.share * factor) for each in sources)


def _at_each_frequency(
    freq: str, series: list[np.ndarray]
) -> Iterator[tuple[float, str, list[np.ndarray]]]:
    yield 1.0, freq, series
    size, unit = frequency.step(freq)
    if freq == "D":
        yield 0.07, "B", [each[np.arange(len(each)) % 7 < 5] for each in series]
    for coarser in _COARSER if unit == "seconds" else ():
        factor, rest = divmod(frequency.step(coarser)[0], size)
        if factor > 1 and not rest:
            long = (each for each in series if len(each) >= _MIN_POOLED_POINTS * factor)
            if pooled := [pooled_series(each, factor) for each in long]:
                yield _POOLED_WEIGHT * (0.25 if coarser == "3h" else 1), coarser, pooled


def pooled_series(series: np.ndarray, factor: int) -> np.ndarray:
    bins = series[len(series) % factor :].reshape(-1, factor)
    known = np.isfinite(bins).sum(1)
    return np.where(known > factor / 4, np.nansum(bins, 1) / known.clip(1), np.nan)


def process_shares(seasons: Seasons) -> dict[Process, float]:
    """The rest goes to `synthetic_series`."""
    sub_daily = seasons[0] >= 24 and seasons[1] > 1
    return {
        processes.walk: 0.06 if sub_daily else 0.1,
        processes.line: 0.03,
        processes.oscillation: 0.04,
        processes.counts: 0.07,
        processes.load: 0.25 if sub_daily else 0.12,
        processes.metric: 0.4 if seasons[0] > 200 and sub_daily else 0.06,
        processes.outbreaks: 0.18 if max(seasons) == 52 else 0.03,
    }


def _made() -> Iterator[Source]:
    mean_length = sum(share * length for share, _, length in _MADE_SEASONS)
    for seed, (share, seasons, length) in enumerate(_MADE_SEASONS):
        count = share * _MADE_POINTS / mean_length
        yield from made_sources(_MADE_SHARE * share, seasons, length, count, seed)


def made_sources(
    share: float, seasons: Seasons, length: int, count: float, seed: int
) -> Iterator[Source]:
    rng, shares = np.random.default_rng(seed), process_shares(seasons)
    for process, part in shares.items():
        series = [
            process(length, seasons, rng).astype(np.float32) for _ in range(int(part * count))
        ]
        yield Source(share * part, seasons, series)
    rest = 1 - sum(shares.values())
    seeds = rng.integers(2**31, size=int(rest * count / 50) + 1)
    batches = [synthetic_series(50, length, seasons, each).astype(np.float32) for each in seeds]
    yield Source(share * rest, seasons, [row for batch in batches for row in batch])
