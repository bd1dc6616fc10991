"""What the commands read, and the flags that all their models share."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from gluonts.dataset.common import TrainDatasets

from gluonts_tfc.cli.flags import TABLE_FLAGS
from gluonts_tfc.cli.outputs import note
from gluonts_tfc.datasets.loading import load
from gluonts_tfc.datasets.tables.options import TableOptions

_FOR_THE_TARGET_ONLY = ("freq", "aggregate", "date_format", "sheet")


def read_data(args: Namespace) -> TrainDatasets:
    names = [args.data, *getattr(args, "more", ())]
    data, summary = load(names, _table_options(args), args.future)
    found = f"{len(data.train):,} series of frequency {data.metadata.freq}"
    note(args, f"Read {found} from {' and '.join(names)}{summary and ': '}{summary}")
    return data


def read_other(args: Namespace, flag: str) -> TrainDatasets:
    """The data of --source or --exclude, which may have other columns and another frequency."""
    unset: dict[str, Any] = dict.fromkeys(_FOR_THE_TARGET_ONLY)
    try:
        return load(getattr(args, flag), replace(_table_options(args), **unset, is_source=True))[0]
    except ValueError as error:
        remedy = "--freq, --aggregate, --date-format and --sheet do not apply to it."
        raise ValueError(f"--{flag}: {error} {remedy if '(--' in str(error) else ''}") from None


def _table_options(args: Namespace) -> TableOptions:
    try:
        marks = {text: None if value == "gap" else float(value) for text, value in args.marks or ()}
    except ValueError as error:
        raise ValueError(f"--mark takes a text, then a number or 'gap' ({error}).") from None
    return TableOptions(**{flag: getattr(args, flag) for flag in TABLE_FLAGS}, marks=marks)


def training_options(args: Namespace) -> dict[str, Any]:
    """Arguments that the estimators and the encoder take under the same names."""
    return {
        "progress_bar": not args.quiet,
        "trainer_kwargs": {"max_steps": args.max_steps} if args.max_steps else {},
        "checkpoint_dir": args.checkpoints,
    }
