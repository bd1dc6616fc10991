"""Fits the process's hyperparameters to a task, and forecasts each series with them."""

from dataclasses import astuple
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.task import Task
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.members.base import Member, Saved
from gluonts_tfc.members.effects.fitting import covariates_matter
from gluonts_tfc.members.gaussian_process import model
from gluonts_tfc.members.gaussian_process.inputs import POINTS, TRAINING_POINTS, Inputs, ages
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.covariates import Covariate, find_covariates

_STEPS, _LR, _BETAS = 30, 0.15, (0.7, 0.95)
_PRIOR_PRECISION = 0.3  # of each hyperparameter's logarithm, around its initial value
_MIN_POINTS, _CHECKED_SERIES = 10, 30
_TRUST_WITH_COVARIATES, _TRUST_WITH_DATES = 1.3, 0.25
_MAX_SERIES = 200  # beyond these the networks learn as much, at a fraction of the cost


class GaussianProcess(Member):
    kind = "gaussian_process"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.covariates: list[Covariate] = []
        self.logs: model.Hyperparameters = {}

    @property
    def history_length(self) -> int:
        return int(ages(self.task)[0])

    def trust(self, target: PackedSeries) -> float:
        too_large = len(target) > _MAX_SERIES or self.task.horizon > POINTS
        if too_large or np.median(target.lengths) < 3 * _MIN_POINTS:
            return 0.0
        if covariates_matter(
            target.select(slice(_CHECKED_SERIES)).latest(self.history_length), self.task
        ):
            return _TRUST_WITH_COVARIATES
        return _TRUST_WITH_DATES * (
            self.task.days < 27 and all(each.dated for each in target.details)
        )

    @sharing_cores()
    def fit(self, target: PackedSeries, stage: str) -> "GaussianProcess":
        """Hyperparameters are few, so those of the rehearsal serve the final model too."""
        if self.logs:
            return self
        self.covariates = [each for each in find_covariates(target) if each.known]
        start = model.initial(self._inputs(target, 0, 1), self.task)
        logs = {name: each.clone().requires_grad_() for name, each in start.items()}
        optimizer = torch.optim.Adam(logs.values(), _LR, _BETAS)
        rng, steps = np.random.default_rng(0), _STEPS
        for step, row in enumerate(np.resize(rng.permutation(len(target)), steps).tolist()):
            length = target.lengths[row]
            spare = max(length - self.history_length, length // 2 * (self.task.days < 1))
            inputs = self._inputs(
                target.select([row]).without_last(rng.integers(spare + 1)), 0, 0, TRAINING_POINTS
            )
            if len(inputs.values) < _MIN_POINTS or not inputs.values.std():
                continue
            horizon = self.task.horizon
            distance = sum((logs[name] - start[name]).square().sum() for name in logs)
            loss = model.loss(inputs, logs, horizon, int(rng.integers(horizon)))
            optimizer.param_groups[0]["lr"] = _LR * (1 - step / steps)
            optimizer.zero_grad()
            (loss + _PRIOR_PRECISION * distance / len(inputs.values)).backward()
            if torch.nn.utils.clip_grad_norm_(logs.values(), 1.0).isfinite():
                optimizer.step()
        self.logs = {name: each.detach() for name, each in logs.items()}
        return self

    @torch.no_grad()
    def predict(self, series: PackedSeries, horizon: int) -> Tensor:
        result = torch.zeros(len(series), horizon, len(LEVELS), dtype=torch.float32)
        moments, factor = torch.zeros(0), torch.zeros(0)
        for row in range(len(series)):
            inputs = self._inputs(series, row, horizon)
            if len(inputs.values) < 2:
                result[row] = inputs.values.sum()
                continue
            # Series on the same dates, with the same covariates, share the costly factor.
            own = torch.cat([inputs.steps[:, None], *inputs.features.values()], 1)
            if not torch.equal(own, moments):
                moments, factor = own, model.cholesky(inputs, self.logs)
            result[row] = model.forecast(inputs, self.logs, factor, self.task.seasons[0])
        return result

    def _inputs(self, series: PackedSeries, row: int, horizon: int, most: int = POINTS) -> Inputs:
        return Inputs.of(series, row, horizon, self.task, self.covariates, most)

    def to_saved(self) -> Saved:
        return {"covariates": [*map(astuple, self.covariates)]}, self.logs

    @classmethod
    def from_saved(cls, task: Task, config: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
        member = cls(task)
        member.covariates, member.logs = (
            [Covariate(*each) for each in config["covariates"]],
            tensors,
        )
        return member
