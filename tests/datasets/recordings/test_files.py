import wave

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from gluonts_tfc.datasets import load_recordings
from gluonts_tfc.datasets.recordings import holds_recordings

X = np.random.default_rng(0).normal(size=(4, 3, 50)).round(3)
LABELS, IDS = ["walk", "sit", "walk", "sit"], ["007", "NA", "b", "a"]
STAMPS = 1_700_000_000_000 + 20 * np.arange(50)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def points(row, **columns):
    return pd.DataFrame({**columns, **dict(zip("xyz", X[row], strict=True))})


def long_table(time="timestamp", stamps=STAMPS):
    frames = [points(row, id=IDS[row], label=LABELS[row], **{time: stamps}) for row in range(4)]
    return pd.concat(frames, ignore_index=True)


def write_folder(tmp_path, names):
    for row, name in enumerate(names):
        (tmp_path / "lab" / name).parent.mkdir(parents=True, exist_ok=True)
        points(row, time_ms=20 * np.arange(50)).to_csv(tmp_path / "lab" / name, index=False)


def test_subfolders_give_labels_and_subjects(tmp_path):
    names = ["sit/ann/1.csv", "sit/bo/1.csv", "walk/ann/1.CSV", "what.csv"]
    write_folder(tmp_path, names)
    (tmp_path / "lab/sit/._1.csv").write_bytes(b"\0\5\x16\7\xff")
    (tmp_path / "lab/README.txt").write_text("Recorded in May.")
    read = load_recordings("lab")
    assert holds_recordings(tmp_path / "lab") and read.ids.tolist() == names
    assert read.labels.tolist() == ["sit", "sit", "walk", None]
    assert read.subjects.tolist() == ["ann", "bo", "ann", None]
    assert read.channels == ("x", "y", "z") and read.rates == pytest.approx(50)
    np.testing.assert_allclose(read.series, X)


@pytest.mark.parametrize(
    "table",
    [
        "file,label,subject\nc.csv,NA,1\na.csv,01,2\nb.csv,,3\n",
        "\ufeffName;Diagnosis\r\nc;NA\r\na;01\r\n",
        "c.csv,NA\na.csv,01\n",
        "clip,kind\n./c.csv, NA\na.csv,01 \n",
    ],
)
def test_a_table_labels_a_folder_by_name_not_by_order(tmp_path, table):
    write_folder(tmp_path, ["a.csv", "b.csv", "c.csv"])
    (tmp_path / "lab/labels.csv").write_text(table, "utf-8")
    assert load_recordings("lab").labels.tolist() == ["01", None, "NA"]


def test_a_label_for_no_file_is_refused(tmp_path):
    write_folder(tmp_path, ["a.csv", "b.csv"])
    (tmp_path / "key.csv").write_text("file,label\na.csv,1\nbb.csv,2\n")
    with pytest.raises(ValueError, match=r"such as 'bb\.csv', name no recording"):
        load_recordings("lab", labels="key.csv")


def test_channels_are_matched_by_name_across_files(tmp_path):
    (tmp_path / "lab").mkdir()
    points(0).to_csv("lab/a.csv", index=False)
    points(1)[["z", "x"]].to_csv("lab/b.csv", sep=";", decimal=",", index=False)
    np.testing.assert_allclose(load_recordings("lab").series[1], X[1] * [[1], [np.nan], [1]])


@pytest.mark.parametrize("table", [X[0].T, X[0], np.c_[np.arange(50) / 50, X[0].T]])
def test_a_file_without_a_header_has_time_along_its_longer_side(tmp_path, table):
    (tmp_path / "lab").mkdir()
    np.savetxt("lab/a.txt", table)
    np.testing.assert_allclose(load_recordings("lab").series, X[:1])


def test_wav_files_have_one_scale_at_any_depth(tmp_path):
    (tmp_path / "lab").mkdir()
    sound = np.sin(np.arange(200)[:, None] * [0.1, 0.3]) / 2
    wavfile.write("lab/8.wav", 8_000, np.round(128 + 128 * sound).astype("uint8"))
    wavfile.write("lab/16.wav", 16_000, np.round(2**15 * sound).astype("int16"))
    wavfile.write("lab/32.wav", 44_100, sound.astype("float32"))
    with wave.open("lab/24.wav", "wb") as file:
        file.setparams((2, 3, 48_000, 0, "NONE", ""))
        numbers = (2**23 * sound).astype(int).ravel().tolist()
        file.writeframes(b"".join(each.to_bytes(3, "little", signed=True) for each in numbers))
    read = load_recordings("lab")
    assert read.rates.tolist() == [16_000, 48_000, 44_100, 8_000]
    np.testing.assert_allclose(read.series, [sound.T] * 4, atol=0.005)


@pytest.mark.parametrize(
    ("time", "stamps"),
    [
        ("timestamp", STAMPS),
        ("time", STAMPS - STAMPS[0]),
        ("Time (s)", np.arange(50) / 50),
        ("t_us", 20_000 * np.arange(50)),
        ("time", STAMPS * 10**6),
        ("time", pd.to_datetime(STAMPS, unit="ms")),
    ],
)
def test_a_long_table_in_any_order_gives_its_recordings_and_rate(time, stamps):
    long_table(time, stamps).sample(frac=1, random_state=0).to_csv("long.csv", index=False)
    read = load_recordings("long.csv")
    read = read.take([read.ids.tolist().index(name) for name in IDS])
    assert read.labels.tolist() == LABELS and read.rates == pytest.approx(50)
    np.testing.assert_allclose(read.series, X)


