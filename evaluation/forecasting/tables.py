"""The tables of docs/results/competitions.md, from the recorded scores."""

from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.forecasting.models import VARIANTS
from evaluation.forecasting.peers import LOCAL_PEERS, TRAINED_PEERS
from evaluation.forecasting.tasks import NINE
from evaluation.results_file import markdown, mean_and_spread

_MAIN = ["default", "zero-shot", *LOCAL_PEERS, *TRAINED_PEERS]
_TOURISM_POINTS = {
    "tourism_yearly": 518 * 4,
    "tourism_quarterly": 427 * 8,
    "tourism_monthly": 366 * 24,
}


def _by_task(scores: pd.DataFrame, metric: str, models: list[str], digits: int = 3) -> pd.DataFrame:
    table = scores.groupby(["task", "model"])[metric].agg(mean_and_spread, digits).unstack()
    return table.reindex(columns=[model for model in models if model in table])


def _overall(scores: pd.DataFrame, metric: str) -> pd.Series:
    """The geometric mean of the nine ratios to seasonal naive, for models that have all nine."""
    wide = scores.pivot(index=["model", "seed"], columns="task", values=metric).reindex(
        columns=NINE
    )
    if "seasonal naive" not in wide.index:
        return pd.Series()
    ratios = np.exp(np.log(wide / wide.loc["seasonal naive"].iloc[0]).mean(axis=1, skipna=False))
    return ratios.dropna().groupby("model").agg(mean_and_spread)


def render(path: Path) -> str:
    scores = pd.read_csv(path)
    nine, others = scores[scores.task.isin(NINE)], scores[~scores.task.isin(NINE)]
    tables = {}
    for metric in ("MASE", "SQL"):
        by_task = _by_task(nine, metric, _MAIN).reindex(NINE)
        tables[metric] = by_task.T.assign(overall=_overall(nine, metric)).T
    overall = pd.DataFrame({metric: _overall(nine, metric) for metric in ("MASE", "SQL")})
    tables["Ablations, overall"] = overall.reindex(VARIANTS).dropna()
    tables["Coverage of the 80% band"] = _by_task(scores, "coverage", ["default", "Chronos-2"], 1)
    tables["Other tasks, SQL"] = _by_task(others, "SQL", ["plain fine-tuning", *_MAIN])

    tourism = nine[nine.task.isin(_TOURISM_POINTS)]
    share = tourism.task.map(_TOURISM_POINTS) / sum(_TOURISM_POINTS.values())
    average = (tourism.MAPE * share).groupby([tourism.model, tourism.seed]).sum(min_count=3)
    average = average.groupby("model").agg(mean_and_spread, 2)
    by_task = _by_task(tourism, "MAPE", ["default, MAPE loss", *_MAIN], 2)
    tables["Tourism MAPE"] = by_task.T.assign(average=average).T
    monthly = nine[nine.task == "tourism_monthly"]
    tables["Poor source, SQL"] = _by_task(monthly, "SQL", ["poor source", "target only"])
    filled = {title: table for title, table in tables.items() if not table.empty}
    return "\n\n".join(f"### {title}\n\n{markdown(table)}" for title, table in filled.items())
