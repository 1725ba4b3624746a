"""One curve on its way to a local optimum, and what it has learned to heed."""

import math

import numpy as np

from motorium.core.arrays import Array
from motorium.motion.planning.chain import new_room
from motorium.motion.planning.clock import Deadline
from motorium.motion.planning.curve import Curve
from motorium.motion.planning.descent import DESCENT, EXACT, GOING, ROUGH, STUCK, iterate
from motorium.motion.planning.flaws import Flaw, Kind
from motorium.motion.planning.problem import Problem
from motorium.motion.planning.rows import MOST_PAIRS, NO_DENSE, UNWATCHED, Dense, new_watch
from motorium.motion.planning.timeline import PARTS, Timeline
from motorium.motion.planning.torque import ends_of_steps

_MOST_ITERATIONS = 60
_BETWEEN_GLANCES = 800  # steps times iterations, before the time limit is looked at
_STIFFENING = 30.0
_AT_FIRST = np.array([kind not in (Kind.RATE, Kind.TORQUE) for kind in Kind], float)
_TORQUE_SHARE, _HOLDING_SHARE, _NEAR_TORQUE = 0.98, 0.95, 0.7


class Draft:
    """Improves a curve for a problem. Limits on rates and torque count once `mend` asks for them.

    Args:
        pull: below 1, keeps the first changes near the curve.
        paced: says that the curve is only a path, which is given its pace afterwards.
        timeline: the tasks as they were, in place of how they now stand.

    Attributes:
        stiffness: how hard it leans on each `Kind`; zero for those that it does not heed.
    """

    def __init__(
        self,
        problem: Problem,
        curve: Curve,
        pull: float = 1.0,
        paced: bool = False,
        timeline: Timeline | None = None,
    ) -> None:
        self.problem, self._shape, self._paced = problem, curve, paced
        self.obstacles, self.iterations = problem.collider is not None, 0
        self.stiffness = _AT_FIRST.copy()
        span, goals = (curve.start, curve.duration), problem.goals
        fields = *span, problem.margin, goals.curved, problem.rest, pull, 0.0, 0
        self._descent, self._watch = np.array([fields], DESCENT), UNWATCHED
        self._lay_out(curve, timeline or Timeline(problem, curve))
        self._firmness = self.timeline.precedence()

    @property
    def curve(self) -> Curve:
        """A copy of the curve as it stands."""
        shape = self._shape
        return Curve(self.room.knots.copy(), shape.n, shape.start, shape.duration, shape.smooth)

    def descend(self, deadline: Deadline, rough: bool = False) -> bool:
        """Iterate to a local optimum, or near one if `rough`; return False if it is stuck."""
        pauses = self.problem.goals.stack.external or self.stiffness[Kind.TORQUE]
        batch, count = 1 if pauses else _BETWEEN_GLANCES // self._shape.steps + 1, 0
        while True:
            stop = min(count + batch, _MOST_ITERATIONS)
            status, count = self.iterate(ROUGH if rough else EXACT, count, stop)
            if status != GOING or count == _MOST_ITERATIONS or deadline.passed:
                return status != STUCK

    def iterate(self, mode: int, count: int = 0, stop: int = 1) -> tuple[int, int]:
        """Fill the rows that Python is needed for, and call `descent.iterate`."""
        problem, timeline = self.problem, self.timeline
        if problem.goals.stack.external:
            first, last = self.room.state[["first", "last"]].item()
            at = timeline.shares * self._shape.steps
            timeline.fill_external(self.curve, lines=(at > first) & (at < last + 0.5))
        if self.obstacles and self._watch is UNWATCHED:
            assert problem.collider
            self._watch = new_watch(problem.collider, self._shape.steps)
        status, reached = iterate(
            self.room,
            self._descent,
            timeline.probes,
            self._watch if self.obstacles else UNWATCHED,
            self._torque_rows() if self.stiffness[Kind.TORQUE] else NO_DENSE,
            problem.bounds[1:],
            problem.metric,
            self._firmness,
            self.stiffness,
            mode,
            count,
            stop,
        )
        self.iterations += reached - count
        return status, reached

    def heed(self, stiffness: Array) -> None:
        """Start by leaning on the limits of rates and torque that an earlier draft came to."""
        for kind in (Kind.TORQUE,) if self._paced else (Kind.RATE, Kind.TORQUE):
            self.stiffness[kind] = min(stiffness[kind], _STIFFENING)

    def mend(self, flaws: list[Flaw]) -> None:
        """Lean harder on whatever failed."""
        goals = self.problem.goals
        for kind, _, where in flaws:
            if kind is Kind.TASK:
                timed = goals.tasks[where]
                if self.timeline.parts == 1 and not timed.instant and timed.reference is None:
                    self._lay_out(self.curve, Timeline(self.problem, self._shape, PARTS))
                self._firmness[goals.stack.row_slices[where]] *= _STIFFENING
            if kind is Kind.COLLISION:
                shares = np.concatenate([self._watch.shares, where])
                self._watch = self._watch._replace(shares=shares[: 3 * self._shape.steps])
            elif kind is not Kind.RATE or not self._paced:
                self.stiffness[kind] = _STIFFENING * self.stiffness[kind] or 1.0

    def _lay_out(self, curve: Curve, timeline: Timeline) -> None:
        for_each_knot = 3 * MOST_PAIRS * bool(self.problem.collider) + 4 * curve.n
        capacity = np.count_nonzero(timeline.weights) + for_each_knot * len(curve.knots)
        self.timeline, self.room = timeline, new_room(curve, int(capacity))

    def _torque_rows(self) -> Dense:
        """Bound the torques that are near a limit; on a mere path, those that hold it still."""
        torques = self.problem.torques
        assert torques
        shares = np.append(ends_of_steps(self._shape.steps)[:, self._paced :], 1.0)
        moving = np.array([1.0, not self._paced, not self._paced])
        states = self.curve.sample(shares) * moving[:, None, None]
        tau = torques.at(states)
        limit = torques.limit * (_HOLDING_SHARE if self._paced else _TORQUE_SHARE)
        limit = limit * (1 - 0.01 * math.log(self.stiffness[Kind.TORQUE], _STIFFENING))
        near = np.abs(tau) > _NEAR_TORQUE * limit
        lines = np.flatnonzero(near.any(axis=1))
        if not len(lines):
            return NO_DENSE
        i, j = np.nonzero(near[lines])
        slopes = torques.slopes(states[:, lines], tau[lines])[i, j] * moving[:, None]
        now = tau[lines[i], j]
        ranges = np.column_stack([-limit[j] - now, limit[j] - now])
        return shares[lines[i]], np.ascontiguousarray(slopes), ranges
