"""Score new series, with ablations and baselines: `python -m evaluation.new_series FOLDER`."""

import re
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.dated.tasks import Entry, Task, read_tasks, score
from evaluation.flags import scoring_parser
from evaluation.new_series.models import MODELS, SEEDLESS, Case
from evaluation.results_file import RESULTS, markdown, mean_and_spread, record

_KEYS = ["task", "model", "seed"]


def strangers(task: Task, tasks: list[Task]) -> list[Entry]:
    """Series of another file at the task's frequency: another task's source, or else its data."""
    others = [each for each in tasks if each.freq == task.freq and each.file != task.file]
    other = max(others, key=lambda each: (each.kind == "new", each.series))
    cutoff = next(iter(other))
    return cutoff.source or cutoff.training


def render(path: Path) -> str:
    """Each model's SQL on each task, its mean ratio to the default's, and the default's band."""
    by_model = pd.read_csv(path).groupby(["model", "task"])
    table, means = by_model["SQL"].agg(mean_and_spread).unstack(), by_model.mean()
    losses = means["SQL"].unstack()
    table["over the default"] = np.exp(np.log(losses / losses.loc["default"]).mean(axis=1)).round(3)
    table = table.reindex([name for name in MODELS if name in table.index])
    table.loc["the default's 80% band holds"] = means["coverage"]["default"].round()
    for name in table.index[table.index.str.startswith("half")]:
        table.loc[f"{name}: share from related"] = means["related_share"][name].round(2)
    return markdown(table)


def run(cases: list[Case], models: list[str], output: Path) -> None:
    task, seed, cutoffs = cases[0].task, cases[0].seed, [case.cutoff for case in cases]
    for name in models:
        start = time.process_time()
        quantiles = np.concatenate([MODELS[name](case) for case in cases])
        row = dict(zip(_KEYS, (task.task, name, seed), strict=True)) | score(cutoffs, quantiles)
        if name.startswith("half"):
            row["related_share"] = pd.Series([case.related_share for case in cases]).mean()
        record(output, _KEYS, [row])
        seconds = time.process_time() - start
        print(task.task, name, f"SQL {row['SQL']:.3f}", f"{seconds:.0f} s", flush=True)


def main() -> None:
    parser = scoring_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds tasks.csv and the Parquet files")
    parser.add_argument("--quick", action="store_true", help="no pre-training on the source")
    arguments = parser.parse_args()
    name = "new_series" + "_validation" * arguments.validation + "_quick" * arguments.quick
    output = arguments.output or RESULTS / f"{name}.csv"
    for category in (FutureWarning, RuntimeWarning):  # the baselines average over gaps
        warnings.simplefilter("ignore", category)

    tasks = read_tasks(arguments.folder)
    models = [name for name in MODELS if re.search(arguments.models, name)]
    for task in tasks:
        if task.group == "new series" and re.search(arguments.tasks, task.task):
            others, steps = strangers(task, tasks), 0 if arguments.quick else None
            cut = task.validation() if arguments.validation else task
            # The earlier launches are too short to show a yearly season.
            unfit = "seasonal index" if task.kind == "launch" else ""
            for number, seed in enumerate(arguments.seeds):
                skipped = [unfit, *(SEEDLESS if number else ())]
                cases = [Case(cut, each, others, seed, steps) for each in cut]
                run(cases, [each for each in models if each not in skipped], output)
    print(render(output))


if __name__ == "__main__":
    main()
