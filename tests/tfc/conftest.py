import numpy as np
import pytest

from gluonts_tfc.tfc import TFCEncoder


def _waves(count, length=64, channels=2, seed=0):
    """Noisy sine waves, a slow and a fast class in turn, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    rates = (0.25 + 0.5 * labels + rng.uniform(0, 0.1, count))[:, None, None]
    series = np.sin(rates * np.arange(length) + rng.uniform(0, 7, (count, channels, 1)))
    return series + 0.2 * rng.normal(size=series.shape), np.array(["slow", "fast"])[labels]


@pytest.fixture(scope="session")
def waves():
    return _waves


@pytest.fixture(scope="session")
def encoder():
    """Shared between tests, which must leave it as it is."""
    return TFCEncoder(steps=3, batch_size=16).fit(_waves(60)[0])
