"""The weights that adaptation starts from, and their training on a source."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from gluonts_tfc.estimator.learners import TrainingSettings
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.predictor.provenance import Provenance
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Windows
from gluonts_tfc.training.examples import Examples
from gluonts_tfc.training.forecast_module import ForecastModule
from gluonts_tfc.training.run import seeded

_LEAST_HORIZON = 48  # the weights may later serve a longer horizon than this task's


@dataclass(frozen=True)
class Start:
    """The networks that a predictor hands on, on the CPU."""

    provenance: Provenance
    zero_shot: ForecastNetwork
    adapted: ForecastNetwork | None = None
    starting: ForecastNetwork | None = None  # `zero_shot` before a source, in case that did harm

    @classmethod
    def copied_from(cls, predictor: TransferPredictor) -> "Start":
        members: dict[str, Any] = predictor.members
        names = members.keys() & {"zero_shot", "adapted", "starting"}
        networks = {name: copy.deepcopy(members[name].network).cpu() for name in names}
        return cls(predictor.provenance, **networks)

    @property
    def latest(self) -> ForecastNetwork:
        return self.adapted or self.zero_shot


def pretrain(
    start: Start,
    source: PackedSeries,
    create_module: Callable[[ForecastNetwork], ForecastModule],
    settings: TrainingSettings,
    steps: int,
) -> Start:
    """`start` after a copy of its latest network has trained on `source`."""
    with seeded(settings.run.seed):
        module = create_module(network := copy.deepcopy(start.latest))
    context = settings.windows(source, network).context_length
    horizon = network.one_pass(max(settings.task.horizon, _LEAST_HORIZON))
    windows, size = Windows(source, context, horizon), 2 * settings.batch_size
    examples = Examples(windows, network.members, size, max(context // 3, 1), network.input_length)
    settings.fit("pre-training", module, examples, steps)

    before = start.provenance
    if start.adapted:
        provenance = replace(before, adaptation=before.adaptation.including(source))
        return replace(start, provenance=provenance, adapted=network)
    provenance = replace(before, pretraining=before.pretraining.including(source))
    if before.weights == "random":
        return Start(replace(provenance, weights="own"), network)
    return Start(provenance, network, starting=start.zero_shot)
