"""Prediction: find the fields that are active at an input and blend their linear models."""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.lanes import (
    LANES,
    any_below,
    clear,
    load,
    minimum,
    multiply_add,
    padded,
    row_times_matrix,
    store,
)
from motorium.learn.fields.layout import Column, Fields, Head, Slot

RELATIVE_CUTOFF = 0.15
"""A field is active above this fraction of the largest activation, so only a few ever are."""

LEAST_CUTOFF = 1e-6
"""Added to the cutoff, so that far from the data no field is active."""

GLOBAL_SHARE = 1e-3
"""The global model's weight in the blend: it counts where the fields fade out or are unsure."""

SETTLED = 0.1
"""The leverage below which a field is sure enough that more data add little to its share."""

LEAST_VARIANCE = 1e-8
"""No predicted variance is below this fraction of the output's own."""

FAMILIAR = 6.0
"""The squared distance from the nearest field beyond which past errors say less and less."""

IGNORANCE = 0.01
"""How fast the variance then grows, in output variances per squared log of that distance."""


@inlined
def _scan(f: Fields, x: Array) -> float:
    """Fill `f.distances`, and return the least of them."""
    end = int(f.head[Head.N_FIELDS]) + 1
    for first in range(0, end, LANES):
        total = multiply_add(0.0, 0.0, 0.0)
        for j in range(len(x)):
            at = first * len(x) + j * LANES
            offset = multiply_add(-1.0, load(f.centres, at), x[j])
            total = multiply_add(multiply_add(offset, load(f.metrics, at), 0.0), offset, total)
        store(f.distances, first, multiply_add(total, f.head[Head.SHARPNESS], 0.0))
    f.distances[0] = math.inf
    for k in range(end, padded(end)):
        f.distances[k] = math.inf

    least = load(f.distances, 0)
    for first in range(LANES, end, LANES):
        least = minimum(load(f.distances, first), least)
    store(f.spare, 0, least)
    nearest = 1e300
    for lane in range(LANES):
        nearest = min(nearest, f.spare[0, lane])
    return nearest


@inlined
def _cutoff(nearest: float) -> float:
    return RELATIVE_CUTOFF * math.exp(-0.5 * nearest) + LEAST_CUTOFF


@inlined
def evaluate(f: Fields, x: Array, slot: int) -> None:
    """Fill in the offset, product and leverage at `x` of the active field in `slot`."""
    k, z, product = int(f.active[slot, Slot.FIELD]), f.offsets[slot], f.products[slot]
    centre = f.centres[k // LANES, :, k % LANES]
    for j in range(len(x)):
        z[j] = x[j] - centre[j]
    z[len(x)] = 1.0
    row_times_matrix(z, f.models[k], product)
    leverage = 0.0
    for j in range(len(z)):
        leverage += z[j] * product[j]
    f.active[slot, Slot.LEVERAGE] = max(leverage, 1e-12)


@inlined
def _activate(f: Fields, x: Array, cutoff: float) -> int:
    """Fill a slot for each active field, the global one first, and return how many there are.

    A field's share falls with its leverage, which is large in directions that its samples did not
    span. It thus has little say on a motion that only passes near its own.
    """
    reach, count = -2.0 * math.log(cutoff), 1
    f.active[0, Slot.FIELD] = 0.0
    for first in range(0, int(f.head[Head.N_FIELDS]) + 1, LANES):
        if any_below(load(f.distances, first), reach):
            for k in range(first, first + LANES):
                f.active[count, Slot.FIELD] = k  # Kept only if counted, which spares a branch.
                count += f.distances[k] < reach
    total = 0.0
    for slot in range(count):
        evaluate(f, x, slot)
        activation, share = 1.0, GLOBAL_SHARE
        if slot:
            activation = math.exp(-0.5 * f.distances[int(f.active[slot, Slot.FIELD])])
            share = max(activation - cutoff, 0.0) / (SETTLED + f.active[slot, Slot.LEVERAGE])
        f.active[slot, Slot.ACTIVATION], f.active[slot, Slot.SHARE] = activation, share
        total += share
    for slot in range(count):
        f.active[slot, Slot.SHARE] /= total
    return count


@inlined
def blend(f: Fields, x: Array, mean: Array, variance: Array) -> tuple[int, float]:
    """Fill `mean` and `variance`. Return the number of active fields and the least distance."""
    nearest = _scan(f, x)
    count = _activate(f, x, _cutoff(nearest))
    ignorance = IGNORANCE * math.log(max(nearest / FAMILIAR, 1.0)) ** 2 + LEAST_VARIANCE
    for o in range(len(mean)):
        column, centre, spread = len(x) + 1 + o, 0.0, 0.0
        for slot in range(count):
            centre += f.active[slot, Slot.SHARE] * f.products[slot, column]
        for slot in range(count):
            noise = f.noise[int(f.active[slot, Slot.FIELD]), o]
            own = noise * (1.0 + f.active[slot, Slot.LEVERAGE])
            spread += f.active[slot, Slot.SHARE] * (own + (f.products[slot, column] - centre) ** 2)
        mean[o] = centre
        variance[o] = spread * f.outputs[Column.STRETCH, o] + ignorance * f.outputs[Column.UNIT, o]
    return count, nearest


@inlined
def differentiate(f: Fields, count: int, nearest: float, mean: Array, jacobian: Array) -> None:
    """Fill `jacobian` (m, d) with the derivative of the `mean` that `blend` has just given."""
    m, d = jacobian.shape
    cutoff, cutoff_slope = _cutoff(nearest), f.spare[0]
    clear(cutoff_slope)
    for slot in range(1, count):
        if f.distances[int(f.active[slot, Slot.FIELD])] == nearest:
            for j in range(d):
                cutoff_slope[j] = RELATIVE_CUTOFF * _activation_slope(f, slot, j)
    for o in range(m):
        clear(jacobian[o])
    for slot in range(count):
        k, margin = int(f.active[slot, Slot.FIELD]), f.active[slot, Slot.ACTIVATION] - cutoff
        for j in range(d):
            log_share_slope = 0.0
            if slot and margin > 0.0:
                log_share_slope += (_activation_slope(f, slot, j) - cutoff_slope[j]) / margin
                log_share_slope -= (
                    2.0 * f.products[slot, j] / (SETTLED + f.active[slot, Slot.LEVERAGE])
                )
            for o in range(m):
                pull = (f.products[slot, d + 1 + o] - mean[o]) * log_share_slope
                jacobian[o, j] += f.active[slot, Slot.SHARE] * (f.models[k, j, d + 1 + o] + pull)


@inlined
def _activation_slope(f: Fields, slot: int, j: int) -> float:
    k = int(f.active[slot, Slot.FIELD])
    metric = f.metrics[k // LANES, j, k % LANES] * f.head[Head.SHARPNESS]
    return -f.active[slot, Slot.ACTIVATION] * metric * f.offsets[slot, j]
