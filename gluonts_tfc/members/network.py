"""A forecasting network as a member of the blend."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gluonts_tfc.core.task import Task
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.members.base import Member, Saved, join_arrays, nest, split_arrays, unnest
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.network.base import Output
from gluonts_tfc.network.inference import forecast_quantiles
from gluonts_tfc.network.scaling import Window
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Windows

# Scaling takes longer than a network's pass, so networks that read alike share it.
_SCALED: WeakKeyDictionary[PackedSeries, dict[Any, tuple[Tensor, Window]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class NeighbourTable:
    """The source windows that each target series borrowed, nearest first, without their values."""

    target_ids: list[str]
    source_ids: list[str]
    sources: np.ndarray  # (targets, k) positions in `source_ids`
    ends: np.ndarray  # (targets, k)
    distances: np.ndarray  # (targets, k)


@dataclass(eq=False)
class NetworkMember(Member):
    """A network whose weights stay as they are."""

    kind = "network"
    dispensable = False

    task: Task
    network: ForecastNetwork
    prior: float = 1.0
    adapters: Tensor | None = None  # (training series, members, width), under `scope="series"`
    neighbours: NeighbourTable | None = None

    def trust(self, target: PackedSeries) -> float:
        return self.prior

    def predict(self, series: PackedSeries, horizon: int) -> Tensor:
        task, (history, window) = self.task, self._read(series, horizon)
        adapters = self._adapters_of(series, history.device)
        return forecast_quantiles(
            self.network, history, task.seasons, horizon, task.context_length, adapters, window
        ).cpu()

    @torch.no_grad()
    @sharing_cores()
    def output(self, series: PackedSeries, steps: int = 1) -> Output:
        """The shared weights' reading of each series' latest window."""
        return self.network.forecast(self._read(series, steps)[1], steps)

    def parts(self, series: PackedSeries, horizon: int) -> dict[str, np.ndarray]:
        _, encoding, window = self.output(series, horizon)
        scaled = torch.zeros_like(window.season) + encoding.parts.get("trend", 0)
        others = {**encoding.parts, "season": window.season + encoding.parts.get("season", 0)}
        # Past one pass of the network, the last cycle repeats.
        steps, known = np.arange(horizon), self.network.horizon
        cycle = min(self.task.seasons[0], known)
        steps = np.where(steps < known, steps, known - cycle + (steps - known) % cycle)
        parts = {}
        for name in sorted(others.keys() - {"trend"}, key=lambda name: (name != "season", name)):
            below, scaled = window.restore(scaled), scaled + others[name]
            parts[name] = (window.restore(scaled) - below).mean(0).cpu().numpy()[:, steps]
        return parts

    def findings(self) -> dict[str, Any]:
        return {"table": self.neighbours} if self.neighbours else {}

    def to(self, device: torch.device) -> None:
        self.network.to(device).eval()

    def _read(self, series: PackedSeries, steps: int) -> tuple[Tensor, Window]:
        network, shared = self.network, _SCALED.setdefault(series, {})
        device, context = network.context.weight.device, self.task.context_length
        if (key := (*network.reading(steps), device, context, self.task.seasons)) not in shared:
            windows = Windows(series, min(max(int(series.lengths.max()), 1), context), 0)
            history = windows.gather(windows.latest())[0].to(device)
            expanded = history.expand(network.members, -1, -1)
            shared[key] = history, network.scale(expanded, self.task.seasons, steps)
        return shared[key]

    def _adapters_of(self, series: PackedSeries, device: torch.device) -> Tensor | None:
        """(members, batch, width), zero for the series that get the shared weights."""
        if self.adapters is None:
            return None
        rows = torch.from_numpy(series.training_rows)
        return (self.adapters[rows] * (rows >= 0)[:, None, None]).transpose(0, 1).to(device)

    def to_saved(self) -> Saved:
        table, arrays = split_arrays(vars(self.neighbours) if self.neighbours else {})
        network = {"kind": self.network.kind, "config": self.network.config}
        tensors = nest("network", self.network.state_dict()) | nest("neighbours", arrays)
        tensors |= {} if self.adapters is None else {"adapters": self.adapters}
        return {"network": network, "neighbours": table}, tensors

    @classmethod
    def from_saved(cls, task: Task, config: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
        build = ForecastNetwork.of_kind(config["network"]["kind"]).from_saved
        network = build(config["network"]["config"], unnest("network", tensors))
        table = join_arrays(config["neighbours"], unnest("neighbours", tensors))
        neighbours = NeighbourTable(**table) if table else None
        return cls(task, network, adapters=tensors.get("adapters"), neighbours=neighbours)
