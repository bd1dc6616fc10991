import gc
import multiprocessing
import os
from functools import cache

import hypothesis
import pytest
import torch
from lightning.fabric.utilities import registry

from tests.tiny import METHODS, dataset, on_one_thread, tiny

hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")
# The networks under test are tiny, and the suite runs one process on each core.
torch.set_num_threads(1)
# Each `Trainer` scans every installed package for callbacks, and the suite makes thousands.
registry.entry_points = cache(registry.entry_points)
if not torch.cuda.is_available():
    # Triton reads this when it is imported, which any test that trains may cause.
    os.environ["TRITON_INTERPRET"] = "1"


def pytest_collection_finish():
    gc.freeze()  # or every full collection searches the million objects that the imports made


@cache
def _trained(method):
    return tiny(method, scope="series").train(dataset())


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def predictor(method):
    """Trained once, with every part that a predictor can have. Tests must not change it."""
    return _trained(method)


@pytest.fixture(scope="session")
def in_new_process():
    """Calls a function in a process of its own, and returns the exit code.

    The processes are forked from one server, so that the large libraries are imported only once.
    It imports nothing of ours, so what a process needs of the package it must load itself.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["gluonts.torch", "torch._dynamo", "sklearn.linear_model", "numba", "pytest"]
    )

    def run(function, *arguments):
        process = context.Process(target=on_one_thread, args=(function, *arguments))
        process.start()
        process.join(300)
        process.kill()
        return process.exitcode

    return run
