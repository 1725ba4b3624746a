"""Prediction: find the fields that are active at an input and blend their linear models."""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.lanes import LANES, load, multiply_add, row_times_matrix, store
from motorium.learn.fields.layout import (
    ACTIVATION,
    CENTRE,
    FIELD,
    LEVERAGE,
    METRIC,
    N_FIELDS,
    NOISE,
    SHARE,
    SHARPNESS,
    STRETCH,
    VARIANCE,
    Fields,
)

CUTOFF = 0.04
"""A field with less activation than this neither predicts nor learns."""

GLOBAL_SHARE = 1e-4
"""The global model's part in the blend: it only counts where no field is active."""

NOISE_FLOOR = 1e-6
"""No error variance is taken to be below this fraction of the output's variance."""

POWER = 1.0


@inlined
def _scan(f: Fields, x: Array) -> None:
    """Fill `f.distances`."""
    for tile in range(int(f.head[N_FIELDS]) // LANES + 1):
        total = multiply_add(0.0, 0.0, 0.0)
        for j in range(len(x)):
            at = (tile * len(x) + j) * 2 * LANES
            offset = multiply_add(-1.0, load(f.tiles, at + CENTRE * LANES), x[j])
            scaled = multiply_add(offset, load(f.tiles, at + METRIC * LANES), 0.0)
            total = multiply_add(scaled, offset, total)
        store(f.distances, tile * LANES, multiply_add(total, f.head[SHARPNESS], 0.0))


@inlined
def evaluate(f: Fields, x: Array, slot: int, k: int, activation: float) -> None:
    """Put what field `k` makes of `x` in row `slot` of `f.active`, `f.offsets` and `f.products`.

    Its share of the blend falls with its leverage z P z, which is large in directions that its
    samples did not span. A field thus has little say on a motion that only passes near its own.
    """
    z, product, d = f.offsets[slot], f.products[slot], len(x)
    for j in range(d):
        z[j] = x[j] - f.tiles[k // LANES, j, CENTRE, k % LANES]
    z[d] = 1.0
    row_times_matrix(z, f.models[k], product)
    leverage = 0.0
    for j in range(d + 1):
        leverage += z[j] * product[j]
    leverage = max(leverage, 1e-12)
    f.active[slot, FIELD] = k
    f.active[slot, ACTIVATION] = activation
    f.active[slot, LEVERAGE] = leverage
    f.active[slot, SHARE] = (activation - CUTOFF) / (1.0 + leverage) ** POWER if k else GLOBAL_SHARE


@inlined
def blend(f: Fields, x: Array, mean: Array, variance: Array) -> tuple[int, float]:
    """Fill `mean` and `variance`. Return how many fields are active, and the least distance.

    The active fields are left in the first rows of `f.active`, the global one first.
    """
    _scan(f, x)
    reach = -2.0 * math.log(CUTOFF)
    count, nearest, total = 0, math.inf, 0.0
    for k in range(int(f.head[N_FIELDS]) + 1):
        f.active[count, FIELD] = k
        count += f.distances[k] < reach or k == 0
    for k in range(1, int(f.head[N_FIELDS]) + 1):
        nearest = min(nearest, f.distances[k])
    for slot in range(count):
        k = int(f.active[slot, FIELD])
        evaluate(f, x, slot, k, math.exp(-0.5 * f.distances[k]) if k else 1.0)
        total += f.active[slot, SHARE]
    for slot in range(count):
        f.active[slot, SHARE] /= total

    # Away from the fields, the global model's own errors say too little about what may happen.
    ignorance = f.active[0, SHARE] * math.log1p(min(nearest, 1e300) / reach)
    for o in range(len(mean)):
        column, centre, spread = len(x) + 1 + o, 0.0, 0.0
        for slot in range(count):
            centre += f.active[slot, SHARE] * f.products[slot, column]
        for slot in range(count):
            noise = f.tallies[int(f.active[slot, FIELD]), NOISE + o]
            doubt = (f.products[slot, column] - centre) ** 2
            spread += f.active[slot, SHARE] * (doubt + noise * (1.0 + f.active[slot, LEVERAGE]))
        mean[o] = centre
        variance[o] = spread * f.outputs[STRETCH, o] + output_variance(f, o) * (
            ignorance + NOISE_FLOOR
        )
    return count, nearest


@inlined
def output_variance(f: Fields, o: int) -> float:
    """Return the variance of output `o` so far, or a tiny number if it has been constant."""
    return max(f.outputs[VARIANCE, o], 1e-200)


@inlined
def differentiate(f: Fields, count: int, mean: Array, jacobian: Array) -> None:
    """Fill `jacobian` (m, d) with the derivative of the `mean` that `blend` has just given."""
    m, d = jacobian.shape
    for o in range(m):
        for j in range(d):
            jacobian[o, j] = 0.0
    for slot in range(count):
        k, activation = int(f.active[slot, FIELD]), f.active[slot, ACTIVATION]
        for j in range(d):
            log_share_slope = 0.0
            if k and activation > CUTOFF:
                metric = f.tiles[k // LANES, j, METRIC, k % LANES] * f.head[SHARPNESS]
                log_share_slope -= metric * f.offsets[slot, j] * activation / (activation - CUTOFF)
                log_share_slope -= 2.0 * f.products[slot, j] / (1.0 + f.active[slot, LEVERAGE])
            for o in range(m):
                pull = (f.products[slot, d + 1 + o] - mean[o]) * log_share_slope
                jacobian[o, j] += f.active[slot, SHARE] * (f.models[k, j, d + 1 + o] + pull)
