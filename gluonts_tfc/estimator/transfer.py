"""What both estimators share: arguments, the source, pre-training, and GluonTS's interface."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from gluonts.core.component import validated
from gluonts.dataset.common import Dataset
from gluonts.model import Predictor
from gluonts.torch.model.estimator import PyTorchLightningEstimator, TrainOutput
from gluonts.transform import Identity, Transformation
from torch.utils.data import DataLoader

from gluonts_tfc import __version__
from gluonts_tfc.core import frequency
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Task
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.datasets.source import pack_source
from gluonts_tfc.estimator.adaptation import Adaptation
from gluonts_tfc.estimator.arguments import Arguments, InMemorySource
from gluonts_tfc.members.adapters import index_series
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.network.losses import Loss
from gluonts_tfc.predictor.report import TransferReport
from gluonts_tfc.predictor.transfer import TransferPredictor, load_shared_network, transformed
from gluonts_tfc.series.packed import PackedSeries, concatenate, pack, warn_of_covariates
from gluonts_tfc.series.windows import Windows, default_context_length
from gluonts_tfc.training.examples import Examples, Prepared, validation_batches
from gluonts_tfc.training.forecast_module import ForecastModule
from gluonts_tfc.training.run import TrainingRun, seeded

_CHECKED_FOR_COVARIATES = 100
_CONTINUED_SHARE_OF_STEPS, _CONTINUED_SHARE_OF_LR = 0.1, 0.1


class TransferEstimator(PyTorchLightningEstimator):
    """Pre-trains on a source, adapts to a target, and blends by held-out evidence.

    Parameters
    ----------
    freq
        The data's frequency, in any pandas spelling.
    prediction_length, lead_time
        How many steps to forecast, and how many to skip before them.
    context_length
        How much history a forecast uses. Left unset, it follows `freq`.
    season_length
        Left unset, it follows `freq`, with 7 for daily data.
    source
        The general domain: a dataset, or anything that `load_dataset` takes. `None` is the
        default library. Copies of target series are left out.
    pretrained
        Starting weights: "bundled", a saved predictor's folder, or `None` for random ones.
    pretrain_steps, pretrain_lr
        Left unset, the steps are many from random weights, a few from given weights with a
        `source`, and none otherwise. Given weights train at a tenth of `pretrain_lr`.
    adapt_steps, lr
        Steps and learning rate on the target. Left unset, the steps grow with the data.
    scope
        "dataset" adapts one model to all series; "series" then adds an adapter for each.
    loss
        The error that the point forecast, at level 0.5, is trained for.
    quantiles
        The levels to return, besides 0.5 and the mean. The default runs from 0.01 to 0.99.
    nonnegative
        Whether forecasts stay at or above zero. "auto" means that they do for series with no
        negative value, once the data gives real evidence of a floor.
    blend
        Fixed weights for "zero_shot", "adapted" and "target_only". Left unset, they follow from
        the target's held-out latest points.
    calibrate
        Whether the intervals' width is fitted to those points.
    transformation
        Applied to the target ahead of everything else, in training and in prediction.
    batch_size
        Windows in a step of adaptation, for each ensemble member. Pre-training takes twice that.
    trainer_kwargs
        For each stage's Lightning `Trainer`. `max_steps` and `max_epochs` cap every stage.
    checkpoint_dir
        Where pre-training saves its state, and resumes from after being stopped.
    """

    __version__ = __version__
    network_type: ClassVar[type[ForecastNetwork]]
    default_pretrain_steps: ClassVar[int]

    @validated(base_model=Arguments)
    def __init__(
        self,
        freq: str,
        prediction_length: int,
        context_length: int | None = None,
        lead_time: int = 0,
        season_length: int | None = None,
        source: Any = None,
        pretrained: str | None = None,
        pretrain_steps: int | None = None,
        pretrain_lr: float = 2e-3,
        adapt_steps: int | None = None,
        lr: float = 5e-4,
        scope: Literal["dataset", "series"] = "dataset",
        loss: Loss = "quantile",
        quantiles: Sequence[float] | None = None,
        nonnegative: bool | Literal["auto"] = "auto",
        blend: dict[str, float] | None = None,
        calibrate: bool = True,
        transformation: Transformation | None = None,
        batch_size: int = 96,
        num_batches_per_epoch: int = 50,
        trainer_kwargs: dict[str, Any] | None = None,
        checkpoint_dir: str | None = None,
        progress_bar: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__(trainer_kwargs=trainer_kwargs or {}, lead_time=lead_time)
        self.freq = freq
        self.prediction_length = prediction_length
        self.context_length = context_length
        self.seasons = frequency.seasons(freq, season_length)
        self.source = source.dataset if isinstance(source, InMemorySource) else source
        self.pretrained = pretrained
        self.pretrain_steps = pretrain_steps
        self.pretrain_lr = pretrain_lr
        self.adapt_steps = adapt_steps
        self.lr = lr
        self.scope = scope
        self.loss = loss
        self.quantiles = tuple(sorted({0.5, *(quantiles or LEVELS)}))
        self.nonnegative = nonnegative
        self.blend = blend
        self.calibrate = calibrate
        self.transformation = transformation
        self.batch_size = batch_size
        self.num_batches_per_epoch = num_batches_per_epoch
        self.checkpoint_dir = checkpoint_dir
        self.progress_bar = progress_bar
        self.seed = seed

    # What a method supplies.

    def create_network(self) -> ForecastNetwork:
        """A network with random weights."""
        raise NotImplementedError

    def create_target_only_network(self) -> ForecastNetwork:
        return self.create_network()

    def load_bundled_network(self) -> ForecastNetwork:
        raise ValueError(
            f"{type(self).__name__} has no bundled weights. Set pretrained to None or a folder."
        )

    def create_pretraining_module(self, network: ForecastNetwork, lr: float) -> ForecastModule:
        return ForecastModule(network, self.seasons, self.loss, lr, weight_decay=0.1)

    def create_adaptation_module(self, network: ForecastNetwork) -> ForecastModule:
        return ForecastModule(network, self.seasons, self.loss, self.lr)

    @property
    def adapts_with_source(self) -> bool:
        return False

    def add_source_examples(self, examples: Examples, source: PackedSeries) -> Examples:
        """Enrich the target's examples. Called only if `adapts_with_source`."""
        raise NotImplementedError

    # The interface.

    def pretrain(self, exclude: Dataset | None = None) -> TransferPredictor:
        """The zero-shot predictor. Source series that are copies of `exclude` are not used."""
        source = self.source_series(exclude) if self._pretraining_steps else None
        return self._pretrain(source, None)

    def train_model(  # type: ignore[override]
        self,
        training_data: Dataset,
        validation_data: Dataset | None = None,
        from_predictor: Predictor | None = None,
        **loader_options: Any,
    ) -> TrainOutput:
        """Adapt to `training_data`, after `pretrain` unless `from_predictor` is given.

        With `validation_data`, each stage but the per-series one logs `val_loss` and keeps its
        best epoch. GluonTS's options for shuffling and caching have nothing to act on.
        """
        if loader_options.get("ckpt_path") is not None:
            raise ValueError("ckpt_path is not supported. Resume with checkpoint_dir instead.")
        target = self._pack(training_data, "the training data")
        warn_of_covariates(islice(self._entries(training_data), _CHECKED_FOR_COVARIATES))
        index = index_series(self._entries(training_data)) if self.scope == "series" else None
        validation = None
        if validation_data is not None:
            validation = self._pack(validation_data, "the validation data")

        source = None
        if self.adapts_with_source or (from_predictor is None and self._pretraining_steps):
            source = self._source_without(target, training_data)
        start = self._pretrain(source, validation) if from_predictor is None else from_predictor
        if not isinstance(start, TransferPredictor):
            raise ValueError(
                f"train_from needs a predictor from {type(self).__name__}, not a "
                f"{type(start).__name__}. Get one from pretrain or train."
            )
        self._check_network(start.network, "The predictor")

        adaptation = Adaptation(self, start, target, source, validation)
        predictor = adaptation.run(index)
        return TrainOutput(
            self.create_transformation(), predictor.network, adaptation.trainer, predictor
        )

    def train(  # type: ignore[override]
        self, training_data: Dataset, validation_data: Dataset | None = None, **options: Any
    ) -> TransferPredictor:
        """Pre-train as far as the arguments ask for it, then adapt to `training_data`."""
        return self.train_model(training_data, validation_data, **options).predictor

    def train_from(  # type: ignore[override]
        self,
        predictor: Predictor,
        training_data: Dataset,
        validation_data: Dataset | None = None,
        **options: Any,
    ) -> TransferPredictor:
        """Adapt `predictor`'s shared weights, without pre-training and without changing it."""
        return self.train_model(training_data, validation_data, predictor, **options).predictor

    def source_series(self, exclude: Dataset | None = None) -> PackedSeries:
        """The source as training sees it: without copies of the series in `exclude`."""
        if exclude is None:
            return pack_source(self.source, self.freq, self.seasons)
        return self._source_without(self._pack(exclude, "exclude"), exclude)

    # GluonTS's hooks.

    def create_transformation(self) -> Transformation:
        return self.transformation or Identity()

    def create_lightning_module(self) -> ForecastModule:
        return self.create_adaptation_module(self._starting_network())

    def create_training_data_loader(
        self, data: Dataset, module: ForecastModule, **kwargs: Any
    ) -> Iterable[dict[str, torch.Tensor]]:
        examples = self.examples(pack(data, self.freq), module.network)
        steps: Any = range(self.num_batches_per_epoch)
        return DataLoader(steps, None, collate_fn=lambda _: examples(torch.device("cpu")))

    def create_validation_data_loader(
        self, data: Dataset, module: ForecastModule, **kwargs: Any
    ) -> Iterable[dict[str, torch.Tensor]]:
        batches: Any = self.validation_batches(pack(data, self.freq), module.network)
        return DataLoader(batches, None)

    def create_predictor(  # type: ignore[override]
        self, transformation: Transformation | None, module: ForecastModule
    ) -> TransferPredictor:
        return TransferPredictor(
            self.task(module.network),
            {"zero_shot": module.network},
            TransferReport({"zero_shot": 1.0}),
            transformation=None if type(transformation) is Identity else transformation,
            device=self.run.device,
        )

    # Parts that the stages share.

    @property
    def run(self) -> TrainingRun:
        return TrainingRun(
            self.seed, self.trainer_kwargs, self.progress_bar, self.num_batches_per_epoch
        )

    @property
    def horizon(self) -> int:
        return self.lead_time + self.prediction_length

    def task(self, network: ForecastNetwork) -> Task:
        context = self.context_length or default_context_length(network.input_length, self.seasons)
        return Task(
            self.freq,
            self.prediction_length,
            self.lead_time,
            context,
            self.seasons,
            self.quantiles,
            self.loss,
            self.nonnegative,
        )

    def windows(self, series: PackedSeries, network: ForecastNetwork) -> Windows:
        context = min(self.task(network).context_length, int(series.lengths.max()))
        return Windows(series, max(context, 1), min(self.horizon, network.horizon))

    def examples(self, series: PackedSeries, network: ForecastNetwork) -> Examples:
        """Batches of the target, which favour its newest points."""
        windows = self.windows(series, network)
        reach = max(3 * windows.horizon, 3 * self.seasons[0], 12)
        return Examples(windows, network.members, self.batch_size, reach)

    def validation_batches(
        self, series: PackedSeries | None, network: ForecastNetwork
    ) -> list[dict[str, torch.Tensor]] | None:
        if series is None:
            return None
        return validation_batches(self.windows(series, network), self.horizon, network.members)

    def _entries(self, dataset: Dataset) -> Dataset:
        return transformed(dataset, self.transformation, is_train=True)

    def _pack(self, dataset: Dataset, name: str) -> PackedSeries:
        if not isinstance(dataset, Iterable) or iter(dataset) is dataset:
            raise ValueError(
                f"A {type(dataset).__name__} cannot serve as {name}, which is read more than once. "
                "Pass a list of series, or the .train of a loaded dataset."
            )
        return pack(self._entries(dataset), self.freq, name)

    def _source_without(self, target: PackedSeries, dataset: Dataset) -> PackedSeries:
        if self.transformation is not None:
            # A source may copy a series as it was before the transformation, if it was readable.
            with suppress(ValueError):
                target = concatenate([target, pack(dataset)])
        return pack_source(self.source, self.freq, self.seasons, target)

    @property
    def _pretraining_steps(self) -> int:
        if self.pretrain_steps is not None:
            return self.pretrain_steps
        if self.pretrained is None:
            return self.default_pretrain_steps
        brief = round(_CONTINUED_SHARE_OF_STEPS * self.default_pretrain_steps)
        return 0 if self.source is None else brief

    def _starting_network(self) -> ForecastNetwork:
        with seeded(self.seed):
            if self.pretrained is None:
                return self.create_network()
            if self.pretrained == "bundled":
                return self.load_bundled_network()
            network = load_shared_network(Path(self.pretrained))
        self._check_network(network, f"pretrained={self.pretrained!r}")
        return network

    def _check_network(self, network: ForecastNetwork, origin: str) -> None:
        if not isinstance(network, self.network_type):
            raise ValueError(
                f"{origin} holds a {type(network).__name__}, but {type(self).__name__} needs a "
                f"{self.network_type.__name__}. Use the estimator that trained it."
            )

    @sharing_cores()
    def _pretrain(
        self, source: PackedSeries | None, validation: PackedSeries | None
    ) -> TransferPredictor:
        network = self._starting_network()
        continued = self.pretrained is not None
        lr = self.pretrain_lr * (_CONTINUED_SHARE_OF_LR if continued else 1)
        with seeded(self.seed):
            module = self.create_pretraining_module(network, lr)
        trains = source is not None and self._pretraining_steps > 0
        if source is not None and trains:
            windows = self.windows(source, network)
            windows.horizon = network.horizon
            reach = max(windows.context_length // 3, 1)
            examples = Examples(
                windows, network.members, 2 * self.batch_size, reach, network.input_length
            )
            run = replace(self.run, checkpoint_dir=self.checkpoint_dir)
            checks = self.validation_batches(validation, network)
            batches = Prepared(examples, module)
            run.fit("pre-training", module, batches, self._pretraining_steps, checks)
        predictor = self.create_predictor(self.transformation, module)
        if trains and continued:
            predictor.networks["starting"] = self._starting_network()
        predictor.report = replace(predictor.report, pretrained=trains or continued)
        return predictor
