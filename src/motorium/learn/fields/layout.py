"""Where each part of a learner lies in its one flat array. Everything is in the user's units.

With d inputs and m outputs, a field's *model* is the matrix [P | B], d + 1 rows high and padded to
whole lanes. For z = (x - centre, 1), the one product z [P | B] gives both the gain P z and the
prediction z B, and learning a sample adds one outer product.

Field 0 is active everywhere: it is the global linear model. The local fields are 1 to N_FIELDS.
"""

import math
from enum import IntEnum
from typing import Any, NamedTuple

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.lanes import LANES, cut, padded


class Head(IntEnum):
    """The numbers at the start of the array. The first four fix the size of everything else."""

    N_IN = 0
    N_OUT = 1
    CAPACITY = 2
    N_PROJECTIONS = 3  # of partial least squares; 0 for ridge regression
    N_FIELDS = 4
    N_SAMPLES = 5
    TOTAL_WEIGHT = 6
    RANDOM = 7  # the state of the random number generator
    SPACING = 8  # between neighbouring landmarks
    DISORDER = 9  # from 0 for a smooth stream to 1 for a shuffled one
    SHARPNESS = 10  # a factor on every metric, below 1 if the budget has widened the fields
    CURSOR = 11  # the field that was tended last
    WILD_RUN = 12  # how many samples in a row were wild
    N_SURVEYED = 13  # samples since the survey last started afresh
    WAS_SMOOTH = 14  # 1 once the stream has been smooth, or after a fit
    FITTING = 15  # 1 while the samples are a shuffled batch, in which nothing drifts


class Column(IntEnum):
    """What `inputs` and `outputs` hold about each column of the data."""

    MEAN = 0
    VARIANCE = 1
    TAMED = 2  # the latest value, pulled in if it was wild
    # Inputs only.
    GIVEN_VARIANCE = 3
    INVERSE_VARIANCE = 4  # 0 for a constant input
    BEND = 5
    RELEVANCE = 6
    USUAL_METRIC = 7
    PREVIOUS = 8
    # Outputs only.
    STRETCH = 3  # the factor that calibrates the predicted variance
    PREDICTED_MEAN = 4
    PREDICTED_VARIANCE = 5
    EARLY_LOW = 6
    EARLY_HIGH = 7
    UNIT = 8  # of squared error: the variance or, for a constant output, its square or 1


class Tally(IntEnum):
    """What `tallies` holds about each field."""

    WEIGHT = 0
    MEAN_ERROR = 1  # squared, summed over outputs in units of their variances
    LAST_USED = 2


class Slot(IntEnum):
    """What `active` holds about each field that is active at the present input."""

    FIELD = 0
    ACTIVATION = 1
    LEVERAGE = 2  # z P z
    SHARE = 3  # of the blend


HEAD_SIZE = padded(len(Head))
N_LANDMARKS = 64


class Fields(NamedTuple):
    """Views of a packed learner: its survey, then its fields, then working space."""

    head: Array
    inputs: Array  # (9, d)
    outputs: Array  # (9, m)
    scatter: Array  # (d, padded d), the weighted sum of outer products of centred inputs
    landmarks: Array  # (d, N_LANDMARKS), a uniform sample of past inputs

    centres: Array  # (fields / LANES, d, LANES), so that a scan takes LANES fields at once
    metrics: Array  # likewise; the diagonal of each field's metric
    models: Array  # (fields, d + 1, width)
    tallies: Array  # (fields, 3)
    noise: Array  # (fields, m), each output's error variance
    priors: Array  # (fields, d), the precision with which each slope is held back
    anchors: Array  # (fields, d), the usual metric when the field was last tended
    projections: Array  # (fields, rows, d + 2), the statistics of partial least squares

    distances: Array  # (fields,), squared, each in its field's metric
    active: Array  # (fields, 4), a row for each active field
    offsets: Array  # (fields, d + 1), z of each active field
    products: Array  # (fields, width), z [P | B] of each active field
    spare: Array  # (2, width)


@inlined
def _shapes(head: Array) -> tuple[Any, ...]:
    """Return the shape of each part after the head, in the order of `Fields`."""
    d, m, capacity, n_projections = int(head[0]), int(head[1]), int(head[2]), int(head[3])
    fields, width = padded(capacity + 1), padded(d + 1 + m)
    tiles, rows = (fields // LANES, d, LANES), 2 + m * (1 + 2 * n_projections)
    return (
        (9, d), (9, m), (d, padded(d)), (d, N_LANDMARKS),
        tiles, tiles, (fields, d + 1, width), (fields, 3), (fields, m),
        (fields, d), (fields, d), (fields, rows if n_projections else 0, d + 2),
        (fields,), (fields, 4), (fields, d + 1), (fields, width), (2, width),
    )  # fmt: skip


@inlined
def unpack(packed: Array) -> Fields:
    """Return the named parts of a packed learner, which share its memory."""
    shapes = _shapes(packed)
    inputs, at = cut(packed, HEAD_SIZE, shapes[0])
    outputs, at = cut(packed, at, shapes[1])
    scatter, at = cut(packed, at, shapes[2])
    landmarks, at = cut(packed, at, shapes[3])
    centres, at = cut(packed, at, shapes[4])
    metrics, at = cut(packed, at, shapes[5])
    models, at = cut(packed, at, shapes[6])
    tallies, at = cut(packed, at, shapes[7])
    noise, at = cut(packed, at, shapes[8])
    priors, at = cut(packed, at, shapes[9])
    anchors, at = cut(packed, at, shapes[10])
    projections, at = cut(packed, at, shapes[11])
    distances, at = cut(packed, at, shapes[12])
    active, at = cut(packed, at, shapes[13])
    offsets, at = cut(packed, at, shapes[14])
    products, at = cut(packed, at, shapes[15])
    spare, at = cut(packed, at, shapes[16])
    return Fields(
        packed[:HEAD_SIZE], inputs, outputs, scatter, landmarks,
        centres, metrics, models, tallies, noise, priors, anchors, projections,
        distances, active, offsets, products, spare,
    )  # fmt: skip


def packed_size(head: Array) -> int:
    """Return the length of the packed learner that starts with `head`."""
    return HEAD_SIZE + sum(padded(math.prod(shape)) for shape in _shapes(head))
