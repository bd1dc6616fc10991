"""What befalls real histories, done at random to a training window.

Each function changes `path` in place. Its first `cut` points are the history, and the rest are
the future, so the network learns both what to discount and what to follow.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from estimators.datsing.processes import log_uniform


def _age(cut: int, rng: Generator, longest: float = np.inf) -> int:
    """From 1 to `cut`, with each doubling as likely as the next."""
    return int(log_uniform(rng, 1, min(cut, longest) + 1))


def _factor(rng: Generator) -> float:
    kind = rng.random()
    return 0 if kind < 0.2 else rng.uniform(0.05, 0.8) if kind < 0.7 else log_uniform(rng, 1.3, 6)


def odd_last_point(path: np.ndarray, cut: int, rng: Generator) -> None:
    path[cut - 1] *= _factor(rng)


def outliers(path: np.ndarray, cut: int, rng: Generator) -> None:
    for _ in range(rng.integers(1, 4)):
        path[rng.integers(cut)] *= _factor(rng) ** rng.choice([1, 2])


def step(path: np.ndarray, cut: int, rng: Generator) -> None:
    path[cut - _age(cut, rng) :] *= log_uniform(rng, 1.15, 3) ** rng.choice([-1, 1])


def slump(path: np.ndarray, cut: int, rng: Generator) -> None:
    """Over by the cut: a stock-out that ends at once, or a slump that fades."""
    end = cut - _age(cut, rng, cut / 2)
    span = path[max(end - _age(end, rng, cut / 3), 0) : end]
    recovery = np.linspace(0, 1, len(span)) ** rng.uniform(1, 4) * (rng.random() < 0.6)
    span *= 1 + (_factor(rng) - 1) * (1 - recovery)


def episode(path: np.ndarray, cut: int, rng: Generator) -> None:
    """Under way at the cut, and over about as long again after it. Half have had precedents."""
    age, factor = _age(cut, rng, 2 + cut / 100), _factor(rng)
    spans = [(cut - age, age + int(age * rng.lognormal(0, 1.2)))]
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.5 and cut > 30 * age)):
        spans.append((int(rng.integers(cut - age)), 1 + int(2 * age * rng.lognormal(0, 0.7))))
    for start, length in spans:
        path[start : start + length] *= factor ** rng.uniform(0.7, 1.3)


def upside_down(path: np.ndarray, cut: int, rng: Generator) -> None:
    """Half an ensemble reads a series with negative values this way."""
    if (path[:cut] < 0).any():
        path *= -1


def launch(path: np.ndarray, cut: int, rng: Generator) -> None:
    path[: cut - max(_age(cut, rng), int(cut * rng.random() ** 2))] = 0


def death(path: np.ndarray, cut: int, rng: Generator) -> None:
    path[cut - min(_age(cut, rng, cut / 2) + 2, cut - 1) :] = 0


def running_total(path: np.ndarray, cut: int, rng: Generator) -> None:
    path[:] = np.nancumsum(np.abs(path))
    path += path[cut - 1] * rng.exponential() * (rng.random() < 0.5)


def shift(path: np.ndarray, cut: int, rng: Generator) -> None:
    """Across zero, upside down, or far above zero."""
    level = np.abs(np.nan_to_num(path[:cut])).mean()
    path *= rng.choice([1, 1, -1])
    path += level * (rng.normal() if rng.random() < 0.5 else log_uniform(rng, 0.5, 30))


def gaps(path: np.ndarray, cut: int, rng: Generator) -> None:
    if rng.random() < 0.5:
        path[:cut][rng.random(cut) < log_uniform(rng, 0.005, 0.5)] = np.nan
    for _ in range(rng.integers(3)):
        end = cut - _age(cut, rng)
        path[max(end - _age(cut, rng, cut / 3), 0) : end] = np.nan


def gap_at_the_end(path: np.ndarray, cut: int, rng: Generator) -> None:
    path[cut - _age(cut, rng, cut / 10) : cut] = np.nan


def zeros_for_gaps(path: np.ndarray, cut: int, rng: Generator) -> None:
    path[np.isnan(path)] = 0


Chances = dict[Callable[[np.ndarray, int, Generator], None], float]
FIRST_CHANCES: Chances = {
    zeros_for_gaps: 0.1,
    shift: 0.05,
    running_total: 0.02,
    step: 0.025,
    slump: 0.05,
    outliers: 0.03,
    odd_last_point: 0.02,
    launch: 0.025,
    death: 0.012,
    gaps: 0.1,
    gap_at_the_end: 0.015,
}
# With the first chances alone, a network takes any drop of two or three points for a lasting step.
LATER_CHANCES = FIRST_CHANCES | {
    step: 0.018,
    odd_last_point: 0.01,
    episode: 0.04,
    upside_down: 0.35,
}
