"""Seeded synthetic series with the behaviour that real ones have, at any frequency.

A series is a trend, up to two drifting seasons and autocorrelated noise, with occasional breaks,
bursts and outliers. Their sum is read as a logarithm, as it is, or as the rate of counts.
"""

import numpy as np
from scipy.signal import lfilter


def synthetic_series(
    count: int,
    length: int,
    seasons: tuple[int, int],
    seed: int = 0,
    trends: np.ndarray | None = None,
) -> np.ndarray:
    """Generate (count, length) values, with NaN for gaps.

    Parameters
    ----------
    seasons
        The season and the longer cycle, as `gluonts_tfc.frequency.seasons` gives them.
    trends
        Optional (count, length) logarithms of real series, to stand in for generated trends.
    """
    draw = _Draws(seed, count, length)
    if trends is None:
        noise_size = draw.log_uniform(0.008, 0.4)
        trends = _trend(draw, noise_size, steps_a_year=max(seasons))
    else:
        changes = np.nanmean(np.abs(np.diff(trends)), axis=1, keepdims=True)
        noise_size = ((changes + 1e-3) * draw.log_uniform(0.2, 12)).clip(max=0.4)
        trends = trends - np.nanmean(trends, axis=1, keepdims=True)

    season, longer = seasons
    ratio, ceiling = (8, 0.7) if season < 24 else (30, 1.2)
    strength = (noise_size * draw.log_uniform(0.4, ratio)).clip(max=ceiling)
    signal = _season(draw, season) * strength * draw.chance(0.75 if season < 24 else 0.92)
    if 1 < season < longer <= 7 * season:
        signal = _with_weekends(draw, signal, strength, season, longer)
    else:
        strength = (noise_size * draw.log_uniform(0.5, 6)).clip(max=0.5)
        signal = signal + _season(draw, longer) * strength * draw.chance(0.55)
        signal = signal + _feasts(draw, longer) * noise_size * draw.chance(0.25)
    # A few series are almost free of noise, such as tides and simulations.
    calm = np.where(draw.chance(0.02 if season < 24 else 0.08), draw.log_uniform(0.005, 0.3), 1)
    noise = (_noise(draw, season) + _swings(draw, season)) * noise_size * calm
    breaks = _breaks(draw, noise_size + 0.3 * signal.std(1, keepdims=True), max(season, 4))
    return _observe(draw, (trends + breaks) * calm, signal, noise)


