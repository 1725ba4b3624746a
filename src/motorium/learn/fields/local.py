"""How one field learns: its linear model, its error variance and its metric."""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.lanes import LANES, add_outer, load, multiply_add, store
from motorium.learn.fields.layout import Column, Fields, Head, Slot, Tally
from motorium.learn.fields.pls import project

SLOPE_PRIOR = 50.0
"""Prior variance of a field's slope, in error variances per input variance."""

GLOBAL_SLOPE_PRIOR = 1.0
"""The same for the global model, whose errors are far larger."""

USED_SLACK = 2.0
"""By what factor the prior of a field in use may be too loose before it is tightened."""

FORGETTING = 1e-3
"""What a sample erases of the evidence in its own direction. Other directions keep theirs."""

CLIP = 6.0
"""An error counts for no more than this many standard deviations."""

SMALL_ERROR = 1e-3
"""A squared error of this fraction of the output's variance is never thought large."""

NOISE_MEMORY = 50.0
"""The weight of samples over which a field averages its error variance."""

MATURE = 5.0
"""The weight of samples from which a field's errors can shape its metric."""

METRIC_RATE = 0.12
"""The step size of metric learning. The rule has no units."""

METRIC_PULL = 0.03
"""How strongly a metric is drawn back to the usual one, beside the push of the errors."""


@inlined
def restrain_slopes(f: Fields, k: int, slack: float) -> bool:
    """Bring the prior on each slope of field `k` up to the strength that the input's spread asks.

    A field born before an input had shown its range holds that slope too loosely. If that is by
    more than the factor `slack`, the missing precision is added as one observation that the slope
    is the global model's. Return whether any was.
    """
    model, d = f.models[k], f.priors.shape[1]
    gain, step = f.spare[0], f.spare[1]
    prior, changed = SLOPE_PRIOR if k else GLOBAL_SLOPE_PRIOR, False
    for j in range(d):
        held, wanted = f.priors[k, j], f.inputs[Column.INVERSE_VARIANCE, j] * prior
        if wanted == 0.0 or held * wanted * slack > 1.0:
            continue
        f.priors[k, j], changed = 1.0 / wanted, True
        if held == 0.0:  # This row of P is still zero.
            model[j, j] = wanted
            continue
        missing = 1.0 / wanted - held
        kept = 1.0 / (1.0 + missing * model[j, j])
        for i in range(len(step)):
            gain[i] = model[j, i]
            target = f.models[0, j, i] if k and i > d else 0.0
            step[i] = (target - gain[i]) * missing * kept
        add_outer(model, gain, step)
        # The same values, without the rounding of a subtraction.
        for i in range(d + 1):
            model[i, j] = model[j, i] = gain[i] * kept
        for i in range(d + 1, len(step)):
            model[j, i] = gain[i] * kept + (f.models[0, j, i] if k else 0.0) * (1.0 - kept)
    return changed


@inlined
def _adapt_metric(f: Fields, k: int, z: Array, excess: float, w: float) -> None:
    """Narrow field `k` along the offset `z` if its error there is in `excess`, else widen it.

    In a smooth stream the previous sample gives the answer away, so errors teach nothing there.
    """
    rate = METRIC_RATE * min(w, 1.0) * f.head[Head.DISORDER]
    metric = f.metrics[k // LANES, :, k % LANES]
    push, pull = rate * excess * f.head[Head.SHARPNESS], rate * METRIC_PULL
    for j in range(len(metric)):
        metric[j] += push * (metric[j] * z[j]) ** 2 + pull * (f.anchors[k, j] - metric[j])


@inlined
def learn(f: Fields, slot: int, y: Array, w: float) -> None:
    """Train the field in `slot` on the target `y`, weighted `w`: recursive least squares."""
    k, leverage = int(f.active[slot, Slot.FIELD]), f.active[slot, Slot.LEVERAGE]
    z, product, tally, step = f.offsets[slot], f.products[slot], f.tallies[k], f.spare[0]
    n, m = len(z), len(y)

    lost = 0.0 if f.head[Head.FITTING] else min(w * FORGETTING, 0.5)
    gained = w - lost / leverage
    tally[Tally.WEIGHT] += w - lost * tally[Tally.WEIGHT]
    tally[Tally.LAST_USED] = f.head[Head.N_SAMPLES]
    shrink, gain = -gained / (1.0 + gained * leverage), w / (1.0 + w * leverage)
    for j in range(0, len(step), LANES):
        store(step, j, multiply_add(load(product, j), shrink, 0.0))

    error, noise_rate = 0.0, w / (min(tally[Tally.WEIGHT], NOISE_MEMORY + w) + 1.0)
    for o in range(m):
        scale = f.outputs[Column.UNIT, o]
        miss = y[o] - product[n + o]
        most = CLIP**2 * (f.noise[k, o] + SMALL_ERROR * scale) * (1.0 + leverage)
        if miss**2 > most:
            miss = math.copysign(math.sqrt(most), miss)
        step[n + o] = miss * gain
        if k and f.head[Head.N_PROJECTIONS]:
            step[n + o] = 0.0
            project(f, k, o, z, product[n + o] + miss, w)
        squared = miss**2 / (1.0 + leverage)
        f.noise[k, o] += noise_rate * (squared - f.noise[k, o])
        error += squared / scale
    add_outer(f.models[k], product, step)

    usual = tally[Tally.MEAN_ERROR]
    if k and tally[Tally.WEIGHT] > MATURE:
        _adapt_metric(f, k, z, min((error - usual) / (usual + m * SMALL_ERROR), 10.0), w)
    tally[Tally.MEAN_ERROR] += (error - usual) * w / tally[Tally.WEIGHT]
