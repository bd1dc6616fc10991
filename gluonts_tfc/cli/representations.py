"""The commands embed and classify, and pre-training on recordings."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gluonts_tfc
from gluonts_tfc.cli.inputs import read_data, read_other, training_options
from gluonts_tfc.cli.outputs import check_outputs, note, write_results
from gluonts_tfc.datasets.recordings import holds_recordings, load_recordings
from gluonts_tfc.series.reading import identify

_UNLABELLED_POOL = ("source", "train")


def pretrain(args: Namespace) -> None:
    for flag in ("model", "exclude", "horizon", "scope", "loss", "season_length"):
        if getattr(args, flag):
            raise ValueError(f"--{flag.replace('_', '-')} does not apply to recordings. Drop it.")
    series = load_recordings(args.data, _UNLABELLED_POOL).series
    write_results(args, save=_pretrained_encoder(args, series).save)


def embed(args: Namespace) -> None:
    check_outputs(args)
    series: Any
    if holds_recordings(Path(args.data)):
        series, labels = load_recordings(args.data)
        ids = list(range(len(series)))
    else:
        series, labels = read_data(args).train, None
        ids = [identify(entry, row) for row, entry in enumerate(series)]
    model = _load_model(args) if args.model else _pretrained_encoder(args, series)
    if isinstance(model, gluonts_tfc.TFCClassifier):
        model = model.encoder_
    if isinstance(model, gluonts_tfc.TFCEncoder):
        vectors, save = model.transform(series), model.save
    elif holds_recordings(Path(args.data)):
        raise ValueError(
            f"{args.model} is a forecaster, which embeds tables only. Pass an encoder."
        )
    else:
        vectors, save = model.embed(series), model.serialize
    table = pd.DataFrame(vectors).add_prefix("feature_")
    table.insert(0, "item_id", ids)
    write_results(args, table, lambda plots: plots.plot_embeddings(vectors, labels, ids), save)


def classify(args: Namespace) -> None:
    check_outputs(args)
    model = _load_model(args) if args.model else None
    if args.data is None and isinstance(model, gluonts_tfc.TFCClassifier):
        classifier, new = model, load_recordings(args.labelled, ("test",))
    else:
        classifier, new = _fit_classifier(args, model)

    probabilities = classifier.predict_proba(new.series)
    labels = classifier.classes_[probabilities.argmax(1)]
    table = pd.DataFrame(probabilities, columns=classifier.classes_).add_prefix("p_")
    table.insert(0, "label", labels)
    table.insert(0, "item_id", range(len(table)))
    if new.labels is not None and np.isin(new.labels.astype(str), labels.astype(str)).any():
        accuracy = np.mean(new.labels.astype(str) == labels.astype(str))
        note(args, f"{accuracy:.1%} of {len(labels):,} predictions match the file's own labels")
    write_results(
        args,
        table,
        lambda plots: plots.plot_embeddings(classifier.encoder_.transform(new.series), labels),
        classifier.save,
    )


def _fit_classifier(args: Namespace, model: Any) -> tuple[Any, Any]:
    """The classifier, and the recordings that it is to label."""
    known = load_recordings(args.labelled)
    if known.labels is None:
        raise ValueError(f"{args.labelled} has no labels. In an .npz file, save them as y.")
    new = load_recordings(args.data or args.labelled, ("test",))
    if args.data is None and np.array_equal(new.series[0], known.series[0], equal_nan=True):
        raise ValueError("Name the file to label too: gluonts-tfc classify LABELLED UNLABELLED.")
    channels = [len(np.atleast_2d(each.series[0])) for each in (known, new)]
    if channels[0] != channels[1]:
        raise ValueError(
            f"The labelled recordings have {channels[0]} channels, but the others have "
            f"{channels[1]}. Save both as (series, channels, time), with the same channels."
        )
    encoder = getattr(model, "encoder_", model) or _pretrained_encoder(
        args, known.series + new.series
    )
    if not isinstance(encoder, gluonts_tfc.TFCEncoder):
        raise ValueError(f"{args.model} is a forecaster. Pass a model pre-trained on recordings.")
    classifier = gluonts_tfc.TFCClassifier(encoder, random_state=args.seed, progress_bar=False)
    return classifier.fit(known.series, known.labels), new


def _pretrained_encoder(args: Namespace, series: Any) -> Any:
    """An encoder that is pre-trained on --source, or without one on `series`."""
    if args.source and (args.labelled or holds_recordings(Path(args.source))):
        series = load_recordings(args.source, _UNLABELLED_POOL).series
    elif args.source:
        series = read_other(args, "source").train
    options = {"steps": args.pretrain_steps, "random_state": args.seed, **training_options(args)}
    return gluonts_tfc.TFCEncoder(**options).fit(series)


def _load_model(args: Namespace) -> Any:
    """A saved encoder, classifier or forecaster."""
    if args.source or args.pretrain_steps:
        raise ValueError(
            "A saved --model is used as it is here. Drop --source and --pretrain-steps."
        )
    from gluonts_tfc.core.storage import saved_kind
    from gluonts_tfc.predictor import TransferPredictor

    kinds: dict[str, Any] = {
        "TFCEncoder": gluonts_tfc.TFCEncoder,
        "TFCClassifier": gluonts_tfc.TFCClassifier,
    }
    return kinds.get(saved_kind(args.model), TransferPredictor).load(args.model)
