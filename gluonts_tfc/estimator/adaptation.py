"""From a zero-shot predictor to an adapted one, without negative transfer.

The models first train without each series' latest points. Those points then set the blend and
the intervals' width, and the models go on to train on everything.
"""

import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import lightning.pytorch as pl
import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.members.adapters import Adapters
from gluonts_tfc.members.blending import (
    Evidence,
    blend_weights,
    held_out_points,
    interval_widths,
    mix,
    prior_weights,
)
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.network.inference import forecast_with_each
from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.predictor.report import TransferReport
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.floor import shows_floor
from gluonts_tfc.training.examples import Examples, Prepared
from gluonts_tfc.training.forecast_module import AdapterModule, ForecastModule
from gluonts_tfc.training.run import seeded

if TYPE_CHECKING:
    from gluonts_tfc.estimator.transfer import TransferEstimator

_MIN_STEPS, _MAX_STEPS, _STEPS_PER_ROOT_POINT = 10, 200, 1.5
_TARGET_ONLY_LR = 3e-3
_ADAPTER_STEPS, _ADAPTER_LR, _ADAPTERS_A_RUN = 20, 0.01, 1_024
_START_CHECK_WINDOWS = 1_024


class Adaptation:
    """One call of `train_from`. It trains copies, so `start` stays as it is."""

    def __init__(
        self,
        estimator: "TransferEstimator",
        start: TransferPredictor,
        target: PackedSeries,
        source: PackedSeries | None,
        validation: PackedSeries | None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.source = source if estimator.adapts_with_source else None
        self.validation = validation
        self.task = estimator.task(start.network)
        self.pretrained = start.report.pretrained
        bundled = estimator.pretrained == "bundled"
        self.prior = estimator.blend or prior_weights(target, self.pretrained, bundled)
        self.trainer: pl.Trainer | None = None
        with seeded(estimator.seed):
            self.given = {name: copy.deepcopy(each).cpu() for name, each in start.networks.items()}
            self.target_only = estimator.create_target_only_network()
        usual = round(_STEPS_PER_ROOT_POINT * target.lengths.sum() ** 0.5)
        usual = min(max(usual, _MIN_STEPS), _MAX_STEPS)
        self.steps = usual if estimator.adapt_steps is None else estimator.adapt_steps

    def run(self, index: dict[str, tuple[int, int, str]] | None) -> TransferPredictor:
        """Adapt. With an `index` of the series, each also gets an adapter."""
        estimator = self.estimator
        with seeded(estimator.seed), sharing_cores():
            zero_shot = self._better_start()
            networks = {
                "zero_shot": zero_shot,
                "adapted": copy.deepcopy(zero_shot),
                "target_only": self.target_only,
            }
            report, widths = TransferReport(dict(self.prior)), None
            if estimator.blend is None or estimator.calibrate:
                report, widths = self._rehearse(networks) or (report, widths)
            # Weights that were adapted before may have seen the held-out points, so join only now.
            networks["adapted"] = self.given.get("adapted", networks["adapted"])
            examples = self._train(networks, self.target, "adapting", report.blend)
            adapters = None
            if index is not None:
                adapters = Adapters(index, self._train_adapters(networks["adapted"], examples))
        return TransferPredictor(
            self.task,
            networks,
            replace(report, table=examples.table, pretrained=self.pretrained),
            widths,
            shows_floor(self.target[row] for row in range(len(self.target))),
            adapters,
            estimator.transformation,
            estimator.run.device,
        )

    def _better_start(self) -> ForecastNetwork:
        """Undo a continued pre-training that hurt. Neither saw the target, so it all judges."""
        zero_shot = self.given["zero_shot"]
        if "starting" not in self.given:
            return zero_shot
        windows = self.estimator.windows(self.target, zero_shot)
        evidence = None
        if len(windows.trainable):
            cuts = windows.draw(_START_CHECK_WINDOWS, windows.context_length)
            evidence = Evidence.at(windows, cuts, self.task.seasons[0], self.task.loss)
        if not evidence:
            return self.given["starting"]
        both = {name: self.given[name] for name in ("starting", "zero_shot")}
        before, after = self._forecast(both, evidence).values()
        change = (evidence.losses(after) - evidence.losses(before)) @ evidence.influence(before)
        return zero_shot if change < 0 else self.given["starting"]

    def _rehearse(
        self, networks: dict[str, ForecastNetwork]
    ) -> tuple[TransferReport, list[float] | None] | None:
        """Train without the latest points and judge on them, if there are any to judge on."""
        windows = self.estimator.windows(self.target, networks["zero_shot"])
        points = held_out_points(self.target, windows.horizon)
        evidence = Evidence.held_out(windows, points, self.task.seasons[0], self.task.loss)
        if not evidence:
            return None
        self._train(networks, self.target.without_last(points), "rehearsing", self.prior)
        forecasts = self._forecast({name: networks[name] for name in self.prior}, evidence)
        weights = self.estimator.blend or blend_weights(forecasts, evidence, self.prior)
        forecasts["blend"] = mix(forecasts, weights)
        losses = {name: float(evidence.losses(each).mean()) for name, each in forecasts.items()}
        widths = interval_widths(forecasts["blend"], evidence) if self.estimator.calibrate else None
        return TransferReport(weights, losses, len(evidence)), widths

    def _forecast(
        self, networks: dict[str, ForecastNetwork], evidence: Evidence
    ) -> dict[str, Tensor]:
        task, horizon = self.task, evidence.future.shape[-1]
        parts = [
            forecast_with_each(networks, history, task.seasons, horizon, task.context_length)
            for history in evidence.history.split(256)
        ]
        return {name: torch.cat([part[name] for part in parts]) for name in networks}

    def _train(
        self,
        networks: dict[str, ForecastNetwork],
        target: PackedSeries,
        stage: str,
        weights: dict[str, float],
    ) -> Examples:
        """Train the networks that have a weight, and return the adapted one's examples."""
        estimator, adapted, alone = self.estimator, networks["adapted"], networks["target_only"]
        examples = estimator.examples(target, adapted)
        has_windows = len(examples.windows.trainable) > 0
        if self.source is not None and weights.get("adapted"):
            examples = estimator.add_source_examples(examples, self.source)
        if not (has_windows and self.steps):
            return examples
        if weights.get("target_only"):
            module = ForecastModule(alone, self.task.seasons, self.task.loss, _TARGET_ONLY_LR, 0.1)
            self._fit(f"{stage} (target only)", module, estimator.examples(target, alone))
        if weights.get("adapted"):
            module = estimator.create_adaptation_module(adapted)
            module.lr = estimator.lr if self.pretrained else estimator.pretrain_lr
            self._fit(stage, module, examples)
        return examples

    def _fit(self, stage: str, module: ForecastModule, examples: Examples) -> None:
        checks = self.estimator.validation_batches(self.validation, module.network)
        batches = Prepared(examples, module)
        self.trainer = self.estimator.run.fit(stage, module, batches, self.steps, checks)

    def _train_adapters(self, network: ForecastNetwork, examples: Examples) -> Tensor:
        shifts = []
        for rows in torch.arange(len(self.target)).split(_ADAPTERS_A_RUN):
            frozen = copy.deepcopy(network)
            module = AdapterModule(
                frozen, self.task.seasons, self.task.loss, _ADAPTER_LR, len(rows)
            )
            if self.steps:
                draw = partial(_of_each_series, examples, rows)
                self.estimator.run.fit("adapting each series", module, draw, _ADAPTER_STEPS)
            shifts.append(module.shifts.detach())
        return torch.cat(shifts)


def _of_each_series(examples: Examples, rows: Tensor, device: torch.device) -> dict[str, Tensor]:
    repeats = int(np.clip(examples.batch_size // len(rows), 2, 16))
    owners = torch.arange(len(rows), device=device).repeat(examples.members, repeats)
    return {**examples.of_series(rows.to(device)[owners]), "series": owners}
