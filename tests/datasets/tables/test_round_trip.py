"""Random series, written in any style, come back as they were or are refused."""

import warnings

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonts_tfc.datasets import load_dataset

DAYS = ["%F", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"]
# A bar parts the columns of a date. Each part of a header is named in English, German or Malay.
SPELLINGS = {
    "Y": ["%Y", "%F", "%d/%m/%Y"],
    "Q": ["%Y-Q%q", "Q%q %Y", "%Y|Q%q", "%Y|%q", "%Y-%m", *DAYS],
    "M": ["%Y-%m", "%b %Y", "%b-%y", "%Y%m", "%m/%Y", "%YM%m", "%Y|%m", "%Y|%b", *DAYS],
    "W": DAYS,
    "D": ["%Y|%m|%d", "%Y|%j", *DAYS],
    "h": ["%F %R", "%FT%TZ", "%m/%d/%Y %I:%M %p", "%F|%H", "%d.%m.%Y|%R", "%Y|%m|%d|%H"],
}
NAMES = {
    "%Y": ("year", "Jahr", "tahun"),
    "%m": ("month", "Monat", "bulan"),
    "%b": ("month", "Monat", "bulan"),
    "%q": ("quarter", "Quartal", "suku"),
    "%d": ("day", "Tag", "hari"),
    "%j": ("day", "Tag", "hari"),
    "%H": ("hour", "Stunde", "jam"),
}
NUMBERS = [(",", "", "."), (",", ",", "."), (";", "", ","), (";", ".", ","), (";", " ", ",")]
NUMBERS += [("\t", "", "."), ("\t", ",", "."), ("\t", ".", ","), (";", "'", ".")]


def write(table, layout, spelling, language, numbers, decimals, gap):
    """`table` has a column for each series, and periods as its index."""
    delimiter, group, point = numbers

    def spell(value):
        text = f"{value:,.{decimals}f}".translate({ord(","): group, ord("."): point})
        return gap if np.isnan(value) else text

    parts = {}
    for part in spelling.split("|"):
        name = NAMES.get(part.lstrip("Q"), ["time" if parts else "date"] * 3)[language]
        dates = table.index.to_timestamp()
        parts[name] = [date.strftime(part.replace("%q", str(date.quarter))) for date in dates]
    cells = table.map(spell).set_index([*parts.values()])
    cells = cells.rename_axis(index=list(parts), columns="name")
    if layout != "wide":
        cells = cells.stack().to_frame("amount")
    if layout in ("across", "grid"):  # the first part of the date goes to the header, or the last
        level = 0 if layout == "across" else len(parts) - 1
        order = cells.index.unique(level)
        cells = cells["amount"].unstack(level, fill_value="")[order].rename_axis(columns=None)
        cells = cells.loc[pd.unique(cells.index)]
    return cells.to_csv(sep=delimiter)


def check(path, rng):
    """Whether a random table was read. If it was, it must have given the series written."""

    def pick(options):
        return options[rng.integers(len(options))]

    freq, decimals = pick([*SPELLINGS]), pick([0, 1, 2, 3])
    start = pd.Timestamp("1985") + pd.Timedelta(hours=int(rng.integers(300_000)))
    periods = pd.period_range(start, periods=rng.integers(5, 12 if freq == "Y" else 60), freq=freq)
    ids = pick([["north"], ["north", "south"], ["101", "205", "007"], ["A 1", "B 2", "C 4"]])
    size = pick([3, 30, 900, 2e6])
    values = rng.normal(size, size / pick([1, 5]), (len(periods), len(ids))).round(decimals)
    values[1:-1][rng.random(values[1:-1].shape) < pick([0, 0.1])] = np.nan
    style = pick(["long", "wide", "across", "grid"]), pick(SPELLINGS[freq]), pick([0, 1, 2])
    style += pick(NUMBERS), decimals, pick(["", "NA", "..", ":"])
    text = pick(["", "Sales, by name\n\n"]) + write(pd.DataFrame(values, periods, ids), *style)
    path.write_text(text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            data = load_dataset(path)
    except ValueError as error:
        assert str(path) in str(error), text
        return False
    found = {entry["item_id"]: entry for entry in data.train}
    assert sorted(found) == sorted(ids), text
    for name, expected in zip(ids, values.T, strict=True):
        assert found[name]["start"].asfreq(freq, "end") == periods[0], text
        np.testing.assert_array_equal(found[name]["target"], expected, text)
    return True


@settings(max_examples=6)
@given(seed=st.integers(0, 2**32))
def test_a_table_gives_its_series_or_an_error(tmp_path_factory, seed):
    path, rng = tmp_path_factory.mktemp("tables") / "table.csv", np.random.default_rng(seed)
    assert sum(check(path, rng) for _ in range(12)) >= 4  # refusing everything would pass too
