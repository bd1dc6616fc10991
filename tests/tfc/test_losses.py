import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.tfc import PRESETS
from gluonts_tfc.tfc.losses import Objective, nt_xent
from gluonts_tfc.tfc.module import Embeddings


def naive_nt_xent(first, second, temperature):
    rows = [*first.tolist(), *second.tolist()]

    def affinity(a, b):
        dot = sum(x * y for x, y in zip(a, b, strict=True))
        return math.exp(dot / math.hypot(*a) / math.hypot(*b) / temperature)

    total = 0.0
    for i, row in enumerate(rows):
        others = sum(affinity(row, other) for j, other in enumerate(rows) if j != i)
        total -= math.log(affinity(row, rows[(i + len(first)) % len(rows)]) / others)
    return total / len(rows)


def draw(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def naive_terms(original, augmented, temperature):
    """L_T + L_F, S of the original pair, and S of the three pairs with an augmented view."""
    pairs = [
        (original.time, augmented.time),
        (original.frequency, augmented.frequency),
        (original.shared_time, original.shared_frequency),
        (original.shared_time, augmented.shared_frequency),
        (augmented.shared_time, original.shared_frequency),
        (augmented.shared_time, augmented.shared_frequency),
    ]
    time, frequency, own, *others = (naive_nt_xent(*pair, temperature) for pair in pairs)
    return time + frequency, own, others


@given(st.integers(0, 999), st.integers(1, 6), st.floats(0.1, 2))
def test_nt_xent_equals_its_formula(seed, batch, temperature):
    first, second = draw(seed, 2, batch, 5)
    expected = naive_nt_xent(first, second, temperature)
    assert nt_xent(first, second, temperature).item() == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 999))
def test_paper_objective_equals_the_papers_formula(seed):
    views = [Embeddings(*view) for view in draw(seed, 2, 4, 5, 3)]
    contrastive, own, others = naive_terms(*views, 0.2)
    expected = 0.5 * contrastive + 0.5 * sum(own - other + 1 for other in others)
    assert PRESETS["paper"].objective(*views).item() == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 999), st.floats(0, 1), st.floats(0, 1))
def test_anchored_objective_equals_its_formula(seed, weight, margin):
    views = [Embeddings(*view) for view in draw(seed, 2, 4, 5, 3)]
    contrastive, own, others = naive_terms(*views, 0.3)
    consistency = own + sum(max(own - other + margin, 0) for other in others) / 3
    expected = weight * contrastive + (1 - weight) * consistency
    assert Objective(0.3, weight, margin)(*views).item() == pytest.approx(expected, abs=1e-4)
