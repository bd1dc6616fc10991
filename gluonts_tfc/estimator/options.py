"""The arguments that both estimators take, and the settings that follow from them."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from gluonts.core.component import validated
from gluonts.torch.model.estimator import PyTorchLightningEstimator
from gluonts.transform import Transformation

from gluonts_tfc.core import frequency
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Loss, Task
from gluonts_tfc.estimator.arguments import Arguments, InMemorySource
from gluonts_tfc.estimator.learners import TrainingSettings
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import default_context_length
from gluonts_tfc.training.run import TrainingRun


class TransferOptions(PyTorchLightningEstimator):
    """Holds the shared arguments.

    Parameters
    ----------
    freq
        The data's frequency, from years down to seconds, in any pandas spelling.
    prediction_length, lead_time
        How many steps to forecast, and how many to skip before them.
    context_length
        How much history a forecast uses. Left unset, it follows `freq`.
    season_length
        Left unset, it is 4 for quarters, 12 for months, 7 for days, 5 for business days, a day for
        finer data, and 1 for years and weeks. The year or the week around it is added by itself.
    source
        The general domain: a dataset, or anything that `load_dataset` takes. `None` is the
        default library. Copies of target series are left out.
    pretrained
        Starting weights: "bundled", a saved predictor's folder, or `None` for random ones.
    pretrain_steps, pretrain_lr
        Left unset, the steps are many from random weights, a few from given weights with a
        `source`, and none otherwise. Given weights train at a tenth of `pretrain_lr`.
    adapt_steps, lr
        Steps and learning rate on the target. Left unset, the steps grow with the data, from 10
        to 200. They are taken once without the latest points, and once with them. The rate is
        0.0001 for the bundled networks, and 0.0005 for others.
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
        Fixed weights, such as {"adapted": 1}, for "zero_shot", "adapted", "target_only",
        "gaussian_process" and `extra_members`. Left unset, they follow from the target's held-out
        latest points.
    calibrate
        Whether the intervals' width is fitted to those points. Without this, a fixed `blend` needs
        no rehearsal.
    transformation
        Applied to the target, but not the source, ahead of everything else, in training and in
        prediction. It is saved with the model, and forecasts are in its output's units.
    batch_size
        Windows in a step of adaptation, for each ensemble member. Pre-training takes twice that.
        Left unset, it is 32 for the bundled networks, and 96 for others.
    trainer_kwargs
        For each stage's Lightning `Trainer`. `max_steps` and `max_epochs` cap every stage.
    checkpoint_dir
        Where pre-training saves its state, and resumes from after being stopped.
    num_batches_per_epoch
        Steps between logs, validations and checkpoints.
    progress_bar
        Whether each stage shows one, on terminals and in notebooks.
    seed
        The same seed on the same machine gives the same result.
    extra_members
        Further members to join the blend, each by the `kind` of its `Member` class.
    holidays
        The country whose public holidays count, such as "DE", or a region, such as "AU-VIC".
    upper_bound
        What no forecast exceeds, such as 100 for a percentage.
    ignore
        Periods not to learn from, each by its first and last date, as in [("2020-03", "2021-06")].
    """

    def __init_subclass__(cls) -> None:
        """A docstring's line "{shared}" gives way to the parameters above, for `help` to show."""
        shared = inspect.cleandoc(TransferOptions.__doc__ or "").partition("-" * 10 + "\n")[2]
        cls.__doc__ = cls.__doc__ and inspect.cleandoc(cls.__doc__).replace("{shared}", shared)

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
        lr: float | None = None,
        scope: Literal["dataset", "series"] = "dataset",
        loss: Loss = "quantile",
        quantiles: Sequence[float] | None = None,
        nonnegative: bool | Literal["auto"] = "auto",
        blend: dict[str, float] | None = None,
        calibrate: bool = True,
        transformation: Transformation | None = None,
        batch_size: int | None = None,
        num_batches_per_epoch: int = 50,
        trainer_kwargs: dict[str, Any] | None = None,
        checkpoint_dir: str | None = None,
        progress_bar: bool = True,
        seed: int = 0,
        extra_members: Sequence[str] = (),
        holidays: str | None = None,
        upper_bound: float | None = None,
        ignore: Sequence[tuple[str, str]] = (),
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
        self.extra_members = extra_members
        self.holidays = holidays
        self.upper_bound = upper_bound
        self.ignore = ignore

    @property
    def run(self) -> TrainingRun:
        return TrainingRun(
            self.seed, self.trainer_kwargs, self.progress_bar, self.num_batches_per_epoch
        )

    @property
    def horizon(self) -> int:
        return self.lead_time + self.prediction_length

    def adaptation_lr(self, network: ForecastNetwork) -> float:
        return network.pace.lr if self.lr is None else self.lr

    def settings(
        self, network: ForecastNetwork, validation: PackedSeries | None = None
    ) -> TrainingSettings:
        context = self.context_length or default_context_length(network.input_length, self.seasons)
        lengths = self.prediction_length, self.lead_time, context
        task = Task(self.freq, *lengths, self.seasons, self.quantiles, self.loss, self.nonnegative)
        task = replace(
            task, holidays=self.holidays, upper_bound=self.upper_bound, ignore=self.ignore
        )
        return TrainingSettings(
            task, self.run, self.batch_size or network.pace.batch_size, validation
        )


def shared_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Those of a subclass's arguments that `TransferOptions` takes."""
    names = inspect.signature(TransferOptions.__init__).parameters
    return {name: given[name] for name in names if name != "self"}
