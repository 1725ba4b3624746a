"""Which fields there are: birth, upkeep, pruning and the budget."""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.blend import LEAST_CUTOFF
from motorium.learn.fields.lanes import LANES, clear, copy
from motorium.learn.fields.layout import Column, Fields, Head, Slot, Tally
from motorium.learn.fields.local import USED_SLACK, restrain_slopes
from motorium.learn.fields.survey import measure_bend, rate_inputs

OFFSET_PRIOR = 300.0
"""Prior variance of a field's value at its centre, in error variances."""

PRUNING = 0.9
"""Of two fields that are both this active at one sample, the lighter is dropped."""

IDLE = 10.0
"""A field is idle once it has missed this many samples for each field in the budget."""

REMOTE = 1e6
"""A field at this squared distance is a speck, made before the data had shown their range."""

UNUSED_SLACK = 30.0
"""How loose the prior of a field may get while it is unused. Tightening it changes the field."""

SHORTEST_ROUND = 64.0
"""A round of upkeep takes at least this many turns, so that relevance rests on enough samples."""


@inlined
def place(f: Fields, k: int, x: Array, value: Array) -> None:
    """Start field `k` at `x`, predicting `value` there, with the global slopes and noise."""
    d, usual = len(x), f.inputs[Column.USUAL_METRIC]
    for j in range(d):
        f.centres[k // LANES, j, k % LANES] = x[j]
        f.metrics[k // LANES, j, k % LANES] = f.anchors[k, j] = usual[j]
        copy(f.models[0, j], f.models[k, j])
    for o in range(len(value)):
        f.models[k, d, d + 1 + o] = value[o]
        f.noise[k, o] = f.noise[0, o]
    for i in range(d + 1):
        clear(f.models[k, i, : d + 1])
    f.models[k, d, d] = OFFSET_PRIOR
    clear(f.tallies[k])
    clear(f.priors[k])
    for row in f.projections[k]:
        clear(row)
    restrain_slopes(f, k, USED_SLACK)


@inlined
def make_room(f: Fields) -> int:
    """Return the place for a new field at the input just blended, or 0 if there is none.

    Once the budget is spent, the farthest field that is idle or remote gives way. While there
    is none, every field widens a little instead, until the budget covers the data.
    """
    count = int(f.head[Head.N_FIELDS])
    if count < f.head[Head.CAPACITY]:
        f.head[Head.N_FIELDS] += 1.0
        return count + 1
    farthest, most = 0, -2.0 * math.log(LEAST_CUTOFF)  # A nearer field may be active.
    long_ago = f.head[Head.N_SAMPLES] - IDLE * count
    for k in range(1, count + 1):
        distance = f.distances[k]
        if distance > most and (distance > REMOTE or f.tallies[k, Tally.LAST_USED] < long_ago):
            farthest, most = k, distance
    if farthest:
        f.head[Head.SHARPNESS] = min(f.head[Head.SHARPNESS] * (1.0 + 0.5 / count), 1.0)
    else:  # By the stride, or a dense stream would widen them at every sample of one gap.
        f.head[Head.SHARPNESS] *= 1.0 - 0.5 * math.sqrt(f.head[Head.DISORDER]) / count
    return farthest


@inlined
def prune(f: Fields, count: int) -> None:
    """Drop the lightest of the `count` active fields that cover the sample, if several do."""
    k, least, covering = 0, math.inf, 0
    for slot in range(1, count):
        field = int(f.active[slot, Slot.FIELD])
        if f.active[slot, Slot.ACTIVATION] > PRUNING:
            covering += 1
            if f.tallies[field, Tally.WEIGHT] < least:
                k, least = field, f.tallies[field, Tally.WEIGHT]
    if covering < 2:
        return
    last = int(f.head[Head.N_FIELDS])
    f.head[Head.N_FIELDS] -= 1.0
    for tiles in (f.centres, f.metrics):
        for j in range(tiles.shape[1]):
            tiles[k // LANES, j, k % LANES] = tiles[last // LANES, j, last % LANES]
    for blocks in (f.models, f.projections):
        for i in range(blocks.shape[1]):
            copy(blocks[last, i], blocks[k, i])
    for rows in (f.tallies, f.noise, f.priors, f.anchors):
        copy(rows[last], rows[k])


@inlined
def tend(f: Fields) -> None:
    """Bring one field, each in its turn, into line with what the survey has found since.

    While the stream has always been shuffled, the field's metric follows the usual one, which only
    gets better. Otherwise it stays, or a later motion would reshape the fields of an earlier one.
    """
    f.head[Head.CURSOR] += 1.0
    k = int(f.head[Head.CURSOR])
    if k > f.head[Head.N_FIELDS]:
        if k > SHORTEST_ROUND:
            f.head[Head.CURSOR] = 0.0
            rate_inputs(f)
        return
    restrain_slopes(f, k, UNUSED_SLACK)
    measure_bend(f, k)
    metric, usual = f.metrics[k // LANES, :, k % LANES], f.inputs[Column.USUAL_METRIC]
    for j in range(len(metric)):
        anchor = f.anchors[k, j]
        if anchor == 0.0:
            metric[j] = f.anchors[k, j] = usual[j]
        elif usual[j] > 0.0 and not f.head[Head.WAS_SMOOTH]:
            metric[j] *= usual[j] / anchor
            f.anchors[k, j] = usual[j]
