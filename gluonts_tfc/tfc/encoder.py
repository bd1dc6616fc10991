"""TF-C as a scikit-learn transformer."""

import copy
import warnings
from dataclasses import asdict, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from gluonts_tfc.core import storage
from gluonts_tfc.core.ranks import is_main_process
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.tfc.augmentations import Augmentation
from gluonts_tfc.tfc.lightning_module import describe, pretrain
from gluonts_tfc.tfc.module import Architecture, TFCModel
from gluonts_tfc.tfc.presets import PRESETS, Preset
from gluonts_tfc.tfc.signals import Signals, read_signals
from gluonts_tfc.training.run import TrainingRun

_HARMLESS_SETTINGS = {"progress_bar", "check_axes", "checkpoint_dir"}
# A file must not choose where we write, or what Lightning loads.
_NEVER_SAVED = {"checkpoint_dir", "trainer_kwargs"}


class TFCEncoder(TransformerMixin, BaseEstimator):
    """Learns embeddings of time series without labels, by time-frequency consistency.

    `X` is a (series, channels, time) or (series, time) array, a list of series of any lengths,
    or a GluonTS dataset. NaN marks a gap. A fitted encoder serves any length and any number of
    channels.

    `clone` keeps the weights, and `fit_transform` keeps those from `fit`, `load` or `clone`, so a
    `Pipeline` or a cross-validation uses the pre-training. `fit` always starts again.

    Parameters
    ----------
    preset
        `"default"`, `"paper"` or a `Preset`. The next five arguments override parts of it.
    steps
        Pre-training steps. 0 leaves the weights random.
    batch_size, lr
        Series in a step, and the peak learning rate.
    time_augmentation, frequency_augmentation
        Functions from a (batch, channels, points) tensor to another of that shape.
    check_axes
        Whether to refuse more channels than time steps, which usually means swapped axes.
    random_state
        The seed. `None` draws one from numpy's global state.
    trainer_kwargs
        Passed to Lightning's `Trainer`.
    progress_bar
        Whether to show one, on terminals and in notebooks.
    checkpoint_dir
        If given, a pre-training that was killed resumes from there.

    Attributes
    ----------
    network_
        The trained `TFCModel`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 100))
    >>> len(TFCEncoder(steps=5).fit(X).transform(X[:4, :1, :60]))
    4
    """

    network_: TFCModel

    def __init__(
        self,
        preset: str | Preset = "default",
        *,
        steps: int | None = None,
        batch_size: int | None = None,
        lr: float | None = None,
        time_augmentation: Augmentation | None = None,
        frequency_augmentation: Augmentation | None = None,
        check_axes: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        trainer_kwargs: dict[str, Any] | None = None,
        progress_bar: bool = True,
        checkpoint_dir: str | Path | None = None,
    ) -> None:
        self.preset = preset
        self.steps = steps
        self.batch_size = batch_size
        self.lr = lr
        self.time_augmentation = time_augmentation
        self.frequency_augmentation = frequency_augmentation
        self.check_axes = check_axes
        self.random_state = random_state
        self.trainer_kwargs = trainer_kwargs
        self.progress_bar = progress_bar
        self.checkpoint_dir = checkpoint_dir

    def fit(self, X: Any, y: Any = None) -> "TFCEncoder":
        """Pre-train on `X` from random weights. `y` is ignored."""
        self._pretrain(read_signals(X, self.check_axes))
        self._keeps_weights = True
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The (series, features) embeddings. Each depends on its own series alone."""
        return np.hstack(list(self.transform_parts(X).values()))

    def transform_parts(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of `transform`, in order, as named (series, features) parts."""
        check_is_fitted(self)
        return embed(self.network_, read_signals(X, self.check_axes))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Embed `X`, after pre-training on it unless the weights are to be kept."""
        signals = read_signals(X, self.check_axes)
        return np.hstack(list(embed(self.network_for(signals), signals).values()))

    def network_for(self, signals: Signals) -> TFCModel:
        """The network that is to be kept, or else one that is pre-trained on `signals` now."""
        if not getattr(self, "_keeps_weights", False):
            self._pretrain(signals)
        return self.network_

    def save(self, folder: str | Path) -> None:
        """Write the network as JSON and tensors. Custom training settings are not saved."""
        config, tensors = self.to_saved()
        if is_main_process():
            storage.save(folder, "TFCEncoder", config, tensors)

    @classmethod
    def load(cls, folder: str | Path) -> "TFCEncoder":
        """Open what `save` wrote. Nothing in the folder is imported or run."""
        return cls.from_saved(*storage.load(folder, "TFCEncoder"))

    def to_saved(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        check_is_fitted(self)
        config = {
            "settings": plain_settings(self),
            "channels": self.network_.channels,
            "architecture": asdict(self.network_.architecture),
        }
        return config, self.network_.state_dict()

    @classmethod
    def from_saved(cls, config: dict[str, Any], tensors: dict[str, torch.Tensor]) -> "TFCEncoder":
        try:
            encoder = cls(**saved_settings(config))
            with torch.device("meta"):  # sizes in a file allocate nothing until its tensors fit
                network = TFCModel(config["channels"], Architecture(**config["architecture"]))
            network.load_state_dict(tensors, assign=True)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"The saved encoder is damaged. Save it again. ({error})") from None
        encoder.network_, encoder._keeps_weights = network.eval(), True
        return encoder

    def resolve_preset(self) -> Preset:
        """The preset, with this encoder's overrides."""
        preset = PRESETS.get(self.preset) if isinstance(self.preset, str) else self.preset
        if not isinstance(preset, Preset):
            raise ValueError(f"preset={self.preset!r} must be a Preset or in {list(PRESETS)}.")
        names = ("steps", "batch_size", "lr", "time_augmentation", "frequency_augmentation")
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        preset = replace(preset, **given)
        check_count("steps", preset.steps, 0)
        check_count("batch_size", 2 if preset.batch_size is None else preset.batch_size, 2)
        check_rate(preset.lr)
        for name in names[-2:]:
            if not callable(getattr(preset, name)):
                raise ValueError(f"{name} must be one function. Join several with OneOf or InTurn.")
        return preset

    def set_params(self, **params: Any) -> "TFCEncoder":
        before = self.get_params(deep=False)
        super().set_params(**params)
        watched = before.keys() - _HARMLESS_SETTINGS if hasattr(self, "network_") else set()
        if changed := {name for name in watched if getattr(self, name) != before[name]}:
            warnings.warn(
                f"Changing {', '.join(sorted(changed))} of a pre-trained TFCEncoder means that the "
                "weights are dropped. To keep them, leave its settings as they are.",
                stacklevel=2,
            )
            del self.network_
            self._keeps_weights = False
        return self

    @sharing_cores()
    def _pretrain(self, signals: Signals) -> None:
        run = TrainingRun(
            draw_seed(self.random_state),
            self.trainer_kwargs or {},
            self.progress_bar,
            checkpoint_dir=self.checkpoint_dir,
        )
        self.network_ = pretrain(signals, self.resolve_preset(), run)

    def __sklearn_clone__(self) -> "TFCEncoder":
        twin = super().__sklearn_clone__()
        if hasattr(self, "network_"):
            twin.network_, twin._keeps_weights = copy.deepcopy(self.network_), True
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


@sharing_cores()
def embed(network: TFCModel, signals: Signals) -> dict[str, np.ndarray]:
    with torch.inference_mode():
        parts = describe(network, signals, torch.arange(len(signals)))
    return {name: part.cpu().numpy() for name, part in parts.items()}


def plain_settings(estimator: BaseEstimator) -> dict[str, Any]:
    """The arguments that JSON can hold."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in estimator.get_params(deep=False).items()
        if isinstance(value, Real | str) and name not in _NEVER_SAVED
    }


def saved_settings(config: dict[str, Any]) -> dict[str, Any]:
    settings = dict(config["settings"]).items()
    return {name: value for name, value in settings if name not in _NEVER_SAVED}


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31))


def check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name}={value!r} must be a whole number of at least {least}.")


def check_rate(lr: Any) -> None:
    if not isinstance(lr, Real) or not 0 < float(lr) < np.inf:
        raise ValueError(f"lr={lr!r} must be a positive number.")