class _Draws:
    """Random settings as (count, 1) columns, and random paths as (count, length)."""

    def __init__(self, seed: int, count: int, length: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.column = (count, 1)
        self.shape = (count, length)
        self.time = np.arange(length)

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, self.column)

    def log_uniform(self, low: float, high: float) -> np.ndarray:
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def normal(self) -> np.ndarray:
        return self.rng.standard_normal(self.column)

    def chance(self, probability: float) -> np.ndarray:
        return self.uniform(0, 1) < probability

    def events(self, rate: np.ndarray | float) -> np.ndarray:
        return self.rng.random(self.shape) < rate

    def shocks(self) -> np.ndarray:
        return self.rng.standard_normal(self.shape)

    def smooth(self, span: int) -> np.ndarray:
        """Paths of about unit size that forget within about `span` steps."""
        knots = self.rng.standard_normal((self.shape[0], self.shape[1] // span + 2))
        index, share = np.divmod(self.time, span)
        share = (1 - np.cos(np.pi * share / span)) / 2
        return knots[:, index] * (1 - share) + knots[:, index + 1] * share

    def remember(self, shocks: np.ndarray, memories: tuple[float, ...]) -> np.ndarray:
        """An AR(1) filter over each row, with one of `memories` as its coefficient."""
        choice = self.rng.integers(len(memories), size=len(shocks))
        for index, memory in enumerate(memories):
            shocks[choice == index] = lfilter([1.0], [1.0, -memory], shocks[choice == index])
        return shocks


def _trend(draw: _Draws, noise_size: np.ndarray, steps_a_year: int) -> np.ndarray:
    pace = steps_a_year**-0.5
    wander = (noise_size * draw.log_uniform(0.1 * pace, 2.5)).clip(max=0.25 * pace**0.5)
    level = draw.remember(draw.shocks() * wander, (0.9, 0.97, 0.995, 1.0, 1.0, 1.0))
    turns = wander * draw.log_uniform(0.02, 0.5) * pace * draw.chance(0.5)
    slope = draw.remember(draw.shocks() * turns, (0.6, 0.85, 0.95))
    drift = (0.025 + 0.05 * draw.normal()) * pace**2 * draw.chance(0.7)
    # Growth that levels off, as a new product's does, or a decline.
    rise = np.tanh((draw.time / len(draw.time) - draw.uniform(-0.2, 1)) * draw.log_uniform(1, 12))
    trend = level + (slope + drift).cumsum(1) + rise * (draw.normal() + 0.5) * draw.chance(0.1) / 2
    trend -= trend.mean(1, keepdims=True)
    return trend / (np.abs(trend).max(1, keepdims=True) / 3).clip(min=1)


def _season(draw: _Draws, cycle: int) -> np.ndarray:
    """A season of about unit size whose shape and strength drift, and at times change for good."""
    count, length = draw.shape
    if cycle == 1:
        return np.zeros(draw.shape)
    cycles = length // cycle + 2
    decay = (
        np.arange(1, cycle // 2 + 1) ** -draw.uniform(0.0 if cycle <= 12 else 0.6, 2.2)[..., None]
    )

    def shapes(number: int) -> np.ndarray:
        parts = draw.rng.standard_normal((2, count, number, cycle // 2))
        spectrum = np.pad((parts[0] + 1j * parts[1]) * decay, [(0, 0), (0, 0), (1, 0)])
        curves = np.fft.irfft(spectrum, cycle)
        return curves / curves.std((1, 2), keepdims=True)

    peaks = draw.rng.standard_normal((count, 1, cycle)) * 3 * draw.chance(0.3)[..., None]
    shape = shapes(1) + peaks * (draw.rng.random(peaks.shape) < min(0.25, 2 / cycle))
    drift = draw.log_uniform(0.02, 0.3) * min(1.0, (12 / cycles) ** 0.5)
    sudden = draw.rng.random((count, cycles)) < 0.08 * draw.chance(0.15)
    steady = draw.chance(0.15)[..., None]  # the shape changes in the same way in each cycle
    changes = np.where(steady, shapes(1) / cycles**0.5, shapes(cycles))
    curves = shape + (changes * (drift + 0.8 * sudden)[..., None]).cumsum(1)
    curves /= curves.std(2, keepdims=True) * 0.7 + 0.3
    phase = draw.rng.integers(cycle, size=draw.column)
    season = np.take_along_axis(curves.reshape(count, -1), draw.time + phase, 1)
    swell = draw.shocks().cumsum(1) * draw.log_uniform(0.03, 0.4) / length**0.5
    gusts = draw.smooth(cycle) * draw.log_uniform(0.03, 0.3) * draw.chance(0.4)
    return season * np.exp(swell + gusts)


def _feasts(draw: _Draws, year: int) -> np.ndarray:
    """A few peaks and dips that return each year, give or take a step."""
    feasts = np.zeros(draw.shape)
    for _ in range(3 if year > 1 else 0):
        distance = (draw.time - draw.uniform(0, year)) % (year + draw.uniform(0, 0.25)) - year / 2
        width = draw.log_uniform(0.4, max(year / 40, 0.5))
        feasts += 5 * draw.normal() * np.exp(-np.abs(distance) / width)
    return feasts


def _with_weekends(
    draw: _Draws, signal: np.ndarray, strength: np.ndarray, day: int, week: int
) -> np.ndarray:
    """Give weekends and a few holidays another level, and a weaker, different daily shape."""
    # A day begins near the daily shape's low, so that its kind changes while little happens.
    low = signal[:, :day].argmin(1)[:, None] + (draw.normal() * day / 12).astype(int)
    date = (draw.time - low) // day + 2
    weekday = (date + draw.rng.integers(7, size=draw.column)) % 7
    holidays = draw.rng.random((len(date), date.max() + 1)) < 0.03 * draw.chance(0.5)
    sunday = (weekday == 0) | np.take_along_axis(holidays, date, 1)
    rest = np.maximum(sunday, (weekday == 6) * draw.uniform(0.3, 1.5).clip(max=1))
    height = signal - np.quantile(signal, 0.1, axis=1, keepdims=True)
    other = strength * (0.6 * _season(draw, day) + 0.5 * draw.normal())
    change = other * draw.uniform(0, 1) - height * draw.uniform(-0.2, 0.9)
    signal = signal + rest * change * draw.log_uniform(0.2, 1.3) * draw.chance(0.7)
    return signal + _season(draw, week) * strength * draw.log_uniform(0.01, 0.3)


def _noise(draw: _Draws, season: int) -> np.ndarray:
    shocks = draw.shocks() * np.exp(draw.shocks() * draw.uniform(0, 0.5))
    shocks *= np.exp(draw.remember(draw.shocks(), (0.9, 0.98)) * draw.log_uniform(0.005, 0.1))
    memories = (0.0, 0.0, 0.0, 0.2, 0.4, 0.7) if season < 24 else (0.0, 0.5, 0.8, 0.9, 0.95, 0.98)
    noise = draw.remember(shocks, memories)
    outliers = draw.events(draw.log_uniform(0.003, 0.04) * draw.chance(0.3))
    # Some outliers fade slowly, as after news or a promotion.
    outliers = draw.remember(outliers * (draw.shocks() * 4 + 2), (0.0, 0.0, 0.0, 0.5, 0.8))
    # Some points of the season are harder to foresee than others.
    unrest = np.exp(_season(draw, season) * draw.uniform(0, 0.5) * draw.chance(0.35))
    return noise / noise.std(1, keepdims=True) * unrest + outliers


def _swings(draw: _Draws, season: int) -> np.ndarray:
    """Slow noise, such as weather; and cycles off the calendar, such as the economy's."""
    weather = draw.smooth(max(season, 3)) + draw.smooth(max(3 * season, 8)) * draw.uniform(0, 2)
    turn = 2 * np.pi / (draw.log_uniform(2.5, 60) * max(season / 12, 1) ** 0.5)
    phase = (turn * (1 + draw.shocks() * draw.log_uniform(0.02, 1))).cumsum(1)
    cycle = np.sin(phase + draw.uniform(0, 2 * np.pi)) * draw.log_uniform(0.5, 4)
    weather *= draw.log_uniform(0.2, 2) * draw.chance(0.15 if season < 24 else 0.4)
    return weather + cycle * draw.chance(0.08)


def _breaks(draw: _Draws, size: np.ndarray, season: int) -> np.ndarray:
    """Lasting changes of level and of slope."""
    rate = min(1 / (8 * season), 3 / len(draw.time))
    steps = draw.events(rate * draw.chance(0.25)) * draw.shocks() * 4
    kinks = draw.events(rate * draw.chance(0.2)) * draw.shocks() * 1.5 / season
    path = size * (steps + draw.remember(kinks, (1 - 0.2 / season,))).cumsum(1)
    return 2 * np.tanh(path / 2)


def _observe(draw: _Draws, trend: np.ndarray, season: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Turn the parts, all on a logarithmic scale, into one of several kinds of data."""
    total = trend + season + noise
    level = np.exp(trend)
    kind = draw.uniform(0, 1)
    values = np.where(kind < 0.5, np.exp(total), 1 + total)
    additive = level + (season + noise) * np.nanmin(level, 1, keepdims=True)
    values = np.where((kind >= 0.5) & (kind < 0.66), additive, values)
    # Series that cross zero, such as profits; and series that rest on it, such as sunshine.
    around_zero = total + np.nanstd(total, 1, keepdims=True) * draw.normal()
    values = np.where(kind >= 0.78, around_zero, values)
    values = np.where(kind >= 0.84, values.clip(min=0), values)

    counted = kind[:, 0] >= 0.86
    rate = np.exp(np.nan_to_num(0.6 * trend + season + 0.5 * noise)) * draw.log_uniform(0.05, 30)
    counts = draw.rng.poisson(rate[counted].clip(max=1e6)).astype(float)
    lumpy = draw.chance(0.4)[counted] & (counts.mean(1, keepdims=True) < 2)
    sizes = np.ceil(draw.rng.gamma(2.0, draw.log_uniform(0.5, 10)[counted], counts.shape))
    values[counted] = np.where(lumpy, counts * sizes, counts)

    # Some change only now and then, as prices do; some are rounded.
    grain = np.nanstd(values, 1, keepdims=True) * draw.log_uniform(0.02, 0.5) + 1e-9
    changed = np.maximum.accumulate(draw.events(draw.log_uniform(0.03, 0.5)) * draw.time, 1)
    values = np.where(draw.chance(0.015), np.take_along_axis(values, changed, 1), values)
    values = np.where(draw.chance(0.06) & (kind < 0.86), (values / grain).round() * grain, values)
    values = np.where(draw.chance(0.004), values[:, -1:], values)
    missing = draw.events(draw.log_uniform(0.02, 0.4) * draw.chance(0.05))
    start = draw.uniform(0, len(draw.time))
    missing |= (abs(draw.time - start) < draw.uniform(0, 0.08) * len(draw.time)) & draw.chance(0.04)
    missing[:, -1] = False
    return np.where(missing | np.isnan(total), np.nan, values)
