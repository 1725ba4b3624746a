"""What replaces tuning: a running survey of the data, which sets the metric of new fields.

The *usual metric* of an input is proportional to relevance / (variance spacing^2). *Relevance* is
how much the fields' slopes bend along that input, and *spacing* is how far apart a few dozen
random samples, the landmarks, lie. Each sample does a small, fixed part of the work.
"""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.lanes import (
    LANES,
    add_outer,
    clear,
    load,
    multiply_add,
    row_times_matrix,
    store,
)
from motorium.learn.fields.layout import N_LANDMARKS, Column, Fields, Head, Tally

NEIGHBOUR_DISTANCE = 2.7
"""The squared distance between neighbouring landmarks in the usual metric."""

SAMPLES_PER_LANDMARK = 5.0
"""Landmarks are added at this pace, so that few samples make few, wide fields."""

LEAST_SPACING = 0.03
"""In standard deviations. It is about that of points along a line, the closest that data lie."""

RESTING = 3e-3
"""Shorter strides, in squared spacings, count for less, so that a long rest changes nothing."""

SMOOTH = 0.2
"""A stream with less disorder than this is a motion."""

EVIDENCE = 2.0
"""How many samples a motion counts for over one spacing, if that is one standard deviation."""

LEAST_EVIDENCE = 0.01
"""What a sample counts for at rest."""

HALF_RELEVANT = 0.15
"""An input with this fraction of the largest bend has half the relevance."""

LEAST_RELEVANCE = 1e-4
"""No input is ignored altogether, so that one can turn out to matter later."""

BEND_MEMORY = 0.9
"""What a stream keeps of the bends from one round of the fields to the next."""

SETTLING = 1500.0
"""With each this many samples, the pause between turns of slow work grows by one sample."""

LONGEST_PAUSE = 8.0

ROUNDING = 1e-12
"""An input whose spread is below this fraction of its value is constant."""

SMALLEST = 1e-100
"""A variance below this is zero, as dividing by it could overflow."""

MODULUS = 2**31 - 1


@inlined
def uniform(f: Fields) -> float:
    """Return the learner's next random number in (0, 1), from Lehmer's generator."""
    f.head[Head.RANDOM] = int(f.head[Head.RANDOM]) * 48271 % MODULUS
    return f.head[Head.RANDOM] / MODULUS


@inlined
def varies(table: Array, j: int) -> bool:
    """Return whether column `j` of `inputs` or `outputs` has changed by more than rounding."""
    return table[Column.VARIANCE, j] > (ROUNDING * table[Column.MEAN, j]) ** 2 + SMALLEST


@inlined
def is_due(f: Fields) -> bool:
    """Return whether this sample does a turn of the slow work: all do at first, and then fewer."""
    seen = int(f.head[Head.N_SURVEYED])
    return seen % int(min(1.0 + seen / SETTLING, LONGEST_PAUSE)) == 0


@inlined
def independence(f: Fields) -> float:
    """Return the share of a sample that is news, from 1 in a shuffled stream to little at rest.

    Neighbouring samples of a motion share their errors. Counted in full, they would swamp the
    priors and tilt a field across the path, and the wider the field, the more that costs. So a
    motion counts by the distance that it travels, whatever its rate, and less among wide fields.
    """
    disorder, spacing = f.head[Head.DISORDER], max(f.head[Head.SPACING], LEAST_SPACING)
    return min(disorder + EVIDENCE * math.sqrt(disorder) / spacing**2 + LEAST_EVIDENCE, 1.0)


@inlined
def _track(table: Array, rate: float) -> None:
    """Move the running means and variances in `table` towards its latest values."""
    for j in range(table.shape[1]):
        offset = table[Column.TAMED, j] - table[Column.MEAN, j]
        table[Column.MEAN, j] += rate * offset
        table[Column.VARIANCE, j] = (1.0 - rate) * (table[Column.VARIANCE, j] + rate * offset**2)


@inlined
def _n_landmarks(n_samples: int) -> int:
    return min(n_samples, 2 + int(n_samples / SAMPLES_PER_LANDMARK), N_LANDMARKS)


@inlined
def measure_spacing(f: Fields, x: Array, memory: int) -> None:
    """Average in the distance from `x` to the nearest other landmark, over `memory` such turns."""
    count = _n_landmarks(int(f.head[Head.N_SURVEYED]))
    nearest, lanes = math.inf, f.spare[0]
    for first in range(0, count, LANES):
        total = multiply_add(0.0, 0.0, 0.0)
        for j in range(len(x)):
            scale = f.inputs[Column.RELEVANCE, j] * f.inputs[Column.INVERSE_VARIANCE, j]
            offset = multiply_add(-1.0, load(f.landmarks, j * N_LANDMARKS + first), x[j])
            total = multiply_add(multiply_add(offset, scale, 0.0), offset, total)
        store(lanes, 0, total)
        for lane in range(min(LANES, count - first)):
            nearest = min(nearest, lanes[lane] if lanes[lane] > 0.0 else math.inf)
    if nearest < math.inf:
        f.head[Head.SPACING] += (math.sqrt(nearest) - f.head[Head.SPACING]) / memory


@inlined
def _sample_landmark(f: Fields, x: Array, rate: float) -> None:
    """Keep `x` with the chance that leaves the landmarks a uniform sample."""
    seen = int(f.head[Head.N_SURVEYED])
    count = _n_landmarks(seen)
    place = count - 1.0 if count > _n_landmarks(seen - 1) else uniform(f) / rate
    if 0.0 <= place < count:  # A damaged survey can make the rate anything.
        for j in range(len(x)):
            f.landmarks[j, int(place)] = x[j]


