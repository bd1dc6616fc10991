"""A stopped pre-training resumes, and never passes for a finished one."""

import os
import signal

import pytest
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import EarlyStopping

from tests.tiny import dataset, seasonal, tiny


class Steps(Callback):
    """Records the steps taken, and sends this process `stop_with` after the seventh."""

    def __init__(self, stop_with=None):
        self.stop_with = stop_with
        self.taken = []

    def on_train_batch_end(self, trainer, *_):
        self.taken.append(trainer.global_step)
        if self.stop_with and trainer.global_step == 7:
            signal.raise_signal(self.stop_with)


def long_run(method, folder, *callbacks, **changes):
    settings = {"pretrain_steps": 11, "num_batches_per_epoch": 3, "checkpoint_dir": folder}
    return tiny(method, trainer_kwargs={"callbacks": callbacks}, **{**settings, **changes})


def pretrain_until(stop_with, method, folder):
    long_run(method, folder, Steps(stop_with)).pretrain()


@pytest.mark.parametrize(
    ("stop_with", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)], ids=["kill", "term"]
)
def test_killed_run_ends_where_an_unbroken_one_does(
    method, stop_with, exit_code, tmp_path, in_new_process
):
    assert in_new_process(pretrain_until, stop_with, method, tmp_path) == exit_code
    steps = Steps()
    assert long_run(method, tmp_path, steps).pretrain() == long_run(method, None).pretrain()
    assert steps.taken == [7, 8, 9, 10, 11]


def test_ctrl_c_stops_at_once_and_works_again(method, tmp_path):
    steps = Steps(signal.SIGINT)
    # A shell starts background jobs with Ctrl-C ignored.
    original = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            long_run(method, tmp_path, steps).train(dataset())
    finally:
        handler = signal.signal(signal.SIGINT, original)
    assert steps.taken == [1, 2, 3, 4, 5, 6, 7]
    assert handler is signal.default_int_handler


def test_resumed_run_keeps_the_best_epoch_from_before_the_break(tmp_path):
    class Spoil(Callback):
        def on_train_batch_end(self, trainer, module, *_):
            if trainer.global_step > 6:
                module.network.head.linear.bias.data.add_(1.0)

    class Fail(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 10:
                raise OSError

    def train(folder, *callbacks):
        estimator = long_run("DATSINGEstimator", folder, Spoil(), *callbacks, adapt_steps=0)
        return estimator.train(dataset(), dataset())

    with pytest.raises(OSError):
        train(tmp_path, Fail())
    resumed = train(tmp_path)
    assert resumed == train(None)
    assert resumed.network.head.linear.bias.max() < 0.5


@pytest.mark.parametrize("stops_early", [False, True])
def test_finished_run_is_not_trained_further(stops_early, tmp_path):
    stopping = [EarlyStopping("train_loss", min_delta=1e9, patience=1)] * stops_early
    first, second = Steps(), Steps()
    finished = long_run("DATSINGEstimator", tmp_path, first, *stopping).pretrain()
    assert long_run("DATSINGEstimator", tmp_path, second, *stopping).pretrain() == finished
    assert (len(first.taken), second.taken) == (6 if stops_early else 11, [])


def test_another_run_does_not_resume_from_the_checkpoint(tmp_path):
    def steps_taken(first_value=100, **changes):
        source = dataset(*(seasonal(seed=seed) for seed in range(300)))
        source[150]["target"][0] = first_value
        steps = Steps()
        settings = {"source": source, "pretrain_steps": 1, **changes}
        long_run("DATSINGEstimator", tmp_path, steps, **settings).pretrain()
        return len(steps.taken)

    assert [steps_taken(), steps_taken()] == [1, 0]
    for change in [{"first_value": 101}, {"seed": 1}, {"pretrain_lr": 0.1}, {"season_length": 2}]:
        assert steps_taken(**change) == 1, change


def test_damaged_checkpoint_gives_a_clear_error(tmp_path):
    estimator = long_run("DATSINGEstimator", tmp_path, pretrain_steps=1)
    estimator.pretrain()
    (checkpoint,) = tmp_path.iterdir()
    os.truncate(checkpoint, 1_000)
    with pytest.raises(ValueError, match=f"{checkpoint.name} is damaged. Delete it"):
        estimator.pretrain()
