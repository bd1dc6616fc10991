"""Work on whole batches gives what the same rules give for one series at a time."""

from itertools import count, islice

import numpy as np
import pytest
from gluonts.model.forecast import QuantileForecast
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.series import pack
from gluonts_tfc.series.floor import forecast_floors
from gluonts_tfc.series.ragged import in_batches
from tests.tiny import dataset, seasonal, tiny

points = st.sampled_from([np.nan, -1.0, 0.0, 0.0, 0.5, 2.0, 7.0])
observed = st.lists(points, min_size=1, max_size=50).map(np.array).filter(lambda x: any(x == x))
collections = st.lists(observed | observed.map(np.abs), min_size=1, max_size=6)


def joined(series):
    return next(in_batches(enumerate(series)))[1]


@given(collections, st.integers(1, 60))
def test_a_context_ends_at_the_latest_observed_value(series, length):
    batch = joined(series)
    gaps = batch.end_gaps()
    tails = batch.tails(length, gaps)
    for row, values in enumerate(series):
        stop = np.flatnonzero(np.isfinite(values))[-1] + 1
        assert gaps[row] == len(values) - stop
        np.testing.assert_array_equal(tails[row], values[:stop][-length:])


@given(collections, st.sampled_from(["auto", True, False]), st.booleans())
def test_each_series_has_its_own_floor(series, nonnegative, seen):
    floors = forecast_floors(joined(series), nonnegative, seen)
    for floor, values in zip(floors, series, strict=True):
        values = [value for value in values if not np.isnan(value)]
        intermittent = values.count(0) >= 3
        shown = min(values) >= 0 and (seen or intermittent or len(values) >= 36)
        if not (shown if nonnegative == "auto" else nonnegative):
            assert floor == -np.inf
        else:
            assert floor == intermittent * min((x for x in values if x > 0), default=0) / 2


def test_packing_survives_batch_edges_and_a_generator_that_reuses_its_array():
    def entries(buffer):
        for row in range(1_100):
            buffer[:] = row + np.arange(7)
            yield {"target": buffer[: 1 + row % 7]}

    packed = pack(entries(np.empty(7)))
    assert packed.ids.tolist() == list(range(1_100))
    for row in range(1_100):
        restored = packed[row] * packed.units[row] + packed.origins[row]
        np.testing.assert_allclose(restored, row + np.arange(1 + row % 7), rtol=1e-6)


def test_long_series_make_smaller_batches():
    batches = in_batches(enumerate([np.zeros(1_500_000)] * 3))
    assert [labels for labels, _ in batches] == [[0, 1], [2]]


@pytest.mark.parametrize(
    ("target", "problem"),
    [([1, np.nan, -np.inf], "infinity at index 2"), ([np.nan], "no observed"), ([], "no observed")],
)
def test_a_refusal_names_the_series_in_a_later_batch(target, problem):
    entries = [{"target": [1.0, 2.0]}] * 1_000
    entries[700] = {"target": target}
    with pytest.raises(ValueError, match=f"Series 700 of the dataset .*{problem}"):
        pack(entries)


def test_forecasts_stream_and_equal_those_of_the_constructor():
    first = dataset()[0]
    endless = (
        {**first, "target": seasonal(9 + row % 5, row), "item_id": row, "info": {"row": row}}
        for row in count()
    )
    predictor = tiny(pretrain_steps=0, quantiles=[0.1], lead_time=2).pretrain()
    for row, forecast in enumerate(islice(predictor.predict(endless), 520)):
        start, keys = first["start"] + 11 + row % 5, ["mean", "0.1", "0.5"]
        expected = QuantileForecast(forecast.forecast_array, start, keys, row, {"row": row})
        for name in ("start_date", "item_id", "info", "forecast_keys", "mean", "median"):
            np.testing.assert_equal(getattr(forecast, name), getattr(expected, name))
        assert forecast.index.equals(expected.index)
        np.testing.assert_array_equal(forecast["p10"], expected["p10"])
