"""What the classifier and the detector share: an encoder, and the form of their input."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from gluonts_tfc.datasets.recordings import Recordings
from gluonts_tfc.tfc.encoder import TFCEncoder
from gluonts_tfc.tfc.readout import Parts, describe, in_turn
from gluonts_tfc.tfc.signals import Signals, as_recordings, is_array, read_signals


class OnEncoder(BaseEstimator):
    """An estimator that reads recordings through a `TFCEncoder`."""

    encoder: TFCEncoder | None
    check_axes: bool
    channel_names_: tuple[str, ...] | None

    def _training_signals(self, recordings: Recordings) -> Signals:
        check_axes = self.check_axes and getattr(self.encoder, "check_axes", True)
        return read_signals(recordings.at_rate(recordings.usual_rate), check_axes)

    def _fit_encoder(
        self, recordings: Recordings, pool: Signals, own: Signals, default: TFCEncoder
    ) -> None:
        """Set a copy of the encoder up for the series `own`. If new, it first learns `pool`."""
        given = (
            self.encoder.estimator if isinstance(self.encoder, FrozenEstimator) else self.encoder
        )
        if not isinstance(given, TFCEncoder | None):
            raise ValueError(
                f"encoder={given!r} must be a TFCEncoder. TFCEncoder.load opens a saved one."
            )
        encoder = copy.copy(given or default)
        if hasattr(encoder, "network_"):
            encoder.network_ = copy.deepcopy(encoder.network_)
        else:
            encoder.fit(pool)
        encoder.lengths_, encoder.sampling_rate_ = own.task_lengths, recordings.usual_rate
        self.encoder_, self.channel_names_ = encoder, recordings.channels
        self.n_channels_, self.n_features_in_ = own.channels, own.common_length

    def _conform(self, X: Any, sampling_rate: Any) -> Recordings:
        """`X` with the channels and at the rate of the series in `fit`."""
        check_is_fitted(self)
        recordings = as_recordings(X).assuming(sampling_rate).with_channels(self.channel_names_)
        if sampling_rate is not None and self.encoder_.sampling_rate_ is None:
            raise ValueError("To resample, fit needs a rate too. Pass its sampling_rate there.")
        if recordings.series and len(np.atleast_2d(recordings.series[0])) != self.n_channels_:
            raise ValueError(
                f"X has {len(np.atleast_2d(recordings.series[0]))} channels, but fit had "
                f"{self.n_channels_}. Pass (series, channels, time), with NaN for a missing "
                "channel; if the axes are swapped, as in tslearn, use X.swapaxes(1, 2)."
            )
        if is_array(X) and sampling_rate is None and (array := np.asarray(X)).ndim > 1:
            width = array.shape[-1]
            is_padded = any(each.shape[-1] != width for each in recordings.series)
            if not is_padded and self.n_features_in_ not in (None, width):
                raise ValueError(
                    f"X has {width} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input: the length of the series in fit. "
                    "Pass its sampling_rate if that differs, or list(X) if another length is meant."
                )
        return recordings.at_rate(self.encoder_.sampling_rate_)

    def _left_out(self, signals: Signals) -> Tensor | None:
        """(series, channels): the channels to pass over."""
        return None

    def _describe(self, signals: Signals) -> Parts:
        encoder = self.encoder_
        return describe(encoder.network_, signals, encoder.lengths_, self._left_out(signals))

    def _describe_in_turn(self, recordings: Recordings) -> Iterator[Parts]:
        return map(self._describe, in_turn(read_signals(recordings, check_axes=False)))

    def __sklearn_clone__(self) -> Self:
        # A pre-trained encoder is an argument like any other: cross-validation must not reset it.
        twin = super().__sklearn_clone__()
        if hasattr(self.encoder, "network_"):
            twin.encoder = copy.copy(self.encoder)
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
