"""Which columns of a table hold the ids, the dates and the values.

A choice is made only where one reading is possible. Otherwise the error names the argument.
"""

from dataclasses import dataclass, replace

from gluonts_tfc.datasets.tables import columns, grids
from gluonts_tfc.datasets.tables.cells import Table, as_text, warn
from gluonts_tfc.datasets.tables.columns import (
    called,
    holds_dates,
    holds_numbers,
    is_id_like,
    required,
)
from gluonts_tfc.datasets.tables.dates import GRAINS, looks_like_date
from gluonts_tfc.datasets.tables.header import drop_labelled_rows
from gluonts_tfc.datasets.tables.numbers import is_number
from gluonts_tfc.datasets.tables.options import TableOptions, listed
from gluonts_tfc.datasets.tables.parts import DIVISIONS, Part, find_part, split
from gluonts_tfc.datasets.tables.words import plain, unit_named

_STEP_NAMES = ("step", "t", "index", "time_idx", "time_index")
# Only a peer's whole header settles which column is forecast: "target" alone may be a sales goal.
_PEERS = {"y": {"ds"}, "target": {"item_id", "timestamp"}}
_CALENDAR = ("day", "week", "month", "quarter", "year")
_MOST_PARTS = 400  # distinct values in a part of a date, such as the day of the year


class NoDatesError(ValueError):
    """The table is no time series, so another sheet may be meant."""


@dataclass(frozen=True)
class Layout:
    """Positions of columns."""

    table: Table
    ids: list[int]
    date: int
    parts: list[Part]  # each divides the one before, and the first the date
    values: list[int]
    covariates: dict[str, int]

    @property
    def dates(self) -> list[int]:
        return [self.date, *(part.column for part in self.parts)]

    @property
    def free(self) -> list[int]:
        """The columns that have no role yet."""
        taken = {*self.ids, *self.dates, *self.values, *self.covariates.values()}
        return [column for column in range(len(self.table.header)) if column not in taken]

    @property
    def grain(self) -> str:
        return self.parts[-1].unit if self.parts else columns.grain(self.table, self.date)

    def __str__(self) -> str:
        roles = {"id": self.ids, "date": self.dates, "value": self.values}
        return "; ".join(f"{role} {self.table.names(c)}" for role, c in roles.items() if c)


def find_layout(table: Table, options: TableOptions, is_future: bool = False) -> Layout:
    """A table of future covariates needs no values."""
    layout = _find_dates(table, options)
    if is_future:
        return layout
    table = layout.table
    for column in layout.free:
        is_unnamed = not table.header[column] and any(table.header[:column])
        if is_unnamed and any(map(is_number, table.sample(column))):
            raise table.refusal(None, column, "there are numbers below, but no name. Add one.")
    if not layout.values:
        peers = [name for name, others in _PEERS.items() if others <= {*map(plain, table.header)}]
        layout = replace(layout, values=called(table, layout.free, peers)[:1])
    if options.id_column is None:
        layout = replace(layout, ids=_find_ids(layout, options))
    if not layout.values:
        layout = replace(layout, values=_find_values(layout, options))
    if unused := [c for c in layout.free if table.sample(c) and not _is_redundant(table, c)]:
        remedy = "To use one, pass it as known, past or static (--known, --past, --static)."
        warn(table.name, f"these columns are not used: {table.names(unused)}. {remedy}")
    return layout


def _find_dates(table: Table, options: TableOptions) -> Layout:
    """The user's columns and the dates, in a table that has no dates left in its header."""
    covariates = {name: required(table, name)[0] for name in options.covariates}
    ids, values = required(table, options.id_column), required(table, options.value_column)
    names = listed(options.date_column)
    given = required(table, [name for name in names if name != grids.HEADER])
    for name, column in covariates.items():
        if column in values + given or (column in ids and name not in listed(options.static)):
            raise ValueError(f"{table.name}: {name!r} has another role, so it is no covariate.")
    if table.across is not None:
        values, given = [table.across + 1], given and [*given, table.across]
    given.sort(key=lambda column: not holds_dates(table, column))
    layout = Layout(table, ids, -1, [], values, covariates)

    across = [] if given and grids.HEADER not in names else grids.dates_across(table, layout.free)
    date = next(iter(given), None) if names else _date(layout, across, options)
    if date is None or looks_like_date(table.header[date]) or (names and across):
        if not across:
            raise NoDatesError(
                f"{table.name}: found no dates under {table.names(range(len(table.header)))}. The "
                "table needs a header row, and dates in it or in a column (date_column, "
                "--date-column)."
            )
    else:
        table = drop_labelled_rows(table, date, options)
        layout = _with_parts(replace(layout, table=table, date=date), given[1:], options)
        across = [] if values else grids.parts_across(table, layout.free, layout.grain, options)
        if not across:
            return layout
    unpivoted = grids.unpivot(layout.table, across, options)
    return _find_dates(unpivoted, replace(options, value_column=None))


