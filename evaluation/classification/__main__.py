"""Score classification: `python -m evaluation.classification --data FOLDER RUN`.

FOLDER holds ucr/, with sets.csv and an .npz file a set, signals/, and for pre-training corpus/.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from estimators.tfc.train import build_pool
from evaluation.classification import methods
from evaluation.classification.tasks import GROUPS, Task, load_task, published, task_names
from evaluation.results_file import RESULTS, markdown, mean_and_spread, record
from gluonts_tfc.tfc import Preset, TFCEncoder
from gluonts_tfc.tfc.losses import Objective

_KEYS = ["group", "task", "method", "labels", "seed"]
_SHORT = 700  # steps, for the ablations that need a pre-training of their own
_PRETRAININGS = {
    "random weights": Preset(steps=0),
    "short": Preset(steps=_SHORT),
    "short, no consistency": Preset(steps=_SHORT, objective=Objective(contrastive_weight=1.0)),
    "paper preset": "paper",
}


def runs(folder: Path) -> dict[str, Callable[[Task], Iterable[methods.Row]]]:
    pool = cache(lambda: build_pool(folder / "corpus", 0))
    trained = cache(lambda name: TFCEncoder(_PRETRAININGS[name], pretrained=None).fit(pool()))

    def speed(task: Task) -> list[methods.Row]:
        warm_up()
        rows = [methods.whole(task, method) for method in ("TF-C", "MultiRocket-Hydra")]
        return [row | {"method": f"timed {row['method']}"} for row in rows]

    @cache
    def warm_up() -> None:  # the peer's compilation is not held against it
        X, y = np.random.default_rng(0).normal(size=(8, 1, 40)).astype("float32"), np.arange(8) % 2
        for method in ("TF-C", "MultiRocket-Hydra"):
            methods.whole(Task("", X, y, X, y, X), method)

    return {
        "TF-C": lambda task: [methods.whole(task, "TF-C")],
        "bundled": lambda task: methods.probed(
            task, "bundled", TFCEncoder(steps=0).fit(task.train), (0, 1, 5), sides=True
        ),
        "own pool": lambda task: methods.probed(
            task, "own pool", TFCEncoder().fit(task.pool), (5,)
        ),
        **{
            name: lambda task, name=name: methods.probed(task, name, trained(name), (0,))
            for name in _PRETRAININGS
        },
        "MiniRocket": methods.minirocket,
        "speed": speed,
        "faults": methods.faults,
        "one class": methods.one_class,
        "no labels": methods.unsupervised,
    }


def summarise(table: pd.DataFrame, sets: pd.DataFrame) -> None:
    for group, rows in table.groupby("group"):
        keys = ["method"] if group == "signals" else ["method", "labels"]
        tasks = rows.groupby([*keys, "task"])[rows.columns.drop(_KEYS)].mean().groupby(keys)
        means = tasks.mean().dropna(axis=1, how="all").round(4).assign(sets=tasks.size())
        print(f"\n{group}\n\n{markdown(means)}")
        if group == "signals":
            seeds = rows.pivot_table("F1", ["method", "seed"], "task")
            print(f"\nMacro F1\n\n{markdown(seeds.groupby('method').agg(mean_and_spread))}")
        else:
            peers = sets.loc[sets["group"] == group, ["HC2", "MRHydra", "MiniRocket", "TS2Vec"]]
            print("\nPublished:", peers.mean(skipna=False).dropna().round(4).to_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(runs(Path())))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=["ucr"])
    parser.add_argument("--tasks", nargs="+", help="only these of the groups")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth task")
    parser.add_argument("--validation", action="store_true", help="leave the test splits unread")
    arguments = parser.parse_args()
    path = RESULTS / f"classification{'_validation' * arguments.validation}.csv"
    known = runs(arguments.data)
    for run in [known[name] for name in arguments.runs]:
        for group in arguments.groups:
            for name in task_names(arguments.data, group)[:: arguments.every]:
                if name in (arguments.tasks or [name]):
                    rows = run(load_task(arguments.data, name, arguments.validation))
                    record(path, _KEYS, [{"group": group, "task": name, **row} for row in rows])
    summarise(pd.read_csv(path), published(arguments.data))


if __name__ == "__main__":
    main()
