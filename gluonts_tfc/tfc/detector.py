"""Anomaly scores from TF-C's embeddings."""

from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.tfc.downstream import OnEncoder
from gluonts_tfc.tfc.encoder import TFCEncoder
from gluonts_tfc.tfc.readout import Parts, in_turn
from gluonts_tfc.tfc.reference import FEW_FEATURES, Reference, sketch
from gluonts_tfc.tfc.signals import as_recordings

_NEIGHBOURS = 2  # so that one stray recording among the normal ones cannot vouch for its kind
_NUMBERS_KEPT = 5_000_000  # every feature of about 450 channels, and fewer of each of more


class TFCDetector(OnEncoder):
    """Learns normal recordings, and scores others by their mean distance to the nearest two.

    `X` and `sampling_rate` are as in `TFCClassifier`. A dead channel counts as an anomaly here.

    Parameters
    ----------
    encoder
        By default the bundled one. One that is not fitted is pre-trained on the `X` of `fit`.
    check_axes
        As in `TFCEncoder`.

    Examples
    --------
    >>> X = np.sin(0.3 * np.arange(64) + np.arange(20)[:, None])
    >>> TFCDetector().fit(X).predict([X[0], np.sign(X[0])]).tolist()
    [1, -1]
    """

    def __init__(self, encoder: TFCEncoder | None = None, *, check_axes: bool = True) -> None:
        self.encoder = encoder
        self.check_axes = check_axes

    @sharing_cores()
    @torch.no_grad()
    def fit(self, X: Any, y: Any = None, sampling_rate: Any = None) -> "TFCDetector":
        """Remember the normal recordings `X`. `y` is ignored."""
        recordings = as_recordings(X).assuming(sampling_rate)
        signals = self._training_signals(recordings)
        if len(signals) < 2:
            raise ValueError("X has 1 sample. It takes at least two to see what is normal.")
        self._fit_encoder(recordings, signals, signals, TFCEncoder(steps=0))
        self._features = max(_NUMBERS_KEPT // (len(signals) * signals.channels), FEW_FEATURES)
        sketches = [self._sketch(self._describe(some)) for some in in_turn(signals)]
        self.reference_ = Reference.fit(*map(torch.cat, zip(*sketches, strict=True)))
        return self

    @sharing_cores()
    @torch.inference_mode()
    def anomaly_score(self, X: Any = None, sampling_rate: Any = None) -> np.ndarray:
        """Higher for stranger recordings, and above 1 for unusual ones.

        Without `X`, each recording of `fit` is scored against the others.
        """
        check_is_fitted(self)
        if X is None:
            distances = self.reference_.own_distances()
        else:
            described = self._describe_in_turn(self._conform(X, sampling_rate))
            distances = (self.reference_.distances(*self._sketch(each)) for each in described)
        count = min(_NEIGHBOURS, len(self.reference_.points) - 1)
        nearest = torch.cat([each.topk(count, largest=False).values for each in distances])
        return nearest.mean(1).numpy()

    def score_samples(self, X: Any, sampling_rate: Any = None) -> np.ndarray:
        """The negative of `anomaly_score`, since in scikit-learn higher is more normal."""
        return -self.anomaly_score(X, sampling_rate)

    def predict(self, X: Any, sampling_rate: Any = None) -> np.ndarray:
        """-1 for an unusual recording and 1 for any other, as in scikit-learn."""
        return np.where(self.anomaly_score(X, sampling_rate) > 1, -1, 1)

    def _sketch(self, parts: Parts) -> tuple[Tensor, Tensor]:
        return sketch(parts, self.n_channels_, self._features)
