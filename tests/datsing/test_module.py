import numpy as np
import pytest
import torch

from gluonts_tfc.datasets.synthetic import synthetic_series
from gluonts_tfc.datsing.adversary import reverse_gradient, whiten
from gluonts_tfc.datsing.module import NBEATS
from gluonts_tfc.network.inference import forecast_quantiles
from gluonts_tfc.training.run import seeded

HISTORY = torch.tensor(synthetic_series(20, 30, (4, 1))).float().expand(2, -1, -1)


def network(stacks=("history", "generic"), blocks=1, share_weights=False):
    """Weights far from their start, so that no part is nearly zero."""
    with seeded(0):
        made = NBEATS(12, 8, 2, 16, stacks, blocks, 2, share_weights, 4).requires_grad_(False)
        for weight in made.parameters():
            weight.add_(0.1 * torch.randn_like(weight))
    return made


def test_generic_blocks_follow_the_papers_recursion():
    model = network(["generic"], blocks=2)
    output = model(HISTORY, (4, 1))
    window = output.window

    def dense(layer, inputs):
        return inputs @ layer.weight[1].numpy() + layer.bias[1, 0].numpy()

    mask, residual, forecast = window.observed[1].numpy(), window.values[1].numpy(), 0
    context = dense(model.context, np.hstack([1 - mask, window.changes[1], window.statistics[1]]))
    for block in model.blocks:
        hidden = np.maximum(dense(block.first, residual) + context, 0)
        hidden = np.maximum(dense(block.rest[0], hidden), 0)
        hidden = np.tanh(dense(block.neck, hidden)) if block.neck else hidden
        curve = dense(block.coefficients, hidden)
        residual, forecast = (residual - curve[:, :12]) * mask, forecast + curve[:, 12:]
    np.testing.assert_allclose(output.encoding.parts["generic"][1], forecast, atol=1e-4)


def test_trend_is_a_parabola_and_season_repeats():
    parts = network(["trend", "seasonal"])(HISTORY, (4, 1)).encoding.parts
    assert parts["trend"].diff(n=3).abs().max() < 1e-4 < parts["trend"].diff(n=2).abs().max()
    assert parts["season"].std() > 0.01
    torch.testing.assert_close(
        parts["season"][..., :4], parts["season"][..., 4:], atol=1e-4, rtol=0
    )


def test_shared_blocks_repeat_one_set_of_weights():
    shared, single = network(blocks=3, share_weights=True), network()
    assert shared.state_dict().keys() == single.state_dict().keys()
    assert len(network(blocks=3).blocks) == 6
    assert not torch.allclose(shared(HISTORY, (4, 1)).quantiles, single(HISTORY, (4, 1)).quantiles)


@pytest.mark.parametrize("horizon", [3, 50])
def test_quantiles_never_cross_and_a_longer_horizon_only_adds_steps(horizon):
    short, long = (forecast_quantiles(network(), HISTORY[0], (4, 1), h, 30) for h in (horizon, 60))
    assert (long.diff() >= 0).all()
    torch.testing.assert_close(short, long[:, :horizon])


def test_reversal_passes_values_and_flips_gradients():
    features = torch.tensor([1.0, -2.0], requires_grad=True)
    passed = reverse_gradient(features, 0.5)
    passed.square().sum().backward()
    assert passed.tolist() == [1.0, -2.0] and features.grad.tolist() == [-1.0, 2.0]


def test_whitened_features_are_uncorrelated():
    rng = np.random.default_rng(0)
    features = torch.tensor(rng.normal(size=(1, 500, 4)) @ rng.normal(size=(4, 4)) + 3)
    np.testing.assert_allclose(np.cov(whiten(features)[0].T, bias=True), np.eye(4), atol=0.01)
