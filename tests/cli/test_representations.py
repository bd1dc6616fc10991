import io
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from gluonts_tfc import TFCEncoder
from gluonts_tfc.datasets import load_dataset, load_recordings
from gluonts_tfc.datasets.recordings import holds_recordings

LABELS = np.array(["Slow", "=Fast"] * 4)


def waves(seed):
    phases = np.random.default_rng(seed).uniform(0, 6, size=(8, 1))
    return np.sin(np.arange(48) * np.where(LABELS == "Slow", 0.2, 1.3)[:, None] + phases).round(3)


@pytest.fixture(autouse=True)
def recordings(tmp_path):
    np.savez(tmp_path / "known.npz", X=waves(0), y=LABELS)
    np.savez(tmp_path / "new.npz", X=waves(1)[::-1, None])
    np.savez(
        tmp_path / "both.npz", X_train=waves(0), y_train=LABELS, X_test=waves(1), y_test=LABELS
    )
    pd.DataFrame(waves(0), LABELS).to_csv(tmp_path / "known.tsv", sep="\t", header=False)
    rows = (f"{','.join(map(str, row))}:{y}\n" for row, y in zip(waves(0), LABELS, strict=True))
    header = "@problemName waves\n@equalLength true\n@classLabel true Slow =Fast\n@data\n"
    (tmp_path / "known.ts").write_text(header + "".join(rows))


@pytest.mark.parametrize("name", ["known.npz", "both.npz", "known.ts", "known.tsv"])
def test_every_format_gives_the_same_recordings(tmp_path, name):
    assert holds_recordings(tmp_path / name)
    series, labels = load_recordings(tmp_path / name)
    np.testing.assert_allclose(np.squeeze(series), waves(0))
    assert labels.tolist() == LABELS.tolist()


def test_tsv_files_lose_their_padding_and_tables_are_told_apart(tmp_path):
    (tmp_path / "a.tsv").write_text("01\t1.5\tNaN\t3\n02\t4\tNaN\tNaN\n")
    series, labels = load_recordings(tmp_path / "a.tsv")
    assert [len(each) for each in series] == [3, 1] and labels.tolist() == ["01", "02"]
    for header in ["date\tsales", "store\t2023\t2024", "date\t101\t102"]:
        (tmp_path / "a.tsv").write_text(f"{header}\n2024\t1\t2\n")
        assert not holds_recordings(tmp_path / "a.tsv")


def test_classify_labels_new_recordings_and_its_model_repeats_that(run):
    run("classify known.tsv new.npz -o labels.csv --plot map.svg --save model --pretrain-steps 2")
    table = pd.read_csv("labels.csv")
    assert list(table) == [
        *("item_id", "label", "p_=Fast", "p_Slow"),
        *("confidence", "anomaly_score", "unusual", "left_out"),
    ]
    assert table["label"].tolist() == ["'=Fast", "Slow"] * 4
    assert ">Slow<" in Path("map.svg").read_text()
    assert run("classify new.npz --model model").out == Path("labels.csv").read_text()


def test_a_pretrained_encoder_serves_embed_and_classify(run):
    run("pretrain new.npz --output encoder --pretrain-steps 2")
    printed = run("embed known.npz --model encoder --plot map.png")
    vectors = pd.read_csv(io.StringIO(printed.out), index_col="item_id")
    np.testing.assert_allclose(vectors, TFCEncoder.load("encoder").transform(waves(0)), atol=1e-5)
    assert "100.0% of 8 predictions match" in run("classify both.npz --model encoder").err


def test_embed_takes_a_table(run):
    dates = pd.date_range("2020-01-01", periods=48, freq="MS", name="month")
    pd.DataFrame(waves(0)[:2].T, dates, ["007", "NA"]).to_csv("sales.tsv", sep="\t")
    run("embed sales.tsv -o vectors.parquet --save encoder --pretrain-steps 2")
    vectors = pd.read_parquet("vectors.parquet").set_index("item_id")
    expected = TFCEncoder.load("encoder").transform(load_dataset("sales.tsv").train)
    assert vectors.index.tolist() == ["007", "NA"]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_embed_takes_every_part_of_a_file(run):
    vectors = pd.read_csv(io.StringIO(run("embed both.npz --parts level").out), index_col=0)
    assert vectors.shape == (16, 10) and vectors.index[[0, 8]].tolist() == ["train/0", "test/0"]


