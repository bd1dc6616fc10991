"""Generated series that `synthetic_series` lacks. Each function draws one of this `length`."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

Seasons = tuple[int, int]
Process = Callable[[int, Seasons, Generator], np.ndarray]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _fading(shocks: np.ndarray, span: float) -> np.ndarray:
    """An AR(1) path of the shocks' size that forgets within about `span` steps."""
    memory = np.exp(-1 / span)
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], shocks, zi=[memory * shocks[-1]])[0]


def _drifting(length: int, span: float, rng: Generator) -> np.ndarray:
    return _fading(rng.standard_normal(length), span)


def _shocks(length: int, rng: Generator) -> np.ndarray:
    """Normal or heavy-tailed, and at times in calm and restless spells."""
    shocks = rng.standard_normal(length)
    if rng.random() < 0.4:
        shocks *= np.exp(rng.standard_normal(length) * rng.uniform(0.1, 0.6))
    if rng.random() < 0.4:
        shocks *= np.exp(_drifting(length, log_uniform(rng, 5, 300), rng) * rng.uniform(0.1, 0.6))
    return shocks


def _season(length: int, cycle: int, rng: Generator) -> np.ndarray:
    """A shape of unit size, smooth or with edges, that repeats exactly."""
    if cycle == 1:
        return np.zeros(length)
    harmonics = np.arange(1, cycle // 2 + 1)
    spectrum = rng.standard_normal((len(harmonics), 2)) @ [1, 1j]
    shape = np.fft.irfft(np.append(0, spectrum * harmonics ** -rng.uniform(0.7, 2.5)), cycle)
    shape /= shape.std()
    if (kind := rng.random()) < 0.4:
        shape = np.tanh(4 * shape) if kind < 0.15 else np.maximum(shape, rng.uniform(-1, 0.5))
    return np.resize((shape - shape.mean()) / (shape.std() + 1e-9), length)


def _placed(path: np.ndarray, rng: Generator) -> np.ndarray:
    """Around zero, well above it, or read as a logarithm."""
    path, kind = path / (path.std() + 1e-9), rng.random()
    if kind < 0.3:
        return path + rng.normal()
    if kind < 0.65:
        return path - path.min() + log_uniform(rng, 0.1, 50)
    return np.exp((path - path.mean()).clip(-8, 8) * log_uniform(rng, 0.03, 0.8))


def walk(length: int, seasons: Seasons, rng: Generator) -> np.ndarray:
    """A random walk, at times with a drift or with momentum."""
    shocks = _shocks(length, rng)
    if rng.random() < 0.2:
        shocks += _drifting(length, log_uniform(rng, 2, 300), rng) * log_uniform(rng, 0.1, 3)
    drift = rng.normal() * log_uniform(rng, 0.02, 3) * (rng.random() < 0.2)
    return _placed((shocks + drift).cumsum(), rng)


def line(length: int, seasons: Seasons, rng: Generator) -> np.ndarray:
    """A straight line or a constant: exact, or under noise and a season."""
    path = np.arange(length) * rng.choice([1.0, 1.0, 1.0, -1.0, 0.0])
    size = log_uniform(rng, 0.1, length / 4)
    path += _shocks(length, rng) * size * (rng.random() < 0.7)
    path += (
        _season(length, seasons[0], rng) * size * log_uniform(rng, 0.5, 10) * (rng.random() < 0.4)
    )
    above_zero = log_uniform(rng, 0.003, 10) * length - path.min()
    return path + (above_zero if rng.random() < 0.8 else rng.normal() * length)


def oscillation(length: int, seasons: Seasons, rng: Generator) -> np.ndarray:
    """A cycle that the calendar does not know: exact, or ringing like an AR(2) process."""
    period = log_uniform(rng, 2, max(min(length / 5, 150), 3))
    if rng.random() < 0.5:
        path = _season(length, round(period), rng)
    else:
        radius = np.exp(-1 / (period * log_uniform(rng, 0.2, 20)))
        ringing = [1, -2 * radius * np.cos(2 * np.pi / period), radius**2]
        path = lfilter([1], ringing, _shocks(length + 200, rng))[200:]
    noise = _fading(_shocks(length, rng), log_uniform(rng, 0.1, 30)) * log_uniform(rng, 0.01, 1)
    return _placed(path / (path.std() + 1e-9) + noise * (rng.random() < 0.85), rng)


def counts(length: int, seasons: Seasons, rng: Generator) -> np.ndarray:
    """Sales of an item that sells rarely or often, at a steady or a moving rate."""
    rate = np.zeros(length)
    if rng.random() < 0.65:
        rate += _drifting(length, log_uniform(rng, 5, 2_000), rng) * log_uniform(rng, 0.05, 0.8)
        rate += _season(length, seasons[0], rng) * log_uniform(rng, 0.05, 1.2)
        rate += _season(length, seasons[1], rng) * log_uniform(rng, 0.01, 0.5)
    rate = np.exp(rate) * log_uniform(rng, 0.02, 50)
    if rng.random() < 0.6:
        shape = log_uniform(rng, 0.5, 30)
        rate *= rng.gamma(shape, 1 / shape, length)
    if seasons[0] > 2 and rng.random() < 0.25:  # closed at some point of the season
        rate *= _season(length, seasons[0], rng) > rng.uniform(-1.5, -0.5)
    return rng.poisson(rate).astype(float)


def load(length: int, seasons: Seasons, rng: Generator) -> np.ndarray:
    """A sensor's reading: seasons that swell and fade, over noise at several time scales."""
    season, longer = seasons
    day = max(season, 4)
    swell = _drifting(length, day * log_uniform(rng, 0.5, 40), rng) * log_uniform(rng, 0.05, 0.7)
    shape = _season(length, season, rng)
    path = (shape - shape.min() * rng.random()) * np.exp(swell) * log_uniform(rng, 0.3, 6)
    other = _drifting(length, day * log_uniform(rng, 2, 60), rng) * log_uniform(rng, 0.05, 1)
    path += _season(length, season, rng) * other
    path += _season(length, longer, rng) * log_uniform(rng, 0.1, 3) * (rng.random() < 0.4)
    unrest = np.exp(shape * rng.normal(0.15, 0.25))
    for low, high in ((0.02, 0.2), (0.2, 2), (2, 60)):
        noise = _fading(_shocks(length, rng), day * log_uniform(rng, low, high))
        path += noise * log_uniform(rng, 0.15, 1.5) * (unrest if high < 60 else 1)
    if rng.random() < 0.3:
        path += _regimes(length, day * log_uniform(rng, 1, 40), rng) * log_uniform(rng, 0.5, 4)
    return _placed(path, rng)


def _regimes(length: int, span: float, rng: Generator) -> np.ndarray:
    """Spells of about `span` steps, at a few levels that recur or at ever new ones."""
    spell = (rng.random(length) < 1 / span).cumsum()
    levels = rng.standard_normal(rng.choice([2, 3, 100]))
    return rng.choice(levels, spell[-1] + 1)[spell]


def metric(length: int, seasons: Seasons, rng: Generator) -> np.ndarray:
    """A machine's metric: a flat level with scheduled jobs, bursts and changes of regime."""
    season = seasons[0]
    noise = _fading(_shocks(length, rng), log_uniform(rng, 0.1, 3))
    path = np.exp(noise * log_uniform(rng, 0.01, 1))
    size = path.std()
    for _ in range(rng.integers(3)):
        period = rng.choice([season, max(season // 24, 2), rng.integers(2, 40)])
        job = (np.arange(length) + rng.integers(period)) % period < log_uniform(
            rng, 0.7, period / 4 + 1
        )
        path += job * size * log_uniform(rng, 1, 30) * np.exp(noise * rng.uniform(0, 0.3))
    if rng.random() < 0.6:
        bursts = (rng.random(length) < log_uniform(rng, 0.001, 0.1)) * rng.lognormal(0, 1, length)
        path += lfilter(
            [size * log_uniform(rng, 2, 50)], [1, -rng.choice([0, 0, 0.5, 0.9])], bursts
        )
    if rng.random() < 0.5:
        regimes = _regimes(length, log_uniform(rng, 10, length), rng)
        path *= np.exp(regimes * min(size * log_uniform(rng, 1, 20), 1.5))
    slow = (
        _season(length, season, rng) * rng.random()
        + _drifting(length, length / 8, rng) * rng.random()
    )
    path *= np.exp(slow * min(size, 0.5) * (rng.random() < 0.5))
    return (path / size * log_uniform(rng, 0.5, 5)).round() if rng.random() < 0.25 else path


def outbreaks(length: int, seasons: Seasons, rng: Generator) -> np.ndarray:
    """A wave in each long cycle, whose time, height and width vary, as an epidemic's do."""
    year, time = max(*seasons, 8), np.arange(length)
    height, width = log_uniform(rng, 0.5, 30), year * rng.uniform(0.03, 0.12)
    jitter, variety = year * rng.uniform(0.005, 0.09), rng.uniform(0.1, 0.7)
    first = rng.uniform(-year, 0)
    path = np.exp(np.cos(2 * np.pi * (time - first) / year) * rng.uniform(0, 0.8))
    for peak in np.arange(first, length + year, year):
        distance = (time - peak - jitter * rng.normal()) / (width * rng.lognormal(0, 0.25))
        distance *= np.where(distance > 0, rng.uniform(0.6, 1.1), 1)
        path += height * rng.lognormal(0, variety) / np.cosh(distance.clip(-30, 30)) ** 2
    slow = _drifting(length, year * log_uniform(rng, 0.05, 3), rng) * log_uniform(rng, 0.03, 0.4)
    path *= np.exp(slow + _shocks(length, rng) * log_uniform(rng, 0.02, 0.2))
    if seasons[0] < year:
        path *= np.exp(_season(length, seasons[0], rng) * log_uniform(rng, 0.01, 0.4))
    return (
        rng.poisson(path * log_uniform(rng, 1, 300)).astype(float) if rng.random() < 0.5 else path
    )
