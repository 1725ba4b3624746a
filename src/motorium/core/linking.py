"""Optimising a kernel once, together with all that it calls.

Numba optimises each function, gives it an entry from Python and turns it into machine code, and
does so again within every caller, at every depth. A `Part` is only translated and linked, which
leaves those steps to the `Kernel` that Python calls.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher

from motorium.core.loops import Compiler


class Kernel(CPUDispatcher):
    """A compiled function that Python calls, and that other kernels see as a `Part`."""

    @property
    def _numba_type_(self) -> types.Type:
        return self._part._numba_type_

    @cached_property
    def _part(self) -> "Part":
        return Part(self.py_func, self.targetoptions)


class Part(CPUDispatcher):
    """A function that only kernels can call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, {}, options, _translator)

    def add_overload(self, cres: Any) -> None:
        key = object()  # stands for the entry from Python, by which Numba finds a function
        self.targetctx.insert_user_function(key, cres.fndesc, [cres.library])
        self.overloads[tuple(cres.signature.args)] = cres._replace(entry_point=key)


class _Unoptimised(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The caller does this."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _translator(
    typing: Any, target: Any, _: None, arguments: Any, result: Any, flags: Any, variables: Any
) -> Compiler:
    """Return a compiler that stops at LLVM's intermediate form."""
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _Unoptimised(target.codegen(), "part")
    return Compiler(typing, target, library, arguments, result, flags, variables)
