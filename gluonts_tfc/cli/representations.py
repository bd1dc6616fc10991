"""The commands embed, classify, cross-validate and detect, and pre-training on recordings."""

import sys
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import gluonts_tfc
from gluonts_tfc.cli.inputs import read_data, read_other, training_options
from gluonts_tfc.cli.outputs import check_output_rows, check_outputs, note, write_results
from gluonts_tfc.cli.recording_commands import RECORDING_FLAGS
from gluonts_tfc.datasets.recordings import (
    Recordings,
    holds_recordings,
    is_blank,
    join,
    load_recordings,
)
from gluonts_tfc.series.reading import identify

_UNLABELLED_POOL = ("source", "train")
_SHEET_COLUMNS = 16_384


def pretrain(args: Namespace) -> None:
    for flag in ("model", "exclude", "horizon", "scope", "loss", "season_length"):
        if getattr(args, flag):
            raise ValueError(f"--{flag.replace('_', '-')} does not apply to recordings. Drop it.")
    write_results(args, save=_pretrained(args, load_recordings(args.data, _UNLABELLED_POOL)).save)


def embed(args: Namespace) -> None:
    _check_outputs(args)
    data: Any
    flags = (*RECORDING_FLAGS, "labels", "window")
    if holds_recordings(Path(args.data)) or any(getattr(args, flag) for flag in flags):
        data = _cut(args, _read(args, args.data, None, labels=args.labels))
        table, labels = data.places(), data.labels
    else:
        data, labels = read_data(args).train, None
        table = pd.DataFrame({"item_id": [identify(entry, row) for row, entry in enumerate(data)]})
    check_output_rows(args, len(table))
    model = _load_model(args) or _encoder(args, data)
    model = getattr(model, "encoder_", model)
    if isinstance(model, gluonts_tfc.TFCEncoder):
        parts, save = model.transform_parts(data), model.save
    elif isinstance(data, Recordings):
        raise ValueError(
            f"{args.model} is a forecaster, which embeds tables only. Pass an encoder."
        )
    else:
        parts, save = {"window": model.embed(data)}, model.serialize
    if not set(args.parts or ()) <= parts.keys():
        raise ValueError(f"--parts must be among {' '.join(parts)}.")
    vectors = np.hstack([parts[name] for name in args.parts or parts])
    ids, table = table["item_id"], table.join(pd.DataFrame(vectors).add_prefix("feature_"))
    if args.output and args.output.suffix.lower() == ".xlsx" and table.shape[1] > _SHEET_COLUMNS:
        write_results(args, save=save)
        raise ValueError(
            f"A worksheet cannot hold {table.shape[1]:,} columns. Use a .csv or .parquet file, or "
            f"choose --parts among {' '.join(parts)}."
        )
    shown = None if labels is None else np.where(is_blank(labels), "?", labels.astype(str))
    write_results(args, table, lambda plots: plots.plot_embeddings(vectors, shown, ids), save)


def classify(args: Namespace) -> None:
    _check_outputs(args)
    if args.explain and not args.plot:
        raise ValueError("--explain draws a picture. Name its file with --plot.")
    model = _load_model(args)
    if args.data is None and isinstance(model, gluonts_tfc.TFCClassifier):
        rate = args.new_rate or args.rate
        classifier, new = (
            model,
            _read(args, args.labelled, ("test",), labels=args.labels, rate=rate),
        )
    else:
        known = _read_labelled(args)
        new = _read_new(args, known)
        known = _cut(args, known)
        classifier = _classifier(args, model, known, new).fit(known, known.labels)
    rate = classifier.encoder_.sampling_rate_
    if rate is None and new.usual_rate:
        warnings.warn(
            "The labelled recordings had no sampling rate, so the others are taken as they are. "
            "To resample them, train with --rate.",
            stacklevel=1,
        )
    window, step = (_points(span, rate or new.usual_rate) for span in (args.window, args.step))
    new = classifier.pieces(new, window=window, step=step)
    table = classifier.predict_frame(new, window=sys.maxsize)  # they are cut already
    _summarise(args, table, new.labels)
    if args.nearest:
        for rank, rows in classifier.nearest(new, args.nearest).groupby("rank"):
            for column, suffix in (
                ("neighbour", ""),
                ("label", "_label"),
                ("distance", "_distance"),
            ):
                table[f"nearest_{rank}{suffix}"] = rows[column].to_numpy()

    def draw(plots: ModuleType) -> Any:
        if args.explain:  # of a recording's windows, the surest
            row = table["confidence"][table["item_id"].astype(str) == args.explain].idxmax()
            return plots.plot_explanation(classifier.explain(new.take([row])))
        if new.starts is not None:
            return plots.plot_labels_over_time(table)
        return plots.plot_embeddings(classifier.encoder_.transform(new), table["label"])

    write_results(args, table, draw, classifier.save)


