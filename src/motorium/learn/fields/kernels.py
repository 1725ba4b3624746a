"""The compiled entry points. Other kernels may call `predict_one` and `update_one`.

`packed` is `LWPR.packed`. The kernels allocate nothing and check no shapes: `x` must be (n_in,) and
`y`, `mean` and `variance` (n_out,). They work in space inside `packed`, so two calls on one learner
must not overlap; a caller that holds the interpreter lock ensures that.
"""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined, kernel
from motorium.learn.fields.blend import blend, differentiate, evaluate, output_variance
from motorium.learn.fields.layout import (
    ACTIVATION,
    BLENDED_MEAN,
    BLENDED_VARIANCE,
    DOUBTED,
    FIELD,
    MEAN,
    N_SAMPLES,
    STRETCH,
    Fields,
    unpack,
)
from motorium.learn.fields.local import learn
from motorium.learn.fields.population import make_room, place, prune, tend
from motorium.learn.fields.survey import survey, uniform

LARGEST = 1e100
"""Larger numbers are refused, as their squares would overflow."""

BIRTH = 0.2
"""A sample that activates no field this much starts a new one."""

WILD = 10.0
"""A target is wild this many standard deviations from the mean of those before it."""

CALIBRATION_RATE = 0.05
TEND_EVERY = 4.0


@inlined
def _usable(values: Array) -> bool:
    usable = True
    for value in values:
        usable &= abs(value) <= LARGEST
    return usable


@inlined
def _doubt(f: Fields, y: Array) -> bool:
    """Return whether to pass over `y` as a lone wild target. A second in a row is believed."""
    wild = False
    for o in range(len(y)):
        wild |= (y[o] - f.outputs[MEAN, o]) ** 2 > WILD**2 * output_variance(f, o)
    doubted = wild and f.head[N_SAMPLES] > 2.0 and not f.head[DOUBTED]
    f.head[DOUBTED] = wild
    return doubted


@inlined
def _calibrate(f: Fields, y: Array, weight: float) -> None:
    """Stretch the variance until 95% of targets fall in the band predicted before learning them."""
    for o in range(len(y)):
        missed = (y[o] - f.outputs[BLENDED_MEAN, o]) ** 2 > 1.96**2 * f.outputs[BLENDED_VARIANCE, o]
        stretch = f.outputs[STRETCH, o] * (
            1.0 + CALIBRATION_RATE * min(weight, 1.0) * (missed - 0.05)
        )
        f.outputs[STRETCH, o] = min(max(stretch, 0.01), 100.0)


@kernel
def predict_one(packed: Array, x: Array, mean: Array, variance: Array) -> float:
    """Fill `mean` and `variance` at `x`. Return the largest activation, from 0 to 1.

    If `x` is not finite, return -1 and fill nothing.
    """
    if not _usable(x):
        return -1.0
    return math.exp(-0.5 * blend(unpack(packed), x, mean, variance)[1])


@kernel
def update_one(packed: Array, x: Array, y: Array, weight: float) -> bool:
    """Learn one sample. Return False, changing nothing, if it is not finite or `weight` < 0."""
    if not (_usable(x) and _usable(y) and 0.0 <= weight <= LARGEST):
        return False
    f = unpack(packed)
    if weight < 1.0 / LARGEST or _doubt(f, y):
        return True
    stride = survey(f, x, y, weight)
    if f.head[N_SAMPLES] == 1.0:
        place(f, 0, x, y, 0)
    count, nearest = blend(f, x, f.outputs[BLENDED_MEAN], f.outputs[BLENDED_VARIANCE])
    _calibrate(f, y, weight)
    parent = 0
    for slot in range(1, count):
        if f.distances[int(f.active[slot, FIELD])] == nearest:
            parent = int(f.active[slot, FIELD])
    if nearest > -2.0 * math.log(BIRTH) and f.head[N_SAMPLES] > 1.0 and uniform(f) < weight:
        k = make_room(f)
        if k:
            place(f, k, x, f.products[0, len(x) + 1 : len(x) + 1 + len(y)], parent)
            evaluate(f, x, count, k, 1.0)
            count += 1
    for slot in range(count):
        learn(f, slot, y, weight, stride)
    prune(f, count)
    if f.head[N_SAMPLES] % TEND_EVERY == 0.0:
        tend(f)
    return True


@kernel
def update_rows(packed: Array, x: Array, y: Array, weights: Array) -> None:
    """Learn each row in turn."""
    for i in range(len(x)):
        update_one(packed, x[i], y[i], weights[i])


@kernel
def predict_rows(packed: Array, x: Array, mean: Array, variance: Array, activation: Array) -> None:
    """Fill a row of `mean`, `variance` and `activation` for each row of `x`."""
    for i in range(len(x)):
        activation[i] = predict_one(packed, x[i], mean[i], variance[i])


@kernel
def differentiate_rows(packed: Array, x: Array, jacobians: Array) -> None:
    """Fill `jacobians` (n_rows, n_out, n_in)."""
    f = unpack(packed)
    mean = f.outputs[BLENDED_MEAN]
    for i in range(len(x)):
        count, _ = blend(f, x[i], mean, f.outputs[BLENDED_VARIANCE])
        differentiate(f, count, mean, jacobians[i])
