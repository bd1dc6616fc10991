"""What the `coarse` backbone trains on: yearly, quarterly and monthly series, real and made."""

from collections.abc import Iterator

import numpy as np

from estimators.datsing.general import made_sources, pooled_series
from estimators.datsing.m4 import M4
from estimators.datsing.makers import (
    Maker,
    adjusted_quarters,
    make,
    pieces,
    pooled,
    products,
    smoothed_quarters,
    stretched,
    synthetic,
    unchanged,
)
from estimators.datsing.paths import Source
from estimators.datsing.processes import Seasons
from estimators.datsing.real import RealSet
from gluonts_tfc.series import PackedSeries

YEARLY, QUARTERLY, MONTHLY = (1, 1), (4, 1), (12, 1)
_SERIES_A_SHARE = 500_000  # series made for a share of 1


def coarse_sources(corpus: dict[str, RealSet], m4: M4) -> list[Source]:
    years, quarters, months = (m4(period) for period in ("Yearly", "Quarterly", "Monthly"))
    calendar_trends = stretched(smoothed_quarters(quarters, 61), 3)
    from_m4: list[tuple[float, Seasons, PackedSeries | Maker]] = [
        (0.15, YEARLY, years),
        (0.03, YEARLY, unchanged(pooled(pieces(quarters, 160), 4))),
        (0.02, YEARLY, synthetic(40, YEARLY, pieces(years, 40))),
        (0.17, QUARTERLY, quarters),
        (0.025, QUARTERLY, products(pieces(quarters, 80))),
        (0.04, QUARTERLY, synthetic(80, QUARTERLY, smoothed_quarters(quarters, 80))),
        (0.07, MONTHLY, months),
        (0.035, MONTHLY, products(pieces(months, 180))),
        (0.02, MONTHLY, synthetic(180, MONTHLY, pieces(months, 180))),
        (0.075, MONTHLY, synthetic(180, MONTHLY, calendar_trends)),
        (0.045, MONTHLY, synthetic(180, MONTHLY, adjusted_quarters(quarters, 180))),
    ]
    sources = []
    for seed, (share, seasons, each) in enumerate(from_m4):
        series = make(each, int(share * _SERIES_A_SHARE), seed) if callable(each) else list(each)
        sources.append(Source(share, seasons, series))

    real = {
        freq: [each.training for each in corpus.values() if each.freq == freq]
        for freq in ("YS", "QS", "MS")
    }
    summed = [[pooled_series(each, 3) for each in series] for series in real["MS"]]
    sources += _by_size(0.015, YEARLY, real["YS"])
    sources += _by_size(0.025, QUARTERLY, real["QS"] + summed)
    sources += _by_size(0.11, MONTHLY, real["MS"])
    for share, seasons, length in [(0.03, YEARLY, 40), (0.04, QUARTERLY, 80), (0.1, MONTHLY, 180)]:
        sources += made_sources(share, seasons, length, share * _SERIES_A_SHARE / 2, length)
    return sources


def _by_size(share: float, seasons: Seasons, sets: list[list[np.ndarray]]) -> Iterator[Source]:
    sets = [[each for each in series if len(each) > 1] for series in sets]
    weights = np.sqrt([len(each) for each in sets])
    for weight, series in zip(weights / weights.sum(), sets, strict=True):
        yield Source(share * weight, seasons, series, mixable=True)
