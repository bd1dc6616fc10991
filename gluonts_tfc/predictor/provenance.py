"""What a model has learnt from, so that it is never judged on that, nor given less of it."""

import hashlib
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from gluonts_tfc.core import clock
from gluonts_tfc.series import PackedSeries
from gluonts_tfc.series.covariates import columns_of

_SHARE_OF_HISTORY = 0.9  # a rolling window may lose a few points to gaps at its start


@dataclass(frozen=True)
class Exposure:
    """The data that a stage of training saw. Undated series are known again by a hash."""

    until: int | None = None  # when its latest dated period ended, as `clock` counts
    lengths: dict[str, int] = field(default_factory=dict)

    def including(self, series: PackedSeries) -> "Exposure":
        series = series.select(series.lengths > 0)
        ends = [each for each in (self.until, *series.end_times()) if each is not None]
        lengths = dict(self.lengths)
        for key, length in zip(_keys(series), series.lengths.tolist(), strict=True):
            lengths[key] = max(length, lengths.get(key, 0))
        return Exposure(max(ends, default=None), lengths)

    def saw_more(self, series: PackedSeries) -> np.ndarray:
        """(series,) bool: whether it saw these very series go on."""
        if not self.lengths:
            return np.zeros(len(series), bool)
        return np.array([self.lengths.get(key, 0) for key in _keys(series)]) > series.lengths


def _keys(series: PackedSeries) -> list[str]:
    firsts = series.values[series.starts.clip(max=len(series.values) - 1)] * series.units
    return [
        hashlib.sha256(f"{each.item_id} {each.start} {first:.3g}".encode()).hexdigest()[:12]
        for each, first in zip(series.details, firsts + series.origins, strict=True)
    ]


@dataclass(frozen=True)
class Provenance:
    """The history of a predictor's weights.

    Attributes
    ----------
    weights
        What adaptation begins from. "unknown" ones were trained without this record.
    pretraining, adaptation
        What the zero-shot weights saw, and what all other members saw besides.
    histories
        The start's ordinal and the length of each series that was adapted to, by its id.
    adapted_to_unknown
        Whether an adaptation left no such record, as in format 1.
    covariates
        Each set of covariates that a series of the latest adaptation had.
    planned
        Whether it had series with no history, and so can forecast such.
    """

    weights: Literal["bundled", "own", "random", "unknown"]
    pretraining: Exposure = field(default_factory=Exposure)
    adaptation: Exposure = field(default_factory=Exposure)
    histories: dict[str, list[int]] = field(default_factory=dict)
    adapted_to_unknown: bool = False
    covariates: list[list[str]] = field(default_factory=list)
    planned: bool = False

    @property
    def adapted(self) -> bool:
        return self.adapted_to_unknown or bool(self.histories)

    @classmethod
    def from_saved(cls, config: dict[str, Any]) -> "Provenance":
        for stage in ("pretraining", "adaptation"):
            config[stage] = Exposure(**config.get(stage, {}))
        return cls(**config)

    def adapted_to(self, target: PackedSeries, source: PackedSeries | None) -> "Provenance":
        exposure, histories = self.adaptation.including(target), dict(self.histories)
        for each, length in zip(target.details, target.lengths.tolist(), strict=True):
            if not self._lacks_past(each, length, length_needed=np.inf):
                histories[str(each.item_id)] = [each.start.ordinal, length]
        exposure = exposure if source is None else exposure.including(source)
        covariates = [*map(list, sorted({tuple(columns_of(each)) for each in target.details}))]
        learnt = replace(self, adaptation=exposure, histories=histories, covariates=covariates)
        return replace(learnt, planned=not target.lengths.all())

    def require_history(self, details: Any, length: int) -> None:
        if not (length or self.planned):
            raise ValueError(
                f"Series {details.item_id!r} has no observed value, and this model was not trained "
                "for such. Train DATSING on it, beside older series that it can borrow from."
            )

    def require_past(self, details: Any, length: int, context_length: int) -> None:
        """Refuse a known series that comes with only its newer points."""
        if self._lacks_past(details, length, context_length):
            raise ValueError(
                f"Series {details.item_id!r} has {length:,} points from {details.start} on, but "
                f"the model was trained on {self.histories[str(details.item_id)][1]:,} that begin "
                "earlier. A model keeps no history, so pass the old rows together with the new. "
                "If this is another series, give it another id."
            )

    def _lacks_past(self, details: Any, length: int, length_needed: float) -> bool:
        start, trained = self.histories.get(str(details.item_id), (np.inf, 0))
        enough = _SHARE_OF_HISTORY * min(trained, length_needed)
        return details.start.ordinal > start and length < enough

    def require_unseen(self, histories: PackedSeries) -> None:
        """Refuse weights that have seen what follows `histories`."""
        cut_off = min((each for each in histories.end_times() if each is not None), default=None)
        problems = ["were adapted without a record of the data, so may have seen anything"]
        problems *= self.adapted_to_unknown
        for stage in (self.pretraining, self.adaptation):
            if cut_off is not None and stage.until is not None and stage.until > cut_off:
                dates = map(clock.as_text, (stage.until, cut_off))
                problems.append("learnt from data up to {}, and the cut-off is {}".format(*dates))
            if (seen := stage.saw_more(histories)).any():
                problems.append(f"learnt the hidden values of series {histories.ids[seen][0]!r}")
        if problems:
            raise ValueError(
                f"The starting weights {problems[0]}. A backtest would flatter them. Use weights "
                "from before the cut-off, or pass their data as the source, which is then cut."
            )
        if self.weights == "unknown":
            warnings.warn(
                "The starting weights do not record what they learnt from. If it included the "
                "hidden period, these scores are too good. Pre-train again to have it checked.",
                stacklevel=3,
            )
