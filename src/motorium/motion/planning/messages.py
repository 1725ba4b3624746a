"""Forward and backward messages along a chain of knots, linear in their number.

These are eq 13 to 16 of "Planning and Moving in Dynamic Environments", corrected so that no
evidence counts twice. The unknown is the *change* of a `Curve`'s knots. The forward message is a
mean and a covariance, conditioned on one scalar *row* at a time, so that a step with nothing to
observe costs almost nothing and a tolerance may be nearly zero. The backward message is then only
a vector (Bryson and Frazier, 1963).
"""

from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array, Indices
from motorium.core.jit import inlined, kernel
from motorium.learn.fields.lanes import LANES, cut, load, multiply_add, store
from motorium.motion.planning.curve import MEAN, RISE, VELOCITY, Curve, Mix, mix, scaled, zero
from motorium.motion.tasks.layout import Records

NONE = -1

# An observation that `normal` . change lies from `low` to `high`, give or take its variance.
ROW = np.dtype(
    [
        ("next", np.int64),  # another row of the same knot, or NONE
        *((name, np.int64) for name in ("start", "stop")),  # the normal is zero outside these
        *((name, np.float64) for name in ("low", "high", "variance")),
        ("aim", np.float64),  # the bound that it is held at, or NaN while it is silent
        *((name, np.float64) for name in ("value", "trial")),  # for `change` and for `trial`
        ("knot", np.int64),
        ("width", np.int64),  # of its gain
        *((name, np.float64) for name in ("surprise", "spread")),  # the innovation, its variance
    ]
)

STATE = np.dtype(
    [
        *((name, np.int64) for name in ("n", "count", "used")),  # coordinates, rows, rows heard
        *((name, np.int64) for name in ("first", "last")),  # the knots that messages pass between
        ("step", np.float64),
        ("keep", np.float64),  # 1 if velocity carries over to the next step, else 0
        ("pull", np.float64),  # the share of the prior's pull that a change follows
        ("floor", np.float64),  # the least variance, below which rounding would take over
    ]
)


class Chain(NamedTuple):
    """A curve's knots, their prior, the rows that observe them, and scratch.

    A knot's four blocks make one vector of the `size` 4 width.
    """

    state: Records  # (1,)
    knots: Array  # (steps + 1, 4, width)
    noise: Array  # (4, width) the prior variance of the blocks that each step draws anew
    heads: Indices  # (steps + 1,) each knot's first row
    rows: Records
    normals: Array  # (capacity, size)
    gains: Array  # (capacity, size) the covariance times the normal
    order: Indices  # (capacity,) the rows in the order that they were heard
    covariance: Array  # (size, size)
    vector: Array  # (4, width) the forward mean, and then the backward message
    trial: Array  # like `knots`: the posterior mean of the last sweeps
    change: Array  # like `knots`: the change that is settled on


def new_chain(curve: Curve, metric: Array, capacity: int) -> Chain:
    """Return a chain over a copy of the curve's knots, under a prior of precision `metric` (n,).

    That is the precision of white noise in acceleration or, if the curve is not smooth, of a step.
    """
    knots, n, step = curve.knots.copy(), curve.n, curve.step
    noise, size = np.zeros(knots.shape[1:]), knots[0].size
    if curve.smooth:
        noise[MEAN, :n] = 1 / (metric * step)
        noise[RISE] = 3 * noise[MEAN]
    else:
        noise[VELOCITY, :n] = 1 / (metric * step * step)
    floor = 1e-13 * wander(curve, metric)
    return Chain(
        np.array([(n, 0, 0, 0, curve.steps, step, curve.smooth, 1.0, floor)], STATE),
        *(knots, noise, np.empty(len(knots), np.int64), np.empty(capacity, ROW)),
        *(np.empty((capacity, size)), np.empty((capacity, size)), np.empty(capacity, np.int64)),
        *(np.zeros((size, size)), np.zeros(noise.shape), np.zeros(knots.shape)),
        np.zeros(knots.shape),
    )


def wander(curve: Curve, metric: Array) -> float:
    """Return the prior's variance of the last position, from rest to rest."""
    return (curve.duration**3 / 12 if curve.smooth else curve.steps) / float(metric.min())


@inlined
def forget_rows(c: Chain) -> None:
    c.state[0]["count"] = 0
    for k in range(len(c.heads)):
        c.heads[k] = NONE


