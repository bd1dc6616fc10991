"""TF-C embeddings as a measure of similarity between short windows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from gluonts_tfc.tfc.encoder import TFCEncoder
from gluonts_tfc.tfc.presets import SHORT_WINDOWS

# Where in a window something happens matters to its future, and only "position" keeps that.
_PARTS = ("position", "shared_time", "shared_frequency")


def embed_windows(
    pool: np.ndarray, seed: int, trainer_kwargs: dict[str, Any]
) -> Callable[[np.ndarray], np.ndarray]:
    """Pre-train briefly on `pool` (windows, time); return a map from windows to unit vectors."""
    encoder = TFCEncoder(
        SHORT_WINDOWS, random_state=seed, trainer_kwargs=trainer_kwargs, progress_bar=False
    ).fit(pool)

    def embed(windows: np.ndarray) -> np.ndarray:
        parts = encoder.transform_parts(windows)
        return normalize(np.hstack([parts[name] for name in _PARTS]))

    return embed
