"""The predictor of both methods: a calibrated blend of members."""

import copy
import json
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from gluonts.core import serde
from gluonts.dataset.common import Dataset
from gluonts.model import Predictor
from gluonts.model.forecast import QuantileForecast, SampleForecast
from gluonts.transform import Transformation

from gluonts_tfc import __version__
from gluonts_tfc.core import storage
from gluonts_tfc.core.files import write_atomically
from gluonts_tfc.core.quantiles import LEVELS
from gluonts_tfc.core.ranks import is_main_process
from gluonts_tfc.core.task import Task
from gluonts_tfc.core.threads import sharing_cores
from gluonts_tfc.members.adjustment import Adjustment, Forecaster, around
from gluonts_tfc.members.base import Member, Part, Saved
from gluonts_tfc.members.blend import Blend
from gluonts_tfc.members.network import NetworkMember
from gluonts_tfc.members.shocks.adjustment import discounted
from gluonts_tfc.network import ForecastNetwork
from gluonts_tfc.predictor.contexts import Contexts, read_contexts
from gluonts_tfc.predictor.dependence import Dependence
from gluonts_tfc.predictor.forecasts import QuantileFunction, as_forecasts
from gluonts_tfc.predictor.known_series import SeriesIndex
from gluonts_tfc.predictor.provenance import Provenance
from gluonts_tfc.predictor.report import TransferReport
from gluonts_tfc.predictor.sampling import REPLAYED_WINDOWS, Sampler, latest_errors
from gluonts_tfc.predictor.saving import from_format_1, open_parts, save_parts
from gluonts_tfc.series import PackedSeries

_CLASS_PATH = "gluonts_tfc.predictor.TransferPredictor"  # saved models name it, wherever it lives