@inlined
def new_row(c: Chain, knot: int, low: float, high: float, variance: float) -> int:
    """Add a row with a normal of zeros, and return its number. There must be room."""
    state = c.state[0]
    i, size = state["count"], c.normals.shape[1]
    row = c.rows[i]
    row["next"], row["knot"], row["start"], row["stop"] = c.heads[knot], knot, 0, size
    row["low"], row["high"], row["value"] = low, high, 0.0
    row["variance"] = max(variance, state["floor"])
    c.heads[knot], state["count"] = i, i + 1
    zero(c.normals, i * size, (i + 1) * size)
    return i


@inlined
def set_normal(c: Chain, i: int, by: Mix, slope: Array, start: int) -> None:
    """Make row i observe a `mix` of its knot, times a `slope` over the coordinates from `start`."""
    row, width = c.rows[i], c.noise.shape[1]
    row["start"] = 4 * width
    for block in range(4):
        if by[block] != 0.0:
            at = block * width + start
            row["start"], row["stop"] = min(row["start"], at), at + len(slope)
            for j in range(len(slope)):
                c.normals[i, at + j] = by[block] * slope[j]


@inlined
def product(a: Array, a_start: int, b: Array, b_start: int, count: int) -> float:
    """Return the inner product of `count` entries of two arrays, from flat indices."""
    total, first, second = 0.0, cut(a, a_start, (count,))[0], cut(b, b_start, (count,))[0]
    for j in range(count):
        total += first[j] * second[j]
    return total


@inlined
def observed(c: Chain, i: int, change: Array) -> float:
    """Return row i's normal times a change of the knots."""
    row, size = c.rows[i], c.normals.shape[1]
    start, count = row["start"], row["stop"] - row["start"]
    return product(c.normals, i * size + start, change, row["knot"] * size + start, count)


@kernel
def sweep_forward(c: Chain, record: Array) -> None:
    """Filter through the rows that have an aim, from a first knot that is certain.

    If `record` (steps + 1, size, size) is not empty, it gets each knot's filtered covariance.
    """
    state, size, width = c.state[0], c.vector.size, c.noise.shape[1]
    pull, drawn = state["pull"], width * (MEAN if state["keep"] else VELOCITY)
    state["used"] = 0
    zero(c.covariance, 0, size * size)
    zero(c.vector, 0, size)
    for k in range(state["first"], state["last"] + 1):
        for at in range(drawn, size, LANES):
            store(c.vector, at, scaled(-pull, load(c.knots, k * size + at)))
        for j in range(0 if state["keep"] else state["n"]):
            c.covariance[width + j, width + j] = pull * c.noise[VELOCITY, j]
        blocks, i = 2, c.heads[k]
        while i != NONE:
            row = c.rows[i]
            if row["aim"] == row["aim"]:
                if blocks == 2 and row["stop"] > 2 * width:
                    blocks = _widen(c)
                _condition(c, i, blocks)
            i = row["next"]
        if len(record):
            blocks = _widen(c) if blocks == 2 else blocks
            for at in range(0, size * size, LANES):
                store(record, k * size * size + at, load(c.covariance, at))
        _predict(c, blocks)


@kernel
def sweep_backward(c: Chain) -> None:
    """After `sweep_forward`, write the posterior mean to `trial`."""
    state, message, size = c.state[0], c.vector, c.vector.size
    heard, keep, width = state["used"], state["keep"], c.noise.shape[1]
    by = mix(0, 1.0, state["step"])
    pull, drawn = state["pull"], width * (MEAN if keep else VELOCITY)
    zero(message, 0, size)
    for k in range(state["last"], state["first"] - 1, -1):
        for at in range(0, width, LANES):
            place, speed = load(message, at), scaled(keep, load(message, width + at))
            store(message, width + at, multiply_add(by[VELOCITY], place, speed))
            store(message, 2 * width + at, multiply_add(by[MEAN], place, scaled(by[1], speed)))
            store(message, 3 * width + at, scaled(by[RISE], place))
        while heard and c.rows[c.order[heard - 1]]["knot"] == k:
            heard -= 1
            i = c.order[heard]
            row = c.rows[i]
            known = product(c.gains, i * size, message, 0, row["width"])
            force = (row["surprise"] - known) / row["spread"]
            for at in range(0, row["width"], LANES):
                store(
                    message,
                    at,
                    multiply_add(force, load(c.normals, i * size + at), load(message, at)),
                )
        for at in range(drawn, size, LANES):
            now = scaled(-1.0, load(c.knots, k * size + at))
            change = multiply_add(load(c.noise, at), load(message, at), now)
            store(c.trial, k * size + at, scaled(pull, change))
    zero(c.trial, state["first"] * size, state["first"] * size + drawn)
    for k in range(state["first"], state["last"]):
        for at in range(k * size, k * size + width, LANES):
            place, speed = _carried(c.trial, at, width, by, 4)
            store(c.trial, at + size, place)
            if keep:
                store(c.trial, at + size + width, speed)


