"""Training under `torchrun`, with two CPU processes on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.tfc.losses import nt_xent
from tests.tiny import METHODS, dataset, forecast
from tests.training import distributed_job


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    (loopback,) = (name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    layout = ["--local-addr=127.0.0.1", "--nproc-per-node=2"]
    with subprocess.Popen(
        [*torchrun, *layout, "-m", distributed_job.__name__, str(folder)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
    ) as launcher:
        try:
            assert launcher.wait(600) == 0
        finally:
            launcher.terminate()  # which, unlike a kill, stops the ranks too
    return folder


# One test, so that parallel test workers do not each start the job.
def test_two_ranks(folder, subtests):
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in (0, 1)]

    with subtests.test("the neighbour search is split, and finds the same"):
        alone = distributed_job.search_without_training()
        assert [set(rank["search"]["queries"]) for rank in ranks] == [{3}, {2}]
        assert all(rank["search"]["neighbours"] == alone["neighbours"] for rank in ranks)

    with subtests.test("NT-Xent sees every rank's negatives"):
        views = distributed_job.VIEWS.clone().requires_grad_()
        loss = nt_xent(*views, 0.2)
        loss.backward()
        assert np.mean([rank["nt_xent"]["loss"] for rank in ranks]) == pytest.approx(loss.item())
        gradients = [torch.tensor(rank["nt_xent"]["gradient"]) for rank in ranks]
        torch.testing.assert_close(torch.cat(gradients, 1) / 2, views.grad)

    with subtests.test("the ranks end with the same encoder"):
        assert ranks[0]["embeddings"] == ranks[1]["embeddings"]

    for method in METHODS:
        first, second = (rank[method] for rank in ranks)

        with subtests.test("the ranks draw different windows in every stage", method=method):
            assert len(first["batches"]) == 6
            assert all(
                total != second["batches"][stage] for stage, total in first["batches"].items()
            )

        with subtests.test("the ranks end with equal weights", method=method):
            assert first["weights"] == second["weights"]
            assert first["forecasts"] == second["forecasts"]

        with subtests.test("one rank writes", method=method):
            saved = TransferPredictor.load(folder / f"{method}-0", "cpu")
            np.testing.assert_allclose(forecast(saved, dataset()), first["forecasts"], rtol=1e-5)
            assert not (folder / f"{method}-1").exists()
            assert len(list((folder / f"{method}-checkpoints").iterdir())) == 1

        with subtests.test("they match one process with twice the batch", method=method):
            trained, resumed = first["errors"]
            alone = distributed_job.pretraining_error(method, batch_size=16)
            untrained = distributed_job.pretraining_error(method, steps=0)
            assert resumed == trained < 0.3 * untrained
            assert trained == pytest.approx(alone, rel=0.25)
