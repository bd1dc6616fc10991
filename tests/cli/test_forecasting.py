import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gluonts_tfc import DATSINGEstimator
from gluonts_tfc.datasets import forecast_frame, load_dataset
from gluonts_tfc.predictor import TransferPredictor

IDS = ["007", "NA", "=1+1"]
QUICK = "--source others.csv --from-scratch --max-steps 2"


@pytest.fixture(autouse=True)
def tables(tmp_path):
    values = 50 + np.random.default_rng(0).normal(size=(24, 9)).cumsum(0)
    dates = pd.date_range(end="2024-12-31", periods=24, freq="QE", name="Date")
    pd.DataFrame(values[:, :3], dates, IDS).to_csv(tmp_path / "sales.csv", sep=";", decimal=",")
    pd.DataFrame(values[:, 3:], dates, list("abcdef")).to_csv(tmp_path / "others.csv")


def read(file):
    return pd.read_csv(file, dtype={"item_id": str}, keep_default_na=False)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_table_becomes_the_forecast_that_python_gives(run):
    printed = run(f"forecast sales.csv --horizon 2 -o f.csv --plot f.png {QUICK} --seed 3")
    table = read("f.csv")
    assert list(table) == ["item_id", "date", "mean", "0.1", "0.5", "0.9"]
    assert table["item_id"].tolist() == ["007", "007", "NA", "NA", "'=1+1", "'=1+1"]
    assert table["date"].tolist() == ["2025-03-31", "2025-06-30"] * 3
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    assert {str(path) for path in files()} == {"sales.csv", "others.csv", "f.csv", "f.png"}
    assert printed.out == "" and "Blend" in printed.err and "warning" not in printed.err

    data = load_dataset("sales.csv").train
    options = {"source": "others.csv", "seed": 3, "trainer_kwargs": {"max_steps": 2}}
    predictor = DATSINGEstimator("Q", 2, pretrained=None, **options).train(data)
    np.testing.assert_allclose(
        table.iloc[:, 2:], forecast_frame(predictor.predict(data)).iloc[:, 2:]
    )


def test_a_saved_model_repeats_its_forecast_in_every_format(run):
    printed = run(f"forecast sales.csv --horizon 2 --save model {QUICK} --quiet")
    assert printed.err == ""
    expected = read(io.StringIO(printed.out))
    assert run("forecast sales.csv --model model").out == printed.out

    run("forecast sales.csv --model model -o f.parquet --quantiles 0.5 0.333 --plot f.svg")
    table = pd.read_parquet("f.parquet")
    assert list(table)[2:] == ["mean", "0.333", "0.5"] and table["item_id"][::2].tolist() == IDS
    np.testing.assert_allclose(table["0.5"], expected["0.5"])
    assert ">=1+1<" in Path("f.svg").read_text()

    run("forecast sales.csv --model model -o f.xlsx --plot parts.pdf --picture parts --series NA")
    cells = openpyxl.load_workbook("f.xlsx").active["A"][1::2]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in IDS]
    assert "A backtest would flatter" in run("backtest sales.csv --model model", status=1).err


def test_pretrained_weights_serve_a_backtest_and_a_forecast(run):
    pd.read_csv("others.csv")[:18].to_csv("older.csv", index=False)
    run("pretrain older.csv --output base --from-scratch --max-steps 2 --exclude sales.csv")
    assert list(TransferPredictor.load("base").members) == ["zero_shot"]
    before = files()

    options = "--model base --source others.csv --horizon 3 --max-steps 2"
    printed = run(f"backtest sales.csv {options} --cutoffs 2 -o b.csv --plot b.png")
    lines = printed.out.splitlines()
    assert lines[0] == "sales.csv: 3 series scored, horizon 3, 2 cut-offs"
    assert [line[:14].strip() for line in lines[3:6]] == ["DATSING", "zero-shot", "seasonal naive"]
    assert lines[-1].startswith("Cut-off 2. Blend")
    actual = load_dataset("sales.csv").train[0]["target"][-6:]
    np.testing.assert_allclose(read("b.csv").query("item_id == '007'")["actual"], actual)

    run(f"forecast sales.csv {options} -o f.csv --plot n.svg --picture neighbours --series NA")
    assert len(read("f.csv")) == 9 and "NA and its" in Path("n.svg").read_text()
    assert before.items() <= files().items()


