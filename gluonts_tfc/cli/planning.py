"""The command review, and what --hierarchy and --sum-over do to a forecast."""

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from gluonts.dataset.common import TrainDatasets
from gluonts.model import Forecast

from gluonts_tfc import planning
from gluonts_tfc.cli.inputs import read_data
from gluonts_tfc.cli.outputs import check_outputs, note, write_results
from gluonts_tfc.core import frequency
from gluonts_tfc.planning.sums import find_spans

if TYPE_CHECKING:
    from gluonts_tfc.predictor import TransferPredictor


def review(args: Namespace) -> None:
    forecasts = [args.earlier, args.newer] if args.newer else [args.earlier]
    check_outputs(Namespace(**vars(args) | {"more": [*args.more, *forecasts]}))
    data, _ = with_totals(args, read_data(with_hierarchy_columns(args)))
    result = planning.review(args.earlier, data, args.newer)
    print(result)
    if args.output:
        table = result.by_series.sort_values("overshoot", ascending=False, kind="stable")
        write_results(args, table.reset_index())


def with_hierarchy_columns(args: Namespace) -> Namespace:
    """The flags, with the hierarchy's columns as static ones, and as the default ids of orders."""
    static = [*(args.static or ()), *(args.hierarchy or ())]
    ids = args.id_column or (args.hierarchy if args.aggregate else None)
    return Namespace(**vars(args) | {"static": static or None, "id_column": ids})


def with_totals(
    args: Namespace, data: TrainDatasets
) -> tuple[TrainDatasets, planning.Hierarchy | None]:
    if not args.hierarchy:
        return data, None
    hierarchy = planning.Hierarchy(data.train, args.hierarchy)
    count = len(hierarchy.series) - len(data.train)
    note(args, f"Added {count:,} total{'s' * (count > 1)} by {' and '.join(args.hierarchy)}")
    return TrainDatasets(data.metadata, hierarchy.series), hierarchy


def check_bound(args: Namespace, upper_bound: float | None) -> None:
    if args.hierarchy and upper_bound is not None:
        raise ValueError("An upper bound would cap the totals too. Drop it or --hierarchy.")


def check_sums(args: Namespace, data: TrainDatasets, steps: int) -> None:
    """Refuse, before any training, what could not be added up."""
    if args.samples and not (args.hierarchy or args.sum_over):
        raise ValueError("--samples is for --hierarchy and --sum-over. Add one of them.")
    for entry in data.train if args.sum_over else ():
        start = frequency.shift(entry["start"], len(entry["target"]))
        find_spans(start, steps, args.sum_over, entry.get("info") or {})


def draw_paths(
    args: Namespace,
    predictor: "TransferPredictor",
    data: TrainDatasets,
    hierarchy: planning.Hierarchy | None,
) -> Iterable[Forecast]:
    options = {"num_samples": args.samples} if args.samples else {}
    paths = predictor.sample(data.train, **options, seed=args.seed)
    return hierarchy.reconcile(paths) if hierarchy else paths
