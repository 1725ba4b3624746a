"""What a task that follows a reference asks for, and how far a motion strays from it.

A *place* on a reference is a fractional index of its entries.
"""

from typing import NamedTuple

import numpy as np

from motorium.core import Array, MotoriumError
from motorium.motion.planning.curve import curve_of
from motorium.motion.planning.problem import PlanningProblem
from motorium.motion.planning.trajectory import Trajectory
from motorium.motion.tasks.task import TaskReference, Timed

PARTS = 4  # a required interval or path is validated at so many moments in each step

_SAME = 1e-9  # places that are this near, for each entry, are one
_SEARCHES, _NUDGE = 4, 1e-3  # for the nearest place; the nudge is a share of the range searched


class Straying(NamedTuple):
    """At some `shares` of a motion: the nearest `places`, and the `errors` and `sigmas` there."""

    shares: Array
    places: Array
    errors: Array
    sigmas: Array


def places_at(reference: TaskReference, span: tuple[float, float], shares: Array) -> Array:
    """Return where a reference is at shares of a motion with that start and duration [s]."""
    return np.interp(shares, *_schedule(reference, span))


def shares_of_entries(reference: TaskReference, span: tuple[float, float]) -> Array:
    """Return the shares of a motion at which a reference reaches each of its entries."""
    shares, places = _schedule(reference, span)
    return np.interp(np.arange(len(reference)), places, shares)


def targets_at(timed: Timed, places: Array) -> Array:
    """Return the task's values (m, n_values) at places of its reference, which must have some."""
    assert timed.reference is not None and timed.reference.values is not None
    curve = curve_of(timed)
    values = curve.poses(places) if curve else _between(timed.reference.values, places)
    return values.reshape(len(places), timed.task.values.size)


def weights_at(timed: Timed, places: Array, n_rows: int) -> Array:
    """Return the task's weights (m, 1 or n_rows) at places of a reference that has sigmas."""
    assert timed.reference is not None and timed.reference.sigmas is not None
    sigmas = timed.reference.sigmas.reshape(len(timed.reference), -1)
    if sigmas.shape[1] not in (1, n_rows):
        raise MotoriumError(
            f"each sigma that {timed.task.name} follows has {sigmas.shape[1]} values, "
            f"expected one or {n_rows}"
        )
    return _between(sigmas, places) ** -2.0


def straying(problem: PlanningProblem, trajectory: Trajectory, index: int) -> Straying:
    """Measure a motion against the path that task `index` follows, between its knots too.

    The first step is left out if the motion starts off the path, as it is then for getting there.
    """
    timed, steps = problem.goals.tasks[index], trajectory.steps
    assert timed.reference is not None
    span, shares = (trajectory.start, trajectory.duration), np.linspace(0, 1, PARTS * steps + 1)
    if not curve_of(timed):
        entries = shares_of_entries(timed.reference, span)
        shares = np.union1d(shares, entries[(entries > 0) & (entries < 1)])
    times = span[0] + span[1] * shares
    shares = shares[(times >= timed.first) & (times <= timed.last)]
    places, low, high = (
        places_at(timed.reference, span, np.clip(shares + x / steps, 0, 1)) for x in (0, -1, 1)
    )
    found = nearest_places(problem, trajectory, index, shares, (places, low, high), enough=0.5)
    if len(shares) and shares[0] == 0 and found.sigmas[0] > 1:
        return Straying(*(x[shares >= 1 / steps] for x in found))
    return found


def nearest_places(
    problem: PlanningProblem,
    trajectory: Trajectory,
    index: int,
    shares: Array,
    search: tuple[Array, Array, Array],
    enough: float,
) -> Straying:
    """Return the places of a task's reference that are nearest to a motion, by Gauss-Newton.

    `search` has a guess, the least and the most for each share. It ends within `enough` sigmas.
    """
    q, (places, low, high) = problem.space.postures(trajectory.sample(shares)[0]), search
    places = places.copy()
    errors, weights, sigmas = _errors(problem, index, q, places)
    reference, trust = problem.goals.tasks[index].reference, high - low
    for _ in range(_SEARCHES if reference and reference.values is not None else 0):
        if not len(far := np.flatnonzero((sigmas > enough) & (trust > 0))):
            break
        at, middle = places[far], (low[far] + high[far]) / 2
        nudge = _NUDGE * trust[far] * np.where(at > middle, -1.0, 1.0)
        change = _errors(problem, index, q[far], at + nudge)[0] - errors[far]
        slope, curvature = ((weights[far] * change * x).sum(axis=1) for x in (errors[far], change))
        step = np.clip(-nudge * slope / (curvature + 1e-300), -trust[far], trust[far])
        at = np.clip(at + step, low[far], high[far])
        new = _errors(problem, index, q[far], at)
        better = new[2] < sigmas[far]
        trust[far[~better]] = np.abs(at - places[far])[~better] / 3
        for old, values in zip((places, errors, weights, sigmas), (at, *new), strict=True):
            old[far[better]] = values[better]
    return Straying(shares, places, errors, sigmas)


def _schedule(reference: TaskReference, span: tuple[float, float]) -> tuple[Array, Array]:
    """Return shares of a motion, and the reference's place at each."""
    places = np.arange(float(len(reference))) if reference.places is None else reference.places
    if reference.times is None:
        return np.arange(len(places)) / (len(places) - 1), places
    return (reference.times - span[0]) / span[1], places


def _errors(
    problem: PlanningProblem, index: int, q: Array, places: Array
) -> tuple[Array, Array, Array]:
    """Return one task's errors and weights (m, n_rows), and its sigmas off (m,), at places."""
    stack, timed = problem.goals.stack, problem.goals.tasks[index]
    assert timed.reference is not None
    rows, values = stack.row_slices[index], np.tile(stack.values, (len(q), 1))
    weights = np.zeros((len(q), len(stack.rows)))
    weights[:, rows] = stack.weights[rows]
    if timed.reference.values is not None:
        values[:, stack.value_slices[index]] = targets_at(timed, places)
    if timed.reference.sigmas is not None:
        weights[:, rows] = weights_at(timed, places, rows.stop - rows.start)
    errors = stack.linearize(q, values, weights)[0]
    sigmas = stack.distances(errors, weights)[:, index]
    return stack.excess(errors)[:, rows], weights[:, rows], sigmas


def _between(values: Array, places: Array) -> Array:
    """Return lines at fractional indices. Those of 4x4 poses turn at an even rate."""
    nearest = np.rint(places)
    if np.abs(places - nearest).max(initial=0.0) < _SAME * len(values):
        return values[nearest.astype(int)]
    before = np.minimum(places.astype(int), len(values) - 2)
    share = (places - before).reshape(-1, *[1] * (values.ndim - 1))
    blended = (1 - share) * values[before] + share * values[before + 1]
    if values.shape[1:] == (4, 4) and (values[:, 3] == (0, 0, 0, 1)).all():
        rotations = values[:, :3, :3]
        if (rotations != rotations[0]).any() and np.allclose(np.linalg.det(rotations), 1.0):
            from scipy.spatial.transform import Rotation

            # SciPy's Slerp does the same, and takes longer than the rest of a plan.
            turns = Rotation.from_matrix(rotations[:-1].swapaxes(1, 2) @ rotations[1:]).as_rotvec()
            turned = Rotation.from_rotvec(share[:, 0] * turns[before]).as_matrix()
            blended[:, :3, :3] = rotations[before] @ turned
    return blended
