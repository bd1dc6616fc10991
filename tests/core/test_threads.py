import pytest
import torch

from gluonts_tfc.core import threads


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


def test_a_count_from_the_environment_is_obeyed(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    torch.set_num_threads(4)
    with threads.sharing_cores():
        assert torch.get_num_threads() == 4
