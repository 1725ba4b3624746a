"""Calling a kernel without Numba's look at the types of its arguments, which takes 0.1 us."""

from typing import Any

from numba import config, typeof


def entry(function: Any, *arguments: object) -> Any:
    """Compile a kernel, and return it for arguments of exactly these types, layouts and ranks."""
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    return function.compile(tuple(map(typeof, arguments)))
