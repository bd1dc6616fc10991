"""Run a benchmark of the `fev` package: `python -m evaluation.dated.fev_bench TASKS.yaml`.

The file may be a URL, such as that of fev-bench's own `tasks.yaml`. The output is fev's table of
summaries, as its leaderboards read it. A model is trained once, on a task's first window.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import fev
import numpy as np
import pandas as pd

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core import frequency


def entries_of(task: fev.Task, window: fev.EvaluationWindow) -> list[dict[str, Any]]:
    """One for each item and target column. Text is read as categories."""
    past, future = (each.with_format("numpy") for each in window.get_input_data())
    entries = []
    for row, ahead in zip(past, future, strict=True):
        known = {
            name: np.concatenate([row[name], ahead[name]]) for name in task.known_dynamic_columns
        }
        known, seen = (
            _numbers(known),
            _numbers({name: row[name] for name in task.past_dynamic_columns}),
        )
        static = {name: str(row[name]) for name in task.static_columns}
        shared = {
            "start": frequency.period(row[task.timestamp_column][0], task.freq),
            "feat_dynamic_real": [*known.values()],
            "past_feat_dynamic_real": [*seen.values()],
            "info": {"covariates": {"known": [*known], "past": [*seen], "static": static}},
        }
        entries += [{**shared, "target": row[name]} for name in task.target_columns]
    return entries


def _numbers(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    table = pd.get_dummies(pd.DataFrame(columns), prefix_sep="=") if columns else pd.DataFrame()
    return {name: table[name].to_numpy(float) for name in table}


def summary(task: fev.Task) -> dict[str, Any]:
    predictions, predictor, seconds = [], None, np.zeros(2)
    for window in task.iter_windows():
        entries, start = entries_of(task, window), time.perf_counter()
        predictor = predictor or DATSINGEstimator(task.freq, task.horizon).train(entries)
        trained = time.perf_counter()
        rows = [
            {"predictions": each.quantile(0.5)}
            | {str(level): each.quantile(level) for level in task.quantile_levels}
            for each in predictor.predict(entries)
        ]
        seconds += trained - start, time.perf_counter() - trained
        names = task.target_columns
        predictions.append({name: rows[index :: len(names)] for index, name in enumerate(names)})
    return task.evaluation_summary(
        predictions, "gluonts-tfc", training_time_s=seconds[0], inference_time_s=seconds[1]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="a YAML file of fev's tasks")
    parser.add_argument("--output", type=Path, default=Path("gluonts-tfc.csv"))
    arguments, summaries = parser.parse_args(), []
    for task in fev.Benchmark.from_yaml(arguments.tasks).tasks:
        summaries.append(summary(task))
        pd.DataFrame(summaries).to_csv(arguments.output, index=False)
        print(task.task_name, f"{task.eval_metric} {summaries[-1]['test_error']:.3f}")


if __name__ == "__main__":
    main()
