"""TF-C as a scikit-learn classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d
from torch import Tensor

from gluonts_tfc.core import storage
from gluonts_tfc.core.ranks import is_main_process
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.datasets.recordings import Recordings, is_blank
from gluonts_tfc.tfc.downstream import OnEncoder
from gluonts_tfc.tfc.encoder import (
    TFCEncoder,
    check_count,
    check_rate,
    draw_seed,
    plain_settings,
    saved_settings,
)
from gluonts_tfc.tfc.explanation import Explanation, explain
from gluonts_tfc.tfc.lightning_module import FineTuningModule
from gluonts_tfc.tfc.probe import Probe, fit_probe
from gluonts_tfc.tfc.readout import Parts, in_turn, plain_parts
from gluonts_tfc.tfc.reference import Reference, sketch, trust
from gluonts_tfc.tfc.signals import Signals, as_recordings, read_signals
from gluonts_tfc.tfc.views import ViewSampler
from gluonts_tfc.training.run import TrainingRun

_FINE_TUNING_BATCH = 32


class TFCClassifier(ClassifierMixin, OnEncoder):
    """Classifies time series from few labels, on top of a `TFCEncoder`.

    `X` takes every form that the encoder does. Series to predict need the channels of those in
    `fit`, and in an array also their length; a list may hold any lengths. A `sampling_rate`, in
    points a second, applies to series that store none. They are resampled to the rate of `fit`.

    A dead or stuck channel is left out. A series unlike all in `fit` gets nearly even
    probabilities, and a flag in `predict_frame`.

    Parameters
    ----------
    encoder
        By default the bundled one, which goes on pre-training if `fit` has unlabelled rows. A
        fitted one is copied and never changed. Any other is pre-trained on the `X` of `fit`.
    class_weight
        `"balanced"`, or a weight for each label. A class's odds are multiplied by its weight.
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
    labelled_
        A frame of the labelled series' `item_id` and `label`.

    Examples
    --------
    >>> X = np.sin(np.arange(64) * np.repeat([0.2, 0.9], 5)[:, None] + np.arange(10)[:, None])
    >>> classifier = TFCClassifier().fit(X, ["slow"] * 5 + ["fast"] * 5)
    >>> classifier.predict([np.cos(0.9 * np.arange(80))]).tolist()
    ['fast']
    """

    reference_: Reference | None  # None for a classifier saved in format 1

    def __init__(
        self,
        encoder: TFCEncoder | None = None,
        *,
        class_weight: str | Mapping[Any, float] | None = None,
        fine_tune: bool = False,
        fine_tune_steps: int = 50,
        lr: float = 1e-3,
        check_axes: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        trainer_kwargs: dict[str, Any] | None = None,
        progress_bar: bool = True,
    ) -> None:
        self.encoder = encoder
        self.class_weight = class_weight
        self.fine_tune = fine_tune
        self.fine_tune_steps = fine_tune_steps
        self.lr = lr
        self.check_axes = check_axes
        self.random_state = random_state
        self.trainer_kwargs = trainer_kwargs
        self.progress_bar = progress_bar

    @sharing_cores()
    @torch.no_grad()
    def fit(self, X: Any, y: Any, sampling_rate: Any = None) -> "TFCClassifier":
        """Learn the labels `y`, numbers or text. `None`, NaN or "" marks an unlabelled series."""
        check_count("fine_tune_steps", self.fine_tune_steps, 1)
        check_rate(self.lr)
        recordings = as_recordings(X).assuming(sampling_rate)
        pool = self._training_signals(recordings)
        rows, y = _known_labels(y, len(pool))
        classes, labels = np.unique(y, return_inverse=True)
        weights = compute_class_weight(self.class_weight, classes=classes, y=y)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError(f"class_weight={self.class_weight!r} must hold positive numbers.")
        signals = pool.take(torch.from_numpy(rows))
        shared = ("check_axes", "random_state", "trainer_kwargs", "progress_bar")
        settings = {name: getattr(self, name) for name in shared}
        default = TFCEncoder(steps=None if len(rows) < len(pool) else 0, **settings)
        self._fit_encoder(recordings, pool, signals, default)
        # A channel that is constant in most series of a class is telling, not broken.
        constant = pd.DataFrame((signals.stuck & ~signals.missing).numpy()).groupby(labels).mean()
        self.may_be_constant_ = (constant >= 0.5).any().tolist()

        sketches: dict[int, tuple[Tensor, ...]] = {}

        def read(rows: np.ndarray) -> list[Tensor]:
            some = signals.take(torch.from_numpy(rows))
            parts = self._describe(some)
            sketches.update(zip(rows, zip(*sketch(parts, signals.channels)), strict=True))  # noqa: B905
            return self._for_probe(some, parts)

        self.probe_ = fit_probe(read, labels, 2 if self.encoder_.network_.multiscale else 0)
        if self.fine_tune:
            self._fine_tune(signals, torch.from_numpy(labels))
            for some in torch.arange(len(signals)).split(_FINE_TUNING_BATCH):
                read(some.numpy())
        self.probe_.bias.data += torch.from_numpy(np.log(weights))
        in_order = (sketches[row] for row in range(len(signals)))
        self.reference_ = Reference.fit(*map(torch.stack, zip(*in_order, strict=True)))
        self.classes_ = classes
        self.labelled_ = recordings.take(rows).places().assign(label=y)
        return self

    def predict_proba(self, X: Any, sampling_rate: Any = None) -> np.ndarray:
        """Probabilities, (series, classes)."""
        signals = read_signals(self._conform(X, sampling_rate), check_axes=False)
        return self._probabilities(signals)[0]

    def predict(self, X: Any, sampling_rate: Any = None) -> np.ndarray:
        """The most probable label of each series."""
        best = self.predict_proba(X, sampling_rate).argmax(1)
        return self.classes_[best]

    def predict_frame(
        self, X: Any, sampling_rate: Any = None, window: int | None = None, step: int | None = None
    ) -> pd.DataFrame:
        """A row for each series or, of a long one, for each window.

        The columns are `item_id`, a window's `start` and `end`, `label`, `p_<label>` for each
        class, `confidence`, `anomaly_score`, `unusual`, and the channels that were `left_out`.
        `window` and `step` are as in `pieces`.
        """
        recordings = self.pieces(X, sampling_rate, window, step)
        signals = read_signals(recordings, check_axes=False)
        probabilities, scores = self._probabilities(signals)
        names = np.array(self.channel_names_ or range(self.n_channels_), str)
        table = recordings.places().assign(label=self.classes_[probabilities.argmax(1)])
        table = table.join(pd.DataFrame(probabilities, columns=self.classes_).add_prefix("p_"))
        table["confidence"] = probabilities.max(1)
        if self.reference_ is not None:
            table["anomaly_score"], table["unusual"] = scores, scores > 1
            table["left_out"] = [", ".join(names[row]) for row in self._left_out(signals).numpy()]
        return table

    def pieces(
        self, X: Any, sampling_rate: Any = None, window: int | None = None, step: int | None = None
    ) -> Recordings:
        """`X` at the classifier's rate, in windows of `window` points that begin `step` apart.

        With no `window`, only recordings over twice as long as any in `fit` are cut, to the usual
        length there. By default windows lie side by side.
        """
        is_one_array = isinstance(X, np.ndarray) and X.ndim > 1
        recordings = self._conform(as_recordings(X) if is_one_array else X, sampling_rate)
        if window is not None:
            return recordings.windows(window, step)
        if self.reference_ is None:
            return recordings
        _, usual, longest = self.encoder_.lengths_
        return recordings.windows(usual, step, longer_than=usual if step else 2 * longest)

    @sharing_cores()
    @torch.inference_mode()
    def nearest(self, X: Any, count: int = 3, sampling_rate: Any = None) -> pd.DataFrame:
        """The `count` labelled recordings that are most like each series, nearest first.

        The columns are `item_id`, `rank`, `neighbour`, `label` and `distance`, which is above 1
        where the two are unlike.
        """
        recordings = self._conform(X, sampling_rate)
        check_count("count", count, 1)
        if self.reference_ is None:
            raise ValueError("This classifier was saved without its recordings. Fit it again.")
        count = min(count, len(self.labelled_))
        found = [
            self.reference_.distances(*sketch(parts, self.n_channels_)).topk(count, largest=False)
            for parts in self._describe_in_turn(recordings)
        ]
        distances, rows = (torch.cat(each).flatten().numpy() for each in zip(*found, strict=True))
        names = {"item_id": "neighbour", "start": "neighbour_start", "end": "neighbour_end"}
        neighbours = self.labelled_.rename(columns=names).iloc[rows]
        table = recordings.places()
        table = table.loc[table.index.repeat(count)].reset_index(drop=True)
        table["rank"] = table.index % count + 1
        return table.join(neighbours.reset_index(drop=True)).assign(distance=distances)

    def explain(self, series: Any, label: Any = None, sampling_rate: Any = None) -> Explanation:
        """Which stretch and band of one series speak for `label`, by default the predicted one."""
        recordings = series if isinstance(series, Recordings) else [series]
        recordings = self._conform(recordings, sampling_rate)
        if len(recordings.series) != 1:
            raise ValueError("Pass one recording to explain, such as recordings.take([0]).")
        label = self.predict(recordings)[0] if label is None else label
        if label not in self.classes_.tolist():
            raise ValueError(f"label={label!r} must be one of {self.classes_.tolist()}.")
        is_label = torch.from_numpy(self.classes_ == label)

        def log_odds(batch: np.ndarray) -> np.ndarray:
            logits = torch.cat([each for each, _ in self._judge(read_signals(batch, False))])
            return (logits[:, is_label][:, 0] - logits[:, ~is_label].logsumexp(1)).numpy()

        values = np.atleast_2d(recordings.series[0]).astype(float)
        return explain(values, label, log_odds, self.encoder_.sampling_rate_)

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
        tensors |= self.probe_.state_dict(prefix="probe.")
        if self.reference_ is not None:
            ids = [each if isinstance(each, int) else str(each) for each in self.labelled_.item_id]
            config["labelled"] = self.labelled_.to_dict("list") | {"item_id": ids}
            config["channel_names"] = self.channel_names_
            config["may_be_constant"] = self.may_be_constant_
            tensors |= {f"reference.{name}": each for name, each in vars(self.reference_).items()}
        if is_main_process():
            storage.save(folder, "TFCClassifier", config, tensors)

    @classmethod
    def load(cls, folder: str | Path) -> "TFCClassifier":
        """Open what `save` wrote. Nothing in the folder is imported or run."""
        config, tensors = storage.load(folder, "TFCClassifier")
        probe, reference = (
            {
                name.removeprefix(key): tensors.pop(name)
                for name in [*tensors]
                if name.startswith(key)
            }
            for key in ("probe.", "reference.")
        )
        try:
            encoder = TFCEncoder.from_saved(config["encoder"], tensors)
            self = cls(encoder, **saved_settings(config))
            self.encoder_, self.classes_ = encoder, np.array(config["classes"])
            self.n_channels_, self.n_features_in_ = config["channels"], config["length"]
            curved = [len(probe[name]) for name in sorted(probe) if name.startswith("waves")]
            self.probe_ = Probe(len(probe["centre"]), len(self.classes_), curved, bool(reference))
            self.probe_.float().load_state_dict(probe)  # whatever torch's default type
            self.reference_ = Reference(**reference) if reference else None
            self.labelled_ = pd.DataFrame(config.get("labelled"))
            self.channel_names_ = tuple(config.get("channel_names") or ()) or None
            self.may_be_constant_ = config.get("may_be_constant", [True])
        except (KeyError, TypeError, RuntimeError) as error:
            raise ValueError(f"{folder} is damaged. Save it again. ({error})") from None
        return self

    def _left_out(self, signals: Signals) -> Tensor:
        """A series keeps its channels if none would remain, or if the network reads them as one."""
        dead = signals.missing | (signals.stuck & ~torch.tensor(self.may_be_constant_))
        return dead & ~dead.all(1, keepdim=True) & self.encoder_.network_.multiscale

    def _for_probe(self, signals: Signals, parts: Parts) -> list[Tensor]:
        if not self.encoder_.network_.multiscale:
            return list(parts.values())
        # The projections keep only what time and frequency share, which beside the rest is noise.
        learned = [part for name, part in parts.items() if not name.startswith(("level", "shared"))]
        return learned + plain_parts(signals, parts["level"])

    def _judge(self, signals: Signals) -> Iterator[tuple[Tensor, Tensor]]:
        """Logits and anomaly scores, for a few series at a time."""
        for some in in_turn(signals):
            with sharing_cores(), torch.inference_mode():
                parts = self._describe(some)
                logits, scores = self.probe_(self._for_probe(some, parts)), torch.zeros(len(some))
                if self.reference_ is not None:
                    scores = self.reference_.distances(*sketch(parts, self.n_channels_)).amin(1)
            yield logits, scores

    def _probabilities(self, signals: Signals) -> tuple[np.ndarray, np.ndarray]:
        logits, scores = map(torch.cat, zip(*self._judge(signals), strict=True))
        even = torch.full_like(logits, 1 / logits.shape[1])
        return even.lerp(logits.softmax(1), trust(scores)[:, None]).numpy(), scores.numpy()

    def _fine_tune(self, signals: Signals, labels: Tensor) -> None:
        network = self.encoder_.network_
        preset = self.encoder_.resolve_preset()
        preset = replace(preset, batch_size=_FINE_TUNING_BATCH, multiscale=network.multiscale)

        def read(rows: Tensor) -> list[Tensor]:
            some = signals.take(rows)
            return self._for_probe(some, self._describe(some))

        module = FineTuningModule(network, self.probe_, read, preset.objective, self.lr)
        draw_views = ViewSampler(signals, network.channels, preset, module.shard)

        def draw_batch(device: torch.device) -> dict[str, Tensor]:
            rows = torch.randperm(len(signals))[:_FINE_TUNING_BATCH]
            return {**draw_views(device), "rows": rows, "labels": labels[rows]}

        run = TrainingRun(
            draw_seed(self.random_state), self.trainer_kwargs or {}, self.progress_bar
        )
        run.fit("fine-tuning", module, draw_batch, self.fine_tune_steps)


def _known_labels(y: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a label, and those labels."""
    if y is None:
        raise ValueError("TFCClassifier requires y to be passed, but the target y is None.")
    # As objects, since numpy would turn a NaN among text into "nan".
    y = column_or_1d(
        np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y), warn=True
    )
    if len(y) != count:
        raise ValueError(f"X has {count} series, but y has {len(y)} labels.")
    rows = np.flatnonzero(~is_blank(y))
    y = np.array(y[rows].tolist())
    check_classification_targets(y)
    if len(np.unique(y)) < 2:
        found = f"only one class, {y[0]}" if len(y) else "no label, only NaN or blanks"
        raise ValueError(f"y holds {found}. Label at least two classes.")
    return rows, y
