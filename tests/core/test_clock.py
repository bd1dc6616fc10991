import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluonts_tfc.core import clock, frequency


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(
    st.sampled_from(["Y", "Q-NOV", "3M", "M", "2W-THU", "D", "B", "6h", "15min"]),
    st.integers(0, 20),
    st.integers(0, 10**6),
)
def test_periods_are_over_when_the_next_begins(freq, steps, later):
    start = frequency.period("2021-03-05 06:00", freq)
    begins = [(start + step).start_time.timestamp() for step in range(steps + 2)]
    assert clock.times(start, np.arange(steps + 2)).tolist() == begins
    assert clock.time(start, steps) == begins[steps]
    assert clock.steps_until(start, int(begins[steps])) == steps
    moment = int(begins[steps]) + later % min(begins[-1] - begins[-2], 86_400)
    assert clock.steps_until(start, int(moment)) == steps


def test_a_weekend_follows_fridays_period():
    monday = frequency.period("2021-03-01", "B")
    assert clock.steps_until(monday, int(pd.Timestamp("2021-03-06").timestamp())) == 5
