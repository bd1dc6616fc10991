"""Numbers as people type them. One decimal mark must fit the whole table."""

import re
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
from babel.numbers import is_currency

from gluonts_tfc.datasets.tables.cells import TEXT, Table, as_texts, joined
from gluonts_tfc.datasets.tables.options import TableOptions

# A dash is not among these, because accountants write it for zero.
GAPS = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", ".", "..", "...", "…", ":"}
_BLOCK = 100_000  # cells converted at a time, to save memory
_SENTINELS = (-99.99, -999, -999.9, -999.99, -9999, -99999)  # instruments write these for gaps
_CURRENCY = re.compile(r"[$€£¥₹]|(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")
# Statistics offices write "43 p", "43 (p)" or "43*" for a provisional 43.
_FLAGS = re.compile(r"(?<=[\d:])( [bcdefnprsuz]{1,3}| ?\([a-zA-Z]\)| ?\*+)$")
_SPACING = dict.fromkeys(map(ord, "\u00a0\u202f\u2009'\u2019"), " ") | {0x2212: "-"}
_NUMBERS = {
    decimal: re.compile(
        rf"(?P<sign>[-+(]?) *(?=\{decimal}?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?=([ {group}]))(?:(?:\3\d\d)*\3\d{{3}})+|\d*)"
        rf"(?:\{decimal}(?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)? *(?P<end>%?\)?)"
    )
    for decimal, group in (".,", ",.")
}


def looks_like_number(text: str) -> bool:
    """Whether the text is a number under either decimal mark, or a mark for a gap."""
    text = text.replace(_currency(text), "")
    return any(_read(text, decimal) is not None for decimal in _NUMBERS)


def is_number(text: str) -> bool:
    return any(map(str.isdigit, text)) and looks_like_number(text)


def read_numbers(table: Table, columns: list[int], options: TableOptions) -> np.ndarray:
    """The columns, one after the other, as float64 with NaN for gaps."""
    cells = pd.Series(joined(table, columns))
    marks = {
        str(mark).strip(): np.nan if meaning is None else float(meaning)
        for mark, meaning in (options.marks or {}).items()
    }

    def refusal(index: int | np.integer, problem: str) -> ValueError:
        column, row = divmod(int(index), len(table.rows))
        return table.refusal(row, columns[column], f"{str(cells[index])!r} {problem}")

    if cells.dtype == np.float64:
        numbers = cells.to_numpy(copy=True)
    else:
        typed = np.zeros(len(cells), bool)
        if cells.dtype != TEXT:  # as in a workbook, which mixes numbers with text
            typed = np.array([isinstance(cell, Real | Decimal) for cell in cells])
        texts = as_texts(cells.mask(typed) if typed.any() else cells)
        readings = _readings(texts, options.decimal, marks)
        decimal = min(readings, key=lambda mark: readings[mark][1].sum())
        numbers, failed = readings[decimal]
        if failed.any():
            raise refusal(failed.argmax(), _complaint(texts[failed.argmax()], decimal))
        if len(readings) > 1 and not any(failed.any() for _, failed in readings.values()):
            point, comma = readings["."][0], readings[","][0]
            differ = np.nan_to_num(point) != np.nan_to_num(comma)
            numbers = comma if table.delimiter == ";" else point
            if differ.any() and _is_doubtful(
                table, numbers, np.fmax(abs(point), abs(comma)), differ
            ):
                index = differ.argmax()
                raise refusal(
                    index,
                    f"may be {point[index]:g} or {comma[index]:g}. "
                    "Give the decimal mark, '.' or ',', as decimal (--decimal).",
                )
        numbers[typed] = cells[typed].astype(float)

    if np.isinf(numbers).any():
        raise refusal(np.isinf(numbers).argmax(), "is infinite. Replace it.")
    stated = {_read(mark, "."): meaning for mark, meaning in marks.items()}
    for number in stated.keys() - {None}:
        numbers[numbers == number] = stated[number]
    lowest = np.fmin.reduce(numbers, initial=np.inf)
    stands_apart = lowest in _SENTINELS and not (numbers[numbers > lowest] < lowest / 2).any()
    if stands_apart and lowest not in stated:
        raise refusal(
            (numbers == lowest).argmax(),
            f"may stand for a gap. Say what it means with marks (--mark {lowest:g} gap, or "
            f"--mark {lowest:g} {lowest:g}).",
        )
    return numbers