def cross_validate(args: Namespace) -> None:
    from sklearn.metrics import classification_report

    from gluonts_tfc.tfc.validation import held_out_predictions

    _check_outputs(args)
    known = _cut(args, _read_labelled(args))
    if known.subjects is None and args.subject_column:
        raise ValueError(f"{args.labelled} has no subjects in a column {args.subject_column!r}.")
    if known.subjects is None:
        warnings.warn(
            "The recordings name no subjects, so whole recordings are held out, which flatters the "
            "score for new subjects. Name them with --subject-column.",
            stacklevel=1,
        )
    if args.pretrain_steps and not args.source:
        raise ValueError("Pre-training here would see the held-out subjects. Give it a --source.")
    classifier = _classifier(args, _load_model(args), known)
    table = held_out_predictions(classifier, known, args.folds, args.seed)
    true, predicted = table["true_label"].astype(str), table["label"].astype(str)
    classes = sorted(set(true))
    counts = pd.crosstab(true.rename("true"), predicted.rename("predicted"))
    counts = counts.reindex(columns=classes, fill_value=0)
    by = "subject" if "subject" in table else "fold"
    accuracies = (true == predicted).groupby(table[by]).agg(accuracy="mean", recordings="size")
    print(classification_report(true, predicted, digits=3, zero_division=0))
    print(counts.to_string(), accuracies.round(3).to_string(), sep="\n\n")
    write_results(args, table if args.output else None, lambda plots: plots.plot_confusion(counts))


def detect(args: Namespace) -> None:
    from gluonts_tfc.tfc import TFCDetector

    _check_outputs(args)
    normal = _cut(args, _read(args, args.labelled, ("train",), labels=args.labels))
    new = _cut(args, _read_new(args, normal), normal.usual_rate) if args.data else normal
    encoder = _as_encoder(args, _load_model(args)) or _encoder(args, normal)
    detector = TFCDetector(encoder).fit(normal)
    if args.data:
        _, usual, longest = detector.encoder_.lengths_
        new = new.at_rate(normal.usual_rate).windows(usual, longer_than=2 * longest)
    scores = detector.anomaly_score(new if args.data else None)
    table = new.places().assign(anomaly_score=scores, unusual=scores > 1)
    note(args, f"{table['unusual'].sum():,} of {len(table):,} recordings are unusual")
    kinds = np.where(scores > 1, "unusual", "usual")
    write_results(
        args, table, lambda plots: plots.plot_embeddings(detector.encoder_.transform(new), kinds)
    )


def _check_outputs(args: Namespace) -> None:
    check_outputs(args)
    check_outputs(Namespace(**vars(args) | {"data": args.labels}))  # an input too


def _read(args: Namespace, path: str, parts: tuple[str, ...] | None, **options: Any) -> Recordings:
    if len(args.id_column or ()) > 1:
        raise ValueError("Recordings take one --id-column. Name subjects with --subject-column.")
    told = {flag: getattr(args, flag) for flag in (*RECORDING_FLAGS, "encoding")}
    told |= {"id_column": args.id_column and args.id_column[0], **options}
    recordings = load_recordings(path, parts, **told)
    rate = f" at {recordings.usual_rate:.5g} Hz" if recordings.usual_rate else ""
    shape = np.atleast_2d(recordings.series[0]).shape
    note(
        args,
        f"Read {len(recordings.series):,} recordings{rate} from {path}; the first has "
        f"{shape[0]} channels of {shape[1]:,} points",
    )
    return recordings


def _read_labelled(args: Namespace) -> Recordings:
    known = _read(args, args.labelled, ("train",), labels=args.labels)
    if known.labels is None:
        raise ValueError(
            f"{args.labelled} has no labels. Pass --labels or --label-column, give each class a "
            "subfolder, or in an .npz file save them as y."
        )
    return known


