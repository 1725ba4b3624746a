"""Kernels that linearise tasks and obstacles along a curve, as rows of its chain (eq 15)."""

import math
from typing import NamedTuple

from motorium.core.arrays import Array, Mask
from motorium.core.jit import inlined, kernel
from motorium.motion.collision.packed import Scratch, World
from motorium.motion.collision.pairs import add_gradient, clearance, near_pairs
from motorium.motion.collision.segments import stand
from motorium.motion.planning.chart import TURN, pull_back
from motorium.motion.planning.curve import POSITION, VELOCITY, evaluate_at, locate_share, mix
from motorium.motion.planning.messages import Chain, forget_rows, new_row, set_normal
from motorium.motion.tasks.kernels import evaluate, excess
from motorium.motion.tasks.layout import Records
from motorium.robot.kinematics import integrate
from motorium.robot.packed import Bodies

# Where the start or the end is within the margin, the margin grows from there at this rate
# [m/rad], and from no less than this share of itself.
_RAMP, _LEAST_SHARE = 0.05, 0.2
_FIRST_TURN, _LAST_TURN = TURN.start, TURN.stop


class Probes(NamedTuple):
    """A `Stack`'s arrays, and a line for each moment at which any task applies."""

    bodies: Bodies
    tasks: Records
    rows: Records
    wary: Mask  # (n_rows,) required and not linear
    origin: Array  # of the chart
    shares: Array  # (m,) of the duration
    values: Array
    weights: Array
    error: Array
    jacobian: Array
    work: Array
    x: Array  # (nv,) scratch
    q: Array  # (nq,) scratch
    slope: Array  # (nv,) scratch


@kernel
def observe_tasks(c: Chain, p: Probes, firmness: Array, doubt: float, rest: bool) -> float:
    """Replace all rows by those of the tasks, whose weights `firmness` (n_rows,) multiplies.

    While required tasks are far from met their linear model is poor, so their variance grows by
    `doubt` times the squared distance. The largest such distance is returned.
    """
    state, farthest = c.state[0], 0.0
    forget_rows(c)
    for m in range(len(p.shares)):
        knot, part = locate_share(p.shares[m], len(c.knots) - 1)
        if not state["first"] < knot + part <= state["last"]:
            continue
        weights, error = p.weights[m], p.error[m]
        evaluate_at(c.knots, state["step"], p.shares[m], 0, p.x)
        integrate(p.origin, p.x, p.q)
        evaluate(p.bodies, p.tasks, p.rows, p.values[m], weights, p.q, p.work, error, p.jacobian[m])
        far = 0.0
        for r in range(len(weights)):
            if p.wary[r] and weights[r] > 0.0:
                far += max(excess(p.rows[r], error[r]) ** 2 - 1 / weights[r], 0.0)
        farthest, by = max(farthest, far), mix(0, part, state["step"])
        for r in range(len(weights)):
            row = p.rows[r]
            start, stop = row["start"], row["stop"]
            if weights[r] > 0.0 and start < stop:
                variance = (1 / weights[r] + doubt * far * p.wary[r]) / firmness[r]
                i = new_row(c, knot, row["low"] - error[r], row["high"] - error[r], variance)
                for j in range(len(p.slope)):
                    p.slope[j] = p.jacobian[m, r, j]
                if len(p.q) > len(p.x) and start < _LAST_TURN and stop > _FIRST_TURN:
                    start, stop = min(start, _FIRST_TURN), max(stop, _LAST_TURN)
                    pull_back(p.origin, p.x, p.slope)
                set_normal(c, i, by, p.slope[start:stop], start)
    last = len(c.knots) - 1
    p.slope[0] = 1.0
    for j in range(state["n"] if rest and state["last"] == last else 0):
        speed = c.knots[last, VELOCITY, j]
        set_normal(c, new_row(c, last, -speed, -speed, 0.0), mix(1, 0.0, 0.0), p.slope[:1], j)
    return math.sqrt(farthest)


@kernel
def observe_obstacles(
    c: Chain,
    p: Probes,
    world: World,
    scratch: Scratch,
    found: Records,
    shares: Array,
    span: tuple[float, float],
    settings: tuple[float, float, float, float],
) -> tuple[float, float]:
    """Add a row for each near pair, at these shares of the motion's `span`: its start and duration.

    `settings` are the margin, how far beyond it pairs are heeded, a row's variance, and what that
    gains by the squared depth.
    Returns the least distance, and the largest share of the margin that is not kept.
    """
    state, (margin, sight, variance, doubt), last = c.state[0], settings, len(c.knots) - 1
    leaving = _end_margin(c, p, world, scratch, 0.0, span[0], margin)
    arriving = _end_margin(c, p, world, scratch, 1.0, span[0] + span[1], margin)
    least, lost = math.inf, 0.0
    for share in shares:
        knot, part = locate_share(share, last)
        if not state["first"] < knot + part <= state["last"]:
            continue
        _stand_at(c, p, share)
        wanted = min(margin, leaving + _RAMP * _distance(p.x, c.knots[0, POSITION]))
        if state["last"] == last:
            wanted = min(wanted, arriving + _RAMP * _distance(p.x, c.knots[last, POSITION]))
        count = near_pairs(world, p.work, scratch, span[0] + share * span[1], wanted + sight, found)
        for pair in found[:count]:
            distance = pair["distance"]
            least, lost = min(least, distance), max(lost, 1 - distance / wanted)
            for j in range(len(p.slope)):
                p.slope[j] = 0.0
            add_gradient(world, p.work, pair, 1.0, p.slope)
            pull_back(p.origin, p.x, p.slope)
            spread = variance + doubt * min(distance, 0.0) ** 2
            i = new_row(c, knot, wanted - distance, math.inf, spread)
            set_normal(c, i, mix(0, part, state["step"]), p.slope, 0)
    return least, lost


@kernel
def add_dense_rows(c: Chain, shares: Array, slopes: Array, bounds: Array) -> None:
    """Add rows with `slopes` (m, 3, n) by position, velocity and acceleration at `shares` (m,).

    `bounds` (m, 3) holds each one's low, high and variance.
    """
    width = c.noise.shape[1]
    for m in range(min(len(shares), len(c.rows) - c.state[0]["count"])):
        knot, part = locate_share(shares[m], len(c.knots) - 1)
        i = new_row(c, knot, bounds[m, 0], bounds[m, 1], bounds[m, 2])
        for derivative in range(3):
            by = mix(derivative, part, c.state[0]["step"])
            for block in range(4):
                for j in range(slopes.shape[2]):
                    c.normals[i, block * width + j] += by[block] * slopes[m, derivative, j]


@inlined
def _stand_at(c: Chain, p: Probes, share: float) -> None:
    evaluate_at(c.knots, c.state[0]["step"], share, 0, p.x)
    integrate(p.origin, p.x, p.q)
    stand(p.bodies, p.q, p.work)


@inlined
def _end_margin(
    c: Chain, p: Probes, world: World, scratch: Scratch, share: float, time: float, margin: float
) -> float:
    _stand_at(c, p, share)
    return max(clearance(world, p.work, scratch, time, margin), _LEAST_SHARE * margin)


@inlined
def _distance(a: Array, b: Array) -> float:
    square = 0.0
    for j in range(len(a)):
        square += (a[j] - b[j]) ** 2
    return math.sqrt(square)
