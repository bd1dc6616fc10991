"""Which stretch of a recording, and which band of frequencies, drove its label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.fft import dct, idct

_STRETCHES, _BANDS = 12, 6


@dataclass(frozen=True)
class Explanation:
    """What `TFCClassifier.explain` returns, and `plots.plot_explanation` draws.

    Attributes
    ----------
    series
        (channels, time), as the classifier read it.
    effects
        (bands, stretches): how far the label's log odds fall without that band in that stretch.
    times, frequencies
        The edges of the stretches and bands: in seconds and hertz or, if `rate` is `None`, in
        points and in cycles a point.
    """

    series: np.ndarray
    label: Any
    effects: np.ndarray
    times: np.ndarray
    frequencies: np.ndarray
    rate: float | None


def explain(
    series: np.ndarray, label: Any, log_odds: Callable[[np.ndarray], np.ndarray], rate: float | None
) -> Explanation:
    """Remove each band from each stretch in turn. `log_odds` scores a batch of such series."""
    length = series.shape[-1]
    bands = int(np.clip(np.log2(length) - 2, 1, _BANDS))
    stretches = int(np.clip(length // 4, 1, _STRETCHES))
    # Octaves, or wider bands where a long recording has more octaves than the picture has room.
    lowest = min(0.5 / 2 ** (bands - 1), max(8 / length, 1e-3))
    edges = np.r_[0, np.geomspace(0.5, lowest, bands)[::-1]]
    # A cosine transform, unlike Fourier's, does not carry one end of the series into the other.
    gapless = pd.DataFrame(series.T).interpolate(limit_direction="both").fillna(0).to_numpy().T
    spectrum = dct(gapless - gapless[:, :1])
    spectrum[:, 0] = 0
    band_of = np.searchsorted(edges, np.arange(length) / (2 * length), side="right") - 1
    parts = [idct(spectrum * (band_of == band)) for band in range(bands)]
    # Sloping sides, since a sudden edge would add high frequencies of its own.
    places = (np.arange(length) + 0.5) * stretches / length
    fades = (1.5 - 1.5 * np.abs(places - np.arange(0.5, stretches)[:, None])).clip(0, 1)
    without = [log_odds(series - fades[:, None] * part) for part in parts]
    return Explanation(
        series,
        label,
        log_odds(series[None]) - np.array(without),
        np.linspace(0, length, stretches + 1) / (rate or 1),
        edges * (rate or 1),
        rate,
    )
