"""The saved-file format: one NumPy archive holding a JSON header and plain arrays.

An object's *state* is a tree of dicts and lists whose leaves are arrays, numbers, strings and None.
The header holds the tree, with each array replaced by the name of its entry. Nothing is pickled.
"""

import json
import zipfile
import zlib
from typing import Any

import numpy as np

from motorium.core.errors import MotoriumError
from motorium.core.files import PathLike, atomic_write

State = dict[str, Any]

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 * 1024**3

_HEADER = "motorium"
_ARRAY = "$array"


def write_archive(path: PathLike, kind: str, state: State) -> None:
    """Save an object of the given `kind`, replacing `path` atomically."""
    arrays: dict[str, Any] = {}

    def set_aside(leaf: np.ndarray | np.generic) -> object:
        if isinstance(leaf, np.generic):
            return leaf.item()
        name = f"array_{len(arrays)}"
        arrays[name] = leaf
        return {_ARRAY: name}

    header = {"version": FORMAT_VERSION, "kind": kind, "state": state}
    text = json.dumps(header, default=set_aside)
    arrays[_HEADER] = np.frombuffer(text.encode(), dtype=np.uint8)
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_archive(path: PathLike) -> tuple[str, State]:
    """Return the kind and the state of the object saved at `path`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise MotoriumError(f"{path} unpacks to over 2 GiB, the limit for a saved file")
            return _unpack(archive, path)
    except MotoriumError:
        raise
    except OSError as error:
        raise MotoriumError(f"cannot read {path}: {error.strerror or error}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        MemoryError,
        RuntimeError,
        TypeError,
        ValueError,
    ):
        raise damaged(path) from None


def damaged(path: PathLike) -> MotoriumError:
    """Return the error for a file that holds no whole saved object."""
    return MotoriumError(
        f"{path} is truncated, damaged or not a file that motorium saved; copy or fit it again"
    )


def _unpack(archive: zipfile.ZipFile, path: PathLike) -> tuple[str, State]:
    def entry(name: str) -> np.ndarray:
        with archive.open(f"{name}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def put_back(node: State) -> object:
        return entry(node[_ARRAY]) if node.keys() == {_ARRAY} else node

    header = json.loads(entry(_HEADER).tobytes(), object_hook=put_back)
    if header["version"] > FORMAT_VERSION:
        raise MotoriumError(
            f"{path} has format version {header['version']}, newer than this motorium reads "
            f"({FORMAT_VERSION}); upgrade motorium"
        )
    return header["kind"], header["state"]
