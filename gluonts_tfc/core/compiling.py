"""numba, with its cache wherever that can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls. It runs without the interpreter's lock."""
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # there is no folder for the cache
        return njit(nogil=True, **options)(function)
