"""What a column holds, judged by its name and a sample of its cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from gluonts_tfc.datasets.tables.cells import Table
from gluonts_tfc.datasets.tables.dates import grain_of, looks_like_date
from gluonts_tfc.datasets.tables.numbers import looks_like_number
from gluonts_tfc.datasets.tables.options import Names, listed
from gluonts_tfc.datasets.tables.words import plain

# In order of preference. Nixtla's and AutoGluon's names come first.
ID_NAMES = ("unique_id", "item_id", "series_id", "series", "id")
DATE_NAMES = ("ds", "timestamp", "datetime", "date", "datum", "fecha", "period", "time")
_ID_LIKE = r"series|(.*_)?(code|store|shop|item|sku|product|branch|site|region|dept)(_n\w*)?"


def ends_in_id(name: str) -> bool:
    return bool(re.search("(?i:(^|[ _])id)$|[a-z]I[Dd]$", name))


def is_id_like(name: str) -> bool:
    return ends_in_id(name) or bool(re.fullmatch(_ID_LIKE, plain(name)))


def mostly(table: Table, column: int, test: Callable[[str], bool]) -> bool:
    sample = table.sample(column)
    return 2 * sum(map(test, sample)) >= max(len(sample), 1)


def holds_dates(table: Table, column: int) -> bool:
    return mostly(table, column, looks_like_date)


def holds_text(table: Table, column: int) -> bool:
    """A few words among numbers are mistakes to report; more make a column of text."""

    def is_text(text: str) -> bool:
        is_mark = re.fullmatch(r"[\W_]+|[<>=#].*", text)  # such as "-", "<1" or "#DIV/0!"
        return not (looks_like_number(text) or is_mark) or bool(re.fullmatch(r"0\d+", text))  # 007

    return 5 * sum(map(is_text, table.sample(column))) > len(table.sample(column))


def holds_numbers(table: Table, column: int) -> bool:
    return bool(table.sample(column)) and not holds_text(table, column)


def grain(table: Table, column: int) -> str:
    """What most dates in a column name, such as "month"; "time" if they are none."""
    grains = Counter(filter(None, map(grain_of, table.sample(column))))
    if not holds_dates(table, column) or (grains["time"] and grains["day"]):
        return "time"
    return max(grains, key=grains.__getitem__)


def called(table: Table, columns: Iterable[int], names: Sequence[str]) -> list[int]:
    """Those of the columns that have one of the names, in the order of the names."""
    return [c for name in names for c in columns if plain(table.header[c]) == plain(name)]


def required(table: Table, names: Names) -> list[int]:
    """The columns that the user named."""
    everything, columns = range(len(table.header)), []
    for name in listed(names):
        exact = [column for column in everything if table.label(column) == name]
        if not (found := exact or called(table, everything, [name])[:1]):
            raise ValueError(
                f"{table.name} has no column {name!r}. Its columns are {table.names(everything)}."
            )
        columns += found
    return columns
