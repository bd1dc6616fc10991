"""Models for one cut-off of a task with new series. Each gives (series, horizon, LEVELS)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from evaluation.dated.tasks import Cutoff, Entry, Task
from evaluation.forecasting.peers import chronos_pipeline, quantiles_of
from evaluation.forecasting.tasks import LEVELS
from evaluation.new_series.baselines import life_cycle_average, seasonal_index
from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core import frequency
from gluonts_tfc.datsing.adversary import Discriminator, whiten
from gluonts_tfc.predictor import TransferPredictor

_CHRONOS_SOURCE, _JUDGE_STEPS = 60, 100


@dataclass
class Case:
    """A cut-off, with the other sources that are tried on it."""

    task: Task
    cutoff: Cutoff
    strangers: list[Entry]  # of another data set at the same frequency
    seed: int
    pretrain_steps: int | None = None
    # For the model that ran last: how much of what it borrowed is from the task's own source.
    related_share: float = np.nan
    _pretrained: dict[str, TransferPredictor] = field(default_factory=dict)

    @property
    def related(self) -> list[Entry]:
        return self.cutoff.source

    @cached_property
    def unrelated(self) -> list[Entry]:
        """Dated so that they end with the target."""
        end = max(each["start"] + len(each["target"]) for each in self.cutoff.inputs)
        return [
            {
                "item_id": f"other {row}",
                "start": end - len(each["target"]),
                "target": each["target"],
            }
            for row, each in enumerate(self.strangers)
        ]

    @cached_property
    def misdated(self) -> list[Entry]:
        """Dated five months later than they were."""
        steps = round(5 / 12 * max(frequency.seasons(self.task.freq)))
        return [
            {**each, "start": each["start"] + steps, "target": each["target"][:-steps]}
            for each in self.related
            if np.isfinite(each["target"][:-steps]).any()
        ]

    @cached_property
    def mixed(self) -> list[Entry]:
        count = min(len(self.related), len(self.unrelated))
        return self.related[:count] + self.unrelated[:count]

    @cached_property
    def judged(self) -> list[Entry]:
        """The half of `mixed` that DATSING's discriminator finds most like the target."""
        history, inputs = self.task.history, self.cutoff.inputs
        part = slice(history) if self.task.kind == "launch" else slice(-history, None)
        source = [each for each in self.mixed if np.isfinite(each["target"][part]).any()]
        windows = [{"start": each["start"], "target": each["target"][part]} for each in source]
        network = self.estimator(None).pretrain()
        features = torch.from_numpy(network.features(inputs + windows))[None]
        torch.manual_seed(self.seed)
        discriminator = Discriminator(1, features.shape[-1])
        optimizer = torch.optim.AdamW(discriminator.parameters(), 0.02, (0.5, 0.98), 1e-8, 1.0)
        for _ in range(_JUDGE_STEPS):
            optimizer.zero_grad()
            discriminator(features, len(inputs)).backward()
            optimizer.step()
        scores = discriminator.layers(whiten(features))[0, len(inputs) :, 0]
        return [source[row] for row in scores.topk(len(source) // 2).indices]

    def estimator(self, source: list[Entry] | None, **options: Any) -> DATSINGEstimator:
        shared = {"holidays": self.task.country, "seed": self.seed, "progress_bar": False}
        shared["pretrain_steps"] = self.pretrain_steps
        return DATSINGEstimator(
            self.task.freq, self.task.horizon, source=source, **shared, **options
        )

    def with_source(self, name: str, **options: Any) -> np.ndarray:
        """As `train`. Models with the same source share their pre-training, which is the same."""
        estimator, training = self.estimator(getattr(self, name), **options), self.cutoff.training
        if name not in self._pretrained:
            self._pretrained[name] = estimator.pretrain(exclude=training)
        return self._forecast(estimator.train_from(self._pretrained[name], training))

    def in_one_table(self, others: list[Entry]) -> np.ndarray:
        return self._forecast(self.estimator(None).train(self.cutoff.training + others))

    def _forecast(self, predictor: TransferPredictor) -> np.ndarray:
        shares = [predictor.report.borrowed(each["item_id"]) for each in self.cutoff.inputs]
        total = sum(each.sum() for each in shares)
        other = sum(each[each.index.str.startswith("other ")].sum() for each in shares)
        self.related_share = 1 - other / total if total else np.nan
        return quantiles_of(predictor.predict(self.cutoff.inputs))


def chronos(case: Case) -> np.ndarray:
    inputs = case.cutoff.inputs
    targets = [each["target"] for each in inputs + case.related[:_CHRONOS_SOURCE]]
    quantiles, _ = chronos_pipeline().predict_quantiles(
        targets, case.task.horizon, LEVELS, batch_size=len(targets), cross_learning=True
    )
    return np.concatenate(quantiles[: len(inputs)])


SEEDLESS: dict[str, Callable[[Case], np.ndarray]] = {
    "seasonal index": lambda case: seasonal_index(case.task, case.cutoff),
    "life-cycle average": lambda case: life_cycle_average(case.task, case.cutoff),
    "Chronos-2": chronos,
}
MODELS: dict[str, Callable[[Case], np.ndarray]] = {
    "default": lambda case: case.with_source("related"),
    "neighbours off": lambda case: case.with_source("related", k=0),
    "one table": lambda case: case.in_one_table(case.related),
    "no source": lambda case: case.in_one_table([]),
    "unrelated source": lambda case: case.with_source("unrelated"),
    "made-up dates": lambda case: case.with_source("misdated"),
    "half unrelated": lambda case: case.with_source("mixed"),
    "half unrelated, no adversary": lambda case: case.with_source("mixed", adversary_weight=0),
    "half unrelated, discriminator as judge": lambda case: case.with_source("judged"),
    **SEEDLESS,
}