def test_either_estimator_can_be_backtested(run):
    printed = run(f"backtest sales.csv --horizon 2 --estimator tfc {QUICK}")
    name, mase, *_ = printed.out.splitlines()[3].split()
    assert name == "TFC" and float(mase) > 0


def test_business_days_give_no_warning(run):
    dates = pd.bdate_range(end="2024-05-31", periods=30, name="day")
    pd.DataFrame({"calls": np.arange(30) % 5 + 3}, dates).to_csv("calls.csv")
    printed = run(f"forecast calls.csv --horizon 1 --plot f.png {QUICK} -q")
    assert read(io.StringIO(printed.out))["date"].tolist() == ["2024-06-03"]
    assert printed.err == ""


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "COMMAND"),
        ("forecast sales.csv --horizon 0", 2, "--horizon: '0'"),
        ("forecast sales.csv --horizon 2 --quantiles 90", 2, "between 0 and 1"),
        ("forecast sales.csv --horizon 2 --encoding runes", 2, "not an encoding"),
        ("forecast sales.csv", 1, "--horizon 12"),
        ("forecast sales.csv --horizon 99999999", 1, "--horizon 99999999 is out of range"),
        ("forecast sale.csv --horizon 2", 1, "no file"),
        ("forecast sales.csv --horizon 2 --freq often", 1, "not a frequency"),
        ("forecast sales.csv --horizon 2 --value-column units", 1, "no column 'units'"),
        ("forecast sales.csv --horizon 2 --plot f.png --series 7", 1, "such as '007'"),
        ("forecast sales.csv --horizon 2 --picture parts", 1, "Add --plot"),
        ("forecast sales.csv --horizon 2 --model nowhere", 1, "not a model"),
        ("forecast sales.csv --horizon 2 -o ./sales.csv", 1, "would change the input"),
        ("forecast sales.csv --horizon 2 -o link.csv", 1, "would change the input"),
        ("forecast sales.csv --source others.csv -o others.csv", 1, "would change the input"),
        ("forecast sales.csv --model . -o f.csv", 1, "would change the input"),
        ("forecast Q-train.csv -o Q-test.csv", 1, "would change the input"),
        ("forecast sales.csv --save others.csv", 1, "is a file"),
        ("forecast sales.csv --save f.csv -o f.csv", 1, "Two outputs"),
        ("forecast sales.csv -o f.doc", 1, ".xlsx"),
        ("forecast sales.csv --plot missing/f.png", 1, "no folder missing"),
        ("backtest sales.csv --horizon 12 --cutoffs 2", 1, "fewer cut-offs"),
        ("backtest competition:m3_yearly --freq M", 1, "has frequency 'Y'"),
    ],
)
def test_mistakes_get_a_short_message_and_change_nothing(run, command, status, message):
    Path("link.csv").symlink_to("sales.csv")
    for name in ("Q-train.csv", "Q-test.csv"):
        Path(name).write_text("V1,V2\nQ1,1\n")
    before = files()
    printed = run(f"{command} -q" if command else "", status)
    assert message in printed.err and len(printed.err.splitlines()) <= 2
    assert printed.out == "" and files() == before


def test_help_needs_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gluonts_tfc", "forecast", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--horizon" in finished.stdout
    assert "torch" not in finished.stderr and "pandas" not in finished.stderr


def test_a_mistake_in_the_input_shows_before_the_slow_imports(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "gluonts_tfc", "forecast", "missing.csv"]
    finished = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert finished.returncode == 1 and "There is no file" in finished.stderr
    assert "torch" not in finished.stderr and "matplotlib" not in finished.stderr


def test_a_saved_model_refuses_the_new_rows_alone(run):
    run(f"forecast sales.csv --horizon 2 --save model {QUICK}")
    Path("new.csv").write_text("Date,NA\n2025-03-31,50\n")
    for flags in ("", "--horizon 3 --max-steps 1"):
        printed = run(f"forecast new.csv --model model {flags}", status=1)
        assert "pass the old rows together with the new" in printed.err
