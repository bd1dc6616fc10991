"""DATSING's experiment, M4 -> tourism: `python -m evaluation.forecasting.paper --m4 FOLDER`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from estimators.datsing.m4 import m4_file
from evaluation.forecasting.domains import at_random_cuts, domain_auc, sample
from evaluation.forecasting.models import VARIANTS
from evaluation.forecasting.peers import quantiles_of
from evaluation.forecasting.tasks import PERIODS, Task, competition
from evaluation.results_file import RESULTS, markdown, mean_and_spread, record
from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.datasets import load_dataset
from gluonts_tfc.predictor import TransferPredictor

WITHOUT_ADVERSARY, WITH_ADVERSARY = "with neighbours", "all three steps"
MODELS = [
    "target only",
    "zero-shot",
    "plain fine-tuning",
    WITHOUT_ADVERSARY,
    WITH_ADVERSARY,
    "default",
]


def predictors(task: Task, source: Any, seed: int) -> Iterator[tuple[str, TransferPredictor]]:
    """All variants, from one pre-training."""

    def estimator(**options: Any) -> DATSINGEstimator:
        return DATSINGEstimator(
            task.freq, task.horizon, source=source, pretrained=None, seed=seed, **options
        )

    target = next(task.groups())
    zero_shot = estimator().pretrain(exclude=target)
    for name in MODELS:
        adapts = name != "zero-shot"
        yield (
            name,
            estimator(**VARIANTS[name]).train_from(zero_shot, target) if adapts else zero_shot,
        )


def draw_features(axis: Any, predictor: TransferPredictor, target: Any, general: Any) -> None:
    """The first member's features, along the direction that best separates the domains."""
    features = np.concatenate([predictor.features(target), predictor.features(general)])
    features = np.split(features, predictor.network.members, axis=1)[0]
    is_target = np.arange(len(features)) < len(target)
    across = LinearDiscriminantAnalysis().fit_transform(features, is_target)[:, 0]
    along = PCA(1, whiten=True).fit_transform(features)[:, 0]
    for label, rows in (("M4", ~is_target), ("tourism", is_target)):
        axis.scatter(across[rows], along[rows], s=6, alpha=0.6, label=label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m4", type=Path, required=True, help="folder of M4's training files")
    parser.add_argument("--periods", nargs="+", choices=PERIODS, default=PERIODS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--validation", action="store_true", help="cut off one horizon earlier")
    parser.add_argument("--pictures", type=Path, default=Path(), help="a folder for them")
    parser.add_argument("--output", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    output = arguments.output / ("paper_validation.csv" if arguments.validation else "paper.csv")

    for period in arguments.periods:
        task = competition(f"tourism_{period}", arguments.validation)
        source = load_dataset(m4_file(arguments.m4, period.title())).train
        data = next(task.groups())
        figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharex=True, sharey=True)
        panels = dict(zip((WITHOUT_ADVERSARY, WITH_ADVERSARY), axes, strict=True))
        for seed in arguments.seeds:
            domains = (
                at_random_cuts(data, seed),
                at_random_cuts(sample(source, len(data), seed), seed),
            )
            for name, predictor in predictors(task, source, seed):
                row = {"task": task.name, "model": name, "seed": seed}
                scores = task.score(quantiles_of(predictor.predict(data)))
                if name in panels:
                    scores["AUC"] = domain_auc(predictor, *domains)
                    if seed == arguments.seeds[0]:
                        draw_features(panels[name], predictor, *domains)
                        side = "with" if name == WITH_ADVERSARY else "without"
                        panels[name].set_title(f"{side} the adversary: AUC {scores['AUC']:.2f}")
                record(output, list(row), [{**row, **scores}])
        axes[0].legend()
        axes[0].set_ylabel("first principal component")
        figure.supxlabel("direction that best separates the domains", fontsize="medium")
        figure.savefig(arguments.pictures / f"adversary_{period}.png", dpi=80, bbox_inches="tight")

    table = pd.read_csv(output).drop(columns=["seed", "coverage"])
    for name, rows in table.groupby("task"):
        summary = rows.drop(columns="task").groupby("model").agg(mean_and_spread)
        print(f"### {name}\n\n{markdown(summary.reindex(MODELS))}\n")


if __name__ == "__main__":
    main()
