from pathlib import Path

import pandas as pd
import pytest

from gluonts_tfc.cli.arguments import create_parser
from gluonts_tfc.cli.inputs import read_data, read_other


def parse(command):
    return create_parser().parse_args(command.split())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("may.csv").write_text("shop,day,n\nA,2024-05-30,1\nA,2024-05-30,2\nA,2024-05-31,-\n")
    Path("june.csv").write_text("shop,day,n\nA,2024-06-02,<1\n")


def test_several_files_are_one_history_and_the_reading_is_printed(capsys):
    data = read_data(
        parse("forecast may.csv june.csv --aggregate sum --freq D --mark - 0 --mark <1 .5")
    )
    assert data.train[0]["target"].tolist() == [3, 0, 0, 0.5]
    assert capsys.readouterr().err == (
        "Read 1 series of frequency D from may.csv and june.csv: id 'shop'; date 'day'; "
        "value 'n'; from 2024-05-30 to 2024-06-02\n"
    )


def test_a_source_need_not_have_the_columns_of_the_target():
    Path("other.csv").write_text("date,a,b\n2021,1,2\n2022,3,5\n")
    args = parse("forecast may.csv --source other.csv --value-column n --known price --freq D")
    assert [entry["target"].tolist() for entry in read_other(args, "source").train] == [
        [1, 3],
        [2, 5],
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("forecast may.csv june.csv -o june.csv", "would change the input june.csv"),
        ("forecast may.csv --mark - none", "a number or 'gap'"),
    ],
)
def test_mistakes(run, command, message):
    assert message in run(command, status=1).err


def test_closed_days_get_no_rows_in_a_backtest(run):
    days = pd.date_range("2024-01-01", "2024-03-02", name="date")
    days = days[days.weekday < 6]
    pd.DataFrame({"n": days.day}, days).to_csv("shop.csv")
    run("backtest shop.csv --horizon 10 --max-steps 1 -o out.csv")
    table = pd.read_csv("out.csv", parse_dates=["date"])
    assert table["date"].tolist() == days[-9:].tolist()
    assert table["actual"].tolist() == days.day[-9:].tolist()
