"""The commands forecast, backtest and pretrain.

Modules that need torch are imported after the input is read, so a mistake in it shows at once.
"""

from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from gluonts.dataset import DataEntry
from gluonts.dataset.common import TrainDatasets
from gluonts.model import Forecast
from gluonts.pydantic import ValidationError

import gluonts_tfc
from gluonts_tfc import backtest as backtesting
from gluonts_tfc.cli import planning, representations
from gluonts_tfc.cli.inputs import read_data, read_other, training_options
from gluonts_tfc.cli.outputs import check_output_rows, check_outputs, note, write_results
from gluonts_tfc.core import frequency
from gluonts_tfc.datasets.frames import DEFAULT_QUANTILES, forecast_frame
from gluonts_tfc.datasets.recordings import holds_recordings
from gluonts_tfc.planning import totals
from gluonts_tfc.series.reading import identify

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gluonts_tfc.estimator import TransferEstimator
    from gluonts_tfc.predictor import TransferPredictor

_ESTIMATORS = {"datsing": "DATSINGEstimator", "tfc": "TFCEstimator"}
_SERIES_IN_A_PICTURE = 6


def forecast(args: Namespace) -> None:
    check_outputs(args)
    model = _load_model(args)
    args = planning.with_hierarchy_columns(args)
    data, hierarchy = planning.with_totals(args, _read_for(args, model))
    shown = _series_to_show(args, data)
    estimator = _create_estimator(args, data, model)
    planning.check_bound(args, estimator.upper_bound)
    planning.check_sums(args, data, estimator.prediction_length)
    check_output_rows(args, len(data.train) * (1 if args.sum_over else estimator.prediction_length))
    if model is not None and _serves_as_it_is(args, model):
        note(args, f"Forecasting with {args.model} as it was saved")
        predictor = model
    else:
        predictor = estimator.train(data.train)
        note(args, predictor.report.summary())
    levels = args.quantiles or DEFAULT_QUANTILES
    write_results(args, save=predictor.serialize)
    forecasts: Iterable[Forecast] = predictor.predict(data.train)
    if hierarchy or args.sum_over:
        forecasts = planning.draw_paths(args, predictor, data, hierarchy)

    def draw(plots: ModuleType) -> "Figure":
        if args.picture == "forecasts" and hierarchy:
            reconciled = {each.item_id: each for each in forecasts}
            return plots.plot_forecasts(
                shown, [reconciled[e["item_id"]] for e in shown], len(shown)
            )
        if args.picture == "forecasts":
            return plots.plot_forecasts(
                shown, predictor.predict(shown), len(shown), predictor=predictor
            )
        if args.picture == "parts":
            return plots.plot_decomposition(predictor, shown[0])
        if args.picture == "borrowed":
            return plots.plot_borrowed(predictor, shown[0])
        if args.picture == "effects":
            return plots.plot_effects(predictor)
        source = estimator.source_series(exclude=data.train)
        if args.picture == "neighbours":
            return plots.plot_neighbours(predictor, shown[0], source)
        return plots.plot_domains(predictor, data.train, source)

    rows = totals(forecasts, args.sum_over, data) if args.sum_over else forecasts
    write_results(args, forecast_frame(rows, levels), draw)


def backtest(args: Namespace) -> None:
    check_outputs(args)
    args = planning.with_hierarchy_columns(args)
    data, _ = planning.with_totals(args, read_data(args))
    model = _load_model(args)
    estimator = _create_estimator(args, data, model)
    planning.check_bound(args, estimator.upper_bound)
    check_output_rows(args, len(data.train) * estimator.prediction_length * args.cutoffs)
    models = [estimator, *args.compare]
    result = backtesting.backtest(models, data, args.cutoffs, args.step, args.per_series)
    print(
        f"{args.data}: {result.by_series['item_id'].nunique():,} series scored, horizon "
        f"{estimator.prediction_length}, {args.cutoffs} cut-off{'s' * (args.cutoffs > 1)}\n"
    )
    print(result)
    table = result.forecasts if args.output else None
    write_results(args, table, lambda plots: plots.plot_backtest(result))


