"""Outputs are refused before training or written whole, and a late failure keeps earlier work."""

import errno
import os
import stat
from argparse import Namespace
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from gluonts_tfc.cli.outputs import check_output_rows, write_results
from gluonts_tfc.predictor import TransferPredictor
from gluonts_tfc.training.run import TrainingRun

QUICK = "--horizon 2 --max-steps 1 -q"
TABLE = pd.DataFrame({"item_id": ["a"], "mean": [1.5]})


@pytest.fixture(autouse=True)
def sales(tmp_path):
    dates = pd.date_range("2020", periods=12, freq="QS", name="date")
    pd.DataFrame({f"shop {n}": range(n, n + 12) for n in range(105)}, dates).to_csv(
        tmp_path / "many.csv"
    )
    pd.DataFrame({"shop": [5, 7, 6] * 4}, dates).to_csv(tmp_path / "sales.csv")


def write(path, table=TABLE):
    write_results(Namespace(output=path, plot=None, save=None, quiet=True), table)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("forecast many.csv --horizon 10000 -o f.xlsx", "1,050,000 rows"),
        ("backtest many.csv --horizon 5000 --cutoffs 2 -o f.xlsx", "1,050,000 rows"),
        ("forecast sales.csv --horizon 2 --save foreign", "not written by gluonts-tfc"),
        ("pretrain sales.csv --output foreign", "not written by gluonts-tfc"),
        ("forecast sales.csv --horizon 2 -o pipe.csv", "must be a file"),
        ("forecast sales.csv --horizon 2 -o dangling.csv", "no folder"),
        ("forecast sales.csv --horizon 2 -o locked.csv", "may not write"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_training(
    run, monkeypatch, command, message
):
    Path("foreign").mkdir()
    Path("foreign/model.json").write_text("{}")
    os.mkfifo("pipe")
    Path("pipe.csv").symlink_to("pipe")
    Path("dangling.csv").symlink_to("missing/f.csv")
    Path("locked.csv").touch()
    # Permissions do not bind root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).name != "locked.csv")
    monkeypatch.setattr(TrainingRun, "fit", lambda *_: pytest.fail("It trained."))
    assert message in run(command, status=1).err


def test_the_row_limit_is_a_worksheets_without_its_header():
    check_output_rows(Namespace(output=Path("f.xlsx")), 2**20 - 1)
    check_output_rows(Namespace(output=Path("f.csv")), 2**20)
    with pytest.raises(ValueError, match=r"Use a \.csv"):
        check_output_rows(Namespace(output=Path("f.XLSX")), 2**20)


@pytest.mark.parametrize(
    ("dates", "cells"),
    [
        (["1899-12-31", "1900-01-01"], ["1899-12-31", "1900-01-01"]),
        (["1850-01-01 06:00"], ["1850-01-01 06:00:00"]),
        (["1900-01-01", "2024-02-29"], [pd.Timestamp("1900-01-01"), pd.Timestamp("2024-02-29")]),
    ],
)
def test_a_workbook_gets_dates_before_1900_as_text(tmp_path, dates, cells):
    write(tmp_path / "f.xlsx", pd.DataFrame({"date": pd.to_datetime(dates)}))
    column = openpyxl.load_workbook(tmp_path / "f.xlsx").active["A"]
    assert [cell.value for cell in column[1:]] == cells


def test_an_output_keeps_its_link_its_owner_and_its_permissions(tmp_path):
    link, private = tmp_path / "latest.csv", tmp_path / "private.csv"
    private.touch(0o600)
    owner = os.getuid() or 1234  # root can write another user's file
    os.chown(private, owner, -1)
    link.symlink_to(private.name)
    write(link)
    assert link.is_symlink() and private.read_text() == "item_id,mean\na,1.5\n"
    assert (stat.S_IMODE(private.stat().st_mode), private.stat().st_uid) == (0o600, owner)


def test_a_full_disk_names_the_file_and_leaves_the_old_one(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left on device: '.*sales\.csv'"):
        write(tmp_path / "sales.csv")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("failing", "error", "status", "first_line"),
    [
        ("gluonts_tfc.cli.forecasting.forecast_frame", KeyboardInterrupt, 130, "last month's"),
        ("gluonts_tfc.plots.plot_forecasts", RuntimeError("boom"), 1, "item_id,date"),
    ],
)
def test_a_late_failure_keeps_the_model_and_what_else_was_ready(
    run, monkeypatch, failing, error, status, first_line
):
    def fail(*_):
        raise error

    monkeypatch.setattr(failing, fail)
    Path("f.csv").write_text("last month's forecast")
    printed = run(f"forecast sales.csv -o f.csv --plot f.png --save m {QUICK}", status)
    assert len(printed.err.splitlines()) == 1
    assert TransferPredictor.load("m").prediction_length == 2
    assert Path("f.csv").read_text().startswith(first_line) and not Path("f.png").exists()
