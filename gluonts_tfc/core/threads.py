"""The threads and the default type that torch has while it does our work."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import joblib
import scipy.linalg  # noqa: F401  (loads its OpenBLAS, for the controller to find)
import torch
from threadpoolctl import ThreadpoolController

_HALF_THE_CPUS = (joblib.cpu_count() + 1) // 2  # this count respects a container's quota
_OPENBLAS = ThreadpoolController().select(internal_api="openblas")

if hasattr(os, "register_at_fork"):
    # A forked process, such as a worker of GluonTS's `ParallelizedPredictor`, would wait for ever
    # for its parent's OpenMP threads. torch's own data loader does the same in its workers.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Run torch on at most half the CPUs and in float32, then restore both. Also a decorator.

    torch's threads spin while they wait for each other, so training is over ten times slower once
    another program takes a core that one of them needs. The count must not follow the load, as
    it affects rounding, and so what a seed gives. `OMP_NUM_THREADS` overrides it.

    numpy and scipy each have an OpenBLAS whose threads spin too. Our matrices are small, and calls
    take turns between the two, which is three times slower than with one thread each.
    """
    with ExitStack() as restore:
        restore.enter_context(_OPENBLAS.limit(limits=1))
        if torch.get_num_threads() > _HALF_THE_CPUS and "OMP_NUM_THREADS" not in os.environ:
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(_HALF_THE_CPUS)
        if torch.get_default_dtype() != torch.float32:
            restore.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        yield
