"""How one field learns: its linear model, its error variance and its metric."""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.blend import NOISE_FLOOR, output_variance
from motorium.learn.fields.lanes import LANES, add_outer
from motorium.learn.fields.layout import (
    ACTIVATION,
    FIELD,
    INVERSE_VARIANCE,
    LAST_USED,
    LEVERAGE,
    MEAN_ERROR,
    METRIC,
    N_SAMPLES,
    NOISE,
    SHARPNESS,
    SURPRISE,
    USUAL_METRIC,
    WEIGHT,
    Fields,
)

SLOPE_PRIOR = 20.0
"""Prior variance of a slope about the global one, in error variances per input variance."""

GLOBAL_SLOPE_PRIOR = 1.0

FORGETTING = 1e-3
"""What a sample erases of the evidence in its own direction. Other directions keep theirs."""

CLIP = 6.0
"""Errors count for no more than this many standard deviations."""
CLIP_FLOOR = 1e-3

MATURE = 5.0
"""The weight of samples from which a field's errors mean something."""

METRIC_RATE = 0.08
METRIC_PULL = 0.01
SURPRISE_SLACK = 4.0
SURPRISE_LIMIT = 100.0
KEPT = 1.0


@inlined
def restrain_slopes(f: Fields, k: int) -> None:
    """Bring the prior on each slope of field `k` up to the strength that the input's spread asks.

    A field born before an input had shown its range holds that slope too loosely. The missing
    precision is added as one observation that the slope is the global model's.
    """
    model, d = f.models[k], f.priors.shape[1]
    gain, step = f.spare[0], f.spare[1]
    prior = SLOPE_PRIOR if k else GLOBAL_SLOPE_PRIOR
    for j in range(d):
        held, scale = f.priors[k, j], f.inputs[INVERSE_VARIANCE, j] * prior
        if scale == 0.0 or held * scale > 0.5:
            continue
        f.priors[k, j] = 1.0 / scale
        if held == 0.0:  # The input has been constant, and its row of the model is still zero.
            model[j, j] = scale
            continue
        missing = 1.0 / scale - held
        kept = 1.0 / (1.0 + missing * model[j, j])
        for i in range(len(step)):
            gain[i] = model[j, i]
            target = f.models[0, j, i] if k and i > d else 0.0
            step[i] = (target - gain[i]) * missing * kept
        add_outer(model, gain, step)
        for i in range(d + 1):  # The same values, without the rounding of a subtraction.
            model[i, j] = model[j, i] = gain[i] * kept


@inlined
def _forget(f: Fields, k: int) -> None:
    """Discount all that field `k` has seen to the weight of a few samples."""
    d = f.priors.shape[1]
    kept = min(KEPT / f.tallies[k, WEIGHT], 1.0)
    for i in range(d + 1):
        for j in range(d + 1):
            f.models[k, i, j] /= kept
    for j in range(d):
        f.priors[k, j] *= kept
    f.tallies[k, WEIGHT] *= kept
    f.tallies[k, SURPRISE] = 0.0


@inlined
def _adapt_metric(f: Fields, k: int, z: Array, excess: float, rate: float) -> None:
    """Narrow field `k` along the offset `z` if its error there is in `excess`, else widen it."""
    for j in range(len(z) - 1):
        metric = f.tiles[k // LANES, j, METRIC, k % LANES]
        change = excess * metric * f.head[SHARPNESS] * z[j] ** 2
        pull = METRIC_PULL * (f.inputs[USUAL_METRIC, j] - metric)
        f.tiles[k // LANES, j, METRIC, k % LANES] += rate * (metric * change + pull)


@inlined
def learn(f: Fields, slot: int, y: Array, weight: float, stride: float) -> None:
    """Train the active field in `slot` on the target `y` by recursive least squares."""
    k, leverage = int(f.active[slot, FIELD]), f.active[slot, LEVERAGE]
    w = weight * f.active[slot, ACTIVATION]
    z, product, tally, step = f.offsets[slot], f.products[slot], f.tallies[k], f.spare[0]
    n, m = len(z), len(y)

    lost = min(w * FORGETTING, 0.5)
    gained = w - lost / leverage
    for j in range(n):
        step[j] = -product[j] * gained / (1.0 + gained * leverage)
    tally[WEIGHT] += w - lost * tally[WEIGHT]
    error, surprise = 0.0, 0.0
    for o in range(m):
        expected = tally[NOISE + o] + CLIP_FLOOR * output_variance(f, o)
        limit = CLIP * math.sqrt(expected * (1.0 + leverage))
        miss = min(max(y[o] - product[n + o], -limit), limit)
        step[n + o] = miss * w / (1.0 + w * leverage)
        squared = miss**2 / (1.0 + leverage)
        surprise = max(surprise, squared / (tally[NOISE + o] + NOISE_FLOOR * output_variance(f, o)))
        tally[NOISE + o] += (squared - tally[NOISE + o]) * w / (tally[WEIGHT] + 1.0)
        error += squared / output_variance(f, o)
    for j in range(n + m, len(step)):
        step[j] = 0.0
    add_outer(f.models[k], product, step)

    if k and tally[WEIGHT] > MATURE:
        excess = min((error - tally[MEAN_ERROR]) / (tally[MEAN_ERROR] + m * CLIP_FLOOR), 10.0)
        _adapt_metric(f, k, z, excess, METRIC_RATE * min(w, 1.0) * stride)
        tally[SURPRISE] = max(
            tally[SURPRISE] + min(w, 1.0) * (min(surprise, CLIP**2) - SURPRISE_SLACK), 0.0
        )
        if tally[SURPRISE] > SURPRISE_LIMIT:
            _forget(f, k)
    tally[MEAN_ERROR] += (error - tally[MEAN_ERROR]) * min(w / tally[WEIGHT], 1.0)
    tally[LAST_USED] = f.head[N_SAMPLES]
    restrain_slopes(f, k)
