"""The compiled entry points. Other kernels may call `predict_one` and `update_one`.

`packed` is `LWPR.packed`. The kernels allocate nothing and check no shapes: `x` must be (n_in,)
and `y`, `mean` and `variance` (n_out,). They work in space inside `packed`, so two calls on one
learner must not overlap; a caller that holds the interpreter lock ensures that.
"""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined, kernel
from motorium.learn.fields.blend import blend, differentiate, evaluate
from motorium.learn.fields.layout import Column, Fields, Head, Slot, Tally, unpack
from motorium.learn.fields.local import MATURE, USED_SLACK, learn, restrain_slopes
from motorium.learn.fields.population import make_room, place, prune, tend
from motorium.learn.fields.survey import (
    independence,
    is_due,
    measure_bend,
    measure_spacing,
    rate_inputs,
    survey,
    uniform,
)
from motorium.learn.fields.watch import calibrate, reconsider_start, tame

LARGEST = 1e50
"""Larger numbers are refused, as products of their squares could overflow."""

BIRTH = 0.2
"""A sample that activates no field this much starts a new one."""

WILD_TRUST = 0.01
"""The weight of a wild target for a young field, which cannot yet tell a large error."""


@inlined
def _usable(values: Array) -> bool:
    usable = True
    for value in values:
        usable &= abs(value) <= LARGEST
    return usable


@inlined
def _restrain(f: Fields, x: Array, count: int) -> None:
    """Fit the active fields' priors to the survey, first the global one that the others lean on."""
    for slot in range(count):
        if restrain_slopes(f, int(f.active[slot, Slot.FIELD]), USED_SLACK):
            evaluate(f, x, slot)


@inlined
def _add_field(f: Fields, x: Array, y: Array, count: int) -> int:
    """Start a field at (`x`, `y`) if there is room, and return the new count of active fields.

    The first sample starts the global model, which is in slot 0 already.
    """
    k, slot = 0, 0
    if f.head[Head.N_SAMPLES] > 1.0:
        k, slot = make_room(f), count
        if not k:
            return count
    place(f, k, x, y)
    f.active[slot, Slot.FIELD], f.active[slot, Slot.ACTIVATION] = k, 1.0
    evaluate(f, x, slot)
    return slot + 1


@inlined
def _train(
    f: Fields, x: Array, y: Array, weight: float, trust: float, first: int, count: int
) -> None:
    """Train the fields in the slots from `first` to `count`.

    A smooth stream goes mostly to the most active field, and spares those of other motions.
    """
    largest, disorder = 0.0, f.head[Head.DISORDER]
    for slot in range(1, count):
        largest = max(largest, f.active[slot, Slot.ACTIVATION])
    for slot in range(first, count):
        k, w = int(f.active[slot, Slot.FIELD]), f.active[slot, Slot.ACTIVATION]
        if k:
            w *= disorder + (1.0 - disorder) * (w / largest) ** 2
        learn(f, slot, y, weight * w * (1.0 if f.tallies[k, Tally.WEIGHT] > MATURE else trust))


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
    if weight < 1.0 / LARGEST:
        return True
    f = unpack(packed)
    head, outputs, target = f.head, f.outputs, f.outputs[Column.TAMED]
    count, nearest = blend(f, x, outputs[Column.PREDICTED_MEAN], outputs[Column.PREDICTED_VARIANCE])
    wild_x, wild_y = tame(f, x, y)
    calibrate(f, y, weight)
    head[Head.N_SAMPLES] += 1.0
    survey(f, weight)
    if is_due(f):
        _restrain(f, x, count)

    trust = WILD_TRUST if wild_y else 1.0
    uncovered = nearest > -2.0 * math.log(BIRTH)
    if head[Head.N_SAMPLES] == 1.0 or (uncovered and uniform(f) < weight * trust):
        count = _add_field(f, x, target, count)
    first = 1 if wild_x else 0  # A wild x would tilt the global model.
    _train(f, x, target, weight * independence(f), trust, first, count)

    prune(f, count)
    if not head[Head.FITTING] and is_due(f):
        tend(f)
    reconsider_start(f)
    return True


@kernel
def end_trial(packed: Array, probes: Array) -> None:
    """Rate the inputs by the fields that a trial run has made, and drop those fields.

    The spacing that suits the new rating is measured on the inputs `probes`.
    """
    f = unpack(packed)
    for k in range(1, int(f.head[Head.N_FIELDS]) + 1):
        measure_bend(f, k)
    rate_inputs(f)
    for i in range(len(probes)):
        measure_spacing(f, probes[i], i + 1)
    f.head[Head.N_FIELDS], f.head[Head.SHARPNESS] = 0.0, 1.0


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
def differentiate_rows(packed: Array, x: Array, mean: Array, jacobians: Array) -> None:
    """Fill `jacobians` (n_rows, n_out, n_in), using `mean` (2, n_out) as working space."""
    f = unpack(packed)
    for i in range(len(x)):
        count, nearest = blend(f, x[i], mean[0], mean[1])
        differentiate(f, count, nearest, mean[0], jacobians[i])
