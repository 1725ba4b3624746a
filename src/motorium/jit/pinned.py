"""Handing a kernel many arrays for the price of one.

Numba unpacks every array of every argument on each call, which for a controller's state costs more
than the step. `Pinned` does that once, into a block of memory that a kernel opens with `unpin`.

This is not optional, and uses no compiler hook. Beside the documented `numba.extending.intrinsic`
it needs five undocumented methods of the target context (`get_data_type`, `get_abi_sizeof`,
`make_array`, `pack_value`, `unpack_value`), and `cpu_target` to reach that context from Python.
"""

import hashlib
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
from numba import config, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from motorium.jit.decorators import kernel, numba_type

Value = TypeVar("Value")

# The name of a block's only field says what it holds, so each kind compiles and caches apart.
_KINDS: dict[str, types.Type] = {}


class Pinned(Generic[Value]):
    """A named tuple of arrays, numbers and further such tuples.

    Attributes:
        value: the tuple. Kernels and Python see each other's changes to its arrays.
        block: what to pass to a kernel. It is valid only while this object lives.
    """

    def __init__(self, value: Value) -> None:
        self.value = value
        self.block: Any = value
        if not config.DISABLE_JIT:  # type: ignore[attr-defined]
            dtype, pin = _pinner(numba_type(value), _classes(value))
            self.block = np.zeros(1, dtype)
            pin(value, self.block)

    def __reduce__(self) -> tuple[object, ...]:
        """Make a copy point at its own arrays."""
        return Pinned, (self.value,)


def _address(context: Any, builder: Any, block_type: Any, block: Any) -> Any:
    kind = _KINDS[next(iter(block_type.dtype.fields))]
    data = context.make_array(block_type)(context, builder, block).data
    return builder.bitcast(data, context.get_data_type(kind).as_pointer())


@intrinsic
def _store(_: Any, value: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address = _address(context, builder, block, arguments[1])
        context.pack_value(builder, value, arguments[0], address)

    return types.void(value, block), generate


@intrinsic
def _load(_: Any, block: Any) -> Any:
    kind = _KINDS[next(iter(block.dtype.fields))]

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.unpack_value(builder, kind, _address(context, builder, block, arguments[0]))

    return kind(block), generate


@cache
def _pinner(kind: types.Type, classes: tuple[object, ...]) -> tuple[np.dtype, Any]:
    """Return the type of one kind's block, and the kernel that fills it.

    The kernel's cache is its own, and so refers to no other kind's classes.
    """
    name = hashlib.sha256(f"{kind}{classes}".encode()).hexdigest()[:16]
    _KINDS[name], context = kind, cpu_target.target_context
    size = context.get_abi_sizeof(context.get_data_type(kind))

    def pin(value: Any, block: Any) -> None:
        _store(value, block)  # type: ignore[call-arg]

    pin.__qualname__ = f"pin_{name}"
    return np.dtype([(name, np.int64, (-(-size // 8),))]), kernel(pin)


def _classes(value: object) -> tuple[object, ...]:
    return (type(value), *map(_classes, value)) if isinstance(value, tuple) else ()


unpin: Any = (lambda block: block) if config.DISABLE_JIT else _load  # type: ignore[attr-defined]
"""In a kernel, return the value that a `Pinned.block` stands for."""
