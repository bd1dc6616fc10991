"""What the commands read, and the flags that all their models share."""

from argparse import Namespace
from typing import Any

from gluonts.dataset.common import TrainDatasets

from gluonts_tfc.cli.flags import TABLE_FLAGS
from gluonts_tfc.cli.outputs import note
from gluonts_tfc.datasets.loading import load
from gluonts_tfc.datasets.tables.options import TableOptions


def read_data(args: Namespace) -> TrainDatasets:
    options = TableOptions(**{flag: getattr(args, flag) for flag in TABLE_FLAGS})
    data = load(args.data, options, args.future)
    note(
        args, f"Read {len(data.train):,} series of frequency {data.metadata.freq} from {args.data}"
    )
    return data


def read_other(args: Namespace, flag: str) -> TrainDatasets:
    """The data of --source or --exclude, which may have other columns and another frequency."""
    style = {name: getattr(args, name) for name in ("date_order", "decimal", "encoding")}
    style |= {name: getattr(args, name) for name in ("known", "past", "static")}
    try:
        return load(getattr(args, flag), TableOptions(**style, covariates_optional=True))
    except ValueError as error:
        remedy = "Of the table flags, only --date-order, --decimal and --encoding apply to it."
        raise ValueError(f"--{flag}: {error} {remedy if '(--' in str(error) else ''}") from None


def training_options(args: Namespace) -> dict[str, Any]:
    """Arguments that the estimators and the encoder take under the same names."""
    return {
        "progress_bar": not args.quiet,
        "trainer_kwargs": {"max_steps": args.max_steps} if args.max_steps else {},
        "checkpoint_dir": args.checkpoints,
    }
