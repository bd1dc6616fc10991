"""Backtests: hide the latest values, train on the rest, and score with GluonTS's metrics."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry, Dataset
from gluonts.dataset.common import TrainDatasets
from gluonts.ev import metrics
from gluonts.ev.ts_stats import seasonal_error
from gluonts.model import Forecast
from gluonts.model.seasonal_naive import SeasonalNaivePredictor

from gluonts_tfc.backtest.splits import cut, cut_off_time, data_ends, source_until, whole_series
from gluonts_tfc.core.clock import business_days_allowed
from gluonts_tfc.datasets import forecast_frame
from gluonts_tfc.datasets.source import source_entries
from gluonts_tfc.series import pack

if TYPE_CHECKING:
    from gluonts_tfc.estimator import TransferEstimator
    from gluonts_tfc.predictor.report import TransferReport

ZERO_SHOT, SEASONAL_NAIVE = "zero-shot", "seasonal naive"
_LEVELS = [tenths / 10 for tenths in range(1, 10)]
_METRICS = ["MASE", "sMAPE", "SQL", "80% coverage"]


@dataclass(frozen=True)
class Backtest:
    """What `backtest` found. Printing it gives the table of scores.

    Attributes
    ----------
    by_series
        The scores for each model, cut-off (1 is the earliest) and series.
    forecasts
        The adapted model's forecasts as `forecast_frame` gives them, with "cutoff" and "actual".
    reports
        The adapted predictor's report at each cut-off.
    """

    by_series: pd.DataFrame
    forecasts: pd.DataFrame
    reports: list["TransferReport"]

    @property
    def scores(self) -> pd.DataFrame:
        """Each model's mean scores over series and cut-offs."""
        return self.by_series.groupby("model", sort=False)[_METRICS].mean()

    def __str__(self) -> str:
        formats = dict(zip(_METRICS, ["{:.3f}", "{:.2f}", "{:.3f}", "{:.1%}"], strict=True))
        table = self.scores.rename_axis(None).to_string(
            formatters={name: text.format for name, text in formats.items()},
            na_rep="-",
            col_space=8,
        )
        verdicts = [report.summary() for report in self.reports]
        if len(verdicts) > 1:
            verdicts = [f"Cut-off {number}. {text}" for number, text in enumerate(verdicts, 1)]
        return "\n".join([table, "", *verdicts])


def backtest(
    estimator: "TransferEstimator",
    data: TrainDatasets | Dataset,
    cutoffs: int = 1,
    step: int | None = None,
    per_series: bool | None = None,
) -> Backtest:
    """Score an estimator beside its zero-shot start and seasonal naive.

    Pre-training runs once, without copies of the data before the earliest cut-off. Each cut-off
    then starts again from those weights and sees no later value, in the data or in a dated source.
    Starting weights that have seen the hidden period are refused.

    Parameters
    ----------
    estimator
        A `DATSINGEstimator` or a `TFCEstimator`.
    data
        Whole series, or what `load_dataset` returns; of that, the test part if there is one.
    cutoffs
        How many forecasts to make of each series. The last ends where the data does.
    step
        The steps between cut-offs; by default the prediction length.
    per_series
        Whether to count back from each series' own end, rather than from the data's last date.
        That scores every series, but lets the model learn from one series about dates that are
        another's future. By default, only for sets with a test part, whose protocol it is.

    Examples
    --------
    >>> data = load_dataset("competition:tourism_quarterly")  # doctest: +SKIP
    >>> print(backtest(DATSINGEstimator("Q", prediction_length=8), data))  # doctest: +SKIP
    """
    step = estimator.prediction_length if step is None else step
    if cutoffs < 1 or step < 1:
        raise ValueError(f"cutoffs={cutoffs} and step={step} must both be 1 or more.")
    if per_series is None:
        per_series = isinstance(data, TrainDatasets) and data.test is not None
    entries = whole_series(data, estimator.freq)
    horizon = estimator.lead_time + estimator.prediction_length
    earliest = data_ends(entries, per_series) - horizon - (cutoffs - 1) * step

    # A series that begins later is not scored: its copies could not be kept out of pre-training.
    known = _histories(entries, earliest, horizon)
    if not known:
        raise ValueError(
            f"No series has a value before the first cut-off, {horizon + (cutoffs - 1) * step:,} "
            "steps from the end. Use a shorter horizon or fewer cut-offs."
        )
    ended = sum(len(e["target"]) <= end for e, end in zip(entries, earliest, strict=True))
    if 2 * ended > len(entries):
        warnings.warn(
            f"{ended} of {len(entries)} series end before the first cut-off and are not scored. "
            "Pass per_series=True (--per-series) to count back from each one's own end.",
            stacklevel=2,
        )
    running = [row for row in known if len(entries[row]["target"]) > earliest[row]]
    if not running:
        raise ValueError("No series has values on both sides of cut-off 1.")
    source = None if estimator.source is None else source_entries(estimator.source)
    first = [known[row] for row in running]
    estimator.starting_provenance().require_unseen(pack(first))
    zero_shot = _before_cut_off(estimator, source, first).pretrain(exclude=list(known.values()))
    season = zero_shot.task.seasons[0]
    name = type(estimator).__name__.removesuffix("Estimator")

    scores, frames, reports = [], [], []
    for number in range(1, cutoffs + 1):
        cuts = earliest + (number - 1) * step
        histories = _histories(entries, cuts, horizon)
        futures = {
            row: _window(entries[row], cuts[row] + estimator.lead_time, estimator.prediction_length)
            for row in known
        }
        scored = [row for row, future in futures.items() if np.isfinite(future).any()]
        if not scored:
            raise ValueError(f"No series has values on both sides of cut-off {number}.")
        inputs = [histories[row] for row in scored]
        actuals = np.stack([futures[row] for row in scored])

        ongoing = [histories[row] for row in running if len(entries[row]["target"]) > cuts[row]]
        limited = _before_cut_off(estimator, source, ongoing)
        predictor = limited.train_from(zero_shot, list(histories.values()))
        with business_days_allowed():
            forecasts = {
                name: list(predictor.predict(inputs)),
                ZERO_SHOT: list(zero_shot.predict(inputs)),
                SEASONAL_NAIVE: list(SeasonalNaivePredictor(horizon, season).predict(inputs)),
            }
        labels = {"cutoff": number, "item_id": [entry["item_id"] for entry in inputs]}
        scales = np.stack([_scale(entry["target"], season) for entry in inputs])
        for model, predicted in forecasts.items():
            values = _score(predicted, actuals, scales, has_bands=model != SEASONAL_NAIVE)
            scores.append(pd.DataFrame({"model": model, **labels, **values}))
        frames.append(forecast_frame(forecasts[name], actuals=actuals).assign(cutoff=number))
        reports.append(predictor.report)
    return Backtest(
        pd.concat(scores, ignore_index=True), pd.concat(frames, ignore_index=True), reports
    )