@pytest.mark.parametrize("rate", [128, 400])
def test_rounded_stamps_and_lost_rows_keep_the_rate_and_the_course(rate):
    times = np.arange(2_000) / rate
    table = pd.DataFrame({"ms": np.round(1_000 * times), "volts": np.sin(6 * times)})
    table.drop([*range(100, 104), 700]).to_csv("one.csv", index=False)
    read = load_recordings("one.csv")
    assert read.rates == pytest.approx(rate, rel=1e-3) and read.ids.tolist() == ["one.csv"]
    (volts,) = read.series[0]
    np.testing.assert_allclose(volts, np.sin(6 * np.arange(len(volts)) / read.rates), atol=0.02)


@pytest.mark.parametrize("timed", [True, False])
def test_a_label_that_changes_cuts_a_recording(timed):
    table = long_table().drop(columns=["id", "timestamp"]).assign(user=7)
    (table.assign(time_ms=20 * table.index) if timed else table).to_csv("day.csv", index=False)
    read = load_recordings("day.csv", rate=50)
    assert read.labels.tolist() == LABELS and read.subjects.tolist() == ["7"] * 4
    assert read.starts == pytest.approx([0, 1, 2, 3])
    np.testing.assert_allclose(read.series, X)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_row_a_recording_keeps_ids_and_loses_padding(suffix):
    table = pd.DataFrame(X[:, 0]).add_prefix("t").assign(label=["walk", "", "walk", "sit"])
    table.iloc[0, 40:50] = np.nan
    table.insert(0, "id", IDS)
    writers = {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}
    writers[suffix](f"rows.{suffix}", index=False)
    read = load_recordings(f"rows.{suffix}")
    assert read.ids.tolist() == IDS and read.labels.tolist() == ["walk", None, "walk", "sit"]
    np.testing.assert_allclose(read.series[0], X[0, 0, :40])
    np.testing.assert_allclose(read.series[1:], X[1:, 0])


@pytest.mark.parametrize("at", [0, 50])
def test_without_a_header_the_labels_are_the_whole_numbers_at_an_end(at):
    np.savetxt("rows.csv", np.insert(X[:, 0], at, [1, 2, 1, 2], 1), "%g", ",")
    series, labels = load_recordings("rows.csv")
    assert labels.astype(str).tolist() == ["1", "2", "1", "2"]
    np.testing.assert_allclose(series, X[:, 0])


def test_columns_that_describe_a_recording_never_pass_for_its_values():
    long_table().assign(class_id=7, seconds_elapsed=0.5, index=1).to_csv("long.csv", index=False)
    assert load_recordings("long.csv").channels == ("x", "y", "z")
    wide = pd.DataFrame(X[:, 0]).assign(age=40, target=[1, 2, 1, 2])
    wide.set_axis(IDS).rename_axis("sample").to_csv("wide.csv")
    read = load_recordings("wide.csv")
    assert read.labels.tolist() == [1, 2, 1, 2] and read.ids.tolist() == IDS
    np.testing.assert_allclose(read.series, X[:, 0])


def test_rows_may_differ_in_length(tmp_path):
    rows = [["a", *X[0, 0, :9]], ["b", *X[1, 0, :20]], ["a", *X[2, 0]]]
    (tmp_path / "rows.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    series, labels = load_recordings("rows.csv")
    assert [len(each) for each in series] == [9, 20, 50] and labels.tolist() == ["a", "b", "a"]


@pytest.mark.parametrize("labels", ["y.npy", "y.csv", "bare.txt"])
def test_an_npy_file_takes_its_labels_in_order(labels):
    np.save("X.npy", X)
    np.save("y.npy", LABELS)
    pd.DataFrame({"label": LABELS}).to_csv("y.csv", index=False)
    np.savetxt("bare.txt", LABELS, "%s")
    series, read = load_recordings("X.npy", labels=labels)
    assert read.tolist() == LABELS and np.array_equal(series, X)


def test_an_npz_file_gives_all_parts_with_their_subjects_and_rate():
    np.savez("a.npz", X_train=X[:3], y_train=LABELS[:3], group_train=[5, 5, 6], X_test=X[3:], fs=9)
    read = load_recordings("a.npz", None)
    assert read.ids.tolist() == ["train/0", "train/1", "train/2", "test/0"]
    assert read.subjects.tolist() == [5, 5, 6, None] and read.rates.tolist() == [9] * 4


def test_a_ts_file_keeps_the_case_of_labels_and_loses_padding(tmp_path):
    header = "@problemName a\n@equalLength true\n@classLabel true A a\n@data\n"
    (tmp_path / "a.ts").write_text(header + "1,?,3,?: A\n1,2,3,4:a \n1,2,?,?:?\n")
    series, labels = load_recordings("a.ts")
    assert [each.shape[1] for each in series] == [3, 4, 2] and labels.tolist() == ["A", "a", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ms,x\n0,1\n10,ERR\n20,3\n", "column 'x' has 'ERR' in data row 2"),
        ("ms,x\n0,1\n,2\n20,3\n", "data row 2, which is no time"),
        ("ms,x\n0,1\n10,2\n0,3\n10,4\n", "repeats its time stamps"),
        ("ms,x\n0,1\n10,2\n20,3\n999999999999,4\n", "mostly pauses"),
        ("ms,x\n0,1,5\n10,2,5\n", "Length of header"),
        ("ms,x\n", "no rows"),
        ("", "a.csv cannot be read"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_recordings("a.csv")


def test_dated_tables_are_not_taken_for_recordings(tmp_path):
    for text in ["date,class,sales\n2024-01-01,a,1.5", "label,2023,2024\na,1,2", "t,y\n1,2.5"]:
        (tmp_path / "a.csv").write_text(text)
        assert not holds_recordings(tmp_path / "a.csv")
    long_table().to_csv("a.csv", index=False)
    assert holds_recordings(tmp_path / "a.csv")
