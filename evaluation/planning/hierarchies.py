"""Australian tourism at every level: before and after reconciling, and MinT on AutoETS."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.forecasting.peers import quantiles_of
from evaluation.forecasting.tasks import LEVELS
from evaluation.results_file import markdown, record
from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.planning import Hierarchy

# The season, the horizon and the columns of each file.
SETS = {
    "aus_domestic_trips_quarterly": (4, 8, ["state", "region", "purpose"]),
    "aus_visitor_nights_monthly": (12, 12, ["state", "zone", "region", "purpose"]),
}
PEER = "MinT on AutoETS"
_KEYS = ["set", "level", "model", "horizons back", "seed"]
_TEST, _VALIDATION = (1, 2), (3, 4, 5, 6)  # cut-offs, in horizons before the end
_BANDS = [20, 40, 60, 80]
# By model: the means (series, horizon) and the quantiles (series, horizon, LEVELS).
Forecasts = dict[str, tuple[np.ndarray, np.ndarray]]


def datsing(hierarchy: Hierarchy, season: int, horizon: int, seed: int) -> Forecasts:
    freq = hierarchy.series[0]["start"].freqstr
    estimator = DATSINGEstimator(freq, horizon, seed=seed, progress_bar=False)
    predictor = estimator.train(hierarchy.series)
    found = {"unreconciled": list(predictor.predict(hierarchy.series))}
    found["reconciled"] = hierarchy.reconcile(predictor.sample(hierarchy.series, seed=seed))
    paths = np.stack([each.samples.ravel() for each in found["reconciled"]])
    np.testing.assert_allclose(paths, hierarchy.summing @ paths[-hierarchy.summing.shape[1] :])
    assert paths.min() >= 0
    return {
        name: (np.stack([each.mean for each in forecasts]), quantiles_of(forecasts))
        for name, forecasts in found.items()
    }


def mint(hierarchy: Hierarchy, season: int, horizon: int, seed: int) -> Forecasts:
    """With the shrunk covariance and normal bands. Values below zero are raised to it."""
    from hierarchicalforecast.methods import MinTrace
    from scipy.stats import norm
    from statsforecast.models import AutoETS

    past = np.stack([each["target"] for each in hierarchy.series])
    fits = [AutoETS(season).forecast(each, horizon, level=[80], fitted=True) for each in past]
    means, highs, fitted = (np.stack([e[key] for e in fits]) for key in ("mean", "hi-80", "fitted"))
    result = MinTrace("mint_shrink").fit_predict(
        hierarchy.summing.toarray(),
        means,
        past,
        fitted,
        sigmah=(highs - means) / norm.ppf(0.9),
        level=_BANDS,
        intervals_method="normality",
    )
    quantiles = np.insert(result["quantiles"], len(_BANDS), result["mean"], -1)
    return {PEER: (result["mean"].clip(0), quantiles.clip(0))}


def _scores(
    values: np.ndarray, cut: int, season: int, mean: np.ndarray, quantiles: np.ndarray
) -> pd.DataFrame:
    past, future = values[:, :cut], values[:, cut : cut + mean.shape[1]]
    naive, misses = past[:, season:] - past[:, :-season], future[..., None] - quantiles
    pinball = np.maximum(misses * LEVELS, misses * (np.array(LEVELS) - 1)).mean((1, 2))
    return pd.DataFrame(
        {
            "SQL": 2 * pinball / np.abs(naive).mean(1),
            "RMSSE": np.sqrt(((future - mean) ** 2).mean(1) / (naive**2).mean(1)),
            "coverage": 100 * ((misses[..., 0] >= 0) & (misses[..., -1] <= 0)).mean(1),
        }
    )


def run(folder: Path, only: str, seed: int, validation: bool, output: Path) -> None:
    for name, (season, horizon, columns) in SETS.items():
        data = load_dataset(folder / f"{name}.parquet", static=columns).train
        whole = Hierarchy(data, columns).series
        values = np.stack([each["target"] for each in whole])
        levels = pd.Series([each["info"]["columns"]["level"] for each in whole], name="level")
        for model in (datsing,) if seed else (datsing, mint):
            backs = _VALIDATION if validation else _TEST
            for back in backs if re.search(only, f"{name} {model.__name__}") else ():
                cut = values.shape[1] - back * horizon
                past = Hierarchy([{**e, "target": e["target"][:cut]} for e in data], columns)
                for label, forecast in model(past, season, horizon, seed).items():
                    by_level = _scores(values, cut, season, *forecast).groupby(levels)
                    keys = {"set": name, "model": label, "horizons back": back, "seed": seed}
                    rows = by_level.mean().assign(series=by_level.size(), **keys).reset_index()
                    record(output, _KEYS, rows.to_dict("records"))
                print(name, model.__name__, back, flush=True)


def render(path: Path) -> str:
    tables = []
    for name, rows in pd.read_csv(path).groupby("set"):
        means = rows.groupby(["series", "level", "model"])[["SQL", "RMSSE", "coverage"]].mean()
        means = means.unstack()
        table = means[["SQL", "RMSSE"]].map("{:.3f}".format)
        table.columns = [f"{score}, {model}" for score, model in table]
        table["80% band, reconciled"] = means["coverage", "reconciled"].round().astype(int)
        table.index = [f"{level} ({count})" for count, level in table.index]
        tables.append(f"{name}\n\n{markdown(table)}")
    return "\n\n".join(tables)
