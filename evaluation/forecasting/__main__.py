"""Score DATSING, its ablations and its peers: `python -m evaluation.forecasting --m4 FOLDER`."""

import re
import time
import warnings
from pathlib import Path

from evaluation.flags import scoring_parser
from evaluation.forecasting import tables
from evaluation.forecasting.models import our_models
from evaluation.forecasting.peers import LOCAL_PEERS, TRAINED_PEERS
from evaluation.forecasting.tasks import NINE, Task, all_tasks
from evaluation.results_file import RESULTS, record


def applies(model: str, task: Task) -> bool:
    if model in LOCAL_PEERS or model == "zero-shot":
        return task.group_size in (None, 20)  # they do not train, so groups make no difference
    if model == "poor source":
        return task.name == "tourism_monthly"
    if model == "default, MAPE loss" or model in TRAINED_PEERS:
        return task.name.startswith("tourism")
    if model == "plain fine-tuning":
        return task.name in NINE or task.group_size is not None
    return model == "default" or task.name in NINE


def main() -> None:
    parser = scoring_parser(__doc__)
    parser.add_argument("--m4", type=Path, help="M4's files; without them its tasks are skipped")
    arguments = parser.parse_args()
    name = "forecasting_validation.csv" if arguments.validation else "forecasting.csv"
    output = arguments.output or RESULTS / name
    warnings.simplefilter("ignore", FutureWarning)

    models = {**our_models(arguments.m4), **LOCAL_PEERS, **TRAINED_PEERS}
    for task in all_tasks(arguments.m4, arguments.validation):
        for name, model in models.items():
            chosen = re.search(arguments.tasks, task.name) and re.search(arguments.models, name)
            if not (chosen and applies(name, task)):
                continue
            for seed in arguments.seeds:
                if seed and (name in LOCAL_PEERS or name == "zero-shot"):
                    continue
                start = time.perf_counter()
                scores = task.score(model(task, seed))
                row = {"task": task.name, "model": name, "seed": seed}
                record(output, list(row), [{**row, **scores}])
                print(
                    *row.values(),
                    f"SQL {scores['SQL']:.3f}",
                    f"{time.perf_counter() - start:.0f} s",
                )
    print(tables.render(output))


if __name__ == "__main__":
    main()
