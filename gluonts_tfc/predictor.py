"""The predictor of both methods: a calibrated blend of forecasting networks."""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from gluonts.core import serde
from gluonts.dataset.common import Dataset
from gluonts.itertools import batcher
from gluonts.model import Predictor
from gluonts.model.forecast import QuantileForecast
from gluonts.transform import Transformation
from torch import Tensor

from gluonts_tfc import __version__, frequency, storage
from gluonts_tfc.adapters import Adapters
from gluonts_tfc.blending import mix
from gluonts_tfc.floor import shows_floor, zero_threshold
from gluonts_tfc.inference import forecast_quantiles
from gluonts_tfc.limits import MAX_HORIZON
from gluonts_tfc.losses import Loss, point_forecast
from gluonts_tfc.network import ForecastNetwork, Output
from gluonts_tfc.quantiles import LEVELS, MEAN_WEIGHTS, MEDIAN, interpolation_weights
from gluonts_tfc.report import TransferReport
from gluonts_tfc.series import PackedSeries, pack_arrays, read_target
from gluonts_tfc.training import is_main_process
from gluonts_tfc.windows import Windows

# A saved model names its networks by these keys, and never by an import path.
_NETWORKS = {
    "nbeats": ("gluonts_tfc.datsing.module", "NBEATS"),
    "tfc": ("gluonts_tfc.tfc.network", "TFCNetwork"),
}
_BATCH_SIZE, _BATCH_POINTS = 512, 1_000_000


@dataclass(frozen=True)
class Task:
    """What is forecast, and from what."""

    freq: str
    prediction_length: int
    lead_time: int
    context_length: int
    seasons: tuple[int, int]
    quantiles: tuple[float, ...]
    loss: Loss
    nonnegative: bool | str

    @property
    def horizon(self) -> int:
        return self.lead_time + self.prediction_length


