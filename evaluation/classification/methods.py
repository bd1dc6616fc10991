"""TF-C, its ablations and its peers, as functions from a task to rows of scores."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.signal import resample_poly
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, pairwise_distances, roc_auc_score

from evaluation.classification.tasks import SEEDS, SIGNALS, Task
from gluonts_tfc.tfc import TFCClassifier, TFCDetector, TFCEncoder
from gluonts_tfc.tfc.probe import fit_probe
from gluonts_tfc.tfc.readout import Parts, describe, in_turn, plain_parts
from gluonts_tfc.tfc.reference import Reference, sketch, trust
from gluonts_tfc.tfc.signals import Signals, read_signals

Row = dict[str, Any]
_TIME = ("mean", "peak", "position", "regularity", "period")
# The kinds of parts that the probe reads. The paper's network has its two projections alone.
_SIDES = {
    "": (*_TIME, "spectrum", "plain"),
    ", time only": (*_TIME, "plain"),
    ", frequency only": ("spectrum", "plain"),
}


def whole(task: Task, method: str) -> Row:
    """A classifier at its defaults on all labels, as users run it, with its CPU time."""
    from aeon.classification.convolution_based import MultiRocketHydraClassifier

    start = time.process_time()
    if method == "TF-C":
        table = TFCClassifier().fit(task.train, task.train_labels).predict_frame(task.test)
        scores = task.score(table.filter(like="p_").to_numpy())
        scores["unusual"] = table["unusual"].mean()
    else:
        peer = MultiRocketHydraClassifier(random_state=0).fit(task.train, task.train_labels)
        scores = {"accuracy": peer.score(task.test, task.test_labels)}
    return {
        "method": method,
        "labels": 0,
        "seed": 0,
        **scores,
        "seconds": time.process_time() - start,
    }


def draws(task: Task, counts: tuple[int, ...]) -> list[tuple[int, int]]:
    """Labels a class, and the seed that draws them. A signal task has its own number."""
    counts = (SIGNALS[task.name],) if task.name in SIGNALS else counts
    return [(count, seed) for count in counts for seed in (SEEDS if count else (0,))]


@torch.no_grad()
def probed(
    task: Task, method: str, encoder: TFCEncoder, counts: tuple[int, ...], sides: bool = False
) -> Iterator[Row]:
    """The classifier's read-out for several draws and choices of parts, embedding each row once."""
    network, train, test = encoder.network_, read_signals(task.train), read_signals(task.test)
    wanted = {draw: task.draw(*draw) for draw in draws(task, counts)}
    used = np.unique(np.concatenate(list(wanted.values())))

    def embed(signals: Signals) -> tuple[Parts, tuple[torch.Tensor, ...]]:
        parts = describe(network, signals, train.task_lengths)
        plain = plain_parts(signals, parts["level"]) if network.multiscale else []
        named = {f"plain/{index}": part for index, part in enumerate(plain)}
        return parts | named, sketch(parts, signals.channels)

    (parts, sketches), models = embed(train.take(torch.from_numpy(used))), {}
    for (count, seed), rows in wanted.items():
        places = used.searchsorted(rows)
        reference = Reference.fit(*(each[places] for each in sketches))
        for side in _SIDES if sides and (not count or task.name in SIGNALS) else [""]:
            names = [name for name in parts if name.partition("/")[0] in _SIDES[side]] or [*parts]

            def read(some: np.ndarray, names: list[str] = names, places: Any = places) -> list:
                return [parts[name][places[some]] for name in names]

            probe = fit_probe(read, task.train_labels[rows], 2 if network.multiscale else 0)
            models[method + side, count, seed] = names, probe, reference, []
    for some in in_turn(test):
        parts, sketches = embed(some)
        for names, probe, reference, found in models.values():
            sure = probe([parts[name] for name in names]).softmax(1)
            kept = trust(reference.distances(*sketches).amin(1))[:, None]
            found.append(kept * sure + (1 - kept) / sure.shape[1])
    for (name, count, seed), (*_, found) in models.items():
        yield {
            "method": name,
            "labels": count,
            "seed": seed,
            **task.score(torch.cat(found).numpy()),
        }