class TransferPredictor(Predictor):
    """Forecasts with a blend of members. Estimators make it; `report` explains it.

    Parameters
    ----------
    task
        What is forecast, and from what.
    members
        The models by name. Only those that `blend` gives a weight forecast.
    blend
        Their weights, the intervals' calibration, and the evidence for both.
    provenance
        What the model has learnt from.
    adjustments
        The steps around the blend by name, from the outermost in.
    floor_seen
        Whether the training data showed that series stay at or above zero.
    index
        The series that have adapters of their own.
    transformation
        Applied to each entry before it is read.
    device
        Where the networks run: a torch device, or "auto" for a GPU if there is one.
    dependence
        How errors move together, for `sample`.
    """

    __version__ = __version__

    def __init__(
        self,
        task: Task,
        members: dict[str, Member],
        blend: Blend,
        provenance: Provenance,
        adjustments: dict[str, Adjustment] | None = None,
        floor_seen: bool = False,
        index: SeriesIndex | None = None,
        transformation: Transformation | None = None,
        device: str | torch.device = "cpu",
        dependence: Dependence | None = None,
    ) -> None:
        super().__init__(task.prediction_length, task.lead_time)
        self.task = task
        self.members = members
        self.blend = blend
        self.provenance = provenance
        self.adjustments = adjustments or {}
        self.floor_seen = floor_seen
        self.index = index or {}
        self.transformation = transformation
        self.dependence = dependence or Dependence()
        self.to(device)

    @property
    def network(self) -> ForecastNetwork:
        """The shared weights: adapted, if there was an adaptation."""
        return self._shared().network

    @property
    def report(self) -> TransferReport:
        blend, pretrained = self.blend, self.provenance.weights != "random"
        found = {key: it for each in self._parts() for key, it in each.findings().items()}
        found["notes"] = [note for each in self._parts() if (note := each.summary())]
        return TransferReport(
            blend.weights, blend.validation_loss, blend.validation_windows, pretrained, **found
        )

    def to(self, device: str | torch.device) -> "TransferPredictor":
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self.device = torch.device(device)
        for part in self._parts():
            part.to(self.device)
        return self

    def predict(
        self, dataset: Dataset, num_samples: int | None = None, **others: Any
    ) -> Iterator[QuantileForecast]:
        """Yield a forecast for each series, in order. `num_samples` has no effect; see `sample`.

        GluonTS passes the same keywords to every predictor, so others only get a warning.
        """
        if others:
            warnings.warn(f"predict ignores {', '.join(others)}.", stacklevel=2)
        for contexts in self._contexts(dataset):
            yield from self._as_forecasts(self._forecast(contexts), contexts)

    def sample(
        self, dataset: Dataset, num_samples: int = 400, seed: int = 0
    ) -> Iterator[SampleForecast]:
        """Yield sample paths for each series, in order. Path `i` of all series is one future.

        At each step, the samples are `predict`'s quantiles at evenly spaced levels, rounded if the
        history is of whole numbers. Paths can be added up over steps and over series, which
        quantiles cannot. With one `seed`, paths from separate calls belong together too.
        """
        sampler = Sampler(self.dependence, self.prediction_length, num_samples, seed)
        for contexts in self._contexts(dataset):
            function = self._forecast(contexts)
            paths = sampler.draw(function, contexts, self._latest_errors(contexts))
            for each, samples in zip(self._as_forecasts(function, contexts), paths, strict=True):
                forecast = SampleForecast(samples, each.start_date, info=each.info)
                forecast.item_id = each.item_id  # the constructor would turn it into text
                yield forecast

    def features(self, dataset: Dataset, member: str | None = None) -> np.ndarray:
        """The hidden features (series, features) of each series' latest window.

        They are those of the shared weights, or of the network `member`, such as "zero_shot".
        """
        read = self._shared(member).output
        features = [read(each.series).encoding.features for each in self._contexts(dataset)]
        if not features:
            raise ValueError("There is no series in the dataset. Pass at least one.")
        return torch.cat(features, 1).transpose(0, 1).flatten(1).cpu().numpy()

    embed = features

    def decompose(self, dataset: Dataset) -> Iterator[dict[str, np.ndarray]]:
        """Yield the parts of each series' forecast at level 0.5, which add up to it.

        "season" is the members' seasonal curve. "generic" is what their free-form blocks add to
        it, and "trend" is the rest, with the level.
        """
        for contexts in self._contexts(dataset):
            point = self._forecast(contexts).at([0.5])[0]
            parts: dict[str, np.ndarray] = {}
            for rows, series, steps in contexts.passes(self.task):
                for name, part in self._parts_of(series, int(steps.max()) + 1).items():
                    scaled = np.take_along_axis(part, steps, 1) * series.units[:, None]
                    parts.setdefault(name, np.zeros_like(point))[rows] = scaled
            parts = {"trend": point - sum(parts.values()), **parts}
            for row in range(len(point)):
                yield {name: part[row] for name, part in parts.items()}

    def discounted(self, dataset: Dataset) -> pd.DataFrame:
        """The stretches that `predict` does not take at face value, as in `report.discounted`."""
        batches = (each.series for each in self._contexts(dataset))
        return discounted([*self.adjustments.values()], batches)

    def _shared(self, name: str | None = None) -> NetworkMember:
        name = name or ("adapted" if "adapted" in self.members else "zero_shot")
        if not isinstance(member := self.members.get(name), NetworkMember):
            raise ValueError(f"member={name!r} is not a network of this model. Try 'zero_shot'.")
        return member

    def _contexts(self, dataset: Dataset) -> Iterator[Contexts]:
        entries = transformed(dataset, self.transformation, is_train=False)
        return self._read(entries, self._history_length())

    def _read(self, entries: Any, length: int) -> Iterator[Contexts]:
        return read_contexts(
            entries, self.task, length, self.floor_seen, self.index, self.provenance
        )

    def _history_length(self) -> int:
        return max(part.history_length for part in self._parts())

    def _forecaster(self) -> Forecaster:
        return around(self.adjustments.values(), partial(self.blend.predict, self.members))

    def _as_forecasts(
        self, function: QuantileFunction, contexts: Contexts
    ) -> Iterator[QuantileForecast]:
        infos = [entry.get("info") for entry in contexts.entries]
        if self.index:
            scopes = np.where(contexts.series.training_rows < 0, "dataset", "series").tolist()
            infos = [{**(a or {}), "scope": b} for a, b in zip(infos, scopes, strict=True)]
        return as_forecasts(function, contexts, self.task, infos)

    @sharing_cores()
    def _latest_errors(self, contexts: Contexts) -> np.ndarray:
        length, forecast = self._history_length(), self._forecaster()
        longer = self._read(contexts.entries, length + REPLAYED_WINDOWS * self.task.horizon)
        return np.concatenate([latest_errors(each, self.task, length, forecast) for each in longer])

    def _parts(self) -> list[Part]:
        return [*self.adjustments.values(), *self.members.values()]

    def _parts_of(self, series: PackedSeries, horizon: int) -> dict[str, np.ndarray]:
        parts: dict[str, np.ndarray] = {}
        inner = [*self.adjustments.values()]
        while inner:
            adjustment = inner.pop(0)
            forecast = around(inner, partial(self.blend.predict, self.members))
            parts |= adjustment.parts(series, horizon, forecast)
            series = adjustment.remove(series)
        return self.blend.parts(self.members, series, horizon) | parts

    @sharing_cores()
    def _forecast(self, contexts: Contexts) -> QuantileFunction:
        shape = len(contexts.entries), self.prediction_length, len(LEVELS)
        result = torch.empty(shape, dtype=torch.float32)
        forecast = self._forecaster()
        for rows, series, steps in contexts.passes(self.task):
            quantiles = forecast(series, int(steps.max()) + 1)
            result[rows] = quantiles[np.arange(len(rows))[:, None], steps]
        return QuantileFunction.of(result, contexts, self.task, self.blend.widths)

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
        header = {"model": __version__, "gluonts": Predictor.__version__, "type": _CLASS_PATH}
        write_atomically(Path(path) / "gluonts-config.json", json.dumps(header).encode())

    @classmethod
    def deserialize(cls, path: str | Path, **kwargs: Any) -> "TransferPredictor":
        """Open a trusted folder: GluonTS imports the classes of a saved `transformation`."""
        predictor, transformation = open_predictor(path, **kwargs)
        predictor.transformation = serde.decode(transformation)
        return predictor

    @classmethod
    def load(cls, path: str | Path, device: str | None = None) -> "TransferPredictor":
        """Open any folder safely: no name in it is imported or called."""
        predictor, transformation = open_predictor(path, device)
        if transformation is not None:
            raise ValueError(
                f"The model in {path} has a transformation, and opening it would run code that the "
                "file names. If you trust it, open it in Python with Predictor.deserialize."
            )
        return predictor

    def _to_saved(self) -> Saved:
        members, tensors = save_parts(self.members)
        adjustments, more = save_parts(self.adjustments)
        config = {
            "task": asdict(self.task),
            "members": members,
            "adjustments": adjustments,
            "blend": asdict(self.blend),
            "dependence": asdict(self.dependence),
            "provenance": asdict(self.provenance),
            "floor_seen": self.floor_seen,
            "index": self.index,
            "transformation": serde.encode(self.transformation),
        }
        return config, tensors | more


def open_predictor(path: str | Path, device: str | None = None) -> tuple[TransferPredictor, Any]:
    """The predictor without its transformation, and that transformation still encoded."""
    config, tensors = storage.load(path, "predictor")
    try:
        if "networks" in config:
            config, tensors = from_format_1(config, tensors)
        task = config["task"]
        task = Task(**task | {name: tuple(task[name]) for name in ("seasons", "quantiles")})
        predictor = TransferPredictor(
            task,
            open_parts(task, config["members"], tensors),
            Blend(**config["blend"]),
            Provenance.from_saved(config["provenance"]),
            open_parts(task, config["adjustments"], tensors),
            config["floor_seen"],
            config["index"],
            dependence=Dependence(**config["dependence"]),
        )
        return predictor.to(device or "auto"), config["transformation"]
    except (LookupError, TypeError, RuntimeError) as error:
        raise ValueError(f"The model in {path} is damaged or needs other code: {error!r}") from None


def transformed(dataset: Any, transformation: Transformation | None, is_train: bool) -> Any:
    """`dataset` through the user's transformation, which works on copies of the entries."""
    if transformation is None:
        return dataset
    copies = (copy.deepcopy(dict(entry)) for entry in dataset)
    return transformation(copies, is_train=is_train)
