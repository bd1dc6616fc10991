"""TF-C as a scikit-learn transformer."""

from collections import Counter
from dataclasses import asdict, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from gluonts_tfc.core import storage
from gluonts_tfc.core.ranks import is_main_process
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.datasets.recordings import Recordings
from gluonts_tfc.tfc.augmentations import Augmentation
from gluonts_tfc.tfc.lightning_module import pretrain
from gluonts_tfc.tfc.module import Architecture, TFCModel
from gluonts_tfc.tfc.presets import PRESETS, Preset
from gluonts_tfc.tfc.readout import describe, in_turn
from gluonts_tfc.tfc.scales import Lengths
from gluonts_tfc.tfc.signals import as_recordings, read_signals
from gluonts_tfc.training.run import TrainingRun

WEIGHTS = Path(__file__).parent / "weights"
_CONTINUED_LR = 0.1  # times the rate from random weights
# A file must not choose where we read or write, or what Lightning loads.
_NEVER_SAVED = {"checkpoint_dir", "trainer_kwargs", "pretrained"}


class TFCEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learns embeddings of time series without labels, by time-frequency consistency.

    `X` is a (series, channels, time) or (series, time) array, a list of series of any lengths,
    a GluonTS dataset, or `Recordings`, which are resampled to the rate of those in `fit`. NaN
    marks a gap, or at either end padding. A fitted encoder serves any length and any number of
    channels.

    As in all of scikit-learn, each `fit` starts again and a clone is not fitted. To keep a
    pre-training within a `Pipeline`, wrap the encoder in `sklearn.frozen.FrozenEstimator`.

    Parameters
    ----------
    preset
        `"default"`, `"paper"` or a `Preset`, of which `steps` and the four arguments after it
        override parts.
    pretrained
        Where to start: `"bundled"` for the weights that ship with the package, a saved encoder's
        folder, or `None` for random weights. A preset with its own network has no bundled ones.
    steps
        Pre-training steps. 0 leaves the starting weights as they are.
    batch_size
        Samples in a step.
    lr
        The peak learning rate. From pre-trained weights, the default is a tenth of the preset's.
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
    n_channels_, n_features_in_
        The number of channels in `fit`, and the series' length, which is `None` if it varied.
    lengths_, sampling_rate_
        The shortest, median and longest length in `fit`, which set the zoom; and the usual rate.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 100))
    >>> len(TFCEncoder(steps=5).fit(X).transform(X[:4, :1, :60]))
    4
    """

    network_: TFCModel
    sampling_rate_: float | None

    def __init__(
        self,
        preset: str | Preset = "default",
        *,
        pretrained: str | Path | None = "bundled",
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
        self.pretrained = pretrained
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

    @sharing_cores()
    def fit(self, X: Any, y: Any = None) -> "TFCEncoder":
        """Pre-train on `X`. `y` is ignored."""
        rate = X.usual_rate if isinstance(X, Recordings) else None
        signals = read_signals(X.at_rate(rate) if rate else X, self.check_axes)
        preset = self.resolve_preset()
        start = self._starting_network(preset)
        if start is not None:
            preset = replace(preset, lr=self.lr or _CONTINUED_LR * preset.lr)
        run = TrainingRun(
            draw_seed(self.random_state),
            self.trainer_kwargs or {},
            self.progress_bar,
            checkpoint_dir=self.checkpoint_dir,
        )
        self.network_ = pretrain(signals, preset, run, start)
        self.n_channels_, self.n_features_in_ = signals.channels, signals.common_length
        self.lengths_, self.sampling_rate_ = signals.task_lengths, rate
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit(X).transform(X)`, also where `X` can be read only once."""
        recordings = as_recordings(X)
        return self.fit(recordings).transform(recordings)

    def transform(self, X: Any) -> np.ndarray:
        """The (series, features) embeddings. Each depends on its own series alone."""
        return self._embed(X)[0]

    def transform_parts(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of `transform`, in order, as named (series, features) parts."""
        embeddings, widths = self._embed(X)
        parts = np.split(embeddings, np.cumsum(list(widths.values()))[:-1], 1)
        return dict(zip(widths, parts, strict=True))

    @sharing_cores()
    @torch.inference_mode()
    def _embed(self, X: Any) -> tuple[np.ndarray, Counter[str]]:
        """The embeddings, and the width of each kind of part in them."""
        check_is_fitted(self)
        X = X.at_rate(self.sampling_rate_) if isinstance(X, Recordings) else X
        signals, first = read_signals(X, self.check_axes), 0
        for some in in_turn(signals):
            parts = describe(self.network_, some, self.lengths_)
            if not first:
                widths: Counter[str] = Counter()
                for name, part in parts.items():
                    widths[name.partition("/")[0]] += part[0].numel()
                embeddings = torch.empty(len(signals), widths.total())
            columns = [part.flatten(1).cpu() for part in parts.values()]
            torch.cat(columns, 1, out=embeddings[first : first + len(some)])
            first += len(some)
        return embeddings.numpy(), widths

    def _starting_network(self, preset: Preset) -> TFCModel | None:
        if self.pretrained == "bundled":
            fits = preset.multiscale and preset.architecture == Architecture()
            return TFCEncoder.load(WEIGHTS).network_ if fits else None
        if not isinstance(self.pretrained, str | Path | None):
            raise ValueError(f"pretrained={self.pretrained!r} must be 'bundled', a folder or None.")
        return None if self.pretrained is None else TFCEncoder.load(self.pretrained).network_

    @property
    def _n_features_out(self) -> int:
        """For `get_feature_names_out`: the width for series with the channels of those in `fit`."""
        zeros = np.zeros((1, self.n_channels_, self.n_channels_))
        return self._embed(zeros)[0].shape[1]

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
            "from_scratch": self.pretrained is None,
            "channels": self.network_.channels,
            "architecture": asdict(self.network_.architecture),
            "multiscale": self.network_.multiscale,
            "shape": [self.n_channels_, self.n_features_in_],
            "lengths": self.lengths_,
            "sampling_rate": self.sampling_rate_,
        }
        return config, self.network_.state_dict()

    @classmethod
    def from_saved(cls, config: dict[str, Any], tensors: dict[str, torch.Tensor]) -> "TFCEncoder":
        try:
            pretrained = None if config.get("from_scratch") else "bundled"
            encoder = cls(pretrained=pretrained, **saved_settings(config))
            encoder.lengths_ = Lengths(*config.get("lengths", (1, 1, 1)))
            encoder.sampling_rate_ = config.get("sampling_rate")
            channels, multiscale = config["channels"], config.get("multiscale", False)
            encoder.n_channels_, encoder.n_features_in_ = config.get("shape", (channels, None))
            with torch.device("meta"):  # sizes in a file allocate nothing until its tensors fit
                network = TFCModel(channels, Architecture(**config["architecture"]), multiscale)
            network.load_state_dict(tensors, assign=True)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"The saved encoder is damaged. Save it again. ({error})") from None
        encoder.network_ = network.eval()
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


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
