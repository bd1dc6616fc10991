"""GluonTS's own tools score, plot, wrap and train our predictors, with the right values."""

import json
import multiprocessing
import tarfile
from functools import partial

import numpy as np
import pytest
from gluonts.dataset.jsonl import JsonLinesWriter
from gluonts.dataset.split import split
from gluonts.ev.metrics import MAE, MSE, SumQuantileLoss
from gluonts.evaluation import Evaluator, backtest_metrics, make_evaluation_predictions
from gluonts.model import Predictor, evaluate_model
from gluonts.model.predictor import Localizer, ParallelizedPredictor
from gluonts.shell import train as shell
from gluonts.shell.env import TrainEnv
from gluonts.shell.sagemaker import TrainPaths
from gluonts.shell.util import forecaster_type_by_name
from lightning.pytorch import Trainer
from matplotlib.figure import Figure

from tests.tiny import dataset, forecast, seasonal, tiny

WHOLE = dataset(*(seasonal(44, seed) for seed in range(3)))  # the training data, and 4 more points
FUTURE = np.stack([entry["target"][40:] for entry in WHOLE])


def reference_scores(predictor):
    forecasts = list(predictor.predict(dataset()))
    mean, median, high = (
        np.stack([each[level] for each in forecasts]) for level in ("mean", "0.5", "0.9")
    )
    pinball = np.maximum(0.9 * (FUTURE - high), 0.1 * (high - FUTURE))
    return np.abs(FUTURE - median).mean(), np.square(FUTURE - mean).mean(), 2 * pinball.mean()


def test_evaluator_and_backtest_metrics(predictor):
    evaluator = Evaluator(num_workers=0)
    forecasts, series = make_evaluation_predictions(WHOLE, predictor)
    for scores, by_item in (
        evaluator(series, forecasts),
        backtest_metrics(WHOLE, predictor, evaluator),
    ):
        found = scores["abs_error"] / 12, scores["MSE"], scores["QuantileLoss[0.9]"] / 12
        assert found == pytest.approx(reference_scores(predictor))
        assert by_item["item_id"].tolist() == ["item 0", "item 1", "item 2"]


def test_evaluate_model(predictor):
    test_data = split(WHOLE, offset=-4)[1].generate_instances(4)
    metrics = [MAE(), MSE(), SumQuantileLoss(0.9)]
    scores = evaluate_model(predictor, test_data=test_data, metrics=metrics)
    assert scores.to_numpy()[0] / [1, 1, 12] == pytest.approx(reference_scores(predictor))


def test_evaluator_scores_the_steps_after_a_lead_time():
    predictor = tiny(prediction_length=3, lead_time=1).train(dataset())
    medians = np.stack([each.median for each in predictor.predict(dataset())])
    scores, _ = backtest_metrics(WHOLE, predictor, Evaluator(num_workers=0))
    assert scores["abs_error"] == pytest.approx(np.abs(FUTURE[:, 1:] - medians).sum())


def test_forecast_plot(predictor):
    result, axes = next(predictor.predict(dataset())), Figure().subplots()
    result.plot(ax=axes, intervals=(0.9,))
    np.testing.assert_allclose(axes.lines[0].get_ydata(), result.median)
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(result.quantile(0.95).max())


def test_localizer_trains_on_each_series_alone(method):
    first, second, _ = dataset()
    found = forecast(Localizer(tiny(method)), [first, second])
    np.testing.assert_array_equal(found[1:], forecast(tiny(method).train([second]), [second]))


def test_hooks_serve_a_training_loop_of_ones_own(method, tmp_path):
    estimator = tiny(method, num_batches_per_epoch=2)
    module, transformation = estimator.create_lightning_module(), estimator.create_transformation()
    untrained = forecast(estimator.create_predictor(transformation, module), dataset())
    trainer = Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.fit(
        module,
        estimator.create_training_data_loader(transformation.apply(dataset()), module),
        estimator.create_validation_data_loader(transformation.apply(WHOLE), module),
    )
    assert trainer.global_step == 2 and trainer.callback_metrics["val_loss"] > 0
    estimator.create_predictor(transformation, module).serialize(tmp_path)
    trained = forecast(Predictor.deserialize(tmp_path), dataset())
    assert not np.array_equal(trained, untrained)
    np.testing.assert_allclose(trained, untrained, rtol=0.1)


def predict_in_parallel(folder):
    predictor = Predictor.deserialize(folder, device="cpu")
    multiprocessing.set_start_method("fork", force=True)
    found = forecast(ParallelizedPredictor(predictor, num_workers=2), dataset())
    np.testing.assert_allclose(found, forecast(predictor, dataset()), rtol=1e-4)


def test_parallelized_predictor(predictor, tmp_path, in_new_process):
    predictor.serialize(tmp_path)
    assert in_new_process(predict_in_parallel, tmp_path) == 0


def test_shell_goes_on_from_a_model_channel_and_scores(method, predictor, tmp_path, monkeypatch):
    paths = TrainPaths(tmp_path / "job")
    settings = {"freq": "Q", "prediction_length": "4", "adapt_steps": "0", "num_workers": "2"}
    paths.hyperparameters.write_text(json.dumps({**settings, "blend": '{"adapted": 1}'}))
    for channel, data in {"train": dataset(), "validation": WHOLE, "test": WHOLE}.items():
        (paths.data / channel).mkdir()
        JsonLinesWriter().write_to_folder(data, paths.data / channel)
    predictor.serialize(tmp_path / "start")
    (paths.data / "model").mkdir()
    with tarfile.open(paths.data / "model" / "model.tar.gz", "w:gz") as archive:
        for path in (tmp_path / "start").iterdir():
            archive.add(path, path.name)

    monkeypatch.setattr(shell, "Evaluator", partial(Evaluator, num_workers=0))
    shell.run_train_and_test(TrainEnv(paths.base), forecaster_type_by_name(f"gluonts_tfc.{method}"))

    trained = Predictor.deserialize(paths.model)
    np.testing.assert_array_equal(trained.features(dataset()), predictor.features(dataset()))
    scores = json.loads((paths.model / "agg_metrics.json").read_text())
    assert scores["MSE"] == pytest.approx(reference_scores(trained)[1], rel=1e-3)