@inlined
def _stride(f: Fields, x: Array) -> float:
    """Return the squared distance in spacings, up to 1, from the last input, and keep `x`."""
    stride = 1.0 if f.head[Head.N_SURVEYED] == 1.0 else 0.0
    for j in range(len(x)):
        step, metric = x[j] - f.inputs[Column.PREVIOUS, j], f.inputs[Column.USUAL_METRIC, j]
        if metric == 0.0 and abs(step) > ROUNDING * abs(x[j]):
            stride = 1.0  # A constant input has changed.
        stride += metric * step**2 / NEIGHBOUR_DISTANCE
        f.inputs[Column.PREVIOUS, j] = x[j]
    return min(stride, 1.0)


@inlined
def survey(f: Fields, weight: float) -> None:
    """Take the latest tamed sample into the survey, and update the usual metric."""
    head, inputs, x, centred = f.head, f.inputs, f.inputs[Column.TAMED], f.spare[0]
    head[Head.N_SURVEYED] += 1.0
    stride, memory = _stride(f, x), min(head[Head.N_SURVEYED], N_LANDMARKS)
    head[Head.DISORDER] += (stride - head[Head.DISORDER]) / memory
    if memory == N_LANDMARKS and head[Head.DISORDER] < SMOOTH:
        head[Head.WAS_SMOOTH] = 1.0
    if head[Head.N_SURVEYED] > N_LANDMARKS * SAMPLES_PER_LANDMARK:
        weight *= min(stride / RESTING, 1.0)
    head[Head.TOTAL_WEIGHT] += weight
    rate = weight / head[Head.TOTAL_WEIGHT]
    clear(centred)
    for j in range(len(x)):
        centred[j] = (x[j] - inputs[Column.MEAN, j]) * math.sqrt(weight * (1.0 - rate))
    add_outer(f.scatter, centred, centred)
    _track(inputs, rate)
    _track(f.outputs, rate)
    for o in range(f.outputs.shape[1]):
        square = (
            f.outputs[Column.VARIANCE, o]
            if varies(f.outputs, o)
            else f.outputs[Column.MEAN, o] ** 2
        )
        f.outputs[Column.UNIT, o] = square if square > SMALLEST else 1.0
    for j in range(len(x)):
        variance = inputs[Column.VARIANCE, j] if varies(inputs, j) else 0.0
        variance = max(variance, inputs[Column.GIVEN_VARIANCE, j])
        inputs[Column.INVERSE_VARIANCE, j] = 1.0 / variance if variance > SMALLEST else 0.0
    _sample_landmark(f, x, rate)
    if is_due(f):
        # A shuffled sample is a fair probe. One from a smooth stream is not, so a landmark is used.
        count, shuffled = _n_landmarks(int(head[Head.N_SURVEYED])), head[Head.DISORDER] > 0.5
        probe = x if shuffled else f.landmarks[:, int(uniform(f) * count)]
        measure_spacing(f, probe, 2 * count if shuffled else count)

    closeness = NEIGHBOUR_DISTANCE / max(head[Head.SPACING], LEAST_SPACING) ** 2
    for j in range(len(x)):
        scale = inputs[Column.RELEVANCE, j] * inputs[Column.INVERSE_VARIANCE, j]
        inputs[Column.USUAL_METRIC, j] = closeness * scale


@inlined
def restart_survey(f: Fields, kept_weight: float) -> None:
    """Drop the landmarks, and let all earlier samples together count for `kept_weight`."""
    kept = kept_weight / max(f.head[Head.TOTAL_WEIGHT], kept_weight, SMALLEST)
    f.head[Head.TOTAL_WEIGHT] *= kept
    f.head[Head.N_SURVEYED], f.head[Head.SHARPNESS] = 0.0, 1.0
    for row in f.scatter:
        for j in range(len(row)):
            row[j] *= kept
    clear(f.inputs[Column.BEND])
    for j in range(len(f.scatter)):
        f.inputs[Column.RELEVANCE, j] = 1.0


@inlined
def measure_bend(f: Fields, k: int) -> None:
    """Add how far the slopes of field `k` depart from the global ones along each input.

    The departure is multiplied by the inputs' covariance, so a slope along which the data never
    move counts for nothing, and inputs that move together share the credit.
    """
    d, departure, along = len(f.scatter), f.spare[0], f.spare[1]
    for o in range(f.outputs.shape[1]):
        scale = 1.0 / (f.head[Head.TOTAL_WEIGHT] * math.sqrt(f.outputs[Column.UNIT, o]))
        for j in range(d):
            departure[j] = (f.models[k, j, d + 1 + o] - f.models[0, j, d + 1 + o]) * scale
        row_times_matrix(departure, f.scatter, along)
        for j in range(d):
            bend = along[j] ** 2 * f.inputs[Column.INVERSE_VARIANCE, j]
            f.inputs[Column.BEND, j] += f.tallies[k, Tally.WEIGHT] * bend


@inlined
def rate_inputs(f: Fields) -> None:
    """Turn the bends measured since the last call into each input's relevance."""
    bends, most = f.inputs[Column.BEND], 0.0
    for bend in bends:
        most = max(most, bend)
    if most > 0.0:
        for j in range(len(bends)):
            odds = (bends[j] / (HALF_RELEVANT * most)) ** 2
            f.inputs[Column.RELEVANCE, j] = odds / (1.0 + odds) + LEAST_RELEVANCE
            bends[j] *= 0.0 if f.head[Head.FITTING] else BEND_MEMORY
