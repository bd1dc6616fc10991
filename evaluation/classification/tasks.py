"""The six classification tasks, and how predictions on them are scored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn import metrics
from sklearn.model_selection import train_test_split

# Labels used for each class. `None` is all of the training split.
LABELS_A_CLASS = {
    "epilepsy": None,
    "gesture": None,
    "emg": None,
    "har": 10,
    "ecg": 25,
    "bearing": 2,
}
TASKS = list(LABELS_A_CLASS)
# Besides its own task, an encoder from each of these pools serves these others.
TRANSFERS = {"har": ["gesture"], "ecg": ["epilepsy", "gesture", "emg", "har", "bearing"]}


@dataclass(frozen=True)
class Task:
    train: np.ndarray  # (series, channels, time)
    train_labels: np.ndarray  # 0, 1, ...
    test: np.ndarray
    test_labels: np.ndarray

    def score(self, scores: np.ndarray) -> dict[str, float]:
        """Score (series, classes), higher for likelier. All but accuracy are means over classes."""
        predicted = scores.argmax(1)
        indicators = np.eye(scores.shape[1])[self.test_labels]
        return {
            "accuracy": metrics.accuracy_score(self.test_labels, predicted),
            "F1": metrics.f1_score(self.test_labels, predicted, average="macro"),
            "AUROC": metrics.roc_auc_score(indicators, scores),
            "AUPRC": metrics.average_precision_score(indicators, scores),
        }


def load_task(folder: Path, name: str, seed: int, validation: bool = False) -> Task:
    """With `validation`, a third of the training split stands in for the test split."""
    with np.load(folder / f"{name}.npz") as arrays:
        train, labels = arrays["X_train"], arrays["y_train"]
        if validation:
            train, test, labels, test_labels = train_test_split(
                train, labels, test_size=1 / 3, stratify=labels, random_state=seed
            )
        else:
            test, test_labels = arrays["X_test"], arrays["y_test"]
    classes, labels = np.unique(labels, return_inverse=True)
    if count := LABELS_A_CLASS[name]:
        members = (np.flatnonzero(labels == label) for label in range(len(classes)))
        rows = np.concatenate(
            [np.random.default_rng(seed).choice(each, count, replace=False) for each in members]
        )
        train, labels = train[rows], labels[rows]
    return Task(
        train.astype(np.float32), labels, test.astype(np.float32), classes.searchsorted(test_labels)
    )
