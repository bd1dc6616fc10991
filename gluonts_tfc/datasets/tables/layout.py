"""Which columns of a table hold the ids, the dates and the values.

A choice is made only where one reading is possible. Otherwise the error names the argument.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gluonts_tfc.datasets.tables.cells import HEADER, Table, as_text, warn
from gluonts_tfc.datasets.tables.dates import GRAINS, grain_of, looks_like_date
from gluonts_tfc.datasets.tables.header import DATE_NAMES, drop_labelled_rows
from gluonts_tfc.datasets.tables.numbers import is_number, looks_like_number
from gluonts_tfc.datasets.tables.options import Names, TableOptions, listed
from gluonts_tfc.datasets.tables.parts import DIVISIONS, Part, find_part, kind_of
from gluonts_tfc.datasets.tables.words import plain, unit_named

# In order of preference. Nixtla's and AutoGluon's names come first.
_ID_NAMES = ("unique_id", "item_id", "series_id", "series", "id")
_ID_LIKE = re.compile(
    r"(.*_)?(id|code|store|shop|item|sku|product|branch|site|region|dept)(_n\w*)?"
)
_STEP_NAMES = ("step", "t", "index", "time_idx", "time_index")
# Only a peer's whole header settles which column is forecast: "target" alone may be a sales goal.
_PEERS = {"y": {"ds"}, "target": {"item_id", "timestamp"}}
_CALENDAR = ("day", "week", "month", "quarter", "year")
_MOST_PARTS = 400  # distinct values in a part of a date, such as the day of the year


class NoDatesError(ValueError):
    """The table is no time series, so another sheet may be meant."""


@dataclass(frozen=True)
class Layout:
    """Positions of columns. The date, or one part of it, may be the `HEADER` above each value."""

    table: Table
    ids: list[int]
    date: int
    parts: list[Part]  # each divides the one before, and the first the date
    values: list[int]
    covariates: dict[str, int] = field(default_factory=dict)

    @property
    def dates(self) -> list[int]:
        return [self.date, *(part.column for part in self.parts)]

    def __str__(self) -> str:
        roles = {"id": self.ids, "date": self.dates, "value": self.values}
        return "; ".join(f"{role} {self.table.names(c)}" for role, c in roles.items() if c)


def find_layout(table: Table, options: TableOptions, is_future: bool = False) -> Layout:
    """A table of future covariates needs no values."""
    covariates = {name: _named(table, name)[0] for name in options.covariates}
    ids, values = _named(table, options.id_column), _named(table, options.value_column)
    dates = _named(table, options.date_column, header_counts=True)
    for name, column in covariates.items():
        if column in values + dates or (column in ids and name not in listed(options.static)):
            raise ValueError(f"{table.name}: {name!r} has another role, so it is no covariate.")
    taken = {*ids, *values, *dates, *covariates.values()}
    free = [column for column in range(len(table.header)) if column not in taken]

    across = [column for column in free if looks_like_date(table.header[column])]
    dates.sort(key=lambda column: not _holds_dates(table, column, across))
    date = dates[0] if dates else _find_date(table, free, across, options)
    if date == HEADER:
        if len(across) < 2:
            raise _no_dates(table)
        # Every column from the first date to the last, so that a mistyped date is reported.
        between = range(across[0], across[-1] + 1)
        values = [c for c in between if table.header[c] and not _is_summary(table.header[c])]
    elif looks_like_date(table.header[date]):
        raise _no_dates(table)
    else:
        table = drop_labelled_rows(table, date, options)
    free = [column for column in free if column != date and column not in values]
    layout = _find_parts(Layout(table, ids, date, [], values, covariates), dates[1:], free, options)
    for part in layout.parts:
        if part.column != HEADER:
            layout = replace(layout, table=drop_labelled_rows(layout.table, part.column, options))
    if is_future:
        return layout

    table, taken = layout.table, {*layout.dates, *layout.values}
    free = [column for column in free if column not in taken and not _is_redundant(table, column)]
    if HEADER in layout.dates:
        layout = _find_ids_of_rows(layout, free, options)
    else:
        layout = _find_ids_and_values(layout, free, options)
    taken = {*layout.ids, *layout.values}
    if unused := [column for column in free if column not in taken and table.sample(column)]:
        warn(
            table.name,
            f"these columns are not used: {table.names(unused)}. To use one, pass it as known, "
            "past or static (--known, --past, --static).",
        )
    return layout


def _find_date(table: Table, free: list[int], across: list[int], options: TableOptions) -> int:
    free = sorted({*free} - {*across})
    named = _all_named(table, free, DATE_NAMES)
    calendar = [column for column in free if unit_named(table.header[column]) in _CALENDAR]
    dated = [c for c in dict.fromkeys(named + calendar + free[:20]) if _holds_dates(table, c)]
    if named and named[0] in dated:
        return named[0]
    # Values can pass for years, so bare numbers need a name. One date on all rows dates no row.
    likely = [
        column
        for column in dated
        if column in named + calendar
        or (not _mostly(table, column, is_number) and table.groups([column]) > 1)
    ]
    finest = max((GRAINS.index(_grain(table, column)) for column in likely), default=0)
    likely = [column for column in likely if min(finest, 5) <= GRAINS.index(_grain(table, column))]
    likely = [column for column in likely if column in named + calendar][:1] or likely
    if len(across) > 2 and not {*likely} & {*named, *calendar}:
        return HEADER
    if len(likely) > 1:
        raise ValueError(
            f"{table.name}: the dates may be in {table.names(likely)}. Choose with date_column "
            "(--date-column)."
        )
    counted = _all_named(table, free, _STEP_NAMES)
    counted += [0] if options.freq and 0 in free and not table.header[0] else []
    bare = [column for column in dated if _mostly(table, column, is_number)]
    return [*likely, *([] if len(across) > 1 else named + calendar + bare[:1] + counted), HEADER][0]


def _find_parts(layout: Layout, given: list[int], free: list[int], options: TableOptions) -> Layout:
    """Add the parts that divide the date further, from the coarsest on."""
    table = layout.table
    grain = _grain(table, layout.date, layout.values)
    while grain in DIVISIONS:
        candidates = [column for column in given or free if column not in layout.dates]
        found = {
            column: _part_in(table, column, grain) for column in candidates if column != HEADER
        }
        across: list[int] = []
        if HEADER not in layout.dates and not layout.values:
            kinds = {column: kind_of(table.header[column]) for column in free}
            kind, count = max(Counter(kinds.values()).items(), key=lambda x: x[1], default=("", 0))
            across = [column for column in free if kinds[column] == kind]
            if count > 1 + (kind != "h") and kind is not None:
                found[HEADER] = find_part(HEADER, "", [table.header[c] for c in across], grain)
        parts = [part for part in found.values() if part and _divides(layout, part, given, free)]
        certain = [part for part in parts if part.is_certain or part.column in given]
        if not certain:
            for part in parts:
                _ask_about(layout, part, options)
            break
        # Beside the year and the month, a week is finer, unless the day is there too.
        has_day = any(unit_named(table.header[c]) == "day" for c in candidates if c != HEADER)
        best = max(
            certain,
            key=lambda part: (
                part.unit == "month" and has_day,
                len(across) if part.column == HEADER else table.groups([part.column]),
            ),
        )
        layout = replace(layout, parts=[*layout.parts, best])
        if best.column == HEADER:
            layout = replace(layout, values=across)
            free = [column for column in free if column not in across]
        grain = {"day of year": "day", "weekday": "day"}.get(best.unit, best.unit)
    if left := [column for column in given if column not in layout.dates]:
        raise ValueError(
            f"{table.name}: {table.names(left)} does not divide the dates in "
            f"{table.names(layout.dates)}. Name other columns as date_column (--date-column), or "
            "join them into one."
        )
    return layout


def _part_in(table: Table, column: int, grain: str) -> Part | None:
    sample = table.sample(column)
    if not sample or (grain != "year" and kind_of(sample[len(sample) // 2]) is None):
        return None
    is_clock = _mostly(table, column, lambda text: kind_of(text) == "<clock>")
    if not is_clock and table.groups([column]) > _MOST_PARTS:
        return None
    texts = sample if is_clock else [*filter(None, map(as_text, table.distinct(column)[1]))]
    return find_part(column, table.header[column], texts, grain)


def _divides(layout: Layout, part: Part, given: list[int], free: list[int]) -> bool:
    """Whether the part tells rows apart, and is not a value that happens to fit its range."""
    table = layout.table
    if part.column in (HEADER, *given):
        return True
    others = [column for column in free if column not in (part.column, *layout.dates)]
    if not layout.values and not any(_may_hold_values(table, column) for column in others):
        return part.unit == "clock"
    dates = [column for column in layout.dates if column != HEADER]
    if table.groups([*dates, part.column]) == table.groups(dates):
        return part.is_certain and part.unit in ("clock", "month", "quarter", "day")
    # A true part recurs, and does not come with each date's rows by chance as a small count does.
    return part.is_certain or 2 * table.groups([part.column]) <= len(table.rows) or not dates


def _ask_about(layout: Layout, part: Part, options: TableOptions) -> None:
    """Refuse a column that may as well be part of the date as name the series."""
    table, dates = layout.table, layout.table.names(layout.dates)
    if part.column == HEADER:
        if options.date_column is None:
            raise ValueError(
                f"{table.name}: each column may be a series, or the {part.unit} of the date. Pass "
                f"date_column (--date-column): {dates} for series, or both that and 'header'."
            )
    elif options.id_column is None and not options.aggregate:
        name = table.header[part.column]
        labels = [c for c in table.rows if c != part.column and _is_id_like(table, c)]
        keys = [column for column in [*labels, *layout.dates] if column != HEADER]
        if not _is_id_like(table, part.column) and table.groups(keys) < len(table.rows):
            raise ValueError(
                f"{table.name}: column {name!r} may be the {part.unit} of the date, or name the "
                f"series. Pass both {dates} and {name!r} as date_column (--date-column), or "
                f"{name!r} as id_column (--id-column)."
            )


def _find_ids_of_rows(layout: Layout, free: list[int], options: TableOptions) -> Layout:
    """With dates across, the labels of a row name its series."""
    table = layout.table
    if options.known or options.past:
        raise ValueError(
            f"{table.name} has its dates across, so no column can change with them. For known or "
            "past covariates, save it with a row for each date."
        )
    before = [column for column in free if column < layout.values[0] and table.sample(column)]
    after = [column for column in free if column not in before and _holds_text(table, column)]
    labels = before or [*layout.covariates.values()] or after
    if layout.parts:  # a grid is one series, unless a label tells its rows apart
        labels = [column for column in before if table.groups([column]) < len(table.rows)]
    elif not labels:  # the index of a frame, which has no name
        labels = [column for column in range(layout.values[0]) if table.sample(column)]
    ids = layout.ids or _all_named(table, before + after, _ID_NAMES)[:1] or labels
    if not ids and not layout.parts and len(table.rows) > 1:
        raise _no_dates(table)
    return replace(layout, ids=ids)


def _find_ids_and_values(layout: Layout, free: list[int], options: TableOptions) -> Layout:
    table, ids = layout.table, layout.ids
    names = set(map(plain, table.header))
    peers = [name for name, others in _PEERS.items() if others <= names]
    values = layout.values or _all_named(table, free, peers)[:1]
    free = [column for column in free if column not in values]
    if options.id_column is None:
        static = [layout.covariates[n] for n in listed(options.static) if n in layout.covariates]
        ids = _find_ids(replace(layout, values=values), free, options.aggregate is not None)
        for column in static:
            keys = ids if options.aggregate else [*ids, *layout.dates]
            if not ids or table.groups([*keys, column]) > table.groups(keys):
                ids = [*ids, column]
    free = [column for column in free if column not in ids]
    if not values:
        # Text that changes within a series, and has digits, may be values that are hard to read.
        values = [
            column
            for column in free
            if _may_hold_values(table, column)
            or not (ids or table.sample(column))
            or (_has_digits(table, column) and table.groups([*ids, column]) > table.groups(ids))
        ]
        rows_repeat = options.aggregate and table.groups(layout.dates) < len(table.rows)
        if len(values) > 1 and (ids or rows_repeat):
            raise ValueError(
                f"{table.name}: the values may be in {table.names(values)}. Choose with "
                "value_column (--value-column), or pass the others as known, past or static."
            )
    if not (values or free):
        raise ValueError(f"{table.name} has no column of values. Add one, with a name above it.")
    return replace(layout, ids=ids, values=values or free)


def _find_ids(layout: Layout, free: list[int], are_transactions: bool) -> list[int]:
    """The id column of a long table, or none for a wide one."""
    table, rows = layout.table, len(layout.table.rows)
    if are_transactions:  # an order's number names no series
        free = [column for column in free if 2 * table.groups([column]) <= max(rows, 4)]
    if named := _all_named(table, free, _ID_NAMES)[:1]:
        return named
    if len(free) + bool(layout.values) + are_transactions < 2:
        return []
    text = [column for column in free if not _may_hold_values(table, column)]
    labels = [column for column in text if table.rows[column].notna().mean() > 0.9]
    numbered = [c for c in free if c not in text and _is_id_like(table, c)]
    constant = [column for column in labels if table.groups([column]) == 1]
    repeats = 1 - table.groups(layout.dates) / rows
    if repeats < 0.1 and not are_transactions:
        # A row for each date: a wide table, or a long one whose series do not overlap.
        varying = [column for column in text if column not in constant and table.sample(column)]
        if ids := [c for c in labels + numbered if _is_id_like(table, c) and _is_run(table, c)]:
            return ids[:1]
        if varying and not layout.values:
            cells = table.rows[varying[0]].map(as_text).tolist()
            row = next(row for row, cell in enumerate(cells) if _is_text(cell))
            raise table.refusal(
                row,
                varying[0],
                f"{cells[row]!r} is text. Put a number there, say what it means with marks "
                "(--mark), or pass id_column (--id-column) or value_column (--value-column).",
            )
        constant += [c for c in free if c < layout.date and table.groups([c]) == 1 and rows > 2]
        is_single = layout.values or len({*free} - {*text, *constant}) == 1
        return constant[:1] if is_single else []
    labels = [column for column in labels if column not in constant]
    labels += [c for c in numbered if table.groups([*labels, c]) > table.groups(labels)]
    if len(labels) > 1:
        raise ValueError(
            f"{table.name}: the series may be named by {table.names(labels)}. Choose one or "
            "several with id_column (--id-column)."
        )
    if labels or are_transactions:
        return labels
    # Ids may be numbers, if they recur and tell apart the rows of a date.
    first = [column for column in free if column not in constant][:1]
    recurs = 2 * table.groups(first) <= rows and len(free) + bool(layout.values) > len(constant) + 1
    tells_apart = 1 - table.groups(first + layout.dates) / rows < repeats / 4
    return first if recurs and tells_apart else constant[:1]


def _no_dates(table: Table) -> ValueError:
    return NoDatesError(
        f"{table.name}: found no dates under {table.names(range(len(table.header)))}. The "
        "table needs a header row, and dates in it or in a column (date_column, --date-column)."
    )


def _is_redundant(table: Table, column: int) -> bool:
    """An unnamed column is an index or holds flags; a calendar one restates the date."""
    name = table.header[column]
    if not name and any(table.header[:column]) and any(map(is_number, table.sample(column))):
        raise table.refusal(HEADER, column, "there are numbers below, but no name. Add one.")
    unit = unit_named(name)
    if unit == "day":  # numbers under "day" may be a series, beside "night"
        return _holds_text(table, column)
    return not name or (unit in _CALENDAR and not any("." in text for text in table.sample(column)))


def _grain(table: Table, column: int, across: Sequence[int] = ()) -> str:
    """What most dates in a column name, such as "month"; "time" if they are none."""
    texts = [table.header[each] for each in across] if column == HEADER else table.sample(column)
    grains = Counter(filter(None, map(grain_of, texts)))
    if 2 * grains.total() < len(texts) or not texts or (grains["time"] and grains["day"]):
        return "time"
    return max(grains, key=grains.__getitem__)


def _holds_dates(table: Table, column: int, across: Sequence[int] = ()) -> bool:
    return len(across) > 1 if column == HEADER else _mostly(table, column, looks_like_date)


def _is_summary(name: str) -> bool:
    return plain(name).startswith(("total", "sum", "average"))


def _is_id_like(table: Table, column: int) -> bool:
    name = plain(table.header[column])
    return name in _ID_NAMES or bool(_ID_LIKE.fullmatch(name))


def _is_run(table: Table, column: int) -> bool:
    """Whether a column can name series that share no date; numbers only if there is one."""
    count = table.groups([column])
    return count == 1 or (_holds_text(table, column) and 2 * count <= len(table.rows))


def _is_text(text: str) -> bool:
    is_mark = re.fullmatch(r"[\W_]+|[<>=#].*", text)  # such as "-", "<1" or "#DIV/0!"
    return not (looks_like_number(text) or is_mark) or bool(re.fullmatch(r"0\d+", text))  # 007


def _holds_text(table: Table, column: int) -> bool:
    """A few words among numbers are mistakes to report; more make a column of text."""
    sample = table.sample(column)
    return 5 * sum(map(_is_text, sample)) > len(sample)


def _may_hold_values(table: Table, column: int) -> bool:
    return bool(table.sample(column)) and not _holds_text(table, column)


def _has_digits(table: Table, column: int) -> bool:
    sample = table.sample(column)
    return any(re.search(r"\d", text) for text in sample) and not _holds_dates(table, column)


def _mostly(table: Table, column: int, test: Callable[[str], bool]) -> bool:
    sample = table.sample(column)
    return 2 * sum(map(test, sample)) >= max(len(sample), 1)


def _all_named(table: Table, columns: Sequence[int], names: Sequence[str]) -> list[int]:
    return [c for name in names for c in columns if plain(table.header[c]) == name]


def _named(table: Table, names: Names, header_counts: bool = False) -> list[int]:
    everything = range(len(table.header))
    columns = []
    for name in listed(names):
        exact = [column for column in everything if table.header[column] == name]
        found = exact or _all_named(table, everything, [plain(name)])[:1]
        if not found and not (header_counts and name == "header"):
            raise ValueError(
                f"{table.name} has no column {name!r}. Its columns are {table.names(everything)}."
            )
        columns += found or [HEADER]
    return columns
