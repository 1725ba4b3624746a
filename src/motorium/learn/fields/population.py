"""Which fields there are: birth, upkeep, pruning and the budget."""

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.lanes import LANES
from motorium.learn.fields.layout import (
    ACTIVATION,
    CAPACITY,
    CENTRE,
    CURSOR,
    FIELD,
    INVERSE_VARIANCE,
    LAST_USED,
    METRIC,
    N_FIELDS,
    N_SAMPLES,
    NOISE,
    SHARPNESS,
    USUAL_METRIC,
    WEIGHT,
    Fields,
)
from motorium.learn.fields.local import restrain_slopes
from motorium.learn.fields.survey import measure_bend, rate_inputs

OFFSET_PRIOR = 10.0
"""Prior variance of a new field's value at its centre, in error variances."""

PRUNING = 0.9
"""Of two fields that are both this active at one sample, the lighter is dropped."""

IDLE = 10.0
"""A field is idle once it has missed this many samples for each field in the budget."""

NARROWEST = 30.0
WIDEST = 1e-9
INHERIT = 0.0


@inlined
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def _clear(values: Array) -> None:
    for i in range(len(values)):
        values[i] = 0.0


@inlined
def place(f: Fields, k: int, x: Array, value: Array, parent: int) -> None:
    """Start field `k` at `x`, predicting `value` there, with the global model's slopes."""
    d, model = len(x), f.models[k]
    for i in range(d + 1):
        _clear(model[i])
    _clear(f.tallies[k])
    _clear(f.priors[k])
    _clear(f.projections[k])
    for j in range(d):
        inherited = f.tiles[parent // LANES, j, METRIC, parent % LANES]
        metric = inherited if parent and INHERIT else f.inputs[USUAL_METRIC, j]
        f.tiles[k // LANES, j, METRIC, k % LANES] = metric if k else 0.0
        f.tiles[k // LANES, j, CENTRE, k % LANES] = x[j]
    for o in range(len(value)):
        for j in range(d):
            model[j, d + 1 + o] = f.models[0, j, d + 1 + o]
        model[d, d + 1 + o] = value[o]
        f.tallies[k, NOISE + o] = f.tallies[0, NOISE + o]
    model[d, d] = OFFSET_PRIOR
    restrain_slopes(f, k)


@inlined
def make_room(f: Fields) -> int:
    """Return the place for a new field, or 0 if there is none.

    Once the budget is spent, the lightest idle field gives way. If none is idle, every field
    widens a little instead, until the budget covers the data.
    """
    count = int(f.head[N_FIELDS])
    if count < f.head[CAPACITY]:
        f.head[N_FIELDS] += 1.0
        return count + 1
    lightest, long_ago = 0, f.head[N_SAMPLES] - IDLE * count
    for k in range(1, count + 1):
        idle = f.tallies[k, LAST_USED] < long_ago
        if idle and (not lightest or f.tallies[k, WEIGHT] < f.tallies[lightest, WEIGHT]):
            lightest = k
    if not lightest:
        f.head[SHARPNESS] *= 1.0 - 0.5 / count
    return lightest


@inlined
def prune(f: Fields, count: int) -> None:
    """Drop the lightest of the `count` active fields that cover the sample, if several do."""
    lightest, covering = 0, 0
    for slot in range(1, count):
        if f.active[slot, ACTIVATION] > PRUNING:
            k = int(f.active[slot, FIELD])
            covering += 1
            if not lightest or f.tallies[k, WEIGHT] < f.tallies[lightest, WEIGHT]:
                lightest = k
    if covering < 2:
        return
    k, last = lightest, int(f.head[N_FIELDS])
    for j in range(f.tiles.shape[1]):
        for part in range(2):
            f.tiles[k // LANES, j, part, k % LANES] = f.tiles[last // LANES, j, part, last % LANES]
    for i in range(f.models.shape[1]):
        _copy(f.models[last, i], f.models[k, i])
    _copy(f.tallies[last], f.tallies[k])
    _copy(f.priors[last], f.priors[k])
    _copy(f.projections[last], f.projections[k])
    f.head[N_FIELDS] -= 1.0


@inlined
def tend(f: Fields) -> None:
    """Bring one field, each in its turn, into line with what the survey has found since."""
    if f.head[CURSOR] >= f.head[N_FIELDS]:
        f.head[CURSOR] = 0.0
        rate_inputs(f)
        return
    f.head[CURSOR] += 1.0
    k = int(f.head[CURSOR])
    restrain_slopes(f, k)
    measure_bend(f, k)
    for j in range(f.tiles.shape[1]):
        metric, usual = f.tiles[k // LANES, j, METRIC, k % LANES], f.inputs[USUAL_METRIC, j]
        f.tiles[k // LANES, j, METRIC, k % LANES] = (
            min(max(metric, WIDEST * usual), NARROWEST * usual) if metric else usual
        )
