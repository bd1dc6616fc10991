"""What each bundled backbone trains on: M4's training files, and series made from seeds."""

from collections.abc import Callable
from typing import NamedTuple

from estimators.datsing.makers import (
    Maker,
    adjusted_quarters,
    mirrored,
    pieces,
    pooled,
    products,
    smoothed_quarters,
    stretched,
    synthetic,
    unchanged,
    varied,
)
from gluonts_tfc.series import PackedSeries

M4 = Callable[[str], PackedSeries]  # the training series of a period
YEARLY, QUARTERLY, MONTHLY = (1, 1), (4, 1), (12, 1)
WEEKLY, DAILY, HOURLY = (1, 52), (7, 365), (24, 168)


class Part(NamedTuple):
    share: float  # of the windows
    seasons: tuple[int, int]
    half_life: int  # see `Windows.draw_in`
    series: PackedSeries | Maker


def yearly(m4: M4) -> list[Part]:
    real = m4("Yearly")
    return [
        Part(0.6, YEARLY, 10, real),
        Part(0.15, YEARLY, 10, unchanged(pooled(pieces(m4("Quarterly"), 160), 4))),
        Part(0.1, YEARLY, 12, synthetic(40, YEARLY, pieces(real, 40))),
        Part(0.15, YEARLY, 16, synthetic(40, YEARLY)),
    ]


def quarterly(m4: M4) -> list[Part]:
    real = m4("Quarterly")
    return [
        Part(0.6, QUARTERLY, 40, real),
        Part(0.1, QUARTERLY, 40, products(pieces(real, 80))),
        Part(0.18, QUARTERLY, 40, synthetic(80, QUARTERLY, smoothed_quarters(real, 80))),
        Part(0.12, QUARTERLY, 40, synthetic(80, QUARTERLY)),
    ]


def monthly(m4: M4) -> list[Part]:
    real, quarters = m4("Monthly"), m4("Quarterly")
    calendar_trends = stretched(smoothed_quarters(quarters, 61), 3)
    return [
        Part(0.11, MONTHLY, 80, real),
        Part(0.09, MONTHLY, 80, products(pieces(real, 180))),
        Part(0.05, MONTHLY, 80, synthetic(180, MONTHLY, pieces(real, 180))),
        Part(0.22, MONTHLY, 80, synthetic(180, MONTHLY, calendar_trends)),
        Part(0.13, MONTHLY, 80, synthetic(180, MONTHLY, adjusted_quarters(quarters, 180))),
        Part(0.25, MONTHLY, 80, synthetic(180, MONTHLY)),
        Part(0.15, QUARTERLY, 40, quarters),
    ]


def general(m4: M4) -> list[Part]:
    hourly, weekly = m4("Hourly"), m4("Weekly")
    parts = [
        Part(0.03, HOURLY, 1_000, hourly),
        Part(0.04, HOURLY, 500, products(pieces(hourly, 696))),
        Part(0.02, HOURLY, 500, products(mirrored(pieces(hourly, 696)))),
        Part(0.01, DAILY, 30, varied(pooled(pieces(hourly, 960), 24))),
        Part(0.005, WEEKLY, 1_000, weekly),
        Part(0.03, WEEKLY, 400, products(pieces(weekly, 400))),
        Part(0.04, QUARTERLY, 40, m4("Quarterly")),
        Part(0.02, YEARLY, 10, m4("Yearly")),
    ]
    for share, seasons, length in [
        (0.14, HOURLY, 900),
        (0.08, DAILY, 1_300),
        (0.17, DAILY, 300),
        (0.175, WEEKLY, 300),
        (0.05, (5, 261), 400),
        (0.04, (48, 336), 1_100),
        (0.03, (96, 672), 1_600),
        (0.01, (288, 2_016), 1_500),
        (0.02, (1, 1), 200),
        (0.02, (2, 1), 100),
        (0.02, (4, 28), 200),
        (0.02, (12, 84), 350),
        (0.015, (13, 1), 150),
        (0.015, (52, 1), 300),
    ]:
        over_real_trends = synthetic(length, seasons, pieces(weekly, length))
        parts.append(Part(0.8 * share, seasons, length, synthetic(length, seasons)))
        parts.append(Part(0.2 * share, seasons, length, over_real_trends))
    return parts


CORPORA = {"yearly": yearly, "quarterly": quarterly, "monthly": monthly, "general": general}
