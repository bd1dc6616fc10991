"""TF-C, its ablations and its peers, as functions from a task to scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from evaluation.classification.tasks import Task
from gluonts_tfc.tfc import PRESETS, Preset, TFCClassifier, TFCEncoder
from gluonts_tfc.tfc.losses import Objective
from gluonts_tfc.tfc.probe import fit_probe

PRETRAININGS = {
    "TF-C": Preset(),
    "random weights": Preset(steps=0),
    "no consistency": replace(Preset(), objective=Objective(contrastive_weight=1.0)),
    "paper preset": PRESETS["paper"],
}
# Without the consistency loss the two encoders share no loss, so each was trained as if alone.
_ONE_DOMAIN = {
    "time only": ["level", "mean", "peak", "position", "regularity", "period"],
    "frequency only": ["level", "spectrum"],
}
_CANDIDATES = 100

Result = tuple[str, dict[str, float]]


def evaluate_encoder(name: str, encoder: TFCEncoder, task: Task) -> Iterator[Result]:
    """The scores of the pre-training `name`, and of the ablations that follow from it."""
    train, test = encoder.transform_parts(task.train), encoder.transform_parts(task.test)
    variants = {name: list(train)} | (_ONE_DOMAIN if name == "no consistency" else {})
    for method, parts in variants.items():
        probe = fit_probe([train[part] for part in parts], task.train_labels)
        embeddings = np.hstack([test[part] for part in parts])
        with torch.no_grad():
            scores = task.score(probe(torch.from_numpy(embeddings)).double().softmax(1).numpy())
        if method == name:
            scores |= {"retrieval": retrieval(test["shared_time"], test["shared_frequency"])}
            scores |= clustering(embeddings, task, encoder.random_state)
        yield method, scores


def evaluate_fine_tuning(encoder: TFCEncoder, task: Task) -> Result:
    classifier = TFCClassifier(encoder, fine_tune=True, random_state=encoder.random_state)
    classifier.fit(task.train, task.train_labels)
    return "TF-C fine-tuned", task.score(classifier.predict_proba(task.test))


def evaluate_peers(task: Task, seed: int) -> Iterator[Result]:
    from aeon.classification.convolution_based import MiniRocketClassifier

    rocket = MiniRocketClassifier(random_state=seed).fit(task.train, task.train_labels)
    # Its own probabilities are only 0 or 1, which would understate the areas under the curves.
    margins = rocket.pipeline_.decision_function(task.test)
    yield "MiniRocket", task.score(margins if margins.ndim == 2 else np.c_[-margins, margins])
    yield "log deviation", clustering(np.log(task.test.std(-1)), task, seed)


def retrieval(time: np.ndarray, frequency: np.ndarray) -> float:
    """How often a time embedding's nearest frequency embedding, among 100, is its own."""
    order = np.random.default_rng(0).permutation(len(time))
    groups = order[: len(order) - len(order) % _CANDIDATES].reshape(-1, _CANDIDATES)
    nearest = (time[groups] @ frequency[groups].swapaxes(1, 2)).argmax(-1)
    return float(np.mean(nearest == np.arange(_CANDIDATES))) if len(groups) else np.nan


def clustering(embeddings: np.ndarray, task: Task, seed: int) -> dict[str, float]:
    kmeans = KMeans(task.test_labels.max() + 1, n_init=3, random_state=seed)
    clusters = kmeans.fit_predict(embeddings)
    return {
        "ARI": adjusted_rand_score(task.test_labels, clusters),
        "NMI": normalized_mutual_info_score(task.test_labels, clusters),
    }
