"""Saved predictors are whole, safe to open, and readable by later releases."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from gluonts.core.component import validated
from gluonts.model import Predictor
from gluonts.transform import SimpleTransformation

import gluonts_tfc
from gluonts_tfc.core.storage import FORMAT_VERSION
from gluonts_tfc.predictor import TransferPredictor
from tests.predictor.make_saved import MODELS, SAVED, shops
from tests.tiny import dataset, forecast, tiny


@pytest.fixture
def folder(predictor, tmp_path):
    predictor.serialize(tmp_path / "model")
    return tmp_path / "model"


def edit_manifest(folder, change):
    manifest = json.loads((folder / "model.json").read_text())
    change(manifest)
    (folder / "model.json").write_text(json.dumps(manifest))


def starting_from(folder, method):
    return getattr(gluonts_tfc, method)("Q", 4, pretrained=folder).pretrain()


def tensor_file(folder):
    (path,) = folder.glob("*.safetensors")
    return path


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_last_bit(path):
    *content, last = path.read_bytes()
    path.write_bytes(bytes([*content, last ^ 1]))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", MODELS)
def test_model_of_an_earlier_release_forecasts_as_it_did(name, version):
    folder = SAVED / f"format-{version}" / name
    expected = json.loads((folder / "expected.json").read_text())
    predictor = Predictor.deserialize(folder)
    found = forecast(predictor, dataset(*expected["targets"], freq=predictor.task.freq))
    np.testing.assert_allclose(found, expected["forecasts"], rtol=1e-4, atol=2e-3)


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_saved_model_with_every_adjustment_forecasts_as_it_did(version):
    folder = SAVED / f"format-{version}" / "dated"
    predictor = Predictor.deserialize(folder)
    assert len(predictor.adjustments) == 7
    expected = json.loads((folder / "expected.json").read_text())
    np.testing.assert_allclose(forecast(predictor, shops()), expected, rtol=2e-3, atol=0.05)


def test_folder_holds_json_and_tensors_only(folder, predictor):
    weights = tensor_file(folder)
    assert {*os.listdir(folder)} == {"model.json", "gluonts-config.json", weights.name}
    assert json.loads((folder / "model.json").read_text())["format"] == FORMAT_VERSION
    saved = safetensors.numpy.load_file(weights)
    for name, tensor in predictor.network.state_dict().items():
        np.testing.assert_array_equal(saved[f"adapted/network/{name}"], tensor)


def test_reload_keeps_forecasts_and_report(folder, predictor):
    loaded = TransferPredictor.load(str(folder))
    np.testing.assert_array_equal(forecast(loaded, dataset()), forecast(predictor, dataset()))
    assert loaded.report.summary() == predictor.report.summary()
    assert loaded.report.neighbours("item 1") == predictor.report.neighbours("item 1")


def test_device_is_not_saved(predictor, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(predictor, "device", torch.device("cuda"))
        predictor.serialize(tmp_path)
    assert "cuda" not in (tmp_path / "model.json").read_text()
    assert Predictor.deserialize(tmp_path, device="cpu") == predictor


def test_independent_task_of_a_cluster_job_saves(predictor, tmp_path, monkeypatch):
    monkeypatch.setattr("lightning.pytorch.utilities.rank_zero_only.rank", 3)
    predictor.serialize(tmp_path)
    assert TransferPredictor.load(tmp_path) == predictor


def test_saving_again_replaces_the_model_and_nothing_else(folder):
    (folder / "notes.txt").write_text("mine")
    other = tiny(pretrain_steps=0).pretrain()
    other.serialize(folder)
    assert Predictor.deserialize(folder) == other
    assert len(os.listdir(folder)) == 4
    assert (folder / "notes.txt").read_text() == "mine"


def test_saving_does_not_overwrite_a_foreign_file(predictor, tmp_path):
    (tmp_path / "model.json").write_text('{"layers": 3}')
    with pytest.raises(ValueError, match="not written by gluonts-tfc"):
        predictor.serialize(tmp_path)
    assert (tmp_path / "model.json").read_text() == '{"layers": 3}'


def save_until_killed(folder, operations):
    """Save, and die just before the file operation that follows this many."""
    remaining = iter(range(operations))

    def fatal(operation):
        def run(*arguments, **keywords):
            if next(remaining, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return operation(*arguments, **keywords)

        return run

    os.fsync, Path.replace, Path.unlink = map(fatal, [os.fsync, Path.replace, Path.unlink])
    tiny(pretrain_steps=0, seed=2).pretrain().serialize(folder)


def test_kill_at_any_moment_of_saving_leaves_one_whole_model(in_new_process, tmp_path):
    old, new = (tiny(pretrain_steps=0, seed=seed).pretrain() for seed in (1, 2))
    is_new = []
    for operations in range(20):
        folder = tmp_path / str(operations)
        old.serialize(folder)
        exit_code = in_new_process(save_until_killed, folder, operations)
        is_new.append([old, new].index(Predictor.deserialize(folder)))
        if exit_code != -signal.SIGKILL:
            break
    assert exit_code == 0
    assert is_new == sorted(is_new) and set(is_new[:-1]) == {0, 1}


def test_full_disk_leaves_the_old_model_and_no_litter(folder, predictor, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    before = sorted(os.listdir(folder))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        tiny(pretrain_steps=0).pretrain().serialize(folder)
    assert sorted(os.listdir(folder)) == before
    assert Predictor.deserialize(folder) == predictor


DAMAGE = {
    "no folder": (shutil.rmtree, "not a model saved by gluonts-tfc"),
    "truncated tensors": (lambda f: truncate(tensor_file(f)), "truncated"),
    "altered tensors": (lambda f: flip_last_bit(tensor_file(f)), "altered"),
    "missing tensors": (lambda f: tensor_file(f).unlink(), "missing"),
    "truncated JSON": (lambda f: truncate(f / "model.json"), "damaged"),
    "foreign JSON": (lambda f: (f / "model.json").write_text("[1]"), "not written by"),
    "newer format": (lambda f: edit_manifest(f, lambda m: m.update(format=99)), "Upgrade"),
    "other kind": (lambda f: edit_manifest(f, lambda m: m.update(kind="backbone")), "backbone"),
    "tensors elsewhere": (
        lambda f: edit_manifest(f, lambda m: m.update(tensors="../x")),
        "damaged",
    ),
    "lost setting": (lambda f: edit_manifest(f, lambda m: m["config"].pop("task")), "damaged"),
    "unknown member": (
        lambda f: edit_manifest(f, lambda m: m["config"]["members"]["adapted"].update(kind="x.Y")),
        "damaged",
    ),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_bad_folder_gives_a_clear_error(name, folder, method):
    damage, message = DAMAGE[name]
    damage(folder)
    with pytest.raises(ValueError, match=message) as error:
        TransferPredictor.load(folder)
    assert str(folder) in str(error.value)
    with pytest.raises(ValueError, match=message):
        starting_from(folder, method)


class LeavesTrace(SimpleTransformation):
    @validated()
    def __init__(self, path: str):
        Path(path).touch()

    def transform(self, data):
        return data


def test_only_deserialize_calls_a_name_from_the_file(method, tmp_path):
    folder, trace = tmp_path / "model", tmp_path / "called"
    saved = tiny(method, transformation=LeavesTrace(str(trace))).pretrain()
    saved.serialize(folder)
    trace.unlink()

    started = starting_from(folder, method)
    np.testing.assert_array_equal(forecast(started, dataset()), forecast(saved, dataset()))
    with pytest.raises(ValueError, match="would run code"):
        TransferPredictor.load(folder)
    assert not trace.exists()

    Predictor.deserialize(folder)
    assert trace.exists()