def _date(layout: Layout, across: list[int], options: TableOptions) -> int | None:
    """The column of dates, or of their coarsest part. None if they are across, or nowhere."""
    table, free = layout.table, [column for column in layout.free if column not in across]
    if table.across is not None and holds_dates(table, table.across):
        return table.across
    if len(across) > 2 and not is_number(table.header[across[0]]):
        return None
    named = called(table, free, columns.DATE_NAMES)
    calendar = [column for column in free if unit_named(table.header[column]) in _CALENDAR]
    dated = [c for c in dict.fromkeys(named + calendar + free[:20]) if holds_dates(table, c)]
    if named and named[0] in dated:
        return named[0]
    # Values can pass for years, so bare numbers need a name. One date on all rows dates no row.
    bare = [c for c in dated if c not in named + calendar and columns.mostly(table, c, is_number)]
    likely = [
        c for c in dated if c in named + calendar or (c not in bare and table.groups([c]) > 1)
    ]
    grains = {c: min(GRAINS.index(columns.grain(table, c)), GRAINS.index("day")) for c in likely}
    likely = [column for column in likely if grains[column] == max(grains.values())]
    if len(likely) > 1 and likely[0] not in named + calendar:
        raise ValueError(
            f"{table.name}: the dates may be in {table.names(likely)}. Choose with date_column "
            "(--date-column)."
        )
    counted = called(table, free, _STEP_NAMES)
    counted += [0] if options.freq and 0 in free and not table.header[0] else []
    unsure = [] if across else named + bare[:1] * bool(calendar) + calendar + bare + counted
    return next(iter(likely + unsure), None)


def _with_parts(layout: Layout, given: list[int], options: TableOptions) -> Layout:
    """Add the columns that divide the date further, from the coarsest on."""
    table = layout.table
    while layout.grain in DIVISIONS:
        candidates = [column for column in given or layout.free if column not in layout.dates]
        parts = [part for column in candidates if (part := _part_in(layout, column))]
        parts = [p for p in parts if p.column in (*given, table.across) or _divides(layout, p)]
        if not parts:
            break
        # Beside the year and the month, a week is finer, unless the day is there too.
        has_day = any(unit_named(table.header[column]) == "day" for column in candidates)
        part = max(parts, key=lambda p: (p.unit == "month" and has_day, table.groups([p.column])))
        table = table.filled_down(layout.dates)  # a year may stand on its first row only
        table = drop_labelled_rows(table, part.column, options)
        layout = replace(layout, table=table, parts=[*layout.parts, part])
    if left := [column for column in given if column not in layout.dates]:
        raise ValueError(
            f"{table.name}: {table.names(left)} does not divide the dates in "
            f"{table.names(layout.dates)}. Name other columns as date_column (--date-column), or "
            "join them into one."
        )
    return layout


def _part_in(layout: Layout, column: int) -> Part | None:
    table, texts = layout.table, layout.table.sample(column)
    if not columns.mostly(table, column, lambda text: split(text)[0] == "<clock>"):
        top = table.rows[column].iloc[:10_000]  # which saves counting a million prices
        if top.nunique() > _MOST_PARTS or table.groups([column]) > _MOST_PARTS:
            return None
        texts = [*filter(None, map(as_text, table.distinct(column)[1]))]
    return find_part(column, table.header[column], texts, layout.grain)


def _divides(layout: Layout, part: Part) -> bool:
    """Whether the column is surely part of the date, and is not the values or a weekday's name."""
    table, others = layout.table, [column for column in layout.free if column != part.column]
    if not part.is_certain or not (layout.values or any(holds_numbers(table, c) for c in others)):
        return False
    is_apart = table.groups([*layout.dates, part.column]) > table.groups(layout.dates)
    return is_apart or part.unit not in ("hour", "minute", "weekday")


