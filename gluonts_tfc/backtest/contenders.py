"""The models of a backtest. Each kind is kept in its own way from what follows a cut-off."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from gluonts.dataset import DataEntry
from gluonts.model import Estimator, Forecast, Predictor

from gluonts_tfc.backtest.peers import peer_name
from gluonts_tfc.backtest.splits import Fold, cut, cut_off_time, source_until
from gluonts_tfc.datasets.source import source_entries
from gluonts_tfc.series import pack

if TYPE_CHECKING:
    from gluonts_tfc.estimator import TransferEstimator
    from gluonts_tfc.predictor import TransferPredictor

ZERO_SHOT, SEASONAL_NAIVE = "zero-shot", "seasonal naive"
Model: TypeAlias = Estimator | Predictor | str
Models: TypeAlias = Model | Sequence[Model] | Mapping[str, Model]


def by_name(models: Models) -> dict[str, Any]:
    """Models without a name get their class's, and a number if it is taken."""
    given = models if isinstance(models, list | tuple | Mapping) else [models]
    pairs = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    named: dict[str, Any] = {}
    for name, model in pairs:
        if not isinstance(model, Estimator | Predictor | str):
            raise ValueError(
                f"A {type(model).__name__} cannot be backtested. Pass GluonTS estimators or "
                "predictors, or a name such as 'AutoETS'."
            )
        kind = peer_name(model) if isinstance(model, str) else type(model).__name__
        name = stem = str(name or kind.removesuffix("Estimator").removesuffix("Predictor") or kind)
        number = 1
        while name in (*named, ZERO_SHOT, SEASONAL_NAIVE):
            number += 1
            name = f"{stem} {number}"
        named[name] = model
    if not named:
        raise ValueError("There is no model to backtest. Pass at least one.")
    return named


@dataclass
class Contender:
    """A predictor as it is, or an estimator that trains anew at each cut-off."""

    name: str
    model: Any

    def check(self, first: Fold) -> None:
        """Refuse weights that have seen what follows the first cut-off."""
        if hasattr(self.model, "provenance"):
            self.model.provenance.require_unseen(pack(first.ongoing))
        elif hasattr(self.model, "prediction_net"):
            warnings.warn(
                f"{self.name} is already trained, and does not record on what. If that included "
                "the hidden period, its scores are too good. Pass its estimator to be sure.",
                stacklevel=3,
            )

    def predictors(self, fold: Fold) -> dict[str, Any]:
        if isinstance(self.model, Predictor):
            return {self.name: self.model}
        # GluonTS's estimators train on covariates that end with the target.
        histories = (cut(each, len(each["target"])) for each in fold.histories)
        return {self.name: self.model.train([_as_gluonts_has_it(each) for each in histories])}


@dataclass
class TransferContender(Contender):
    """Pre-trains once, before the first cut-off, and starts from there at each."""

    model: "TransferEstimator"
    shows_start: bool = False
    start: "TransferPredictor | None" = None

    def check(self, first: Fold) -> None:
        self.model.starting_provenance().require_unseen(pack(first.ongoing))
        self.source = None if self.model.source is None else source_entries(self.model.source)

    def predictors(self, fold: Fold) -> dict[str, Any]:
        moment, estimator = cut_off_time(fold.ongoing), self.model
        if self.source is not None and moment is not None:
            estimator = estimator.with_source(source_until(self.source, moment))
        if self.start is None:
            self.start = estimator.pretrain(exclude=fold.histories)
        found = {self.name: estimator.train_from(self.start, fold.histories)}
        return found | ({ZERO_SHOT: self.start} if self.shows_start else {})


def create_contenders(models: dict[str, Any]) -> list[Contender]:
    return [
        TransferContender(name, model, shows_start=not position)
        if hasattr(model, "starting_provenance")
        else Contender(name, model)
        for position, (name, model) in enumerate(models.items())
    ]


def predict(name: str, predictor: Any, inputs: list[DataEntry]) -> Iterator[Forecast]:
    if not hasattr(predictor, "provenance"):
        inputs = [*map(_as_gluonts_has_it, inputs)]
    elif name == ZERO_SHOT and not any(predictor.provenance.covariates):
        # It would warn that they go unused, which would seem to be said of the adapted model.
        inputs = [{key: each[key] for key in each if "dynamic" not in key} for each in inputs]
    return predictor.predict(inputs)


def _as_gluonts_has_it(entry: Any) -> DataEntry:
    """A copy, as a model may change it, with real numbers in float32 as `ListDataset` has them."""
    return {
        key: np.array(each, np.float32)
        if key == "target" or (key.endswith("_real") and each is not None)
        else copy.deepcopy(each)
        for key, each in entry.items()
    }
