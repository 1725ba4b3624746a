"""Reading a small text file, and writing any file so that it is either whole or untouched."""

import errno
import os
import secrets
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from motorium.core.errors import MotoriumError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 64 * 1024**2
MAX_SETTINGS_BYTES = 16 * 1024**2  # TOML and YAML take many times their size to parse

_MAKE_ROOM = "free some space, or write to another disk"
_REMEDIES = {
    errno.ENOSPC: _MAKE_ROOM,
    errno.EDQUOT: _MAKE_ROOM,
    errno.EFBIG: "raise the limit on the size of files, or write to another disk",
    errno.ENOENT: "make its folder first",
    errno.EACCES: "allow writing to it and its folder, or choose another name",
}


def read_text(path: PathLike, most_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return the text of a UTF-8 file."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(most_bytes + 1)
    except (OSError, ValueError) as error:
        raise MotoriumError(f"cannot read {path}: {cause_of(error)}") from None
    if len(content) > most_bytes:
        raise MotoriumError(f"{path} is over {most_bytes >> 20} MiB, the limit for such a file")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MotoriumError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the table in a TOML file."""
    text = read_text(path, MAX_SETTINGS_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise MotoriumError(f"{path} is not valid TOML: {error}") from None


def cause_of(error: Exception) -> str:
    """Return why a file could not be used, without the error's number or the file's name."""
    return getattr(error, "strerror", None) or str(error)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once the block has ended without error.

    Until then it is a hidden file beside `path`, named `.motorium-*.part`.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / f".motorium-{secrets.token_hex(6)}.part"
    try:
        if target.exists() and not target.is_file():
            raise MotoriumError(f"cannot write {path}: it is a folder or a device; name a file")
        if target.exists() and not os.access(target, os.W_OK):  # renaming would not ask
            raise PermissionError(errno.EACCES, "It is read-only")
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "choose another name or folder")
        raise MotoriumError(
            f"cannot write {path}: {cause_of(error)}. It is left as it was; {remedy}"
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()
