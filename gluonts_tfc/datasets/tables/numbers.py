"""Numbers as people type them: 1,234.5 or 1.234,5, with a currency sign or in per cent."""

import re
from decimal import Decimal
from numbers import Real

import numpy as np

from gluonts_tfc.datasets.tables.cells import Cells, as_text

# A dash is not among these, because accountants write it for zero.
_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_CURRENCY = re.compile(r"[$€£¥₹]")
_SPACING = dict.fromkeys(map(ord, "\u00a0\u202f\u2009'\u2019"), " ") | {0x2212: "-"}
_NUMBERS = {
    decimal: re.compile(
        rf"(?P<sign>[-+(]?) *(?=\{decimal}?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:(?:[ {group}]\d\d)*[ {group}]\d{{3}})+|\d*)"
        rf"(?:\{decimal}(?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)? *(?P<end>%?\)?)"
    )
    for decimal, group in (".,", ",.")
}


def looks_like_number(text: str) -> bool:
    """Whether the text is a number under either decimal mark, or a mark for a gap."""
    text = _CURRENCY.sub("", text)
    return any(_read(text, decimal) is not None for decimal in _NUMBERS)


def read_numbers(cells: Cells, decimal: str | None) -> np.ndarray:
    """The cells as float64, with NaN for gaps."""
    if decimal not in (None, *_NUMBERS):
        raise ValueError(f"decimal={decimal!r} must be '.' or ','.")
    if cells.values.dtype.kind in "iuf":
        numbers = cells.values.astype(np.float64)
    else:
        codes, distinct = cells.distinct()
        numbers = _read_distinct(cells, codes, distinct, decimal)[codes]
    if np.isinf(numbers).any():
        raise cells.refusal(int(np.isinf(numbers).argmax()), "the value is infinite. Replace it.")
    return numbers


def _read_distinct(
    cells: Cells, codes: np.ndarray, distinct: list, decimal: str | None
) -> np.ndarray:
    def refusal(index: int, problem: str) -> ValueError:
        return cells.refusal(int((codes == index).argmax()), f"{distinct[index]!r} {problem}")

    # Only one currency is dropped: a second one is reported as text.
    signs = (_CURRENCY.search(cell) for cell in distinct if isinstance(cell, str))
    currency = next((sign[0] for sign in signs if sign), "")
    readings = {
        mark: [
            float(cell)
            if isinstance(cell, Real | Decimal)
            else _read(as_text(cell).replace(currency, ""), mark)
            for cell in distinct
        ]
        for mark in ([decimal] if decimal else _NUMBERS)
    }
    whole = {mark: np.array(values) for mark, values in readings.items() if None not in values}
    if not whole:
        mark = min(readings, key=lambda mark: readings[mark].count(None))
        index = readings[mark].index(None)
        if looks_like_number(as_text(distinct[index]).replace(currency, "")):
            problem = f"does not fit the other numbers, with their decimal {mark!r} and unit."
            raise refusal(index, f"{problem} Write them all in one way.")
        raise refusal(index, "is not a number. Put a number there, or leave it empty for a gap.")
    if len(whole) == 1:
        return whole.popitem()[1]

    # Either mark reads every cell, as with 1.234. Only a mark that the file's own style
    # expects is taken for a decimal mark without asking.
    expected = "," if cells.table.delimiter == ";" else "."
    for index in np.flatnonzero(np.nan_to_num(whole["."]) != np.nan_to_num(whole[","])):
        if expected not in distinct[index]:
            raise refusal(
                index,
                f"may be {whole['.'][index]:g} or {whole[','][index]:g}. "
                "Give the decimal mark, '.' or ',', as decimal (--decimal).",
            )
    return whole[expected]


def _read(text: str, decimal: str) -> float | None:
    text = text.translate(_SPACING).strip()
    match = _NUMBERS[decimal].fullmatch(text)
    if not match:
        return np.nan if text.casefold() in _GAPS else None
    sign, whole, fraction, exponent, end = match.groups("")
    if (sign == "(") != end.endswith(")"):
        return None
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    size = float(f"{digits}.{fraction}{exponent}") / (100 if "%" in end else 1)
    return -size if sign in ("-", "(") else size
