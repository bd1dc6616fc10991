import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.copies import find_copies
from gluonts_tfc.copies import search as copies
from gluonts_tfc.series.packed import pack_arrays

TIME = np.arange(48.0)


def packed(series):
    return pack_arrays(enumerate(np.asarray(values, float) for values in series))


def found(source, target):
    return np.flatnonzero(find_copies(packed(source), packed(target))).tolist()


def walks(seed, count, length=80):
    steps = np.random.default_rng(seed).normal(0.3, 1, (count, length))
    return list(500 + 10 * steps.cumsum(1))


def with_gaps(values, where):
    values = np.array(values)
    values[where] = np.nan
    return values


@given(
    seed=st.integers(0, 10_000),
    cuts=st.tuples(*[st.integers(0, 34)] * 4),
    scale=st.sampled_from([1e-12, 0.37, 1, -2.5, 1e9]),
    level=st.sampled_from([0, -40, 1e9]),
)
def test_any_overlap_of_12_points_is_found_at_any_scale_and_level(seed, cuts, scale, level):
    original, *others = walks(seed, 41)
    copy = (original[cuts[0] : 80 - cuts[1]] + level) * scale
    target = original[cuts[2] : 80 - cuts[3]]
    assert found([*others[:20], copy], [*others[20:], target]) == [20]


@pytest.mark.parametrize(("overlap", "expected"), [(12, [0]), (11, [])])
def test_rescaled_copies_need_12_points(overlap, expected):
    (x,) = walks(0, 1)
    assert found([3 * x[40 - overlap :]], [x[:40]]) == expected
    assert found([3 * x], [x[30 : 30 + overlap]]) == expected


@pytest.mark.parametrize("length", [5, 8, 11])
def test_short_series_match_on_exact_values_alone(length):
    (x,) = walks(1, 1)
    piece = x[30 : 30 + length]
    assert found([x + 1, x, x * 1.001], [piece]) == [1]
    assert found([piece + 1, piece], [x]) == [1]
    assert found([x[30:]], [x[: 30 + length]]) == [0]


def test_short_series_match_through_a_gap_and_on_small_integers():
    source = [[2, 7, 3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]]
    assert found(source, [[3, 1, 4, 1, 5, 9]]) == [0]
    assert found(source, [[3, 1, 4, np.nan, 5, 9, np.nan, 6]]) == [0]
    assert found(source, [[3, 1, 4, 1, 5, 8]]) == []


def test_rounded_copies_are_found_and_noisy_relatives_are_not():
    targets = walks(2, 50)
    noise = np.random.default_rng(3).normal(0, 4, (50, 80))
    assert found(np.round(targets), targets) == list(range(50))
    assert found(targets, np.round(targets)) == list(range(50))
    assert found(targets + noise, targets) == []


@pytest.mark.parametrize("gappy", ["source", "target"])
@pytest.mark.parametrize("gaps", ["every second", "every fifth", "random", "block"])
def test_gaps_on_one_side_hide_nothing(gappy, gaps):
    rng = np.random.default_rng(4)
    whole = walks(5, 20)
    where = {
        "every second": lambda: slice(0, None, 2),
        "every fifth": lambda: slice(0, None, 5),
        "random": lambda: rng.random(80) < 0.3,
        "block": lambda: slice(8, 72),
    }[gaps]
    holed = [with_gaps(2 * x, where()) for x in whole]
    pair = (holed, whole) if gappy == "source" else (whole, holed)
    assert found(*pair) == list(range(20))


def test_gaps_on_both_sides_hide_nothing():
    rng = np.random.default_rng(6)
    source, target = (
        [with_gaps(scale * x, rng.random(80) < 0.1) for x in walks(7, 20)] for scale in (1, 2)
    )
    assert found(source, target) == list(range(20))


def test_a_shared_stretch_is_no_copy_when_the_rest_of_the_overlap_differs():
    x, y = walks(8, 2)
    assert found([np.concatenate([x[:30], y[30:] - y[29] + x[29]])], [x]) == []


@pytest.mark.parametrize("rate", [0.1, 1, 20])
def test_rescaled_counts_are_found(rate):
    targets = np.random.default_rng(9).poisson(rate, (30, 300))
    assert found(targets[:, 20:] * 2.5 + 1, targets[:, :-20]) == list(range(30))


LOOKALIKES = {
    "flat": lambda rng: np.full(48, 7.0),
    "line": lambda rng: rng.normal() * TIME + rng.normal(),
    "step": lambda rng: 5.0 * (rng.integers(20, 24) < TIME),
    "growth": lambda rng: np.exp(0.05 * TIME) + rng.normal(0, 1e-3, 48),
    "spike": lambda rng: rng.normal(size=48) + 1e4 * (TIME == 20),
    "wave": lambda rng: np.sin(TIME * np.pi / 6) + rng.normal(0, 0.01, 48),
    "season": lambda rng: np.cos((TIME % 12) ** 2) + rng.normal(0, 0.01, 48),
    "sparse counts": lambda rng: rng.poisson(0.1, 48),
    "small counts": lambda rng: rng.poisson(1, 14),
    "short walks": lambda rng: rng.normal(1, 1, 12).cumsum(),
    "short round numbers": lambda rng: 1000 + 100 * rng.integers(0, 6, 4),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_unrelated_lookalikes_do_not_match(name):
    rng = np.random.default_rng(10)
    series = [LOOKALIKES[name](rng) for _ in range(600)]
    assert found(series[:400], series[400:]) == []


def test_only_the_selected_points_count():
    x, y, z = walks(11, 3)
    source, target = packed([y, x[50:], z]), packed([z, x])
    assert find_copies(source, target).tolist() == [False, True, True]
    assert find_copies(source.select([2, 1]), target.select([1])).tolist() == [False, True]
    assert find_copies(source, target.without_last(30)).tolist() == [False, False, True]
    assert not find_copies(source, target.without_last(100)).any()
    assert not find_copies(source, target.select([])).any()
    assert find_copies(source.select([]), target).shape == (0,)


def test_large_sets_go_in_parts_with_the_same_result(monkeypatch):
    monkeypatch.setattr(copies, "_INDEXED_POINTS", 500)
    monkeypatch.setattr(copies, "_SCANNED_POINTS", 200)
    series = walks(12, 30)
    assert found(series[:20], series[15:]) == list(range(15, 20))
    assert found(series[12:17], series[15:]) == [3, 4]  # a source smaller than a part
