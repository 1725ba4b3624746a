"""Making a packed learner, and taking it to and from a saved state."""

import numpy as np

from motorium.core.archive import State
from motorium.core.arrays import Array, as_finite
from motorium.core.errors import MotoriumError
from motorium.learn.fields.lanes import LANES
from motorium.learn.fields.layout import HEAD_SIZE, Column, Head, packed_size, unpack
from motorium.learn.fields.survey import MODULUS

MAX_BYTES = 2**30


def _allocate(head: Array) -> Array:
    """Return a packed learner that is zero after its `head`.

    It starts on a cache line, and every page is written to, so no update has to wait for memory.
    """
    size = packed_size(head)
    if size * head.itemsize > MAX_BYTES:
        raise MotoriumError(
            f"{head[Head.CAPACITY]:.0f} fields of {head[Head.N_IN]:.0f} inputs and "
            f"{head[Head.N_OUT]:.0f} outputs need over 1 GiB, the limit for a learner; "
            "lower max_fields or use fewer columns"
        )
    memory = np.empty(size + LANES)
    start = -memory.ctypes.data // memory.itemsize % LANES
    packed = memory[start : start + size]
    packed[:HEAD_SIZE], packed[HEAD_SIZE:] = head, 0.0
    return packed


def empty(input_scale: Array, n_out: int, capacity: int, n_projections: int, seed: int) -> Array:
    """Return a packed learner that has seen nothing. An `input_scale` of 0 is an unknown one."""
    head = np.zeros(HEAD_SIZE)
    head[: Head.N_FIELDS] = len(input_scale), n_out, capacity, n_projections
    head[Head.RANDOM] = np.random.default_rng(seed).integers(1, MODULUS)
    head[Head.SHARPNESS] = head[Head.SPACING] = 1.0
    packed = _allocate(head)
    f = unpack(packed)
    f.inputs[Column.GIVEN_VARIANCE] = input_scale**2
    f.inputs[Column.RELEVANCE] = f.outputs[Column.STRETCH] = f.outputs[Column.UNIT] = 1.0
    return packed


def parts_in_use(packed: Array) -> dict[str, Array]:
    """Return views of all that a learner remembers, without unused fields and working space."""
    parts, fields = unpack(packed)._asdict(), int(packed[Head.N_FIELDS]) + 1
    lengths = {
        **dict.fromkeys(["head", "inputs", "outputs", "scatter", "landmarks"]),
        **dict.fromkeys(["centres", "metrics"], -(-fields // LANES)),
        **dict.fromkeys(["models", "tallies", "noise", "priors", "anchors", "projections"], fields),
    }
    return {name: parts[name][:length] for name, length in lengths.items()}


def restore(parts: State) -> Array:
    """Return the packed learner with these `parts_in_use`, checked to be safe for the kernels."""
    head = as_finite("head", parts["head"], (HEAD_SIZE,))
    counts = head[[*range(Head.TOTAL_WEIGHT), Head.RANDOM, Head.CURSOR, Head.N_SURVEYED]]
    if not (
        np.all(head >= 0)
        and np.all((counts == np.floor(counts)) & (counts < 2**53))
        and min(head[Head.N_IN], head[Head.N_OUT], head[Head.CAPACITY]) >= 1
        and head[Head.N_FIELDS] <= head[Head.CAPACITY]
        and 0 < head[Head.RANDOM] < MODULUS
    ):
        raise MotoriumError("the saved learner's sizes and counts are impossible; fit it again")
    packed = _allocate(head)
    for name, part in parts_in_use(packed).items():
        part[:] = as_finite(name, parts[name], part.shape)
    return packed