def _find_ids(layout: Layout, options: TableOptions) -> list[int]:
    """The columns that name the series of a long table, or none for a wide one."""
    table, rows = layout.table, len(layout.table.rows)
    static = [layout.covariates[name] for name in listed(options.static)]
    free = [column for column in layout.free if not _is_redundant(table, column)]
    numbers = [column for column in free if holds_numbers(table, column)]
    if not layout.values and len(numbers or free) == 1:  # so that is the values
        free = [column for column in free if column not in (numbers or free)]
    free = [column for column in free if table.rows[column].notna().mean() > 0.5] + static
    if options.aggregate or table.groups(layout.dates) == rows:  # a row's number names no series
        free = [column for column in free if 2 * table.groups([column]) <= max(rows, 4)]
    likely = [column for column in free if column in static or is_id_like(table.header[column])]
    labels = [column for column in free if column in likely or column not in numbers]
    labels = labels or [
        c for c in layout.free if columns.holds_text(table, c) and not table.header[c]
    ]
    named = called(table, free, columns.ID_NAMES)[:1]

    if options.aggregate:
        ids = named or _key(table, labels, [])
        if len({*ids} - {*static}) > 1:
            raise _unsure(table, ids)
    else:
        ids = _key(table, named + labels, layout.dates)
        ids += _numbered_ids(replace(layout, ids=ids))
        _refuse_parts_as_ids(replace(layout, ids=ids))
    if ids or named:
        return ids or named

    # No two series share a date. A label may still name stretches of rows, or the only series.
    varying = [column for column in labels if table.groups([column]) > 1]
    if ids := [column for column in varying if column in likely][:1]:
        return ids
    words = [c for c in varying if columns.mostly(table, c, lambda text: not split(text)[0])]
    if words and not layout.values and not _has_digits(table, words[0]):
        raise _unsure(table, words)
    left = [c for c in free if c < layout.date or (c in labels and c < max(numbers, default=c + 1))]
    constant = [column for column in left + likely if table.groups([column]) == 1]
    is_single = layout.values or len({*numbers} - {*constant}) == 1
    return ([column for column in constant if column in likely] or constant * bool(is_single))[:1]


def _key(table: Table, labels: list[int], fixed: list[int]) -> list[int]:
    """The fewest of these columns that tell apart the rows which are alike in `fixed`."""
    key: list[int] = []
    for column in labels:
        # A column that parts only a few rows marks mistakes or revisions, not series.
        if table.groups([*fixed, *key, column]) > 1.1 * table.groups([*fixed, *key]):
            key.append(column)
    for column in key[:-1]:  # a region adds nothing to its stores
        rest = [other for other in key if other != column]
        key = rest if table.groups(fixed + rest) == table.groups(fixed + key) else key
    return key


def _numbered_ids(layout: Layout) -> list[int]:
    """The first column of numbers that tells the rows apart, and recurs as no values would."""
    table, rows, fixed = layout.table, len(layout.table.rows), layout.ids + layout.dates
    distinct = table.groups(fixed)
    for column in layout.free if distinct < 0.9 * rows else ():
        most = rows / 2 if column < layout.date else 2 * rows / distinct
        if layout.ids and not table.header[column]:
            continue  # a frame's index
        others = layout.values or [c for c in layout.free if c != column and table.sample(c)]
        if others and table.groups([column]) <= most and _key(table, [column], fixed):
            return [column]
    return []


def _refuse_parts_as_ids(layout: Layout) -> None:
    table, dates = layout.table, layout.table.names(layout.dates)
    for column in layout.ids:
        name, part = table.header[column], _part_in(layout, column)
        # With dates across, the name in the corner may be theirs.
        unit = part.unit if part else table.across is None and unit_named(name)
        if unit and not is_id_like(name):
            shown = table.names([column])
            raise ValueError(
                f"{table.name}: column {shown} may be the {unit} of the date, or name the series. "
                f"Pass both {dates} and {shown} as date_column (--date-column), or {shown} as "
                "id_column (--id-column)."
            )


def _unsure(table: Table, labels: list[int]) -> ValueError:
    return ValueError(
        f"{table.name}: the series may be named by {table.names(labels)}. Choose one or several "
        "with id_column (--id-column), or pass '' for none."
    )


def _has_digits(table: Table, column: int) -> bool:
    return any(map(str.isdigit, "".join(table.sample(column)))) and not holds_dates(table, column)


def _find_values(layout: Layout, options: TableOptions) -> list[int]:
    table, ids = layout.table, layout.ids
    free = [column for column in layout.free if not _is_redundant(table, column)]
    # The number of a row or an order is no value. Further right, "ID" may be Idaho.
    counters = [column for column in free if columns.ends_in_id(table.header[column])]
    free = [c for c in free if c not in counters or (c > layout.date and not options.aggregate)]

    def may_be_values(column: int) -> bool:
        sample = table.sample(column)
        if not sample or holds_numbers(table, column):
            return bool(sample) or not ids
        # Text with digits that changes within a series may be values that are hard to read.
        return _has_digits(table, column) and table.groups([*ids, column]) > table.groups(ids)

    values = [column for column in free if may_be_values(column)] or free
    if not values:
        raise ValueError(f"{table.name} has no column of values. Add one, with a name above it.")
    rows_repeat = options.aggregate and table.groups(layout.dates) < len(table.rows)
    if len(values) > 1 and (ids or rows_repeat):
        raise ValueError(
            f"{table.name}: the values may be in {table.names(values)}. Choose with "
            "value_column (--value-column), or pass the others as known, past or static."
        )
    return values


def _is_redundant(table: Table, column: int) -> bool:
    """An unnamed column is an index or holds flags; a calendar one restates the date."""
    name, sample = table.header[column], table.sample(column)
    if unit_named(name) == "day":  # numbers under "day" may be a series, beside "night"
        return columns.holds_text(table, column)
    return not name or (unit_named(name) in _CALENDAR and "." not in "".join(sample))
