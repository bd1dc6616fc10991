"""Members that train a network on the target."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import lightning.pytorch as pl
import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.task import Task
from gluonts_tfc.members import Member
from gluonts_tfc.members.network import NeighbourTable, NetworkMember
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Windows
from gluonts_tfc.training.examples import Examples, Prepared, validation_batches
from gluonts_tfc.training.forecast_module import AdapterModule, ForecastModule
from gluonts_tfc.training.run import TrainingRun

_ADAPTER_STEPS, _ADAPTER_LR, _ADAPTERS_A_RUN = 20, 0.01, 1_024


@dataclass(frozen=True)
class TrainingSettings:
    """How networks train on a target."""

    task: Task
    run: TrainingRun
    batch_size: int
    validation: PackedSeries | None = None

    def windows(self, series: PackedSeries, network: ForecastNetwork) -> Windows:
        context = min(self.task.context_length, int(series.lengths.max()))
        return Windows(series, max(context, 1), min(self.task.horizon, network.horizon))

    def examples(self, series: PackedSeries, network: ForecastNetwork) -> Examples:
        """Batches of the target, which favour its newest points."""
        windows = self.windows(series, network)
        half_life = max(3 * windows.horizon, 3 * self.task.seasons[0], 12)
        return Examples(windows, network.members, self.batch_size, half_life)

    def validation_batches(self, network: ForecastNetwork) -> list[dict[str, Tensor]] | None:
        if self.validation is None:
            return None
        windows = self.windows(self.validation, network)
        return validation_batches(windows, self.task.horizon, network.members)

    def fit(self, stage: str, module: ForecastModule, examples: Examples, steps: int) -> pl.Trainer:
        checks = self.validation_batches(module.network)
        return self.run.fit(stage, module, Prepared(examples, module), steps, checks)


@dataclass(eq=False)
class NetworkLearner(Member):
    """Trains `network` in place, going on from the rehearsal's weights in the final run."""

    settings: TrainingSettings
    network: ForecastNetwork
    prior: float
    steps: int
    create_module: Callable[[ForecastNetwork], ForecastModule]
    # Adds source windows to the target's examples at a stage, and says which.
    augment: Callable[[Examples, str], tuple[Examples, NeighbourTable | None]] | None = None
    # Goes on in the final run instead. It was adapted before, so may know the held-out points.
    resume: ForecastNetwork | None = None
    per_series: bool = False
    label: str = ""  # follows the stage's name
    trainer: pl.Trainer | None = None
    dispensable: bool = True

    def trust(self, target: PackedSeries) -> float:
        return self.prior

    def fit(self, target: PackedSeries, stage: str) -> NetworkMember:
        final = stage == "adapting"
        network = self.resume if final and self.resume else self.network
        examples, neighbours = self.settings.examples(target, network), None
        if self.augment:
            examples, neighbours = self.augment(examples, stage)
        if self.steps and len(examples.windows.trainable):
            module = self.create_module(network)
            self.trainer = self.settings.fit(stage + self.label, module, examples, self.steps)
        adapters = self._train_adapters(network, examples) if final and self.per_series else None
        return NetworkMember(self.settings.task, network, self.prior, adapters, neighbours)

    def _train_adapters(self, network: ForecastNetwork, examples: Examples) -> Tensor:
        shifts, task = [], self.settings.task
        for rows in torch.arange(len(examples.windows.series)).split(_ADAPTERS_A_RUN):
            frozen = copy.deepcopy(network)
            module = AdapterModule(frozen, task.seasons, task.loss, _ADAPTER_LR, len(rows))
            if self.steps:
                draw = partial(_of_each_series, examples, rows)
                self.settings.run.fit("adapting each series", module, draw, _ADAPTER_STEPS)
            shifts.append(module.shifts.detach())
        return torch.cat(shifts)


def _of_each_series(examples: Examples, rows: Tensor, device: torch.device) -> dict[str, Tensor]:
    repeats = int(np.clip(examples.batch_size // len(rows), 2, 16))
    owners = torch.arange(len(rows), device=device).repeat(examples.members, repeats)
    return {**examples.of_series(rows.to(device)[owners]), "series": owners}
