"""Opening users' files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from bs4 import UnicodeDammit


@contextmanager
def open_text(path: Path, encoding: str = "utf-8-sig") -> Iterator[TextIO]:
    """Open a plain or gzipped text file, naming it in any error about its bytes."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, or "
            "pass its encoding (--encoding), such as cp1252 or utf-16."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged ({error}). Copy it again.") from None


def find_encoding(path: Path) -> str:
    """That of the byte-order mark; else UTF-8 if the file is valid UTF-8; else Windows-1252."""
    with open_text(path) as file:
        content = file.buffer.read() or b"\n"  # the library complains of no bytes at all
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"
