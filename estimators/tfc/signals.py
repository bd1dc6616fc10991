"""Seeded synthetic signals, with the shapes that sensors, outlines and spectra have."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d


def synthetic_signal(rng: Generator, length: int) -> np.ndarray:
    """One to three components, added or multiplied, as an imperfect sensor would record them."""
    signal = _component(rng, length)
    for _ in range(rng.integers(3)):
        other = _component(rng, length)
        if rng.random() < 0.25:
            signal = signal * np.exp(rng.uniform(0.2, 1) * other.clip(-3, 3))
        else:
            signal = signal + log_uniform(rng, 0.05, 1) * other
    signal = standardised(signal)
    if rng.random() < 0.25:  # saturation, or a floor
        signal = standardised(np.tanh(rng.uniform(0.5, 2) * signal + rng.normal()))
    if rng.random() < 0.6:
        signal = signal + log_uniform(rng, 0.003, 0.4) * rng.normal(size=length)
    if rng.random() < 0.1:
        signal = np.round(signal / log_uniform(rng, 0.02, 0.5))
    return standardised(signal)


def standardised(signal: np.ndarray) -> np.ndarray:
    return (signal - signal.mean()) / (signal.std() + 1e-9)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _component(rng: Generator, length: int) -> np.ndarray:
    return standardised(_COMPONENTS[rng.integers(len(_COMPONENTS))](rng, length))


def _smooth_noise(rng: Generator, length: int, width: float) -> np.ndarray:
    return standardised(gaussian_filter1d(rng.normal(size=length), width, mode="wrap"))


def _coloured_noise(rng: Generator, length: int) -> np.ndarray:
    """A power law with up to two resonances, like EEG or vibration."""
    log_frequency = np.log(np.arange(1, length + 2))
    log_gain = -rng.uniform(0, 2) * log_frequency
    for _ in range(rng.integers(3)):
        distance = (log_frequency - rng.uniform(2, log_frequency[-1])) / rng.uniform(0.05, 0.5)
        log_gain += rng.uniform(1, 4) * np.exp(-(distance**2))
    return np.fft.irfft(np.fft.rfft(rng.normal(size=2 * length)) * np.exp(log_gain))[:length]


def _curve(rng: Generator, length: int) -> np.ndarray:
    """A smooth movement or an outline, which may have corners."""
    curve = _smooth_noise(rng, length, log_uniform(rng, 2, length / 10))
    return rng.choice([-1, 1]) * np.abs(curve + rng.normal()) if rng.random() < 0.4 else curve


def _peaks(rng: Generator, length: int) -> np.ndarray:
    """Skewed peaks of several widths, like a spectrogram's lines or the waves of a heartbeat."""
    count = rng.integers(2, 12)
    distance = np.linspace(0, 1, length) - rng.random((count, 1))
    widths = log_uniform(rng, 0.006, 0.06) * rng.lognormal(0, 0.5, (2, count, 1))
    squares = (distance / np.where(distance < 0, *widths)) ** 2
    shapes = np.exp(-squares) if rng.random() < 0.5 else 1 / (1 + squares)
    return rng.normal(rng.choice([0, 1.5]), 1, count) @ shapes


def _states(rng: Generator, length: int) -> np.ndarray:
    """Levels that last a while, like an appliance's, or straight lines between them."""
    stretch = np.cumsum(rng.random(length) < log_uniform(rng, 0.015, 0.15))
    levels = rng.normal(size=length + 1)
    if rng.random() < 0.5:
        levels = np.arange(length + 1) % 2 * (1 + rng.uniform(0, 0.5) * levels)
    steps = gaussian_filter1d(levels[stretch], log_uniform(rng, 0.1, 3))
    return np.cumsum(steps - steps.mean()) if rng.random() < 0.3 else steps


def _waveform(rng: Generator) -> np.ndarray:
    kind = rng.integers(4)
    if kind == 3:
        harmonics = np.arange(1, rng.integers(2, 7))[:, None]
        phases = harmonics * np.linspace(0, 2 * np.pi, 128) + rng.uniform(0, 7, harmonics.shape)
        return (rng.normal(size=harmonics.shape) / harmonics * np.sin(phases)).sum(0)
    return (_curve, _peaks, _states)[kind](rng, 128)


def _cycles(rng: Generator, length: int) -> np.ndarray:
    """One waveform again and again, at a pace that drifts, like steps or a pulse."""
    drift = log_uniform(rng, 0.01, 0.4) * _smooth_noise(rng, length, log_uniform(rng, 5, 40))
    phase = rng.random() + np.cumsum(np.exp(drift)) / log_uniform(rng, 5, length / 2)
    return np.interp(phase % 1, np.linspace(0, 1, 128), _waveform(rng))


def _events(rng: Generator, length: int) -> np.ndarray:
    """One short shape, or a ringing, at random moments."""
    time = np.linspace(0, 1, round(log_uniform(rng, 5, length / 4)))
    if rng.random() < 0.6:
        shape = np.interp(time, np.linspace(0, 1, 128), _waveform(rng)) * np.sin(np.pi * time)
    else:
        shape = np.exp(-4 * time) * np.cos(rng.uniform(0, 30) * time)
    count = rng.integers(2, 2 + length // len(time))
    impulses = np.bincount(rng.integers(length, size=count), rng.normal(1, 0.3, count), length)
    return np.convolve(impulses, shape, "same")


_COMPONENTS: tuple[Callable[[Generator, int], np.ndarray], ...] = (
    _coloured_noise,
    _curve,
    _peaks,
    _states,
    _cycles,
    _cycles,
    _events,
)
