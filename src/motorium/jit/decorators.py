"""How every hot loop is compiled.

Kernels check no bounds and allocate nothing: Python validates and allocates, a kernel fills the
output. That lets them run without reference counting, which costs more than the arithmetic of a
small kernel. Division by zero gives infinity, as in NumPy, and NaN can still be tested for:
use `abs(x) < math.inf`, as reordering can fold `math.isfinite` of a sum away.

Two speed-ups use Numba's internals, and both may be absent. `linking` shortens compiling. It is
used on a known range of Numba's versions; on others, or with `MOTORIUM_STOCK_NUMBA=1`, Numba's
stock compiler does the work. `cache` keeps kernels on disk wherever it finds the hook it needs.
"""

import importlib
import os
import uuid
from collections import namedtuple
from enum import IntEnum
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import config, typeof
from numba.core import event
from numba.extending import register_jitable

from motorium.jit.cache import keep_on_disk
from motorium.jit.loops import Function
from motorium.jit.progress import Progress
from motorium.jit.source_digest import fingerprint

Members = TypeVar("Members", bound=type[IntEnum])

# The versions of Numba from the oldest to the newest on which `linking` passed the tests.
_LINKING_VERSIONS = [(0, minor) for minor in range(60, 69)]

_TYPES: dict[object, Any] = {}
_OPTIONS: dict[str, Any] = {
    "nopython": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def _import_linking() -> ModuleType | None:
    """Return the module that shortens compiling, or None if the stock compiler is to be used."""
    if os.environ.get("MOTORIUM_STOCK_NUMBA") == "1":
        return None
    if numba.version_info.short not in _LINKING_VERSIONS:
        return None  # An internal hook can change its meaning and keep its name.
    try:
        return importlib.import_module(f"{__package__}.linking")
    except (ImportError, AttributeError):
        return None


_linking = _import_linking()
_COMPILER_DIGEST = fingerprint(Path(str(_linking.__file__))) if _linking else "stock"

STOCK_COMPILER = _linking is None
"""Whether kernels are compiled by Numba's stock compiler."""


def _cached(function: Function, **options: Any) -> Function:
    """Compile with further Numba options, keeping the result on disk until its sources change."""
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    options = _OPTIONS | options
    compiled: Any = (
        _linking.Kernel(function, options) if _linking else numba.jit(**options)(function)
    )
    keep_on_disk(compiled, _COMPILER_DIGEST)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a function on first use and keep it on disk. It holds the interpreter lock."""
    return _cached(function)


def parallel_kernel(function: Function) -> Function:
    """Compile like `kernel`, but release the interpreter lock so that threads can share a batch."""
    return _cached(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a small function into each kernel that calls it. Python runs it as it is."""
    options = _OPTIONS | {"forceinline": True}
    if _linking:
        _linking.make_callable_from_kernels(function, options)
        return function
    if function.__closure__:
        # Numba tells one factory's closures apart by a counter, which restarts in each process.
        # Linking a kernel from disk could then replace one of them with another.
        function.__qualname__ += f"_{uuid.uuid4().hex}"
    register_jitable(**options)(function)
    return function


def indices(members: Members) -> Members:
    """Turn an `IntEnum` into a named tuple of plain integers, by which kernels can index arrays.

    Before 0.68, Numba refuses a member of an `IntEnum` as an index.
    """
    values = {name: member.value for name, member in members.__members__.items()}
    return cast(Members, namedtuple(members.__name__, values)(**values))


def numba_type(value: object) -> Any:
    """Return `numba.typeof(value)`. It is remembered, as for records it takes milliseconds."""
    if (key := _structure(value)) not in _TYPES:
        _TYPES[key] = typeof(value)
    return _TYPES[key]


def _structure(value: object) -> object:
    """Return all of a value on which its type in Numba depends."""
    if isinstance(value, tuple):
        return type(value), *map(_structure, value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = flags.c_contiguous, flags.f_contiguous, flags.writeable
        return type(value), value.dtype, value.dtype.isalignedstruct, value.ndim, layout
    return typeof(value)


def compile_for(function: Any, *arguments: object) -> Any:
    """Make a kernel ready for arguments like these without running it, ahead of a control loop.

    What is returned takes only those types, layouts and ranks, and saves 0.1 us by not checking.
    """
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    entry_point = function.compile(tuple(map(numba_type, arguments)))
    return entry_point if _linking else function


event.register("numba:compile", Progress())
