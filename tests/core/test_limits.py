"""Past a limit the refusal needs no memory, and at the limits a laptop's is enough."""

import resource
import sys
from pathlib import Path

import numpy as np
import pytest

from gluonts_tfc.core import limits
from tests.tiny import dataset, forecast, seasonal, tiny

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The cap relies on Linux.")
ARGUMENTS = {
    "prediction_length": limits.MAX_HORIZON,
    "lead_time": limits.MAX_HORIZON - 4,
    "context_length": limits.MAX_CONTEXT_LENGTH,
    "season_length": limits.MAX_CONTEXT_LENGTH // 2,
    "k": limits.MAX_NEIGHBOURS,
}


def allow_only(megabytes):
    """Cap this process's memory at this much more than it has."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20,) * 2)
    with pytest.raises(MemoryError):
        np.empty(4 * megabytes * 2**20, np.uint8)


def pass_the_limits():
    predictor = tiny(pretrain_steps=0).pretrain()
    allow_only(64)
    for name, limit in ARGUMENTS.items():
        for value in (limit + 1, 10**12):
            with pytest.raises(ValueError, match=f"{name}.*[12]0,000"):
                tiny(**{name: value})
    for length in (limits.MAX_SERIES_LENGTH + 1, 10**12):
        data = dataset(np.broadcast_to(np.float32(1), length))
        with pytest.raises(ValueError, match=r"'item 0'.*the limit is 50,000,000"):
            tiny().train(data)
        with pytest.raises(ValueError, match=r"'item 0'.*the limit is 50,000,000"):
            next(predictor.predict(data))


def reach_the_limits():
    tiny().train(dataset())  # loads the compiled kernels
    allow_only(1_024)
    data = dataset(seasonal(30_000))
    for name in ("prediction_length", "context_length", "k"):
        predictor = tiny(**{name: ARGUMENTS[name]}, pool_size=12_000).train(data)
        assert np.isfinite(forecast(predictor, data)).all()


def test_input_past_a_limit_is_refused_within_64_megabytes(in_new_process):
    assert in_new_process(pass_the_limits) == 0


def test_arguments_at_their_limits_work_within_a_gigabyte(in_new_process):
    assert in_new_process(reach_the_limits) == 0
