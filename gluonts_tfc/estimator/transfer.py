"""What both estimators share: the source, pre-training, and GluonTS's interface."""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
import torch
from gluonts.dataset.common import Dataset
from gluonts.model import Predictor
from gluonts.torch.model.estimator import TrainOutput
from gluonts.transform import Identity, Transformation
from torch.utils.data import DataLoader

from gluonts_tfc import __version__
from gluonts_tfc.core.task import Task
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.datasets.source import pack_source
from gluonts_tfc.estimator.adaptation import (
    AdaptationSettings,
    Adapted,
    adapt,
    create_adjustments,
    data_sufficiency,
    is_better,
)
from gluonts_tfc.estimator.learners import NetworkLearner, TrainingSettings
from gluonts_tfc.estimator.options import TransferOptions
from gluonts_tfc.estimator.pretraining import Start, pretrain
from gluonts_tfc.members import Member
from gluonts_tfc.members.adjustment import Adjustment, Forecaster
from gluonts_tfc.members.blend import Blend
from gluonts_tfc.members.gaussian_process import GaussianProcess
from gluonts_tfc.members.network import NeighbourTable, NetworkMember
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.predictor.dependence import Dependence
from gluonts_tfc.predictor.known_series import index_series
from gluonts_tfc.predictor.provenance import Provenance
from gluonts_tfc.predictor.transfer import TransferPredictor, open_predictor, transformed
from gluonts_tfc.series import PackedSeries, pack
from gluonts_tfc.series.floor import shows_floor
from gluonts_tfc.series.packed import concatenate
from gluonts_tfc.training.examples import Examples
from gluonts_tfc.training.forecast_module import ForecastModule
from gluonts_tfc.training.run import seeded

Source = Callable[[], PackedSeries]  # read on the first call only
_CONTINUED_SHARE_OF_STEPS, _CONTINUED_SHARE_OF_LR = 0.1, 0.1
_MIN_STEPS, _MAX_STEPS = 10, 200
_STEPS_FROM_SCRATCH, _MIN_PRIOR = 100, 0.08
_TARGET_ONLY_LR = 3e-3