@inlined
def _widen(c: Chain) -> int:
    """Take the step's accelerations into the covariance, and return its number of blocks."""
    width, size = c.noise.shape[1], c.vector.size
    for i in range(size):
        zero(c.covariance, i * size + (2 * width if i < 2 * width else 0), (i + 1) * size)
    for i in range(2 * width, size):
        c.covariance[i, i] = c.state[0]["pull"] * c.noise.flat[i]
    return 4


@inlined
def _condition(c: Chain, i: int, blocks: int) -> None:
    state, row, size, width = c.state[0], c.rows[i], c.vector.size, c.noise.shape[1]
    normal, gain, start, stop = c.normals[i], c.gains[i], row["start"], row["stop"]
    for at in range(0, blocks * width, LANES):
        total = scaled(0.0, 0.0)
        for j in range(start, stop):
            total = multiply_add(normal[j], load(c.covariance, j * size + at), total)
        store(gain, at, total)
    spread = product(normal, start, gain, start, stop - start)
    surprise = row["aim"] - product(normal, start, c.vector, start, stop - start)
    spread = max(spread, 0.0) + row["variance"]
    for at in range(0, blocks * width, LANES):
        lanes = scaled(-1 / spread, load(gain, at))
        store(c.vector, at, multiply_add(-surprise, lanes, load(c.vector, at)))
        for j in range(blocks * width):
            place = j * size + at
            store(c.covariance, place, multiply_add(gain[j], lanes, load(c.covariance, place)))
    row["surprise"], row["spread"], row["width"] = surprise, spread, blocks * width
    c.order[state["used"]] = i
    state["used"] += 1


@inlined
def _carried(array: Array, at: int, stride: int, by: Mix, blocks: int) -> tuple[float, float]:
    """Return lanes of the next position and velocity, from blocks that are `stride` apart."""
    speed = load(array, at + stride)
    place = multiply_add(by[VELOCITY], speed, load(array, at))
    if blocks == 4:
        mean, rise = load(array, at + 2 * stride), load(array, at + 3 * stride)
        place = multiply_add(by[MEAN], mean, multiply_add(by[RISE], rise, place))
        speed = multiply_add(by[VELOCITY], mean, speed)
    return place, speed


@inlined
def _carry(array: Array, at: int, stride: int, by: Mix, blocks: int, keep: float) -> None:
    place, speed = _carried(array, at, stride, by, blocks)
    store(array, at, place)
    store(array, at + stride, scaled(keep, speed))


@inlined
def _predict(c: Chain, blocks: int) -> None:
    """Carry the forward message over one step."""
    state, size, width = c.state[0], c.vector.size, c.noise.shape[1]
    by, keep, p = mix(0, 1.0, state["step"]), state["keep"], c.covariance
    for at in range(0, width, LANES):
        _carry(c.vector, at, width, by, 4, keep)
    for j in range(state["n"]):
        for at in range(0, blocks * width, LANES):
            _carry(p, j * size + at, width * size, by, blocks, keep)
        for at in range(0, width, LANES):
            _carry(p, j * size + at, width, by, blocks, keep)
            _carry(p, (width + j) * size + at, width, by, blocks, keep)
    for j in range(state["n"] if blocks == 2 else 0):
        mean, rise = state["pull"] * c.noise[MEAN, j], state["pull"] * c.noise[RISE, j]
        p[j, j] += by[MEAN] ** 2 * mean + by[RISE] ** 2 * rise
        p[j, width + j] += by[MEAN] * by[VELOCITY] * mean
        p[width + j, j] += by[MEAN] * by[VELOCITY] * mean
        p[width + j, width + j] += by[VELOCITY] ** 2 * mean
