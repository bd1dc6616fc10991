import io

import numpy as np
import pandas as pd
import pytest
from gluonts.model.forecast import QuantileForecast
from matplotlib import pyplot

from gluonts_tfc import DATSINGEstimator, plots
from gluonts_tfc.backtest import Backtest
from gluonts_tfc.datasets import load_dataset

FORMULA = r"$5 \nosuch{ to $10"  # matplotlib would fail to draw this as mathematics


@pytest.fixture(scope="module")
def trained():
    series = load_dataset("competition:tourism_quarterly").train
    estimator = DATSINGEstimator(
        "Q", 8, None, source=series[3:23], pretrain_steps=2, adapt_steps=5, width=16, pool_size=200
    )
    return series[:3], estimator.source_series(series[:3]), estimator.train(series[:3])


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    assert not pyplot.get_fignums()
    return figure.axes


def line(panel, label):
    return next(each for each in panel.lines if each.get_label() == label)


@pytest.mark.parametrize("horizon", [1, 3])
def test_forecasts_continue_the_dates_with_their_bands(horizon):
    values = pd.Series([1.0, np.nan, 3], pd.date_range("2024-01-31", periods=3, freq="ME"))
    data = load_dataset(values.rename(FORMULA)).train
    levels = np.arange(5.0)[:, None] + np.zeros(horizon)
    keys = ["0.025", "0.1", "0.5", "0.9", "0.975"]
    forecast = QuantileForecast(levels, pd.Period("2024-04"), keys)
    (panel,) = drawn(plots.plot_forecasts(data, [forecast]))

    assert panel.get_title("left") == FORMULA
    np.testing.assert_array_equal(line(panel, "actual").get_xdata(), values.index)
    np.testing.assert_array_equal(line(panel, "actual").get_ydata(), values)
    median = line(panel, "median forecast")
    assert set(median.get_ydata()) == {2} and min(median.get_xdata()) > values.index[-1]
    bands = [set(band.get_paths()[0].vertices[:, 1]) for band in panel.collections]
    assert bands == [{1, 3}, {0, 4}]


def test_neighbours_are_the_reported_windows_with_their_futures(trained):
    target, source, predictor = trained
    (panel,) = drawn(plots.plot_neighbours(predictor, target[1], source, k=3))
    futures = [each.get_ydata() for each in panel.lines if each.get_label() == "their futures"]
    neighbours = predictor.report.neighbours(target[1]["item_id"])[:3]
    for future, (name, end, _) in zip(futures, neighbours, strict=True):
        values = source[list(source.ids).index(name)][end - 1 : end + 8]
        assert np.corrcoef(future, values)[0, 1] == pytest.approx(1)
    with pytest.raises(ValueError, match="not in this source"):
        plots.plot_neighbours(predictor, target[1], source.select(np.arange(0)))


def test_domains_show_every_series_before_and_after(trained):
    target, source, predictor = trained
    panels = drawn(plots.plot_domains(predictor, target, source))
    before, after = ([each.get_offsets() for each in panel.collections] for panel in panels)
    assert [len(points) for points in before] == [len(source), len(target)]
    assert not np.allclose(before[1], after[1])
    assert "adapted" in predictor.members


def test_the_parts_add_up_to_the_forecast(trained):
    target, _, predictor = trained
    top, *others = drawn(plots.plot_decomposition(predictor, target[0]))
    assert others[0].get_title("left") == "season"
    total = line(top, "trend").get_ydata() + sum(panel.lines[-1].get_ydata() for panel in others)
    np.testing.assert_allclose(total, line(top, "sum of the parts").get_ydata(), rtol=1e-6)


def test_the_map_keeps_distances_and_shows_labels_as_typed():
    vectors = np.array([[0, 0, 0], [3, 0, 4], [0, 1, 0]])
    figure = plots.plot_embeddings(vectors, [FORMULA, "_b", "_b"], names=[FORMULA, 1, 2])
    first, second = (each.get_offsets() for each in drawn(figure)[0].collections)
    np.testing.assert_allclose(np.linalg.norm(second - first, axis=1), [5, 1])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [FORMULA, "_b"]
    assert len(drawn(plots.plot_embeddings(vectors[:1]))[0].collections[0].get_offsets()) == 1


def test_a_backtest_shows_means_and_wins():
    scores = pd.DataFrame(
        {
            "model": ["ours"] * 3 + ["seasonal naive"] * 3,
            "item_id": ["a", "b", "flat"] * 2,
            "MASE": [1, 3, np.nan, 4, 2, np.nan],
        }
    )
    overall = scores.groupby("model")[["MASE"]].mean()
    by_step = scores.assign(step=[1, 2, 2] * 2).groupby(["model", "step"])[["MASE"]].mean()
    result = Backtest(scores, pd.DataFrame(), [], overall, by_step, pd.DataFrame())
    means, series, steps = drawn(plots.plot_backtest(result))
    assert [line.get_ydata().tolist() for line in steps.lines] == [[1, 3], [4, 2]]
    assert [bar.get_width() for bar in means.patches] == [2, 3]
    assert series.collections[0].get_offsets().tolist() == [[4, 1], [2, 3]]
    assert series.get_title("left") == "Better on 1 of 2 series"
