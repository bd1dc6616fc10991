"""TF-C as a scikit-learn classifier."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gluonts_tfc.core import storage
from gluonts_tfc.core.ranks import is_main_process
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.tfc.encoder import (
    TFCEncoder,
    check_count,
    check_rate,
    draw_seed,
    embed,
    plain_settings,
    saved_settings,
)
from gluonts_tfc.tfc.lightning_module import FineTuningModule
from gluonts_tfc.tfc.probe import Probe, fit_probe
from gluonts_tfc.tfc.signals import Signals, is_array, read_signals
from gluonts_tfc.tfc.views import ViewSampler
from gluonts_tfc.training.run import TrainingRun

_FINE_TUNING_BATCH = 32


class TFCClassifier(ClassifierMixin, BaseEstimator):
    """Classifies time series from few labels, on top of a `TFCEncoder`.

    `X` takes every form that the encoder does. Series to predict need the channels of those in
    `fit`, and in an array also their length; a list may hold any lengths.

    Parameters
    ----------
    encoder
        A pre-trained encoder, which is copied and never changed. One that is not fitted, or by
        default a new one, is pre-trained on the `X` of `fit`.
    fine_tune
        Whether to go on from the linear probe and train all weights, on the labels and TF-C's
        own loss together.
    fine_tune_steps, lr
        The length and the peak learning rate of fine-tuning.
    check_axes, random_state, trainer_kwargs, progress_bar
        As in `TFCEncoder`. They apply to fine-tuning and to the default encoder.

    Attributes
    ----------
    classes_
        The labels, in the order of `predict_proba`'s columns.
    encoder_
        The encoder in use.
    n_channels_, n_features_in_
        The number of channels in `fit`, and the series' length, which is `None` if it varied.

    Examples
    --------
    >>> X = np.sin(np.arange(64) * np.repeat([0.2, 0.9], 5)[:, None] + np.arange(10)[:, None])
    >>> classifier = TFCClassifier(TFCEncoder(steps=5)).fit(X, ["slow"] * 5 + ["fast"] * 5)
    >>> classifier.predict([np.cos(0.9 * np.arange(80))]).tolist()
    ['fast']
    """

    def __init__(
        self,
        encoder: TFCEncoder | None = None,
        *,
        fine_tune: bool = False,
        fine_tune_steps: int = 50,
        lr: float = 1e-3,
        check_axes: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        trainer_kwargs: dict[str, Any] | None = None,
        progress_bar: bool = True,
    ) -> None:
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.fine_tune_steps = fine_tune_steps
        self.lr = lr
        self.check_axes = check_axes
        self.random_state = random_state
        self.trainer_kwargs = trainer_kwargs
        self.progress_bar = progress_bar

    def fit(self, X: Any, y: Any) -> "TFCClassifier":
        """Learn the labels `y`, numbers or strings, one for each series of `X`."""
        check_count("fine_tune_steps", self.fine_tune_steps, 1)
        check_rate(self.lr)
        encoder = self._copy_encoder()
        signals = read_signals(X, self.check_axes and encoder.check_axes)
        y = validate_data(self, y=y)
        check_classification_targets(y)
        if len(y) != len(signals):
            raise ValueError(f"X has {len(signals)} series, but y has {len(y)} labels.")
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y holds only one class, {classes[0]}. Label at least two.")

        probe = fit_probe(list(embed(encoder.network_for(signals), signals).values()), labels)
        if self.fine_tune:
            self._fine_tune(encoder, probe, signals, torch.from_numpy(labels))
        self.encoder_, self.probe_, self.classes_ = encoder, probe, classes
        self.n_channels_, self.n_features_in_ = signals.channels, signals.common_length
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, (series, classes)."""
        check_is_fitted(self)
        signals = read_signals(X, check_axes=False)
        self._check_shape(signals, any_length=not is_array(X))
        embeddings = np.hstack(list(embed(self.encoder_.network_, signals).values()))
        with torch.inference_mode():
            return self.probe_(torch.from_numpy(embeddings)).softmax(1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each series."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def save(self, folder: str | Path) -> None:
        """Write the classifier with its encoder, as JSON and tensors."""
        check_is_fitted(self)
        encoder, tensors = self.encoder_.to_saved()
        config = {
            "settings": plain_settings(self),
            "encoder": encoder,
            "classes": self.classes_.tolist(),
            "channels": self.n_channels_,
            "length": self.n_features_in_,
        }
        if is_main_process():
            tensors |= self.probe_.state_dict(prefix="probe.")
            storage.save(folder, "TFCClassifier", config, tensors)

    @classmethod
    def load(cls, folder: str | Path) -> "TFCClassifier":
        """Open what `save` wrote. Nothing in the folder is imported or run."""
        config, tensors = storage.load(folder, "TFCClassifier")
        names = [name for name in tensors if name.startswith("probe.")]
        probe = {name.removeprefix("probe."): tensors.pop(name) for name in names}
        try:
            encoder = TFCEncoder.from_saved(config["encoder"], tensors)
            classifier = cls(encoder, **saved_settings(config))
            classifier.encoder_, classifier.classes_ = encoder, np.array(config["classes"])
            classifier.n_channels_, classifier.n_features_in_ = config["channels"], config["length"]
            classifier.probe_ = Probe(len(probe["centre"]), len(classifier.classes_))
            classifier.probe_.load_state_dict(probe)
        except (KeyError, TypeError, RuntimeError) as error:
            raise ValueError(f"{folder} is damaged. Save it again. ({error})") from None
        return classifier

    def _copy_encoder(self) -> TFCEncoder:
        if self.encoder is None:
            shared = ("check_axes", "random_state", "trainer_kwargs", "progress_bar")
            return TFCEncoder(**{name: getattr(self, name) for name in shared})
        if not isinstance(self.encoder, TFCEncoder):
            raise ValueError(
                f"encoder={self.encoder!r} must be a TFCEncoder. TFCEncoder.load opens a saved one."
            )
        return clone(self.encoder)

    @sharing_cores()
    def _fine_tune(
        self, encoder: TFCEncoder, probe: Probe, signals: Signals, labels: torch.Tensor
    ) -> None:
        preset = replace(encoder.resolve_preset(), batch_size=_FINE_TUNING_BATCH)
        draw_views = ViewSampler(signals, encoder.network_.channels, preset)

        def draw_batch(device: torch.device) -> dict[str, torch.Tensor]:
            rows = torch.randint(len(signals), (_FINE_TUNING_BATCH,))
            return {**draw_views(device), "rows": rows, "labels": labels[rows]}

        module = FineTuningModule(encoder.network_, probe, signals, preset.objective, self.lr)
        run = TrainingRun(
            draw_seed(self.random_state), self.trainer_kwargs or {}, self.progress_bar
        )
        run.fit("fine-tuning", module, draw_batch, self.fine_tune_steps)

    def _check_shape(self, signals: Signals, any_length: bool) -> None:
        if signals.channels != self.n_channels_:
            raise ValueError(
                f"X has {signals.channels} channels, but the classifier was fitted on "
                f"{self.n_channels_}. Pass (series, channels, time); if the axes are swapped, as "
                "in tslearn, use X.swapaxes(1, 2)."
            )
        if not any_length and self.n_features_in_ not in (None, signals.common_length):
            raise ValueError(
                f"X has {signals.common_length} features, but TFCClassifier is expecting "
                f"{self.n_features_in_} features as input: the length of the series in fit. "
                "If another length is meant, pass list(X)."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
