import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.network.echoes import RUN_UP_MEMORIES, find_echoes

CYCLES_AND_LAGS = {
    (4, 1): [(4, lag) for lag in (4, 8, 12, 16, 20, 24, 28)],
    (3, 21): [(3, 3), (3, 6), (3, 9), (3, 12), (21, 21), (21, 42), (21, 63)],
}


@given(
    st.integers(0, 999), st.integers(1, 90), st.sampled_from([*CYCLES_AND_LAGS]), st.integers(1, 30)
)
def test_echoes_match_a_plain_loop(seed, length, seasons, horizon):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(length) < 0.2, np.nan, rng.normal(size=length))
    echoes = find_echoes(torch.tensor(values[None]).float(), seasons, horizon)

    def at(step):  # counted from the cut
        return values[step] if -length <= step < 0 else np.nan

    for index, (cycle, lag) in enumerate(CYCLES_AND_LAGS[seasons]):
        future = [at(step % cycle - lag) for step in range(horizon)]
        np.testing.assert_allclose(echoes.futures[0, index], future, atol=1e-6)
        ages = np.array([age for age in range(1, 9) if np.isfinite(at(-age) - at(-age - lag))])
        gaps = np.array([at(-age) - at(-age - lag) for age in ages])
        for column, memory in enumerate(RUN_UP_MEMORIES):
            expected = [0, 0]
            if len(ages):
                expected = np.average([gaps, abs(gaps - gaps.mean())], 1, memory**ages)
            found = [part[0, index, column] for part in (echoes.shifts, echoes.misfits)]
            np.testing.assert_allclose(found, expected, atol=1e-5)
