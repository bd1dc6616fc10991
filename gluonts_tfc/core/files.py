"""Files that are replaced whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def partial_file(folder: Path, token: str) -> Path:
    """Where a file's next content is while it is being written."""
    return folder / f".{token}.partial"


@contextmanager
def replacing(path: Path, like: Path | None = None, token: str | None = None) -> Iterator[Path]:
    """Yield an empty file to write to, which then takes the place of `path` in one step.

    It gets the owner and permissions of `like`, by default of the file that it replaces.
    A `token` names it, and must be unique.
    """
    partial, like = partial_file(path.parent, token or secrets.token_hex(8)), like or path
    try:
        partial.touch(exist_ok=False)
        if like.exists():
            status = like.stat()
            with suppress(OSError, AttributeError):  # only root may give files away; not Windows
                os.chown(partial, status.st_uid, status.st_gid)
            with suppress(OSError):  # some file systems have no permissions
                partial.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        # A full disk names no file, and other errors name one that the user never chose.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, like: Path | None = None) -> None:
    with replacing(path, like) as partial:
        partial.write_bytes(content)
