"""Cross-validation that keeps each subject's recordings together."""

import sys

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from gluonts_tfc.datasets.recordings import Recordings, is_blank
from gluonts_tfc.tfc.classifier import TFCClassifier

_FOLDS, _MOST_SINGLE_SUBJECTS = 5, 10


def held_out_predictions(
    classifier: TFCClassifier, recordings: Recordings, folds: int | None = None, seed: int = 0
) -> pd.DataFrame:
    """`predict_frame` for each labelled recording, by a classifier that never saw its subject.

    With no subjects, the windows of each recording stay together. By default each of up to ten
    subjects is a fold, and more are dealt into five. The frame also has `subject`, `fold` and
    `true_label`.
    """
    if recordings.labels is None:
        raise ValueError("Cross-validation needs labels. Give the recordings some.")
    known = recordings.take(np.flatnonzero(~is_blank(recordings.labels)))
    labels, groups = (
        np.asarray(known.labels),
        known.ids if known.subjects is None else known.subjects,
    )
    if is_blank(groups).any():
        raise ValueError(f"Recording {known.ids[is_blank(groups)][0]!r} has no subject. Name one.")
    groups, names = pd.factorize(groups)
    is_few = known.subjects is not None and len(names) <= _MOST_SINGLE_SUBJECTS
    folds = folds or (len(names) if is_few else min(_FOLDS, len(names)))
    if not 2 <= folds <= len(names):
        raise ValueError(
            f"{max(folds, 2)} folds need as many subjects or recordings, not {len(names)}."
        )
    can_stratify = folds < len(names) and np.unique(labels, return_counts=True)[1].max() >= folds
    splitter = StratifiedGroupKFold if can_stratify else GroupKFold
    splits = splitter(folds, shuffle=True, random_state=seed).split(labels, labels, groups)
    tables = []
    for fold, (train, test) in enumerate(split for split in splits if len(split[1])):
        fitted = clone(classifier).fit(known.take(train), labels[train])
        table = fitted.predict_frame(known.take(test), window=sys.maxsize)  # one row each
        tables.append(table.assign(fold=fold + 1).set_axis(test))
    table = pd.concat(tables).sort_index()
    unseen = [name for name in table if name.startswith("p_")]  # by folds that lack a class
    table[unseen] = table[unseen].fillna(0)
    table.insert(table.columns.get_loc("label"), "true_label", labels)
    if known.subjects is not None:
        table.insert(1, "subject", known.subjects)
    return table
