"""Saves and reads that overlap, with the overlap forced at each file operation in turn."""

import itertools
import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from gluonts_tfc.core import storage


def save(folder, number):
    storage.save(folder, "toy", {"number": number}, {"weight": torch.full((3,), number)})


def load(folder):
    config, tensors = storage.load(folder, "toy")
    assert tensors["weight"].tolist() == [config["number"]] * 3
    return config["number"]


def interrupted(work, interruption, moment):
    """Run `interruption` before the file operation of `work` that has this number, if any has."""
    count = itertools.count()

    def counted(operation):
        def run(*arguments, **keywords):
            if next(count) == moment:
                interruption()
            return operation(*arguments, **keywords)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for name in ("open", "replace", "unlink", "exists", "iterdir"):
            patch.setattr(Path, name, counted(getattr(Path, name)))
        work()
    return next(count) > moment


@pytest.mark.parametrize("numbers", [(None, 1, 2), (0, 1, 2), (0, 1, 1), (0, 1, 0), (0, 0, 1)])
def test_a_save_at_any_moment_of_another_leaves_one_whole_model(tmp_path, numbers):
    old, first, second = numbers
    for moment in itertools.count():
        folder = tmp_path / str(moment)
        if old is not None:
            save(folder, old)
        if not interrupted(lambda: save(folder, first), lambda: save(folder, second), moment):  # noqa: B023
            break
        assert load(folder) in (first, second)
        assert len(os.listdir(folder)) == 2
    assert moment > 5


def test_a_save_at_any_moment_of_a_read_gives_the_reader_a_whole_model(tmp_path):
    found = []
    for moment in range(3):
        save(tmp_path, 0)
        interrupted(lambda: found.append(load(tmp_path)), lambda: save(tmp_path, 1), moment)
    assert found == [1, 1, 0]


def test_many_threads_save_and_read_at_once(tmp_path):
    def work(number):
        save(tmp_path, number % 3)
        return load(tmp_path)

    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(work, range(120))) <= {0, 1, 2}
    assert len(os.listdir(tmp_path)) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such permissions.")
def test_a_private_model_stays_private(tmp_path):
    save(tmp_path, 0)
    for path in tmp_path.iterdir():
        path.chmod(0o600)
    save(tmp_path, 1)
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600] * 2
