"""The predictor of both methods: a calibrated blend of forecasting networks."""

import copy
import json
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gluonts.core import serde
from gluonts.dataset.common import Dataset
from gluonts.model import Predictor
from gluonts.model.forecast import QuantileForecast
from gluonts.transform import Transformation
from torch import Tensor

from gluonts_tfc import __version__
from gluonts_tfc.core import storage
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.ranks import is_main_process
from gluonts_tfc.core.task import Task
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.members.adapters import Adapters
from gluonts_tfc.members.blending import mix
from gluonts_tfc.network.base import ForecastNetwork, Output
from gluonts_tfc.network.inference import forecast_with_each
from gluonts_tfc.predictor.contexts import Batch, context_batches, with_like_gaps
from gluonts_tfc.predictor.forecasts import as_forecasts, forecast_arrays
from gluonts_tfc.predictor.report import TransferReport
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.windows import Windows

# A saved model names its networks by these keys, and never by an import path.
_NETWORKS = {
    "nbeats": ("gluonts_tfc.datsing.module", "NBEATS"),
    "tfc": ("gluonts_tfc.tfc.module", "TFCNetwork"),
}


class TransferPredictor(Predictor):
    """Forecasts with a blend of networks. Estimators make it; `report` explains it.

    Parameters
    ----------
    networks
        "zero_shot", and after adaptation also "adapted" and "target_only". "starting" holds the
        weights from before a continued pre-training, for `train_from` to fall back on.
    widths
        The calibration: a factor for each native level's distance from the median.
    floor_seen
        Whether the training data showed that series stay at or above zero.
    """

    __version__ = __version__

    def __init__(
        self,
        task: Task,
        networks: dict[str, ForecastNetwork],
        report: TransferReport,
        widths: list[float] | None = None,
        floor_seen: bool = False,
        adapters: Adapters | None = None,
        transformation: Transformation | None = None,
        device: str | torch.device = "cpu",
    ) -> None:
        super().__init__(task.prediction_length, task.lead_time)
        self.task = task
        self.networks = networks
        self.report = report
        self.widths = widths or [1.0] * len(LEVELS)
        self.floor_seen = floor_seen
        self.adapters = adapters
        self.transformation = transformation
        self.to(device)

    @property
    def network(self) -> ForecastNetwork:
        """The shared weights: adapted, if there was an adaptation."""
        return self.networks.get("adapted", self.networks["zero_shot"])

    def to(self, device: str | torch.device) -> "TransferPredictor":
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self.device = torch.device(device)
        for network in self.networks.values():
            network.to(self.device).eval()
        return self

    def predict(self, dataset: Dataset, **kwargs: Any) -> Iterator[QuantileForecast]:
        """Yield a forecast for each series, in order. `num_samples` has no effect."""
        for batch in self._batches(dataset):
            infos, rows = [entry.get("info") for entry in batch.entries], None
            if self.adapters:
                rows = [self.adapters.find(entry) for entry in batch.entries]
                infos = [
                    {**(info or {}), "scope": "dataset" if row is None else "series"}
                    for info, row in zip(infos, rows, strict=True)
                ]
            with sharing_cores():
                arrays = forecast_arrays(self._blend(batch, rows), batch, self.task, self.widths)
            yield from as_forecasts(arrays, batch, self.task, infos)

    def features(self, dataset: Dataset) -> np.ndarray:
        """The hidden features (series, features) of each series' latest window."""
        features = [output.encoding.features for _, output in self._outputs(dataset)]
        if not features:
            raise ValueError("There is no series in the dataset. Pass at least one.")
        return torch.cat(features, 1).transpose(0, 1).flatten(1).cpu().numpy()

    embed = features

    def decompose(self, dataset: Dataset) -> Iterator[dict[str, np.ndarray]]:
        """Yield parts of the shared network's median forecast, which add up to it.

        "trend" holds the level too. "generic", if there are such stacks, is what they add. The
        parts cover the steps after the latest observed value, as far as one pass reaches.
        """
        for batch, output in self._outputs(dataset):
            window, parts = output.window, output.encoding.parts
            scaled = torch.zeros_like(window.season)
            below = np.zeros(1)
            curves = {}
            for name in dict.fromkeys(["trend", "season", *parts]):
                scaled = scaled + parts.get(name, 0) + (window.season if name == "season" else 0)
                total = window.restore(scaled).mean(0)[:, : self.task.horizon].cpu().numpy()
                total = total * batch.series.units[:, None] + batch.series.origins[:, None]
                curves[name], below = total - below, total
            for index in range(len(batch.entries)):
                yield {name: curve[index] for name, curve in curves.items()}

    def _outputs(self, dataset: Dataset) -> Iterator[tuple[Batch, Output]]:
        for batch in self._batches(dataset):
            history = self._history(batch.series).expand(self.network.members, -1, -1)
            with torch.no_grad(), sharing_cores():
                output = self.network(history, self.task.seasons, 1)
            yield batch, output

    def _batches(self, dataset: Dataset) -> Iterator[Batch]:
        entries = transformed(dataset, self.transformation, is_train=False)
        return context_batches(entries, self.task, self.floor_seen)

    def _history(self, series: PackedSeries) -> Tensor:
        windows = Windows(series, int(series.lengths.max()), 0)
        return windows.gather(windows.latest())[0].to(self.device)

    def _blend(self, batch: Batch, rows: list[int | None] | None) -> Tensor:
        """(batch, prediction_length, LEVELS) in packed units. End gaps lengthen the horizon."""
        task, history = self.task, self._history(batch.series)
        weights = {name: weight for name, weight in self.report.blend.items() if weight > 0}
        networks = {name: self.networks[name] for name in weights}
        shifts = self.adapters.gather(rows).to(self.device) if self.adapters and rows else None
        result = torch.empty(len(history), task.prediction_length, len(LEVELS))
        for group in with_like_gaps(batch.gaps, task.horizon):
            gaps = torch.from_numpy(batch.gaps)[group]
            adapters = None if shifts is None else {"adapted": shifts[:, group]}
            horizon = task.horizon + int(gaps.max())
            forecasts = forecast_with_each(
                networks, history[group], task.seasons, horizon, task.context_length, adapters
            )
            steps = gaps[:, None] + torch.arange(task.lead_time, task.horizon)
            result[group] = mix(forecasts, weights).cpu()[torch.arange(len(group))[:, None], steps]
        return result

    def __eq__(self, other: object) -> bool:
        """Equal settings and equal weights."""
        if not isinstance(other, TransferPredictor):
            return NotImplemented
        (config, tensors), (other_config, other_tensors) = self._to_saved(), other._to_saved()
        return json.dumps(config) == json.dumps(other_config) and all(
            torch.equal(tensor.cpu(), other_tensors[name].cpu()) for name, tensor in tensors.items()
        )

    def serialize(self, path: str | Path) -> None:
        """Save to a folder as JSON and tensors. A crash leaves a model that was there whole."""
        if not is_main_process():
            return
        storage.save(path, "predictor", *self._to_saved())
        name = "gluonts_tfc.predictor.TransferPredictor"
        header = {"model": __version__, "gluonts": Predictor.__version__, "type": name}
        storage.write_atomically(Path(path) / "gluonts-config.json", json.dumps(header).encode())

    @classmethod
    def deserialize(cls, path: str | Path, **kwargs: Any) -> "TransferPredictor":
        """Open a trusted folder: GluonTS imports the classes of a saved `transformation`."""
        predictor, transformation = cls._open(path, **kwargs)
        predictor.transformation = serde.decode(transformation)
        return predictor

    @classmethod
    def load(cls, path: str | Path, device: str | None = None) -> "TransferPredictor":
        """Open any folder safely: no name in it is imported or called."""
        predictor, transformation = cls._open(path, device)
        if transformation is not None:
            raise ValueError(
                f"The model in {path} has a transformation, and opening it would run code that the "
                "file names. If you trust it, open it in Python with Predictor.deserialize."
            )
        return predictor

    def _to_saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        report, report_tensors = self.report.to_saved()
        groups = {name: network.state_dict() for name, network in self.networks.items()}
        groups["report"] = report_tensors
        groups["adapters"] = {"shifts": self.adapters.shifts} if self.adapters else {}
        config = {
            "task": asdict(self.task),
            "networks": {
                name: {"kind": network.kind, "config": network.config}
                for name, network in self.networks.items()
            },
            "report": report,
            "widths": self.widths,
            "floor_seen": self.floor_seen,
            "adapters": self.adapters.index if self.adapters else None,
            "transformation": serde.encode(self.transformation),
        }
        return config, {
            f"{group}/{name}": tensor
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }

    @classmethod
    def _open(cls, path: str | Path, device: str | None = None) -> tuple["TransferPredictor", Any]:
        """The predictor without its transformation, and that transformation still encoded."""
        config, tensors = storage.load(path, "predictor")

        def group(name: str) -> dict[str, Tensor]:
            found = (key for key in tensors if key.startswith(f"{name}/"))
            return {key.removeprefix(f"{name}/"): tensors[key] for key in found}

        try:
            networks = {}
            for name, saved in config["networks"].items():
                module, network_type = _NETWORKS[saved["kind"]]
                build = getattr(import_module(module), network_type).from_saved
                networks[name] = build(saved["config"], group(name))
            task = config["task"]
            task |= {name: tuple(task[name]) for name in ("seasons", "quantiles")}
            predictor = cls(
                Task(**task),
                networks,
                TransferReport.from_saved(config["report"], group("report")),
                config["widths"],
                config["floor_seen"],
                config["adapters"] and Adapters(config["adapters"], **group("adapters")),
            )
            transformation = config["transformation"]
        except (KeyError, TypeError, RuntimeError) as error:
            raise ValueError(
                f"The model in {path} is damaged ({error!r}). Save it again."
            ) from None
        return predictor.to(device or "auto"), transformation


def load_shared_network(path: str | Path) -> ForecastNetwork:
    """The shared weights of a saved predictor. No name in the folder is imported or called."""
    return TransferPredictor._open(path, "cpu")[0].network


def transformed(dataset: Any, transformation: Transformation | None, is_train: bool) -> Any:
    """`dataset` through the user's transformation, which works on copies of the entries."""
    if transformation is None:
        return dataset
    copies = (copy.deepcopy(dict(entry)) for entry in dataset)
    return transformation(copies, is_train=is_train)
