"""How well a fresh classifier tells the target's hidden features from the source's."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gluonts_tfc.predictor import TransferPredictor


def sample(source: Any, count: int, seed: int) -> list[dict[str, Any]]:
    entries = list(source)
    return [entries[row] for row in np.random.default_rng(seed).permutation(len(entries))[:count]]


def domain_auc(predictor: TransferPredictor, target: Any, source: Any) -> float:
    """Cross-validated over series, one window each, and averaged over the ensemble's members."""
    features = np.concatenate([predictor.features(target), predictor.features(source)])
    labels = np.arange(len(features)) < len(target)
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1_000))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = [
        cross_val_score(classifier, member, labels, cv=folds, scoring="roc_auc").mean()
        for member in np.split(features, predictor.network.members, axis=1)
    ]
    return float(np.mean(scores))


def at_random_cuts(series: Any, seed: int) -> list[dict[str, Any]]:
    """Each series up to a point in its later half.

    A set's series tend to end on one date, so their last windows would give the domain away by
    the point of the season alone.
    """
    rng = np.random.default_rng(seed)
    lengths = (len(entry["target"]) for entry in series)
    return [
        {**entry, "target": entry["target"][: rng.integers(length // 2, length) + 1]}
        for entry, length in zip(series, lengths, strict=True)
    ]