@dataclass(frozen=True)
class _Batch:
    entries: list[Mapping[str, Any]]
    series: PackedSeries  # each one's context, up to its latest observed value
    gaps: np.ndarray  # steps from there to the series' end
    floors: np.ndarray  # quantiles below this become zero; -inf where they may be negative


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
        keys = ["mean", *map(str, self.task.quantiles)]
        for batch in self._batches(dataset):
            rows = [self.adapters.find(entry) for entry in batch.entries] if self.adapters else None
            arrays = self._finish(self._blend(batch, rows), batch)
            for index, entry in enumerate(batch.entries):
                info = entry.get("info")
                if rows is not None:
                    info = {**(info or {}), "scope": "dataset" if rows[index] is None else "series"}
                start = frequency.shift(entry["start"], len(entry["target"]) + self.lead_time)
                yield _forecast(arrays[index], start, keys, entry.get("item_id"), info)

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

    def _outputs(self, dataset: Dataset) -> Iterator[tuple[_Batch, Output]]:
        for batch in self._batches(dataset):
            history = self._history(batch.series).expand(self.network.members, -1, -1)
            with torch.no_grad():
                output = self.network(history, self.task.seasons, 1)
            yield batch, output

    def _batches(self, dataset: Iterable[Mapping[str, Any]]) -> Iterator[_Batch]:
        task = self.task
        entries = transformed(dataset, self.transformation, is_train=False)
        size = min(_BATCH_SIZE, _BATCH_POINTS // (task.context_length + task.horizon * len(LEVELS)))
        for numbered in batcher(enumerate(entries), size):
            contexts, gaps, floors = [], [], []
            for position, entry in numbered:
                target = read_target(entry, position, task.freq)
                gap = int(np.isnan(target[::-1]).argmin()) if np.isnan(target[-1]) else 0
                contexts.append((None, target[: len(target) - gap][-task.context_length :]))
                # Past the limit, only the point of the season still matters.
                gaps.append(min(gap, MAX_HORIZON + (gap - MAX_HORIZON) % task.seasons[0]))
                floors.append(zero_threshold(target) if self._is_floored(target) else -np.inf)
            chunk = [entry for _, entry in numbered]
            yield _Batch(chunk, pack_arrays(contexts), np.array(gaps), np.array(floors))

    def _is_floored(self, target: np.ndarray) -> bool:
        if self.task.nonnegative != "auto":
            return bool(self.task.nonnegative)
        return bool(np.fmin.reduce(target) >= 0) and (self.floor_seen or shows_floor([target]))

    def _history(self, series: PackedSeries) -> Tensor:
        windows = Windows(series, int(series.lengths.max()), 0)
        return windows.gather(windows.latest())[0].to(self.device)

    def _blend(self, batch: _Batch, rows: list[int | None] | None) -> Tensor:
        """(batch, prediction_length, LEVELS) in packed units. End gaps lengthen the horizon."""
        task, history = self.task, self._history(batch.series)
        weights = {name: weight for name, weight in self.report.blend.items() if weight > 0}
        shifts = self.adapters.gather(rows).to(self.device) if self.adapters and rows else None
        result = torch.empty(len(history), task.prediction_length, len(LEVELS))
        for group in _with_like_gaps(batch.gaps, task.horizon):
            gaps = torch.from_numpy(batch.gaps)[group]
            forecasts = {
                name: forecast_quantiles(
                    self.networks[name],
                    history[group],
                    task.seasons,
                    task.horizon + int(gaps.max()),
                    task.context_length,
                    shifts[:, group] if shifts is not None and name == "adapted" else None,
                )
                for name in weights
            }
            steps = gaps[:, None] + torch.arange(task.lead_time, task.horizon)
            result[group] = mix(forecasts, weights).cpu()[torch.arange(len(group))[:, None], steps]
        return result

    def _finish(self, quantiles: Tensor, batch: _Batch) -> np.ndarray:
        """Calibrate and restore: (batch, the mean and the wanted levels, prediction_length)."""
        quantiles = quantiles.double()
        median = quantiles[..., MEDIAN, None]
        offsets = (quantiles - median) * torch.tensor(self.widths)
        point = point_forecast(quantiles, self.task.loss).numpy()[..., None]
        native = (median + offsets).sort().values.numpy()

        levels = np.array(self.task.quantiles)
        wanted = np.maximum.accumulate(native @ interpolation_weights(levels), -1)
        wanted = wanted.clip(
            np.where(levels >= 0.5, point, -np.inf), np.where(levels <= 0.5, point, np.inf)
        )
        units, origins = batch.series.units[:, None, None], batch.series.origins[:, None, None]
        floors = batch.floors[:, None, None]
        lowest = np.minimum(floors, 0.0)
        mean = np.maximum(native * units + origins, lowest) @ MEAN_WEIGHTS[:, None]
        wanted = wanted * units + origins
        arrays = np.concatenate(
            [np.maximum(mean, lowest), np.where(wanted < floors, 0, wanted)], -1
        )
        return np.ascontiguousarray(arrays.transpose(0, 2, 1))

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
        name = f"{TransferPredictor.__module__}.{TransferPredictor.__name__}"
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


def _forecast(
    array: np.ndarray, start: pd.Period, keys: list[str], item_id: Any, info: Any
) -> QuantileForecast:
    """GluonTS validates every key of every forecast, which takes longer than the networks do."""
    forecast = QuantileForecast(array[:1], start, keys[:1], item_id, info)
    forecast.forecast_array, forecast.forecast_keys = array, list(keys)
    forecast._forecast_dict = dict(zip(keys, array, strict=True))
    return forecast


def _with_like_gaps(gaps: np.ndarray, horizon: int) -> Iterator[Tensor]:
    """Groups of rows that share a pass, so that one long gap slows no other series."""
    doublings = np.ceil(np.log2(1 + gaps / horizon))
    for count in np.unique(doublings):
        size = max(1, int(_BATCH_POINTS / (horizon * 2**count * len(LEVELS))))
        yield from torch.from_numpy(np.flatnonzero(doublings == count)).split(size)


def load_shared_network(path: str | Path) -> ForecastNetwork:
    """The shared weights of a saved predictor. No name in the folder is imported or called."""
    return TransferPredictor._open(path, "cpu")[0].network


def transformed(dataset: Any, transformation: Transformation | None, is_train: bool) -> Any:
    """`dataset` through the user's transformation, which works on copies of the entries."""
    if transformation is None:
        return dataset
    copies = (copy.deepcopy(dict(entry)) for entry in dataset)
    return transformation(copies, is_train=is_train)
