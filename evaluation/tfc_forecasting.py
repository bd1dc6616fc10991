"""`TFCEstimator` and its ablations on tourism: `python -m evaluation.tfc_forecasting`."""

import argparse
from itertools import product
from typing import Any

from evaluation.forecasting.peers import quantiles_of
from evaluation.forecasting.tasks import PERIODS, competition
from evaluation.results_file import RESULTS, record
from gluonts_tfc import TFCEstimator

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no pre-training": {"pretrain_steps": 0},
    "forecast loss only": {"tfc_weight": 0.0},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--validation", action="store_true", help="score a horizon earlier")
    arguments = parser.parse_args()
    path = RESULTS / f"tfc_forecasting{'_validation' * arguments.validation}.csv"
    for seed, model, period in product(arguments.seeds, arguments.models, PERIODS):
        task = competition(f"tourism_{period}", arguments.validation)
        data = next(task.groups())
        predictor = TFCEstimator(task.freq, task.horizon, seed=seed, **VARIANTS[model]).train(data)
        scores = task.score(quantiles_of(predictor.predict(data)))
        row = {"task": task.name, "model": model, "seed": seed, **scores}
        table = record(path, ["task", "model", "seed"], [row])
    print(table.pivot_table(["MASE", "SQL"], "model", "task").round(3).to_string())


if __name__ == "__main__":
    main()