def sound(label, rate, seed):
    rng = np.random.default_rng(seed)
    time = np.arange(rate // 10) / rate
    tone = np.sin(2 * np.pi * {"low": 60, "high": 170}[label] * time + rng.uniform(0, 7))
    return (tone / 2 + rng.normal(0, 0.001 * rate**0.5, len(time))).astype("float32")


@pytest.fixture
def lab(tmp_path):
    for seed, (label, subject, take) in enumerate(product(["low", "high"], "abc", "12")):
        (tmp_path / "lab" / label / subject).mkdir(parents=True, exist_ok=True)
        path = tmp_path / "lab" / label / subject / f"{take}.wav"
        wavfile.write(path, 1_000, sound(label, 1_000, seed))


def test_a_long_sound_at_another_rate_is_labelled_over_time_and_explained(run, lab):
    labels = ["low", "high", "high", "low"]
    wavfile.write("night.wav", 4_000, np.hstack([sound(each, 4_000, 99) for each in labels]))
    run("classify lab night.wav -o labels.csv --nearest 1 --plot time.svg --save model")
    table = pd.read_csv("labels.csv")
    assert table["label"].tolist() == table["nearest_1_label"].tolist() == labels
    assert table["start"].tolist() == [0, 0.1, 0.2, 0.3] and not table["unusual"].any()
    assert table["nearest_1"][0].startswith("low/") and "night.wav" in Path("time.svg").read_text()
    run("classify lab/high/a/1.wav --model model --explain 1.wav --plot why.svg")
    assert "What speaks for high" in Path("why.svg").read_text()


def test_blank_labels_are_filled_in(run):
    pd.DataFrame(waves(0)).assign(id=list("abcdefgh"), label=[*LABELS[:6], "", ""]).to_csv(
        "some.csv", index=False
    )
    table = pd.read_csv(io.StringIO(run("classify some.csv --max-steps 1").out))
    assert table[["item_id", "label"]].to_numpy().tolist() == [["g", "Slow"], ["h", "'=Fast"]]


def test_cross_validation_holds_out_subjects_and_counts_a_wrong_label(run, lab):
    Path("lab/high/c/2.wav").rename("lab/low/c/3.wav")
    printed = run("cross-validate lab -o held.csv --plot confusion.png").out
    assert re.search(r"high +5 +0\nlow +1 +6", printed)
    table = pd.read_csv("held.csv")
    assert table.groupby("subject")["fold"].nunique().max() == 1 and table["fold"].nunique() == 3


def test_detect_flags_other_units(run):
    np.save("odd.npy", waves(1)[:3] * [[1], [1_000], [1]])
    table = pd.read_csv(io.StringIO(run("detect known.npz odd.npy").out))
    assert table["unusual"].tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("classify new.npz known.npz", "has no labels"),
        ("classify known.npz", "Name the file to label"),
        ("classify known.npz wide.npz", "1 channels, but the others have 2"),
        ("classify known.npz other.npz", "['signals'], and none named X or X_test"),
        ("classify known.npz objects.npz", "Object arrays cannot be loaded"),
        ("classify known.npz cut.npz", "cut.npz cannot be read"),
        ("classify known.npz new.npz -o known.tsv --source known.tsv", "would change the input"),
        ("classify known.npz new.npz --window 2s", "needs a sampling rate"),
        ("classify known.npz new.npz --explain 9 --plot why.png", "needs an item_id, such as 0"),
        ("classify new.npz new.npz --labels known.tsv -o known.tsv", "would change the input"),
        ("cross-validate known.npz --subject-column who", "no subjects in a column 'who'"),
        ("embed known.npz --parts best", "--parts must be among level"),
        ("pretrain known.npz -o encoder --horizon 3", "does not apply"),
        ("forecast known.npz --horizon 3", "classify"),
    ],
)
def test_mistakes_get_one_line(run, command, message):
    np.savez("wide.npz", X=np.ones((3, 2, 48)))
    np.savez("other.npz", signals=waves(0))
    np.savez("objects.npz", X=waves(0).astype(object))
    Path("cut.npz").write_bytes(Path("new.npz").read_bytes()[:200])
    (line,) = run(
        f"{command} -q" if "forecast" not in command else command, status=1
    ).err.splitlines()
    assert message in line
