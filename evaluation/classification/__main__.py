"""Run the classification tasks: `python -m evaluation.classification --data FOLDER`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from evaluation.classification import methods
from evaluation.classification.tasks import TASKS, TRANSFERS, load_task
from evaluation.results_file import RESULTS, markdown, mean_and_spread, record
from gluonts_tfc.datasets import load_recordings
from gluonts_tfc.tfc import TFCEncoder

_KEYS = ["source", "task", "method", "seed"]
_RUNS = ["peers", "TF-C", "random weights", "no consistency"]


def measure(
    folder: Path, run: str, source: str, seed: int, validation: bool
) -> Iterator[tuple[str, methods.Result]]:
    """One pre-training on the pool `source`, scored on each task that it serves."""
    own = load_task(folder, source, seed, validation)
    if run == "peers":
        yield from ((source, result) for result in methods.evaluate_peers(own, seed))
        return
    encoder = TFCEncoder(methods.PRETRAININGS[run], random_state=seed)
    encoder.fit(load_recordings(folder / f"{source}.npz", ("source", "train")).series)
    for name in [source, *TRANSFERS.get(source, [])]:
        task = load_task(folder, name, seed, validation)
        yield from ((name, result) for result in methods.evaluate_encoder(run, encoder, task))
    if run == "TF-C":
        yield source, methods.evaluate_fine_tuning(encoder, own)


def summarise(table: pd.DataFrame) -> None:
    own = table[table.source == table.task]
    transfers = table[table.source != table.task].assign(task=table.source + " > " + table.task)
    for column in table.columns.drop(_KEYS):
        for rows in (own, transfers) if column == "F1" else (own,):
            seeds = rows.pivot_table(column, ["method", "seed"], "task")
            seeds["mean"] = seeds.mean(axis=1, skipna=False)
            cells = seeds.groupby("method").agg(mean_and_spread)
            print(f"\n{column}, with its deviation over seeds\n\n{markdown(cells)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the .npz files")
    parser.add_argument("--sources", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument(
        "--runs", nargs="*", choices=["peers", *methods.PRETRAININGS], default=_RUNS
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--validation", action="store_true", help="leave the test splits unread")
    arguments = parser.parse_args()
    path = RESULTS / f"classification{'_validation' * arguments.validation}.csv"
    for run in arguments.runs:
        for seed in arguments.seeds:
            for source in arguments.sources:
                results = measure(arguments.data, run, source, seed, arguments.validation)
                rows = [
                    {"source": source, "task": task, "method": method, "seed": seed, **scores}
                    for task, (method, scores) in results
                ]
                record(path, _KEYS, rows)
    summarise(pd.read_csv(path))


if __name__ == "__main__":
    main()