def _read_new(args: Namespace, known: Recordings) -> Recordings:
    """The recordings to label or score."""
    if args.data is None and known.labels is not None and is_blank(known.labels).any():
        return known.take(np.flatnonzero(is_blank(known.labels)))
    rate = args.new_rate or args.rate
    new = _read(args, args.data or args.labelled, ("test",), rate=rate)
    if args.data is None and np.array_equal(new.series[0], known.series[0], equal_nan=True):
        raise ValueError("Name the file to label too: gluonts-tfc classify LABELLED UNLABELLED.")
    new = new.with_channels(known.channels)
    channels = [len(np.atleast_2d(each.series[0])) for each in (known, new)]
    if channels[0] != channels[1]:
        raise ValueError(
            f"The first recordings have {channels[0]} channels, but the others have "
            f"{channels[1]}. Give both the same channels."
        )
    return new


def _cut(args: Namespace, recordings: Recordings, rate: float | None = None) -> Recordings:
    if args.window is None:
        return recordings
    rate = rate or recordings.usual_rate
    return recordings.at_rate(rate).windows(_points(args.window, rate), _points(args.step, rate))


def _points(span: Any, rate: float | None) -> Any:
    if not isinstance(span, float):
        return span
    if rate is None:
        raise ValueError("A span in seconds needs a sampling rate. Pass --rate, or give points.")
    return round(span * rate)


def _summarise(args: Namespace, table: pd.DataFrame, labels: np.ndarray | None) -> None:
    if labels is not None:
        own = labels[~is_blank(labels)].astype(str)
        predicted = table["label"].to_numpy()[~is_blank(labels)].astype(str)
        if np.isin(own, predicted).any():
            share = np.mean(own == predicted)
            note(args, f"{share:.1%} of {len(own):,} predictions match the file's own labels")
    if args.explain and args.explain not in set(table["item_id"].astype(str)):
        raise ValueError(f"--explain needs an item_id, such as {table['item_id'].iloc[0]}.")
    problems = {
        "unusual": "are unlike the labelled ones. Check their units and sampling rate",
        "left_out": "have a dead or stuck channel, which was left out",
    }
    for column, problem in problems.items():
        if column in table and (count := table[column].astype(bool).sum()):
            warnings.warn(f"{count:,} of {len(table):,} recordings {problem}.", stacklevel=1)


def _classifier(args: Namespace, model: Any, *pool: Recordings) -> Any:
    encoder = _as_encoder(args, model)
    if encoder is None and (args.source or args.pretrain_steps is not None):
        encoder = _encoder(args, join([replace(each, ids=None) for each in pool]))
    options = training_options(args)
    return gluonts_tfc.TFCClassifier(
        encoder,
        class_weight=args.class_weight,
        random_state=args.seed,
        trainer_kwargs=options["trainer_kwargs"],
        progress_bar=options["progress_bar"],
    )


def _as_encoder(args: Namespace, model: Any) -> Any:
    encoder = getattr(model, "encoder_", model)
    if not isinstance(encoder, gluonts_tfc.TFCEncoder | None):
        raise ValueError(f"{args.model} is a forecaster. Pass a model pre-trained on recordings.")
    return encoder


def _encoder(args: Namespace, data: Any) -> Any:
    """The bundled encoder, pre-trained further on --source, or on `data` for --pretrain-steps."""
    if not args.source:
        return _pretrained(args, data, usual_steps=0)
    if isinstance(data, Recordings) or holds_recordings(Path(args.source)):
        return _pretrained(args, load_recordings(args.source, _UNLABELLED_POOL, rate=args.rate))
    return _pretrained(args, read_other(args, "source").train)


def _pretrained(args: Namespace, pool: Any, usual_steps: int | None = None) -> Any:
    steps = usual_steps if args.pretrain_steps is None else args.pretrain_steps
    encoder = gluonts_tfc.TFCEncoder(steps=steps, random_state=args.seed, **training_options(args))
    return encoder.fit(pool)


def _load_model(args: Namespace) -> Any:
    """The saved encoder, classifier or forecaster of --model, if there is one."""
    if not args.model:
        return None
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
