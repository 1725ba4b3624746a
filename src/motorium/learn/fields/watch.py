"""What each sample is checked for before it is learned: wild values, and the band's coverage."""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.core.prediction import BAND_SDS
from motorium.learn.fields.lanes import clear, copy
from motorium.learn.fields.layout import Column, Fields, Head
from motorium.learn.fields.survey import restart_survey, varies

WILD = 10.0
"""A value is wild this many standard deviations beyond both its column's mean and its forecast."""

BELIEVED_RUN = 5.0
"""More wild samples in a row than this are the truth."""

UNJUDGED = 3.0
"""The first samples, which nothing can be compared with until `HINDSIGHT` samples have come."""

HINDSIGHT = 16.0

CALIBRATION_RATE = 0.03
"""By how much one target outside the band stretches the variance."""


@inlined
def _pull_in(table: Array, values: Array, forecast: Array) -> bool:
    wild = False
    for j in range(len(values)):
        mean, value = table[Column.MEAN, j], values[j]
        if varies(table, j):
            reach = WILD * math.sqrt(table[Column.VARIANCE, j])
            value = min(max(value, min(mean, forecast[j]) - reach), max(mean, forecast[j]) + reach)
        table[Column.TAMED, j] = value
        wild |= value != values[j]
    return wild


@inlined
def tame(f: Fields, x: Array, y: Array) -> tuple[bool, bool]:
    """Store the sample with wild values pulled in. Return whether `x` and `y` had any."""
    wild_x = _pull_in(f.inputs, x, f.inputs[Column.MEAN])
    wild_y = _pull_in(f.outputs, y, f.outputs[Column.PREDICTED_MEAN])
    f.head[Head.WILD_RUN] = f.head[Head.WILD_RUN] + 1.0 if wild_x or wild_y else 0.0
    if wild_x and f.head[Head.WILD_RUN] > BELIEVED_RUN:
        # The stream has left the region that it was in, as when it starts to move after a rest.
        restart_survey(f, BELIEVED_RUN)
    if f.head[Head.WILD_RUN] > BELIEVED_RUN or f.head[Head.N_SAMPLES] < UNJUDGED:
        copy(x, f.inputs[Column.TAMED])
        copy(y, f.outputs[Column.TAMED])
        return False, False
    return wild_x, wild_y


@inlined
def reconsider_start(f: Fields) -> None:
    """Start again if hindsight shows that one of the very first targets was wild."""
    seen, outputs, spoilt = f.head[Head.N_SAMPLES], f.outputs, False
    if not UNJUDGED < seen <= HINDSIGHT:
        return
    for o in range(outputs.shape[1]):
        low = high = outputs[Column.TAMED, o]
        if seen > UNJUDGED + 1.0:
            low = min(low, outputs[Column.EARLY_LOW, o])
            high = max(high, outputs[Column.EARLY_HIGH, o])
        outputs[Column.EARLY_LOW, o], outputs[Column.EARLY_HIGH, o] = low, high
        spoilt |= varies(outputs, o) and outputs[Column.VARIANCE, o] > (high - low) ** 2
    if spoilt and seen == HINDSIGHT:
        f.head[Head.N_FIELDS] = f.head[Head.N_SAMPLES] = 0.0
        restart_survey(f, 0.0)
        clear(outputs[Column.MEAN])
        clear(f.noise[0])
        for row in f.models[0]:
            clear(row)


@inlined
def calibrate(f: Fields, y: Array, weight: float) -> None:
    """Stretch the variance until 95% of targets fall in the band predicted before learning them."""
    outputs, rate = f.outputs, CALIBRATION_RATE * min(weight, 1.0)
    for o in range(len(y)):
        error = y[o] - outputs[Column.PREDICTED_MEAN, o]
        missed = error**2 > BAND_SDS**2 * outputs[Column.PREDICTED_VARIANCE, o]
        stretch = outputs[Column.STRETCH, o] * (1.0 + rate * (missed - 0.05))
        outputs[Column.STRETCH, o] = min(max(stretch, 0.01), 100.0)
