"""Lists of arrays, packed without a visit from the interpreter to each.

numpy takes longer to concatenate a short series than the kernel takes to compare it. These loops
read the arrays' headers, `PyArrayObject_fields` of numpy's C interface, while holding the GIL.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from gluonts_tfc.softdtw.simd import inner

_WORD = np.dtype(np.intp).itemsize
# An object's own header ends with its type, and the array's fields follow.
_FIELDS = object.__basicsize__ + _WORD * np.arange(-1, 6)
_TYPE, _DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE = _FIELDS


def concatenate(parts: tuple) -> tuple[np.ndarray, np.ndarray] | None:
    """The values in float64 and the lengths, or None unless all are plain 1-D arrays of floats."""
    items = id(parts) + tuple.__basicsize__
    kinds = id(np.ndarray), id(np.dtype(np.float32)), id(np.dtype(np.float64))
    lengths = np.empty(len(parts), np.int64)
    if not _measure(items, kinds, lengths):
        return None
    values = np.empty(lengths.sum())
    _copy(items, kinds, lengths, values)
    return values, lengths


@intrinsic
def _read(typing: Any, address: Any, kind: Any) -> Any:
    """The number of that kind at the address."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(kind.instance_type).as_pointer()
        return builder.load(builder.inttoptr(values[0], pointer), align=1)

    return kind.instance_type(types.intp, kind), lower


@inner
def _length(array: int, kinds: tuple) -> int:
    """-1 for anything but a 1-D array of floats."""
    if _read(array + _TYPE, np.intp) != kinds[0] or _read(array + _NDIM, np.intc) != 1:
        return -1
    if _read(array + _DTYPE, np.intp) not in kinds[1:]:
        return -1
    return _read(_read(array + _SHAPE, np.intp), np.intp)


@njit(cache=True)
def _measure(items: int, kinds: tuple, lengths: np.ndarray) -> bool:
    for i in range(len(lengths)):
        lengths[i] = _length(_read(items + i * _WORD, np.intp), kinds)
        if lengths[i] < 0:
            return False
    return True


@njit(cache=True)
def _copy(items: int, kinds: tuple, lengths: np.ndarray, values: np.ndarray) -> None:
    start = 0
    for i, length in enumerate(lengths):
        array = _read(items + i * _WORD, np.intp)
        if _length(array, kinds) != length:
            raise ValueError("another thread changed it")
        data, strides = _read(array + _DATA, np.intp), _read(array + _STRIDES, np.intp)
        stride, single = _read(strides, np.intp), _read(array + _DTYPE, np.intp) == kinds[1]
        for j in range(length):
            at = data + j * stride
            value = _read(at, np.float32) if single else _read(at, np.float64)
            values[np.uint64(start + j)] = value
        start += length
