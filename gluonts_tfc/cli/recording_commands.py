"""The flags of the commands that embed, classify and score recordings."""

import argparse
import re

from gluonts_tfc.cli.flags import (
    DATA,
    Command,
    add_outputs,
    add_save,
    add_table_flags,
    add_training,
    at_least,
)

_RECORDINGS = "a folder of CSV or WAV files, a table, or an .npz, .npy, .ts or .wav file"
# Flags that `load_recordings` takes under the same names.
RECORDING_FLAGS = ("rate", "label_column", "subject_column", "time_column", "time_unit", "layout")


def add_commands(command: Command) -> None:
    embed = command("embed", "representations", "describe each series by a vector")
    embed.add_argument("data", help=f"{DATA}; or recordings, as for classify")
    add_outputs(embed, "a row for each series", "a map of the vectors")
    embed.add_argument(
        "--parts", nargs="+", metavar="PART", help="of the vectors, such as level shared_time"
    )
    add_save(embed)
    add_training(embed, "series to go on pre-training on")
    add_table_flags(embed)
    _add_recording_flags(embed, own_table_flags=False)

    classify = command("classify", "representations", "label recordings from a few labelled ones")
    classify.add_argument("labelled", help=_RECORDINGS)
    classify.add_argument(
        "data",
        metavar="unlabelled",
        nargs="?",
        help="those to label (default: the first's X_test, or its rows without a label)",
    )
    add_outputs(classify, "a row for each recording or window", "a picture of the labels")
    classify.add_argument(
        "--nearest", type=at_least(1), metavar="N", help="list so many nearest labelled recordings"
    )
    classify.add_argument(
        "--explain", metavar="ID", help="make --plot show what drove this recording's label"
    )
    add_save(classify)
    _add_classifier_flags(classify)

    validate = command("cross-validate", "representations", "score labels on held-out subjects")
    validate.set_defaults(command="representations:cross_validate", data=None)
    validate.add_argument("labelled", help=_RECORDINGS)
    validate.add_argument(
        "--folds", type=at_least(2), metavar="N", help="(default: one a subject up to 10, else 5)"
    )
    add_outputs(validate, "the held-out predictions", "the confusion matrix")
    _add_classifier_flags(validate)

    detect = command("detect", "representations", "score how unusual each recording is")
    detect.add_argument("labelled", metavar="normal", help=_RECORDINGS)
    detect.add_argument(
        "data", metavar="new", nargs="?", help="those to score (default: each against the others)"
    )
    add_outputs(detect, "a row for each recording or window", "a map of the recordings")
    add_training(detect, "recordings to go on pre-training on")
    _add_recording_flags(detect)


def _add_classifier_flags(parser: argparse.ArgumentParser) -> None:
    training = add_training(parser, "recordings to go on pre-training on")
    training.add_argument("--class-weight", choices=["balanced"], help="favour the rare classes")
    _add_recording_flags(parser)


def _add_recording_flags(parser: argparse.ArgumentParser, own_table_flags: bool = True) -> None:
    group = parser.add_argument_group("reading recordings (all inferred if left out)")
    group.add_argument("--labels", metavar="FILE", help="a table of files, labels and subjects")
    group.add_argument("--rate", type=_rate, metavar="HZ", help="of recordings that store none")
    if own_table_flags:
        group.add_argument("--new-rate", type=_rate, metavar="HZ", help="of the second file")
        group.add_argument("--id-column", action="append", metavar="NAME", help="names recordings")
        group.add_argument("--encoding", help="of text files (default: UTF-8)")
    for name in ("label", "subject", "time"):
        group.add_argument(f"--{name}-column", metavar="NAME")
    group.add_argument("--time-unit", choices=["s", "ms", "us", "ns"], help="of numeric stamps")
    group.add_argument("--layout", choices=["rows", "long"], help="a row a recording, or a point")
    group.add_argument("--window", type=_span, metavar="SPAN", help="cut into 256, 2s or 500ms")
    group.add_argument("--step", type=_span, metavar="SPAN", help="from one window to the next")


def _rate(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate in hertz, such as 50")
    return float(text)


def _span(text: str) -> int | float:
    """A whole number of points, or a float of seconds."""
    match = re.fullmatch(r"(\d+)|(\d*\.?\d+) ?(m?s)", text)
    if not match or not float(match[1] or match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a span, such as 256, 2s or 500ms")
    return int(match[1]) if match[1] else float(match[2]) / (1 if match[3] == "s" else 1_000)
