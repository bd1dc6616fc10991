import numpy as np
import pandas as pd
import pytest

from gluonts_tfc import softdtw

ROWS = [[0, 1, 2], [2, 2, 5]]
GAP = np.ma.masked_equal(ROWS, 5)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        iter,
        pd.DataFrame,
        pd.Series,
        np.asfortranarray,
        lambda rows: np.array(rows, np.float32),
        lambda rows: np.repeat(np.array(rows, float), 2, 1)[:, ::2],
        lambda rows: [pd.Series(row) for row in rows],
    ],
)
def test_any_container_gives_the_same_values(convert):
    assert softdtw.cdist(convert(ROWS), [[0, 2]], gamma=0).tolist() == [[1], [13]]


def test_the_callers_array_is_left_as_it_was():
    rows = np.array(ROWS, float)
    softdtw.nearest(rows, rows)
    assert rows.flags.writeable and rows.tolist() == ROWS


def test_no_series_give_empty_results():
    assert softdtw.cdist([], ROWS).shape == (0, 2)
    assert softdtw.cdist(ROWS, np.empty((0, 3))).shape == (2, 0)
    assert [part.shape for part in softdtw.nearest([], ROWS)] == [(0, 2), (0, 2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"queries": [1.0, 2.0]}, r"queries is not .* \[x\] for one series"),
        ({"queries": np.zeros((2, 3, 1))}, r"queries .*shape is \(2, 3, 1\)"),
        ({"queries": [np.zeros((3, 2))]}, "queries .*not 1-D"),
        ({"queries": [["a"]]}, "queries is not a set of real-valued"),
        ({"queries": np.ones((1, 2), complex)}, "queries .*complex"),
        ({"pool": [[1], []]}, "Series 1 of pool has 0 points"),
        ({"pool": np.broadcast_to(0.0, (10**6, 10**6))}, "Series 0 of pool has 1,000,000 points"),
        ({"pool": [[1], [2, np.nan]]}, "Series 1 of pool has nan at index 1"),
        ({"pool": [[-np.inf]]}, "Series 0 of pool has -inf"),
        ({"pool": GAP}, "Series 1 of pool has nan at index 2"),
        ({"pool": list(GAP)}, "Series 1 of pool has nan at index 2"),
        ({"pool": []}, "pool has no series"),
        ({"k": 0}, "k=0"),
        ({"k": 2.5}, "k=2.5"),
        ({"gamma": -1}, "gamma=-1"),
        ({"gamma": np.nan}, "gamma=nan"),
        ({"band": 0.1}, "band=0.1"),
        ({"device": "tpu"}, "device='tpu'"),
        ({"device": "cuda:99"}, "device='cuda:99' is not on this machine"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        softdtw.nearest(**{"queries": ROWS, "pool": ROWS, **arguments})


def test_a_huge_matrix_is_refused():
    many = np.zeros((100_000, 1))
    with pytest.raises(ValueError, match=r"100,000 x 100,000 .* Use nearest"):
        softdtw.cdist(many, many)