def _histories(entries: list[DataEntry], cuts: np.ndarray, horizon: int) -> dict[int, DataEntry]:
    """The series that have a value before their cut, up to it, by their row in `entries`."""
    histories = (cut(*pair, horizon) for pair in zip(entries, cuts, strict=True))
    return {row: history for row, history in enumerate(histories) if history is not None}


def _before_cut_off(
    estimator: "TransferEstimator", source: Dataset | None, histories: list[DataEntry]
) -> "TransferEstimator":
    moment = cut_off_time(histories)
    if source is None or moment is None:
        return estimator
    return estimator.with_source(source_until(source, moment))


def _window(entry: DataEntry, start: int, length: int) -> np.ndarray:
    values = entry["target"][start : start + length]
    return np.concatenate([values, np.full(length - len(values), np.nan)])


def _scale(history: np.ndarray, season: int) -> np.ndarray:
    """The in-sample error of seasonal naive, (1,); NaN where no two values are a season apart."""
    if len(history) == 1:
        return np.full(1, np.nan)
    error = seasonal_error(np.ma.masked_invalid(history), season if len(history) > season else 1)
    return np.ma.filled(error, np.nan)


def _score(
    forecasts: list[Forecast], actuals: np.ndarray, scales: np.ndarray, has_bands: bool
) -> dict[str, np.ndarray]:
    """Each series' scores. Gaps are left out, as are scaled errors whose scale is zero."""
    batch: dict[str, Any] = {
        str(level): np.stack([each.quantile(level)[-actuals.shape[1] :] for each in forecasts])
        for level in (_LEVELS if has_bands else [0.5])
    }
    batch |= {
        "label": np.ma.masked_invalid(actuals),
        "seasonal_error": np.ma.masked_invalid(scales),
    }

    def measure(definition: Any) -> np.ndarray:
        # Time goes first, because GluonTS's means respect masks only along the first axis.
        metric = definition(axis=0).update({key: values.T for key, values in batch.items()})
        with np.errstate(invalid="ignore"):
            return np.ma.filled(metric.get(), np.nan)

    values = [measure(metrics.MASE()), 100 * measure(metrics.SMAPE())]
    if has_bands:
        values.append(measure(metrics.AverageMeanScaledQuantileLoss(_LEVELS)))
        inside = (batch["label"] >= batch["0.1"]) & (batch["label"] <= batch["0.9"])
        values.append(inside.mean(axis=1).filled(np.nan))
    return dict(zip(_METRICS, values, strict=False))
