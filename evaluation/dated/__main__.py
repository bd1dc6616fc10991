"""Score and time the dated tasks beside Chronos-2: `python -m evaluation.dated FOLDER`."""

import re
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.dated.models import MODELS
from evaluation.dated.tasks import Task, fev_tasks, read_tasks, score
from evaluation.flags import scoring_parser
from evaluation.results_file import RESULTS, markdown, mean_and_spread, record

PEER = "Chronos-2"
_SEEDLESS = ("zero-shot", "bundled network and effects", PEER)
_KEYS = ["group", "task", "model", "seed"]


def render(path: Path) -> str:
    """Each task's SQL, band and first seed's time, and each group's mean ratio to the peer."""
    rows = pd.read_csv(path)
    by_model = rows.groupby(["group", "task", "model"])
    table = by_model["SQL"].agg(mean_and_spread).unstack()
    means = by_model.agg({"SQL": "mean", "coverage": "mean", "seconds": "first"}).unstack()
    table["80% band"] = means["coverage", "default"].round()
    table["seconds"] = means["seconds", "default"].round(1)
    if PEER not in table:
        return markdown(table.droplevel(0))
    table[f"{PEER}'s seconds"] = means["seconds", PEER].round(1)
    ratios = means["SQL"].div(means["SQL", PEER], axis=0)
    ratios["speed"] = means["seconds", PEER] / means["seconds", "default"]
    groups = np.exp(np.log(ratios).groupby("group").mean()).dropna(how="all").round(3)
    return f"{markdown(table.droplevel(0))}\n\n{markdown(groups.drop(columns=PEER))}"


def run(task: Task, models: list[str], seeds: list[int], output: Path) -> None:
    cutoffs = list(task)
    for name in models:
        for seed in seeds[: 1 if name in _SEEDLESS else None]:
            start = time.perf_counter()
            quantiles = MODELS[name](task, cutoffs, seed)
            seconds = time.perf_counter() - start
            row = dict(zip(_KEYS, (task.group, task.task, name, seed), strict=True))
            row |= {**score(cutoffs, quantiles), "seconds": seconds}
            record(output, _KEYS, [row])
            print(task.task, name, f"SQL {row['SQL']:.3f}", f"{seconds:.1f} s", flush=True)


def main() -> None:
    parser = scoring_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds tasks.csv and the Parquet files")
    arguments = parser.parse_args()
    output = arguments.output or RESULTS / f"dated{'_validation' * arguments.validation}.csv"
    warnings.simplefilter("ignore", FutureWarning)

    models = [name for name in MODELS if re.search(arguments.models, name)]
    tasks = [each for each in read_tasks(arguments.folder) if each.group != "new series"]
    for name in models if arguments.seeds else ():  # loads libraries and weights before the clock
        MODELS[name](tasks[0], [next(iter(tasks[0].validation()))], 0)
    for task in tasks + fev_tasks(arguments.folder):
        if re.search(arguments.tasks, f"{task.group} {task.task}"):
            run(
                task.validation() if arguments.validation else task, models, arguments.seeds, output
            )
    print(render(output))


if __name__ == "__main__":
    main()
