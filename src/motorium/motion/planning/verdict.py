"""Judging a finished curve. Only this decides whether a plan has converged."""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from motorium.core.arrays import Array
from motorium.core.jit import kernel
from motorium.motion.planning.curve import ACCELERATION, HIGHEST, LOWEST, SPEED, VELOCITY, Curve
from motorium.motion.planning.problem import Problem
from motorium.motion.planning.proof import unproved
from motorium.motion.planning.timeline import Timeline

PARTS = 4  # a required interval is judged at so many moments in each step

_ROUNDING = 1e-9


class Kind(IntEnum):
    TASK = auto()
    POSITION = auto()
    RATE = auto()  # velocity or acceleration
    TORQUE = auto()
    COLLISION = auto()


class Flaw(NamedTuple):
    """One way in which a curve fails.

    Attributes:
        describe: gives a phrase that names what fails and when.
        where: for a task its index, and for a collision the shares of the duration.
    """

    kind: Kind
    describe: Callable[[], str]
    where: Any = None


def judge(problem: Problem, curve: Curve, timeline: Timeline) -> list[Flaw]:
    """Return all that is wrong with the curve; the timeline must have `PARTS`."""
    flaws = missed_tasks(problem, curve, timeline) + _broken_limits(problem, curve)
    return flaws + overloads(problem, curve) + _collisions(problem, curve)


def task_distances(problem: Problem, curve: Curve, timeline: Timeline) -> tuple[Array, Array]:
    """Return the errors (m, n_rows) at the timeline's moments, and each task's sigmas there."""
    error = timeline.errors(problem.chart.postures(curve.sample(timeline.shares)[0]))
    return error, timeline.stack.distances(error, timeline.weights)


def missed_tasks(problem: Problem, curve: Curve, timeline: Timeline) -> list[Flaw]:
    """Return a flaw for each required task that is outside its sigma at any moment."""
    if not len(timeline.shares):
        return []
    error, distances = task_distances(problem, curve, timeline)

    def flaw(i: int) -> Flaw:
        def describe() -> str:
            stack, line = timeline.stack, np.argmax(distances[:, i])
            size = stack.tasks[i].describe_error(stack.excess(error[line])[stack.row_slices[i]])
            return f"{stack.tasks[i].name} is off by {size} {_when(curve, timeline.shares[line])}"

        return Flaw(Kind.TASK, describe, i)

    worst = distances.max(axis=0).tolist()
    return [flaw(i) for i, x in enumerate(worst) if problem.tasks[i].required and not x <= 1]


def slowing(problem: Problem, curve: Curve) -> float:
    """Return the factor on the duration at which the tightest limit on a rate is just met."""
    _, _, speed, acceleration = _worst(problem, curve)[:, 0].tolist()
    return max(speed, acceleration**0.5)


def overloads(problem: Problem, curve: Curve) -> list[Flaw]:
    """Return a flaw for the joint that is furthest over its torque limit, if any is."""
    if problem.torques is None:
        return []
    (shares, peaks), limit = problem.torques.peaks(curve), problem.torques.limit
    if (peaks <= limit).all():
        return []
    i, j = np.unravel_index(np.argmax(peaks / limit), peaks.shape)
    text = (
        f"{problem.bounds.names[j]} needs a torque of {peaks[i, j]:.4g} {_when(curve, shares[i])}, "
        f"over its limit of {limit[j]:.4g}"
    )
    return [Flaw(Kind.TORQUE, lambda: text)]


def contact(problem: Problem, x: Array, time: float, within: float = 0.0) -> str:
    """Return a phrase for the nearest pair at the coordinates `x`, if it is `within` [m]."""
    if problem.collider is None:
        return ""
    q = problem.chart.postures(x[None])[0]
    if not problem.collider.collides(q, within, time):
        return ""
    link, other, distance, _ = problem.collider.contacts(q, within, time)[0]
    depth = f"overlaps {other} by {-distance:.3g} m" if distance < 0 else f"touches {other}"
    return f"{link} {depth}"


def _broken_limits(problem: Problem, curve: Curve) -> list[Flaw]:
    bounds, flaws = problem.bounds, []
    for row, (excess, step, j) in enumerate(_worst(problem, curve).tolist()):
        if excess <= _ROUNDING + (row >= SPEED):
            continue
        name, limit = bounds.names[int(j)], bounds[1 + row][int(j)]
        when = _when(curve, step / curve.steps)
        if row < SPEED:
            text = f"{name} is {excess:.3g} past its position limit of {limit:.4g} {when}"
        else:
            what = "velocity" if row == SPEED else "acceleration"
            text = f"{name} needs {excess:.3g} times its {what} limit of {limit:.4g} {when}"
        flaws.append(Flaw(Kind.RATE if row >= SPEED else Kind.POSITION, text.__str__))
    return flaws


def _collisions(problem: Problem, curve: Curve) -> list[Flaw]:
    collider = problem.collider
    if collider is None or not len(shares := unproved(collider, problem.chart, curve)):
        return []

    def describe() -> str:
        x, times = curve.sample(shares)[0], curve.start + shares * curve.duration
        i = np.argmin(collider.clearance(problem.chart.postures(x), times))
        return f"{contact(problem, x[i], times[i], np.inf)} {_when(curve, shares[i])}"

    return [Flaw(Kind.COLLISION, describe, shares)]


def _when(curve: Curve, share: float) -> str:
    return f"at {curve.start + share * curve.duration:.3g} s"


def _worst(problem: Problem, curve: Curve) -> Array:
    """Return for each row of `Curve.peaks` the excess or the ratio, its step and its joint."""
    peaks, out = curve.peaks, np.empty((4, 3))
    if not curve.smooth:  # Velocity jumps at each knot, which counts as spread over a step.
        speeds = np.vstack([problem.v, curve.knots[:, VELOCITY, : curve.n]])
        jumps, peaks = np.abs(np.diff(speeds, axis=0)) / curve.step, peaks.copy()
        peaks[:, ACCELERATION] = jumps[:-1]
        peaks[-1, ACCELERATION] = np.maximum(jumps[-2], jumps[-1] * problem.rest)
    _find_worst(peaks, *problem.bounds[1:], out)
    return out


@kernel
def _find_worst(
    peaks: Array, lower: Array, upper: Array, velocity: Array, acceleration: Array, out: Array
) -> None:
    for row in range(4):
        out[row, 0] = out[row, 1] = out[row, 2] = 0.0
    for k in range(len(peaks)):
        for j in range(len(lower)):
            past = lower[j] - peaks[k, LOWEST, j], peaks[k, HIGHEST, j] - upper[j]
            used = peaks[k, SPEED, j] / velocity[j], peaks[k, ACCELERATION, j] / acceleration[j]
            for row, excess in enumerate(past + used):
                if excess > out[row, 0] or excess != excess:
                    out[row, 0], out[row, 1], out[row, 2] = excess, k, j
