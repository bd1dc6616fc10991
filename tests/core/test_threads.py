import multiprocessing
import os
import signal
import sys

import numpy as np
import pytest
import torch
from gluonts.model.predictor import ParallelizedPredictor
from threadpoolctl import threadpool_info, threadpool_limits

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.core import threads
from tests.tiny import dataset, forecast


@pytest.fixture(autouse=True)
def four_cpus(monkeypatch):
    monkeypatch.setattr(threads, "_HALF_THE_CPUS", 2)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize(("given", "used"), [(4, 2), (2, 2), (1, 1)])
def test_half_the_cpus_stay_free_and_the_count_comes_back_even_after_an_error(given, used):
    torch.set_num_threads(given)
    with pytest.raises(KeyError), threads.sharing_cores():
        assert torch.get_num_threads() == used
        raise KeyError
    assert torch.get_num_threads() == given


def test_openblas_has_one_thread_and_gets_its_own_back():
    def counts():
        return {
            each["num_threads"] for each in threadpool_info() if each["internal_api"] == "openblas"
        }

    with threadpool_limits(2, "blas"):
        before = counts()
        with threads.sharing_cores():
            assert counts() <= {1}
        assert counts() == before


def test_a_count_from_the_environment_is_obeyed(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    torch.set_num_threads(4)
    with threads.sharing_cores():
        assert torch.get_num_threads() == 4


def predict_in_forked_workers():
    multiprocessing.set_start_method("fork", force=True)
    os.environ["OMP_NUM_THREADS"] = "2"
    torch.set_num_threads(2)
    predictor = DATSINGEstimator("Q", 4).pretrain()
    expected = forecast(predictor, dataset())
    torch.ones(2**20).sum()  # starts OpenMP's threads, which a fork leaves behind
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("The workers hang."))
    signal.alarm(60)
    found = forecast(ParallelizedPredictor(predictor, num_workers=2), dataset())
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_parallelized_predictor_works_after_threaded_work(in_new_process):
    assert in_new_process(predict_in_forked_workers) == 0