def _readings(
    texts: pd.Series, decimal: str | None, marks: dict[str, float]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each decimal mark that may fit: the numbers, and which cells are none."""
    sample = texts[:: len(texts) // 200 + 1].tolist()
    misses = {mark: sum(_read(text, mark) is None for text in sample) for mark in _NUMBERS}
    likely = [mark for mark in misses if misses[mark] == min(misses.values())]
    readings = {}
    for mark in [decimal] if decimal else likely:
        # Arrow converts the plain numbers; the others are read in Python, each spelling once.
        is_plain = texts.str.fullmatch(rf"-?[0-9]+(\{mark}[0-9]+)?").to_numpy(bool)
        plain = texts if is_plain.all() else texts.where(is_plain)
        plain = plain if mark == "." else plain.str.replace(",", ".")
        numbers = np.empty(len(texts))
        for begin in range(0, len(texts), _BLOCK):
            block = plain.iloc[begin : begin + _BLOCK].astype("float64[pyarrow]")
            numbers[begin : begin + _BLOCK] = block.to_numpy(np.float64, na_value=np.nan)
        codes, distinct = pd.factorize(texts[~is_plain])
        unit = next(filter(None, map(_currency, distinct)), "")  # a second one is refused
        others = [marks.get(text, _read(text.replace(unit, ""), mark)) for text in distinct]
        failed = ~is_plain
        numbers[~is_plain] = np.array(others, float)[codes]
        failed[~is_plain] = np.array([other is None for other in others], bool)[codes]
        readings[mark] = numbers, failed
    return readings


def _is_doubtful(table: Table, usual: np.ndarray, large: np.ndarray, differ: np.ndarray) -> bool:
    """Whether to ask, where every mark could also separate thousands, as in 1.234.

    The file's own style is trusted: a decimal point between commas, a comma between semicolons.
    But not if the numbers without a mark are of another size, as 990 is beside 1.200.
    """
    if table.delimiter in ("\t", "|") or (abs(usual) == large)[differ].any():
        return True
    bare = large[~differ & (large > 0)]
    return len(bare) > 0 and np.median(bare) > 10 * np.median(abs(usual[differ]))


def _complaint(text: str, decimal: str) -> str:
    if text.startswith("="):
        return "is a formula with no saved value. Open the workbook in a spreadsheet and save it."
    if looks_like_number(text):
        return (
            f"does not fit the other numbers, with their decimal {decimal!r} and unit. Write them "
            "all in one way."
        )
    return (
        f"is not a number. Put a number there, or say what it means with marks (--mark {text!r} 0, "
        f"or --mark {text!r} gap)."
    )


def _currency(text: str) -> str:
    sign = _CURRENCY.search(text)
    if not sign or not any(map(str.isdigit, text)):
        return ""
    return sign[0] if len(sign[0]) == 1 or is_currency(sign[0]) else ""


def _read(text: str, decimal: str) -> float | None:
    text = _FLAGS.sub("", text.translate(_SPACING).strip())
    match = _NUMBERS[decimal].fullmatch(text)
    if not match:
        return np.nan if text.casefold() in GAPS else None
    sign, whole, _, fraction, exponent, end = match.groups("")
    if (sign == "(") != end.endswith(")"):
        return None
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    size = float(f"{digits}.{fraction}{exponent}") / (100 if "%" in end else 1)
    return -size if sign in ("-", "(") else size
