"""The classification tasks, and how predictions on them are scored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

# Labels used for each class in the six signal tasks. 0 is all of the training split.
SIGNALS = {"epilepsy": 0, "gesture": 0, "emg": 0, "har": 10, "ecg": 25, "bearing": 2}
SEEDS = (0, 1, 2)
GROUPS = ("ucr", "ucr-other", "uea", "signals")


@dataclass(frozen=True)
class Task:
    name: str
    train: np.ndarray  # (series, channels, time)
    train_labels: np.ndarray  # 0, 1, ...
    test: np.ndarray
    test_labels: np.ndarray
    pool: np.ndarray

    def draw(self, labels_a_class: int, seed: int) -> np.ndarray:
        """Training rows: that many of each class, or all that it has. 0 takes every row."""
        if not labels_a_class:
            return np.arange(len(self.train))
        members = (np.flatnonzero(self.train_labels == each) for each in set(self.train_labels))
        return np.concatenate(
            [
                np.random.default_rng(seed).choice(rows, min(labels_a_class, len(rows)), False)
                for rows in members
            ]
        )

    def score(self, probabilities: np.ndarray) -> dict[str, float]:
        predicted = probabilities.argmax(1)
        return {
            "accuracy": np.mean(predicted == self.test_labels),
            "F1": f1_score(self.test_labels, predicted, average="macro"),
            "confidence": probabilities.max(1).mean(),
        }


def published(folder: Path) -> pd.DataFrame:
    """Each archive set's group, and the peers' published accuracies."""
    sets = pd.read_csv(folder / "ucr" / "sets.csv", index_col="name")
    groups = sets["archive"].str.lower()
    return sets.assign(group=groups.where(sets["HC2"].notna(), groups + "-other"))


def task_names(folder: Path, group: str) -> list[str]:
    sets = published(folder)
    return list(SIGNALS if group == "signals" else sets.index[sets["group"] == group])


def load_task(folder: Path, name: str, validation: bool = False) -> Task:
    """With `validation`, a third of each class's training rows stands in for the test split."""
    with np.load(folder / ("signals" if name in SIGNALS else "ucr") / f"{name}.npz") as arrays:
        train = arrays["X_train"].astype(np.float32)
        classes, labels = np.unique(arrays["y_train"], return_inverse=True)
        if validation:
            shuffled = pd.Series(labels).sample(frac=1, random_state=0)
            held = (shuffled.groupby(shuffled).cumcount() % 3 == 1).sort_index().to_numpy()
            train, labels, test, test_labels = (
                train[~held],
                labels[~held],
                train[held],
                labels[held],
            )
        else:
            test = arrays["X_test"].astype(np.float32)
            test_labels = classes.searchsorted(arrays["y_test"])
        return Task(name, train, labels, test, test_labels, arrays.get("X_source", train))