def minirocket(task: Task) -> Iterator[Row]:
    from aeon.classification.convolution_based import MiniRocketClassifier

    for count, seed in draws(task, (5,)):
        rows = task.draw(count, seed)
        peer = MiniRocketClassifier(random_state=seed).fit(
            task.train[rows], task.train_labels[rows]
        )
        scores = task.score(peer.predict_proba(task.test)) | {"confidence": np.nan}  # always 1
        yield {"method": "MiniRocket", "labels": count, "seed": seed, **scores}


def faults(task: Task) -> Iterator[Row]:
    """One classifier, on test recordings that are spoilt in several ways."""
    classifier = TFCClassifier().fit(task.train, task.train_labels, sampling_rate=1)
    X = task.test
    first, fast = np.arange(X.shape[1])[:, None] == 0, resample_poly(X, 4, 1, 2, padtype="line")
    spoilt = {
        "as recorded": (X, None),
        "first channel NaN": (np.where(first, np.nan, X), None),
        "first channel stuck": (np.where(first, X[..., :1], X), None),
        "units times 9.81": (9.81 * X, None),
        "units times 1,000": (1_000 * X, None),
        "four times the rate": (fast[..., : X.shape[2]], None),
        "four times the rate, stated": (fast, 4),
    }
    for fault, (series, rate) in spoilt.items():
        table = classifier.predict_frame(series, rate)
        scores = task.score(table.filter(like="p_").to_numpy())
        yield {
            "method": fault,
            "labels": 0,
            "seed": 0,
            **scores,
            "unusual": table["unusual"].mean(),
        }


def one_class(task: Task) -> Iterator[Row]:
    """Each of the first three classes as the normal one, against the rest of 150 test rows.

    With a stray, the 40 or fewer normal recordings are joined by one of another class.
    """
    rng = np.random.default_rng(0)
    rows, order = rng.permutation(len(task.test))[:150], rng.permutation(len(task.train))
    X, labels = task.test[rows], task.test_labels[rows]
    encoder = TFCEncoder(steps=0).fit(task.train)
    embeddings, found = encoder.transform(X), []
    for label in np.unique(labels)[:3]:
        is_normal = task.train_labels[order] == label
        for strays, name in enumerate(("one class", "one class and a stray")):
            normal = task.train[np.r_[order[is_normal][:40], order[~is_normal][:strays]]]
            if len(normal) - strays > 1:
                scores = {
                    name: TFCDetector().fit(normal).anomaly_score(X),
                    f"{name}, plain": pairwise_distances(embeddings, encoder.transform(normal)).min(
                        1
                    ),
                }
                found += [(key, roc_auc_score(labels != label, scores[key])) for key in scores]
    for name in dict(found):
        auroc = np.mean([value for key, value in found if key == name])
        yield {"method": name, "labels": 0, "seed": 0, "AUROC": auroc}


def unsupervised(task: Task) -> Iterator[Row]:
    """On 2,000 test rows: class 1 as an anomaly among the others, and k-means."""
    rows = np.random.default_rng(0).permutation(len(task.test))[:2_000]
    X, labels = task.test[rows], task.test_labels[rows]
    detector = TFCDetector().fit(task.train[task.train_labels != 1])
    embeddings = detector.encoder_.transform(X)
    clusters = KMeans(labels.max() + 1, n_init=3, random_state=0).fit_predict(embeddings)
    scores = {
        "AUROC": roc_auc_score(labels == 1, detector.anomaly_score(X)),
        "ARI": adjusted_rand_score(labels, clusters),
    }
    yield {"method": "no labels", "labels": 0, "seed": 0, **scores}
