"""What replaces tuning: a running survey of the data, which sets the metric of new fields.

The usual metric of input j is relevance / (variance spacing^2). *Relevance* is how much the fields'
slopes bend along that input, and *spacing* is how far apart a few dozen random samples lie.
Each sample does a small, fixed part of the work.
"""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.blend import output_variance
from motorium.learn.fields.lanes import (
    LANES,
    add_outer,
    load,
    multiply_add,
    row_times_matrix,
    store,
)
from motorium.learn.fields.layout import (
    BEND,
    GIVEN_VARIANCE,
    INVERSE_VARIANCE,
    MEAN,
    N_LANDMARKS,
    N_SAMPLES,
    PREVIOUS,
    RANDOM,
    RELEVANCE,
    SPACING,
    TOTAL_WEIGHT,
    USUAL_METRIC,
    VARIANCE,
    WEIGHT,
    Fields,
)

SPACING_DISTANCE = 3.2
"""The squared distance, in the usual metric, between samples one spacing apart."""

LEAST_SPACING = 0.03
LEAST_RELEVANCE = 1e-4
HALF = 0.5
ROUNDING = 1e-12
"""An input whose spread is below this fraction of its value is constant."""

_MODULUS = 2**31 - 1


@inlined
def uniform(f: Fields) -> float:
    """Return the learner's next random number in (0, 1), from Lehmer's generator."""
    f.head[RANDOM] = int(f.head[RANDOM]) * 48271 % _MODULUS
    return f.head[RANDOM] / _MODULUS


@inlined
def _track(table: Array, values: Array, rate: float) -> None:
    """Move the running means and variances in `table` towards a sample."""
    for j in range(len(values)):
        offset = values[j] - table[MEAN, j]
        table[MEAN, j] += rate * offset
        table[VARIANCE, j] = (1.0 - rate) * (table[VARIANCE, j] + rate * offset**2)


@inlined
def _measure_spacing(f: Fields) -> None:
    """Average in the distance from one landmark to its nearest neighbour."""
    d, seen = len(f.landmarks), int(f.head[N_SAMPLES])
    count = min(seen, N_LANDMARKS)
    chosen, nearest, lanes = (seen - 1) % N_LANDMARKS, math.inf, f.spare[0]
    for first in range(0, count, LANES):
        total = multiply_add(0.0, 0.0, 0.0)
        for j in range(d):
            scale = f.inputs[RELEVANCE, j] * f.inputs[INVERSE_VARIANCE, j]
            offset = multiply_add(-1.0, load(f.landmarks[j], first), f.landmarks[j, chosen])
            total = multiply_add(multiply_add(offset, scale, 0.0), offset, total)
        store(lanes, 0, total)
        for lane in range(min(LANES, count - first)):
            nearest = min(nearest, lanes[lane] if lanes[lane] > 0.0 else math.inf)
    if nearest < math.inf:
        f.head[SPACING] += (math.sqrt(nearest) - f.head[SPACING]) / count


@inlined
def survey(f: Fields, x: Array, y: Array, weight: float) -> float:
    """Take a sample into the survey. Return how far it lies from the last one, from 0 to 1."""
    inputs, centred = f.inputs, f.spare[0]
    f.head[N_SAMPLES] += 1.0
    f.head[TOTAL_WEIGHT] += weight
    rate = weight / f.head[TOTAL_WEIGHT]
    for j in range(f.scatter.shape[1]):
        centred[j] = (
            (x[j] - inputs[MEAN, j]) * math.sqrt(weight * (1.0 - rate)) if j < len(x) else 0.0
        )
    add_outer(f.scatter, centred, centred)
    _track(inputs, x, rate)
    _track(f.outputs, y, rate)

    landmark = int(f.head[N_SAMPLES]) - 1
    if landmark >= N_LANDMARKS:
        landmark = int(min(uniform(f) / rate, N_LANDMARKS))
    for j in range(len(x)):
        if landmark < N_LANDMARKS:
            f.landmarks[j, landmark] = x[j]
        variance = max(inputs[VARIANCE, j], inputs[GIVEN_VARIANCE, j])
        varies = variance > (ROUNDING * inputs[MEAN, j]) ** 2 + 1e-200
        inputs[INVERSE_VARIANCE, j] = 1.0 / variance if varies else 0.0
    _measure_spacing(f)

    scale, stride = SPACING_DISTANCE / max(f.head[SPACING], LEAST_SPACING) ** 2, 0.0
    for j in range(len(x)):
        inputs[USUAL_METRIC, j] = scale * inputs[RELEVANCE, j] * inputs[INVERSE_VARIANCE, j]
        stride += inputs[USUAL_METRIC, j] * (x[j] - inputs[PREVIOUS, j]) ** 2
        inputs[PREVIOUS, j] = x[j]
    return min(stride / SPACING_DISTANCE, 1.0)


@inlined
def measure_bend(f: Fields, k: int) -> None:
    """Add how far the slopes of field `k` depart from the global ones along each input."""
    d, departure, along = len(f.scatter), f.spare[0], f.spare[1]
    for o in range(f.outputs.shape[1]):
        scale = 1.0 / (f.head[TOTAL_WEIGHT] * math.sqrt(output_variance(f, o)))
        for j in range(d):
            departure[j] = (f.models[k, j, d + 1 + o] - f.models[0, j, d + 1 + o]) * scale
        row_times_matrix(departure, f.scatter, along)
        for j in range(d):
            f.inputs[BEND, j] += (
                f.tallies[k, WEIGHT] * along[j] ** 2 * f.inputs[INVERSE_VARIANCE, j]
            )


@inlined
def rate_inputs(f: Fields) -> None:
    """Turn the bends measured since the last call into each input's relevance."""
    bends, most = f.inputs[BEND], 0.0
    for j in range(len(bends)):
        most = max(most, bends[j])
    for j in range(len(bends)):
        if most > 0.0:
            f.inputs[RELEVANCE, j] = (1 + HALF) * bends[j] / (
                bends[j] + HALF * most
            ) + LEAST_RELEVANCE
        bends[j] = 0.0
