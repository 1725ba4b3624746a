"""Telling when a compiled kernel on disk is out of date.

A kernel's machine code includes the kernels and constants that it takes from other files, but Numba
looks only at the kernel's own file. After an upgrade that would run old code on new arrays.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from motorium\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def fingerprint(source: Path) -> str:
    """Return a digest of a module's file and of all of ours that it imports, however indirectly."""
    files = [source]
    for file in files:
        files += [other for other in _read(file)[1] if other not in files]
    return hashlib.sha256(b"".join(_read(file)[0] for file in files)).hexdigest()


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """Return a file's digest, and the modules that it imports at its top level."""
    content, imported = source.read_bytes(), []
    for module, names in _IMPORT.findall(content.decode()):
        path = _PACKAGE.joinpath(*module.split("."))
        members = [path / name for name in re.findall(r"\w+", names)] if path.is_dir() else [path]
        imported += [file for member in members if (file := member.with_suffix(".py")).is_file()]
    return hashlib.sha256(content).digest(), imported