def pretrain(args: Namespace) -> None:
    check_outputs(args)
    if holds_recordings(Path(args.data)):
        representations.pretrain(args)
        return
    data = read_data(args)
    exclude = read_other(args, "exclude").train if args.exclude else None
    model = _load_model(args)
    # The weights serve any horizon later, so a table needs none to be given.
    usual_horizon = max(frequency.seasons(data.metadata.freq, args.season_length)[0], 8)
    estimator = _create_estimator(args, data, model, source=data, usual_horizon=usual_horizon)
    write_results(args, save=estimator.pretrain(exclude).serialize)


def _load_model(args: Namespace) -> "TransferPredictor | None":
    if args.model is None:
        return None
    if args.from_scratch:
        raise ValueError("--model and --from-scratch both set the starting weights. Drop one.")
    from gluonts_tfc.predictor import TransferPredictor

    return TransferPredictor.load(args.model)


def _read_for(args: Namespace, model: "TransferPredictor | None") -> TrainDatasets:
    """A table too short to show its frequency has the model's."""
    try:
        return read_data(args)
    except ValueError:
        if model is not None and args.freq is None:
            with suppress(ValueError):
                return read_data(Namespace(**vars(args) | {"freq": model.task.freq}))
        raise


def _serves_as_it_is(args: Namespace, model: "TransferPredictor") -> bool:
    changes: tuple[object, ...] = (
        args.source,
        args.estimator,
        args.scope,
        args.loss,
        args.season_length,
    )
    changes += (args.holidays, args.upper_bound is not None, args.ignore)
    same_horizon = args.horizon in (None, model.prediction_length)
    return (
        model.provenance.adapted and same_horizon and not any(changes) and not args.pretrain_steps
    )


def _create_estimator(
    args: Namespace,
    data: TrainDatasets,
    model: "TransferPredictor | None",
    source: TrainDatasets | None = None,
    usual_horizon: int | None = None,
) -> "TransferEstimator":
    freq = data.metadata.freq
    options = {
        "prediction_length": args.horizon,
        "source": read_other(args, "source") if args.source else source,
        "pretrained": args.model,
        "pretrain_steps": args.pretrain_steps,
        "scope": args.scope,
        "loss": args.loss,
        "season_length": args.season_length,
        "holidays": args.holidays,
        "upper_bound": args.upper_bound,
        "ignore": args.ignore,
        "seed": args.seed,
        **training_options(args),
    }
    defaults: dict[str, object] = {"prediction_length": data.metadata.prediction_length}
    if model is not None and frequency.step(model.task.freq) == frequency.step(freq):
        defaults = {
            "prediction_length": defaults["prediction_length"] or model.prediction_length,
            "loss": model.task.loss,
            "season_length": model.task.seasons[0],
            "holidays": model.task.holidays,
            "upper_bound": model.task.upper_bound,
            "ignore": model.task.ignore,
        }
    options = defaults | {name: value for name, value in options.items() if value is not None}
    options["prediction_length"] = options["prediction_length"] or usual_horizon
    if options["prediction_length"] is None:
        raise ValueError("Say how many steps to forecast, such as --horizon 12.")
    if args.from_scratch:
        options["pretrained"] = None
    name = args.estimator or ("tfc" if model and model.network.kind == "tfc" else "datsing")
    try:
        return getattr(gluonts_tfc, _ESTIMATORS[name])(freq=freq, **options)
    except ValidationError as error:
        message = error.errors()[0]["msg"].replace("prediction_length=", "--horizon ")
        raise ValueError(message) from None


def _series_to_show(args: Namespace, data: TrainDatasets) -> list[DataEntry]:
    if not args.plot and (args.series or args.picture != "forecasts"):
        raise ValueError("--series and --picture say what --plot shows. Add --plot picture.png.")
    entries = {
        str(identify(entry, row)): {**entry, "item_id": identify(entry, row)}
        for row, entry in enumerate(data.train)
    }
    names = args.series or list(entries)[:_SERIES_IN_A_PICTURE]
    for name in names:
        if name not in entries:
            raise ValueError(
                f"--series: there is no {name!r}. Pass an id such as {min(entries)!r}."
            )
    return [entries[name] for name in names]
