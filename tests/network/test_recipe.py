"""The parts of the backbones' recipe that decide what the weights learn."""

import numpy as np
import pytest
import torch

from estimators.datsing import fitting
from estimators.datsing.general import made_sources
from estimators.datsing.mishaps import LATER_CHANCES
from estimators.datsing.paths import Source, draw_paths
from estimators.datsing.soap import Soap
from gluonts_tfc.datsing.bundled import SHAPES
from gluonts_tfc.datsing.long_module import LongNBEATS
from gluonts_tfc.training.run import seeded


def test_a_future_follows_its_history_and_sets_are_drawn_by_share():
    sources = [Source(3, (7, 365), [np.arange(50.0)]), Source(1, (1, 1), [np.arange(9.0)])]
    paths = draw_paths(sources, {}, 2_000, 20, 5, np.random.default_rng(0))
    assert (paths.future[:, 0] == paths.history[:, -1] + 1).all()
    assert (np.isfinite(paths.future).sum(1) == paths.reach).all()
    assert (paths.seasons[:, 0] == 7).mean() == pytest.approx(0.75, abs=0.03)


def test_soap_solves_a_badly_conditioned_regression():
    with seeded(0):
        rotation = torch.linalg.qr(torch.randn(6, 6)).Q
        inputs = torch.randn(1, 200, 6) * torch.logspace(0, -1.5, 6) @ rotation
        truth, weight = torch.randn(1, 6, 4), torch.zeros(1, 6, 4, requires_grad=True)
    optimizer = Soap([weight], 0.1, 0.0)
    for step in range(300):
        optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
        optimizer.zero_grad()
        (inputs @ (weight - truth)).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(weight.detach(), truth, atol=0.02, rtol=0)


def test_a_stopped_stage_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "BATCH_SIZE", 16)
    monkeypatch.setattr(fitting, "_SAVE_EVERY", 2)
    sources = list(made_sources(1.0, (7, 365), 100, 100, seed=0))
    stage = fitting.Stage(4, 0.01, 0, LATER_CHANCES, 4, cycles_ahead=1, least_ahead=9)

    def run(file, saves):
        with seeded(0):
            network = LongNBEATS(**SHAPES["coarse"] | {"members": 1, "width": 8, "step_width": 8})
        steps = fitting.fit(network, sources, stage, tmp_path / file)
        return [next(steps)[0] for _ in range(saves)], network.state_dict()

    (_, whole), (_, half), (steps, resumed) = run("a", 2), run("b", 1), run("b", 1)
    assert steps == [4] and not torch.equal(half["context.weight"], whole["context.weight"])
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
