"""Tasks laid out over the time of a plan."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from motorium.core.arrays import Array
from motorium.core.errors import MotoriumError
from motorium.motion.planning.rows import Probes
from motorium.motion.tasks.stack import Stack, as_task
from motorium.motion.tasks.timed import END, Timed

_SAME = 1e-9  # shares of a duration that are this near are one moment
_PRECEDENCE = 1e4  # how much more the loosest row of a priority weighs than the tightest after it
_AT_END = np.ones(1)


def as_timed(tasks: Any) -> list[Timed]:
    """Return one task or many as `Timed`; those with no time apply throughout."""
    given = tasks if isinstance(tasks, Iterable) else [tasks]
    timed = [x if isinstance(x, Timed) else as_task(x) for x in given]
    return [x if isinstance(x, Timed) else Timed(x, -END, END, x.required) for x in timed]


class Timeline:
    """The targets and weights of tasks at each moment at which any applies.

    An interval is probed at each of `steps` knots that it covers but the first of the plan. If it
    is required and its target is fixed, it is also probed in `parts` between each two.

    Attributes:
        shares: (m,) the moments, as shares of the duration.
        values, weights: a line of the stack's for each; a weight is zero where it does not apply.
    """

    def __init__(
        self,
        stack: Stack,
        tasks: Sequence[Timed],
        span: tuple[float, float],
        steps: int,
        parts: int = 1,
    ) -> None:
        self.stack, self.tasks, self.span = stack, tasks, span
        self.shares, lines = _merged([self._moments(x, steps, parts) for x in tasks])
        self.values = np.empty((len(self.shares), len(stack.values)))
        self.values[:], self.weights = stack.values, np.zeros((len(self.shares), len(stack.rows)))
        for timed, own, rows, values in zip(
            tasks, lines, stack.row_slices, stack.value_slices, strict=True
        ):
            self.weights[own, rows] = stack.weights[rows] * (span[1] / steps) ** timed.per_second
            if timed.reference is not None:
                self._follow(timed, own, rows, values)

    def probes(self, origin: Array, wary: Any) -> Probes:
        """Return what the kernels need, with new scratch."""
        stack, robot, shape = self.stack, self.stack.robot, self.weights.shape
        return Probes(
            *(robot.packed, stack.records, stack.rows, wary, origin),
            *(
                self.shares,
                self.values,
                self.weights,
                np.zeros(shape),
                np.zeros((*shape, robot.nv)),
            ),
            *(robot.workspace(), np.empty(robot.nv), np.empty(robot.nq), np.empty(robot.nv)),
        )

    def errors(self, q: Array) -> Array:
        """Return the errors (m, n_rows) at a posture for each moment."""
        return self.stack.linearize(q, self.values, self.weights)[0]

    def precedence(self) -> Array:
        """Return the factors (n_rows,) that make each priority outweigh those after it."""
        levels, factors = self.stack.rows["level"], np.ones(len(self.stack.rows))
        for level in reversed(range(max(levels.tolist()))):
            own = self.weights[:, levels == level]
            after = (self.weights * factors)[:, levels > level].max(initial=0.0)
            loosest = own[own > 0].min(initial=np.inf)
            factors[levels == level] = max(_PRECEDENCE * after / loosest, 1.0)
        return factors

    def _moments(self, timed: Timed, steps: int, parts: int) -> Array:
        if timed.first == END:
            return _AT_END
        start, duration = self.span
        first, last = (timed.first - start) / duration, (timed.last - start) / duration
        if max(first, last if last < END else 0.0) > 1 + _SAME:
            raise MotoriumError(
                f"{timed.task.name} applies after the plan ends at {start + duration:g} s; "
                "give a longer duration"
            )
        if timed.instant:
            return np.array([first])
        parts = parts if timed.required and timed.reference is None else 1
        grid = np.arange(parts, steps * parts + 1) / (steps * parts)
        inside = grid[(grid > first - _SAME) & (grid < last + _SAME)]
        if timed.reference is not None and len(inside):  # Its ends would fight the knots nearby.
            return inside
        return np.append(inside, [first] * (first > 1 / steps) + [last] * (last < 1))

    def _follow(self, timed: Timed, lines: Any, rows: slice, values: slice) -> None:
        reference, task = timed.reference, timed.task
        assert reference is not None
        places = self.shares[lines] * (len(reference) - 1)
        if reference.times is not None:
            times = self.span[0] + self.span[1] * self.shares[lines]
            places = np.interp(times, reference.times, np.arange(len(reference)))
        if reference.values is not None:
            blended = _between(reference.values, places)
            self.values[lines, values] = blended.reshape(len(places), task.values.size)
        if reference.sigmas is not None:
            sigmas = reference.sigmas.reshape(len(reference), -1)
            if sigmas.shape[1] not in (1, rows.stop - rows.start):
                raise MotoriumError(
                    f"each sigma that {task.name} follows has {sigmas.shape[1]} values, "
                    f"expected one or {rows.stop - rows.start}"
                )
            self.weights[lines, rows] = _between(sigmas, places) ** -2.0


def _merged(moments: Sequence[Array]) -> tuple[Array, list[Any]]:
    """Return all the moments in order, and where each task's are among them."""
    if all(x is _AT_END for x in moments):
        return _AT_END, [0] * len(moments)
    if len(moments) == 1 and (moments[0][1:] > moments[0][:-1] + _SAME).all():
        return moments[0], [slice(None)]
    shares = np.sort(np.concatenate(moments))
    shares = shares[np.diff(shares, prepend=-1.0) > _SAME]
    return shares, [np.searchsorted(shares, x - _SAME) for x in moments]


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
            from scipy.spatial.transform import Rotation, Slerp

            turning = Slerp(np.arange(len(values)), Rotation.from_matrix(rotations))
            blended[:, :3, :3] = turning(places).as_matrix()
    return blended
