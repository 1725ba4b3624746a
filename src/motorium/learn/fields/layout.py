"""Where each part of a learner lies in its one flat array. Everything is in the user's units.

With d inputs and m outputs, a field's *model* is the matrix [P | B], d + 1 rows high and padded to
whole lanes. For z = (x - centre, 1), the one product z [P | B] gives both the gain P z and the
prediction z B, and learning a sample adds one outer product.

Field 0 has no metric, so it is active everywhere: it is the global linear model.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from motorium.core.arrays import Array
from motorium.learn.fields.lanes import LANES

# The head. Its first four entries fix the size of everything else.
N_IN, N_OUT, CAPACITY, PROJECTIONS = range(4)
N_FIELDS, N_SAMPLES, TOTAL_WEIGHT, RANDOM, SPACING, SHARPNESS, CURSOR, DOUBTED = range(4, 12)
HEAD_SIZE = 16

# Rows of `inputs` and of `outputs`.
MEAN, VARIANCE = range(2)
GIVEN_VARIANCE, INVERSE_VARIANCE, BEND, RELEVANCE, USUAL_METRIC, PREVIOUS = range(2, 8)
STRETCH, BLENDED_MEAN, BLENDED_VARIANCE = range(2, 5)

# Columns of `tallies`. From NOISE on they hold each output's error variance.
WEIGHT, MEAN_ERROR, LAST_USED, SURPRISE, NOISE = range(5)

# The third axis of `tiles`.
CENTRE, METRIC = range(2)

# Columns of `active`.
FIELD, ACTIVATION, LEVERAGE, SHARE = range(4)

N_LANDMARKS = 64

# These run as plain Python when Python calls them, so a new learner compiles nothing.
_shared = register_jitable(forceinline=True, _nrt=False, error_model="numpy")


class Fields(NamedTuple):
    """Views of a packed learner. Those from `distances` on are working space."""

    head: Array
    inputs: Array  # (8, d)
    outputs: Array  # (5, m)
    scatter: Array  # (d, padded d), the weighted sum of outer products of centred inputs
    landmarks: Array  # (d, N_LANDMARKS), a uniform sample of past inputs
    tiles: Array  # (fields / LANES, d, 2, LANES), so that a scan takes LANES fields at once
    models: Array  # (fields, d + 1, width)
    tallies: Array  # (fields, NOISE + m)
    priors: Array  # (fields, d), the precision with which each slope has been held back
    projections: Array  # (fields, size), the statistics of partial least squares
    distances: Array  # (fields,), squared, each in its field's metric
    active: Array  # (fields, 4), a row for each active field
    offsets: Array  # (fields, d + 1), z of each active field
    products: Array  # (fields, width), z [P | B] of each active field
    spare: Array  # (4, width)


@_shared
def _padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@_shared
def _shapes(head: Array) -> tuple[Any, ...]:
    """Return the rows and columns of each part after the head, in the order of `Fields`."""
    d, m = int(head[N_IN]), int(head[N_OUT])
    fields, width = _padded(int(head[CAPACITY]) + 1), _padded(d + 1 + m)
    return (
        (8, d), (5, m), (d, _padded(d)), (d, N_LANDMARKS),
        (fields, 2 * d), (fields, (d + 1) * width), (fields, NOISE + m), (fields, d),
        (fields, m * (int(head[PROJECTIONS]) + 1) * (2 * d + 3) if head[PROJECTIONS] else 0),
        (1, fields), (fields, 4), (fields, d + 1), (fields, width), (4, width),
    )  # fmt: skip


@_shared
def _cut(packed: Array, start: int, shape: tuple[int, int]) -> tuple[Array, int]:
    size = shape[0] * shape[1]
    return packed[start : start + size].reshape(shape), start + _padded(size)


@_shared
def unpack(packed: Array) -> Fields:
    """Return the named parts of a packed learner, which share its memory."""
    shapes = _shapes(packed)
    inputs, at = _cut(packed, HEAD_SIZE, shapes[0])
    outputs, at = _cut(packed, at, shapes[1])
    scatter, at = _cut(packed, at, shapes[2])
    landmarks, at = _cut(packed, at, shapes[3])
    tiles, at = _cut(packed, at, shapes[4])
    models, at = _cut(packed, at, shapes[5])
    tallies, at = _cut(packed, at, shapes[6])
    priors, at = _cut(packed, at, shapes[7])
    projections, at = _cut(packed, at, shapes[8])
    distances, at = _cut(packed, at, shapes[9])
    active, at = _cut(packed, at, shapes[10])
    offsets, at = _cut(packed, at, shapes[11])
    products, at = _cut(packed, at, shapes[12])
    spare, at = _cut(packed, at, shapes[13])
    fields, d = priors.shape
    return Fields(
        packed[:HEAD_SIZE], inputs, outputs, scatter, landmarks,
        tiles.reshape(fields // LANES, d, 2, LANES), models.reshape(fields, d + 1, spare.shape[1]),
        tallies, priors, projections, distances[0], active, offsets, products, spare,
    )  # fmt: skip


def packed_size(sizes: Array) -> int:
    """Return the length of the packed learner whose head starts with the four `sizes`."""
    return HEAD_SIZE + sum(_padded(rows * columns) for rows, columns in _shapes(sizes))


def allocate(sizes: Array) -> Array:
    """Return a packed learner that is zero but for its `sizes`.

    It starts on a cache line, and every page is written to, so no later update waits for memory.
    """
    size = packed_size(sizes)
    memory = np.empty(size + LANES)
    start = -memory.ctypes.data // memory.itemsize % LANES
    packed = memory[start : start + size]
    packed[:] = 0.0
    packed[: len(sizes)] = sizes
    return packed
