"""Two processes on loopback, started by torchrun. Run as a script, this file is the worker."""

import os
import socket
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch

from gluonts_tfc.tfc import TFCClassifier, TFCEncoder
from gluonts_tfc.tfc.losses import nt_xent

PAIRS = torch.randn(2, 6, 4, generator=torch.Generator().manual_seed(0))
LABELS = np.arange(40) % 2
X = np.sin((0.3 + 0.5 * LABELS[:, None]) * np.arange(400) + np.arange(40)[:, None])


def train():
    batches = []

    def spy(batch):
        batches.append(batch)
        return batch

    encoder = TFCEncoder(steps=4, frequency_augmentation=spy).fit(X)
    classifier = TFCClassifier(encoder, fine_tune=True, fine_tune_steps=2).fit(X[:8], LABELS[:8])
    return {
        "batch": batches[0],
        "weights": encoder.network_.state_dict(),
        "probabilities": torch.from_numpy(classifier.predict_proba(X)),
    }


def work(folder):
    result, rank = train(), int(os.environ["RANK"])
    own = PAIRS.chunk(2, 1)[rank].clone().requires_grad_()
    with warnings.catch_warnings(action="error"):  # such as for a deprecated collective
        loss = nt_xent(*own, 0.2)
        loss.backward()
    torch.save({**result, "loss": loss.detach(), "gradient": own.grad}, f"{folder}/{rank}.pt")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(
        [*launcher, *address, __file__, folder], check=True, timeout=600, env=environment
    )
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


def test_nt_xent_over_ranks_is_that_of_the_whole_batch(ranks):
    whole = PAIRS.clone().requires_grad_()
    loss = nt_xent(*whole, 0.2)
    loss.backward()
    # DDP averages the ranks' gradients.
    torch.testing.assert_close((ranks[0]["loss"] + ranks[1]["loss"]) / 2, loss)
    torch.testing.assert_close(torch.cat([rank["gradient"] for rank in ranks], 1) / 2, whole.grad)


def test_ranks_draw_different_batches_and_end_equal(ranks):
    first, second = ranks
    assert not torch.equal(first["batch"], second["batch"])
    for name in ("weights", "probabilities"):
        torch.testing.assert_close(first[name], second[name], rtol=0, atol=0)


def test_two_ranks_classify_as_well_as_one_process(ranks):
    for result in (ranks[0], train()):
        assert result["probabilities"].argmax(1).tolist() == LABELS.tolist()


if __name__ == "__main__":
    work(sys.argv[1])
