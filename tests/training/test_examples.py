import numpy as np
import pytest
import torch

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.series.packed import pack_arrays
from gluonts_tfc.training.examples import Prepared, validation_batches
from gluonts_tfc.training.run import seeded


@pytest.fixture(scope="module")
def module_and_batches():
    """The target is positive and the source negative, so a window's sign tells its domain."""
    rng = np.random.default_rng(0)
    target, source = (pack_arrays(enumerate(sign * rng.uniform(1, 2, (5, 30)))) for sign in (1, -1))
    estimator = DATSINGEstimator("Q", 4, k=0, batch_size=6)
    with seeded(0):
        module = estimator.create_lightning_module()
        own = estimator.settings(module.network).examples(target, module.network)
        examples = estimator.add_source_examples(lambda: source, own, "adapting")[0]
        return module, Prepared(examples, module)(torch.device("cpu"))


def test_each_step_has_its_own_targets_and_then_general_windows(module_and_batches):
    batches = module_and_batches[1]
    assert len(batches) > 1
    assert not torch.equal(batches[0]["location"], batches[1]["location"])
    for batch in batches:
        assert batch["future_target"].shape == (2, 6, 4)
        latest = batch["past_target"][..., -1]
        assert (latest[:, :6] > 0).all()
        assert latest.shape[1] > 6 and (latest[:, 6:] < 0).all()


def test_scaling_ahead_changes_no_loss(module_and_batches):
    module, batches = module_and_batches
    for batch in batches:
        raw = {name: batch[name] for name in ("past_target", "future_target")}
        torch.testing.assert_close(module.losses(batch), module.losses(raw), rtol=1e-4, atol=1e-4)


def test_validation_weighs_every_series_alike():
    series = pack_arrays(enumerate(np.random.default_rng(0).lognormal(size=(5, 30))))
    estimator = DATSINGEstimator("Q", 4, k=0, adversary_weight=0)
    module = estimator.create_lightning_module()
    examples = estimator.settings(module.network).examples(series, module.network)
    uneven, (whole,) = (validation_batches(examples.windows, 4, 2, size) for size in (4, 5))
    trainer = estimator.run.fit("test", module, examples, 1, uneven)
    with torch.no_grad():
        expected = float(module.losses(whole)[1])
    assert float(trainer.callback_metrics["val_loss"]) == pytest.approx(expected, rel=0.01)