class TransferEstimator(TransferOptions):
    """Pre-trains on a source, adapts to a target, and blends by held-out evidence.

    Parameters
    ----------
    {shared}
    """

    __version__ = __version__
    network_type: ClassVar[type[ForecastNetwork]]
    default_pretrain_steps: ClassVar[int]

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
        return ForecastModule(network, self.seasons, self.loss, self.adaptation_lr(network))

    def add_source_examples(
        self, source: Source, examples: Examples, stage: str
    ) -> tuple[Examples, NeighbourTable | None]:
        """The target's examples with those that it borrows, and a table of what was borrowed."""
        return examples, None

    def trusts_dates(self, source: Source, target: PackedSeries, task: Task) -> bool:
        """Whether the effects of dates and covariates may be learnt from the source too."""
        return True

    def borrow(
        self, source: Source, target: PackedSeries, task: Task, forecast: Forecaster
    ) -> dict[str, Adjustment]:
        """Steps around `forecast`, the adapted model, that draw on other series."""
        if not target.lengths.all():
            raise ValueError(
                f"Series {target.ids[target.lengths == 0][0]!r} has no observed value. Remove it, "
                "or use DATSING with its neighbours on, which lends it the past of older series."
            )
        return {}

    # The interface.

    def pretrain(self, exclude: Dataset | None = None) -> TransferPredictor:
        """The zero-shot predictor. Source series that are copies of `exclude` are not used."""
        return self._pretrain(partial(self.source_series, exclude), None)

    def train_model(  # type: ignore[override]
        self,
        training_data: Dataset,
        validation_data: Dataset | None = None,
        from_predictor: Predictor | None = None,
        shuffle_buffer_length: int | None = None,
        cache_data: bool = False,
        ckpt_path: str | None = None,
        num_workers: int | None = None,
        num_prefetch: int | None = None,
    ) -> TrainOutput:
        """Adapt to `training_data`, after `pretrain` unless `from_predictor` is given.

        With `validation_data`, each stage but the per-series one logs `val_loss` and keeps its
        best epoch. GluonTS's options for its data loaders have nothing to act on.
        """
        if ckpt_path is not None:
            raise ValueError("ckpt_path is not supported. Resume with checkpoint_dir instead.")
        series, validation = self._pack(training_data, "the training data"), None
        target = series.select(series.lengths > 0)  # without those that are yet to start
        entries = self._entries(training_data)
        index = index_series(entries, series.ids) if self.scope == "series" else {}
        if validation_data is not None:
            validation = self._pack(validation_data, "the validation data")
        source = cache(partial(self._source_without, target, training_data))
        start = self._pretrain(source, validation) if from_predictor is None else from_predictor
        if not isinstance(start, TransferPredictor):
            raise ValueError(
                f"train_from needs a predictor from {type(self).__name__}, not a "
                f"{type(start).__name__}. Get one from pretrain or train."
            )
        self._check_network(start.network, "The predictor")

        training = self.settings(start.network, validation)
        horizon, seen = min(self.horizon, start.network.horizon), start.provenance.pretraining
        settings = AdaptationSettings(training.task, horizon, self.blend, self.calibrate, seen)
        with seeded(self.seed), sharing_cores():
            given = Start.copied_from(start)
            members = self._create_members(given, target, source, training, settings)
            trusted = self.source is not None and self.trusts_dates(source, series, training.task)
            adjustments = create_adjustments(training.task, source if trusted else None)
            adapted = Adapted(start.members, start.adjustments, start.blend)
            adapted = adapt(members, adjustments, target, settings) if len(target) else adapted
            borrowing = self.borrow(source, series, training.task, adapted.predict)
        predictor = TransferPredictor(
            training.task,
            {"zero_shot": members["zero_shot"], **adapted.members},
            adapted.blend,
            start.provenance.adapted_to(series, None if self.source is None else source()),
            borrowing | adapted.adjustments,
            shows_floor(target[row] for row in range(len(target))),
            index,
            self.transformation,
            self.run.device,
            Dependence.learn(adapted.rehearsal, self.lead_time),
        )
        trainer = members["adapted"].trainer or members["target_only"].trainer
        return TrainOutput(self.create_transformation(), predictor.network, trainer, predictor)

    def train(  # type: ignore[override]
        self, training_data: Dataset, validation_data: Any = None, *loader: Any, **options: Any
    ) -> TransferPredictor:
        """Pre-train as far as the arguments ask for it, then adapt. See `train_model`."""
        return self.train_model(training_data, validation_data, None, *loader, **options).predictor

    def train_from(  # type: ignore[override]
        self,
        predictor: Predictor,
        training_data: Dataset,
        validation_data: Any = None,
        *loader: Any,
        **options: Any,
    ) -> TransferPredictor:
        """As `train`, but from `predictor`'s weights, which stay as they are."""
        data = training_data, validation_data
        return self.train_model(*data, predictor, *loader, **options).predictor

    def source_series(self, exclude: Dataset | None = None) -> PackedSeries:
        """The source as training sees it: without copies of the series in `exclude`."""
        if exclude is None:
            return pack_source(self.source, self.freq, self.seasons)
        return self._source_without(self._pack(exclude, "exclude"), exclude)

    def starting_provenance(self) -> Provenance:
        """What the weights that `pretrained` names have learnt from."""
        return self._start().provenance

    def with_source(self, source: Any) -> "TransferEstimator":
        """A copy that learns from another source."""
        other = copy.copy(self)
        other.source = source
        return other

    # GluonTS's hooks.

    def create_transformation(self) -> Transformation:
        return self.transformation or Identity()

    def create_lightning_module(self) -> ForecastModule:
        return self.create_adaptation_module(self._start().latest.train())

    def create_training_data_loader(
        self, data: Dataset, module: ForecastModule, **kwargs: Any
    ) -> Iterable[dict[str, torch.Tensor]]:
        examples = self.settings(module.network).examples(pack(data, self.freq), module.network)
        steps: Any = range(self.num_batches_per_epoch)
        return DataLoader(steps, None, collate_fn=lambda _: examples(torch.device("cpu")))

    def create_validation_data_loader(
        self, data: Dataset, module: ForecastModule, **kwargs: Any
    ) -> Iterable[dict[str, torch.Tensor]]:
        settings = self.settings(module.network, pack(data, self.freq))
        batches: Any = settings.validation_batches(module.network)
        return DataLoader(batches, None)

    def create_predictor(  # type: ignore[override]
        self, transformation: Transformation | None, module: ForecastModule
    ) -> TransferPredictor:
        transformation = None if type(transformation) is Identity else transformation
        return self._as_predictor(Start(Provenance("unknown"), module.network), transformation)

    # Parts that the stages share.

    def _entries(self, dataset: Dataset) -> Dataset:
        return transformed(dataset, self.transformation, is_train=True)

    def _pack(self, dataset: Dataset, name: str) -> PackedSeries:
        if not isinstance(dataset, Iterable) or iter(dataset) is dataset:
            raise ValueError(
                f"A {type(dataset).__name__} cannot serve as {name}, which is read more than once. "
                "Pass a list of series, or the .train of a loaded dataset."
            )
        series = pack(self._entries(dataset), self.freq, name).in_fixed_order()
        series = series.select(np.argsort(series.lengths == 0, kind="stable"))
        return replace(series, training_rows=np.arange(len(series)))

    def _source_without(self, target: PackedSeries, dataset: Dataset) -> PackedSeries:
        if self.transformation is not None:
            # A source may copy a series as it was before the transformation, if it was readable.
            with suppress(ValueError):
                target = concatenate([target, pack(dataset)])
        return pack_source(self.source, self.freq, self.seasons, target)

    def _check_network(self, network: ForecastNetwork, origin: str) -> None:
        if not isinstance(network, self.network_type):
            raise ValueError(
                f"{origin} holds a {type(network).__name__}, but {type(self).__name__} needs a "
                f"{self.network_type.__name__}. Use the estimator that trained it."
            )

    def _as_predictor(self, start: Start, transformation: Any) -> TransferPredictor:
        task, names = self.settings(start.latest).task, ("zero_shot", "adapted", "starting")
        return TransferPredictor(
            task,
            {name: NetworkMember(task, each) for name in names if (each := getattr(start, name))},
            Blend({"adapted" if start.adapted else "zero_shot": 1.0}),
            start.provenance,
            {name: each for name, each in create_adjustments(task).items() if each.zero_shot},
            transformation=transformation,
            device=self.run.device,
        )

    def _start(self) -> Start:
        with seeded(self.seed):
            if self.pretrained is None:
                return Start(Provenance("random"), self.create_network())
            if self.pretrained == "bundled":
                return Start(Provenance("bundled"), self.load_bundled_network())
            saved = open_predictor(self.pretrained, "cpu")[0]
            self._check_network(saved.network, f"pretrained={self.pretrained!r}")
            return Start.copied_from(saved)

    @sharing_cores()
    def _pretrain(self, source: Source, validation: PackedSeries | None) -> TransferPredictor:
        start, steps, lr = self._start(), self.default_pretrain_steps, self.pretrain_lr
        if self.pretrained is not None:
            steps = 0 if self.source is None else round(_CONTINUED_SHARE_OF_STEPS * steps)
            lr *= _CONTINUED_SHARE_OF_LR
        if steps := steps if self.pretrain_steps is None else self.pretrain_steps:
            run = replace(self.run, checkpoint_dir=self.checkpoint_dir)
            settings = replace(self.settings(start.latest, validation), run=run)
            create_module = partial(self.create_pretraining_module, lr=lr)
            start = pretrain(start, source(), create_module, settings, steps)
        return self._as_predictor(start, self.transformation)

    def _create_members(
        self,
        start: Start,
        target: PackedSeries,
        source: Source,
        training: TrainingSettings,
        settings: AdaptationSettings,
    ) -> dict[str, Any]:
        """Before any evidence, the more data there is, the more weight on what trains on it."""
        task, weights = training.task, start.provenance.weights
        scratch, network = self.create_target_only_network(), start.zero_shot
        if start.starting and len(target):
            new, old = (NetworkMember(task, each) for each in (network, start.starting))
            network = (new if is_better(new, old, target, settings) else old).network
        steps = round(network.pace.steps * (target.lengths.sum() / task.horizon) ** 0.5)
        steps = min(max(steps, _MIN_STEPS), _MAX_STEPS)
        steps = steps if self.adapt_steps is None else self.adapt_steps
        # The bundled weights are known to travel well, and keep more weight than any others.
        learnt = data_sufficiency(target) * (0.65 if weights == "bundled" else 0.9)
        alone = 0.4 * learnt
        if self.pretrained == "bundled":
            # Beside them, a network from scratch is of no use with little data or few steps.
            alone *= min(steps / _STEPS_FROM_SCRATCH, 1)
            alone *= alone >= _MIN_PRIOR
        priors = (0, 0.5, 0.5) if weights == "random" else (1 - learnt, learnt - alone, alone)

        def adapting(network: ForecastNetwork) -> ForecastModule:
            module = self.create_adaptation_module(network)
            module.lr = self.pretrain_lr if weights == "random" else module.lr
            return module

        def from_scratch(network: ForecastNetwork) -> ForecastModule:
            return ForecastModule(network, self.seasons, self.loss, _TARGET_ONLY_LR, 0.1)

        borrow, per_series = partial(self.add_source_examples, source), self.scope == "series"
        extras = borrow, start.adapted, per_series
        return {
            "zero_shot": NetworkMember(task, network, priors[0]),
            "target_only": NetworkLearner(
                training, scratch, priors[2], steps, from_scratch, label=" (target only)"
            ),
            "adapted": NetworkLearner(
                training,
                copy.deepcopy(network),
                priors[1],
                steps,
                adapting,
                *extras,
                dispensable=False,
            ),
            "gaussian_process": GaussianProcess(task),
            **{kind: Member.of_kind(kind)(task) for kind in self.extra_members},
        }
