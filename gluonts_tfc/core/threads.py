"""How many CPU threads torch uses for our work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import joblib
import torch

_HALF_THE_CPUS = (joblib.cpu_count() + 1) // 2  # this count respects a container's quota


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Run torch on at most half the CPUs, unless `OMP_NUM_THREADS` is set. Also a decorator.

    torch's threads spin while they wait for each other, so training is over ten times slower once
    another program takes a core that one of them needs. The count must not follow the load, as
    it affects rounding, and so what a seed gives.
    """
    threads = torch.get_num_threads()
    if threads <= _HALF_THE_CPUS or "OMP_NUM_THREADS" in os.environ:
        yield
        return
    torch.set_num_threads(_HALF_THE_CPUS)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
