"""One curve on its way to a local optimum: linearise, pass messages, move, and again."""

import math

import numpy as np

from motorium.motion.collision.packed import PAIR
from motorium.motion.planning.clock import Deadline
from motorium.motion.planning.curve import (
    MEAN,
    VELOCITY,
    Curve,
    Mix,
)
from motorium.motion.planning.messages import new_chain, wander
from motorium.motion.planning.moving import Move, move_knots
from motorium.motion.planning.problem import Problem
from motorium.motion.planning.ranges import Fences
from motorium.motion.planning.rows import Probes, add_dense_rows, observe_obstacles, observe_tasks
from motorium.motion.planning.timeline import Timeline
from motorium.motion.planning.torque import ends_of_steps
from motorium.motion.planning.verdict import PARTS, Flaw, Kind

NO_RECORD = np.empty((0, 0, 0))

_MOST_PAIRS = 8  # of spheres, at one moment
_SIGHT = 0.03  # pairs this far beyond the margin can bound a change [m]
_MOST_ITERATIONS = 60
_LONGEST, _LONGEST_AMONG_OBSTACLES = 1.0, 0.5  # of one iteration's change [rad or m]
_DOUBT = 0.02  # variance by squared distance, against the prior's
_EXACT, _ROUGH = 3e-4, 5e-2  # the share of the cost that is not worth another iteration
_SETTLED = 0.1  # a change among obstacles that their linear model is trusted for [rad or m]
_PATIENCE = 4  # iterations without a collision getting shallower
_STIFFENING = 30.0

# Variances of limits and obstacles, against the prior's of the same quantity.
_POSITION_GIVE, _RATE_GIVE, _OBSTACLE_GIVE = 1e-8, 1e-4, 2e-7
# They give a little, so they stand inside the real limits: by a distance, and by a share.
_POSITION_INSET, _RATE_SHARE = 1e-5, 0.997
_TORQUE_SHARE, _HOLDING_SHARE, _NEAR_TORQUE = 0.98, 0.95, 0.7


class Draft:
    """Improves a curve for a problem. Limits on rates and torque count once `mend` asks for them.

    Args:
        pull: below 1, keeps the first changes near the curve.
        paced: says that the curve is only a path, which is given its pace afterwards.
        timeline: the tasks as they were, in place of how they now stand.
    """

    def __init__(
        self,
        problem: Problem,
        curve: Curve,
        pull: float = 1.0,
        paced: bool = False,
        timeline: Timeline | None = None,
    ) -> None:
        self.problem, self._shape, self._pull, self._paced = problem, curve, pull, paced
        self.obstacles = problem.collider is not None
        self.iterations, self._curved = 0, bool(problem.stack.bend.any())
        self._wander = wander(curve, problem.metric)
        self._heeded: set[Kind] = set()
        self._stiffness = dict.fromkeys(Kind, 1.0)
        self._lay_out(1, curve, timeline)
        self._firmness = self.timeline.precedence()
        self._tightest = float(self.timeline.weights.max(initial=1.0)) ** -0.5
        self._fences = self._new_fences()
        if problem.collider:
            self._world = problem.collider.world, problem.collider.scratch()
            self._found = np.empty(_MOST_PAIRS, PAIR)
            self._watched = np.arange(1, curve.steps + 1) / curve.steps

    @property
    def curve(self) -> Curve:
        """A copy of the curve as it stands."""
        shape = self._shape
        return Curve(self.chain.knots.copy(), shape.n, shape.start, shape.duration, shape.smooth)

    def descend(self, deadline: Deadline, rough: bool = False) -> bool:
        """Iterate to a local optimum, or near one if `rough`; return False if it is stuck."""
        pull, mildest, waited = self._pull, math.inf, 0
        for count in range(_MOST_ITERATIONS):
            far, least, lost = self.observe(_DOUBT)
            move = self.move(pull, count == 0)
            # A rough descent also gives up on tasks, since another start is cheap.
            trouble = max(-least, far * rough)
            waited = 0 if trouble < 0.8 * mildest or trouble <= 0 else waited + 1
            mildest = min(mildest, trouble) if trouble > 0 else mildest
            if waited >= _PATIENCE and (least < 0 or (rough and far**2 > self._tightest)):
                return False
            met = max(move.task_size, far) ** 2 < 0.2 * self._tightest
            near = self.obstacles and least < math.inf
            if met and move.gain < (_ROUGH if near or rough else _EXACT):
                if not near or (move.size < _SETTLED and lost < 0.8):
                    break
                if move.size < _SETTLED:
                    self._stiffness[Kind.COLLISION] *= 3.0
            if count % 4 == 3 and deadline.passed:
                break
            if move.turn < -0.3:
                pull *= 0.5 if move.turn > -0.8 else 0.25
            elif move.turn > 0.3:
                pull = min(1.5 * pull, 1.0)
        self._pull = pull
        return True

    def observe(self, doubt: float) -> tuple[float, float, float]:
        """Linearise everything; return what `observe_tasks` and `observe_obstacles` do."""
        problem, chain, probes, shape = self.problem, self.chain, self.probes, self._shape
        doubt *= self._wander
        if problem.stack.external:
            self._fill_external()
        far = observe_tasks(chain, probes, self._firmness, doubt, problem.rest and problem.smooth)
        least, lost = math.inf, 0.0
        if self.obstacles:
            variance = _OBSTACLE_GIVE * self._wander * shape.steps / self._stiffness[Kind.COLLISION]
            moments = self._watched, (shape.start, shape.duration)
            least, lost = observe_obstacles(
                chain,
                probes,
                *self._world,
                self._found,
                *moments,
                (problem.margin, _SIGHT, variance, doubt),
            )
        if Kind.TORQUE in self._heeded:
            self._observe_torques()
        return far, least, lost

    def move(self, pull: float, first: bool = True, whole: bool = False) -> Move:
        """Pass messages, and move to the posterior mean or, unless `whole`, some way there."""
        self.iterations += 1
        longest = _LONGEST_AMONG_OBSTACLES if self.obstacles else _LONGEST
        if whole or not (self.obstacles or self._curved):
            longest = math.inf
        scratch = self._last, NO_RECORD
        arguments = self.chain, self._fences, self.probes.shares, *scratch
        return Move(*move_knots(*arguments, pull, longest, first, self.problem.rest and not whole))

    def mend(self, flaws: list[Flaw]) -> None:
        """Lean harder on whatever failed."""
        for kind, _, where in flaws:
            if kind is Kind.TASK:
                timed = self.problem.tasks[where]
                if self._parts == 1 and not timed.instant and timed.reference is None:
                    self._lay_out(PARTS, self.curve)
                self._firmness[self.problem.stack.row_slices[where]] *= _STIFFENING
                self.chain.state["floor"] /= _STIFFENING**0.5
            elif kind is Kind.COLLISION:
                room = 3 * self._shape.steps - len(self._watched)
                self._watched = np.concatenate([self._watched, where[:room]])
            elif kind is Kind.POSITION or kind in self._heeded:
                self._stiffness[kind] *= _STIFFENING
            elif kind is Kind.TORQUE or not self._paced:
                self._heeded.add(kind)
        self._fences = self._new_fences()

    def _lay_out(self, parts: int, curve: Curve, timeline: Timeline | None = None) -> None:
        problem, self._parts = self.problem, parts
        span = curve.start, curve.duration
        self.timeline = timeline or Timeline(problem.stack, problem.tasks, span, curve.steps, parts)
        self.probes: Probes = self.timeline.probes(problem.chart.origin, problem.wary)
        for_each_knot = 3 * _MOST_PAIRS * bool(problem.collider) + 4 * curve.n
        capacity = np.count_nonzero(self.timeline.weights) + for_each_knot * len(curve.knots)
        self.chain = new_chain(curve, problem.metric, int(capacity))
        self._last = np.zeros(curve.knots.shape[::2])

    def _new_fences(self) -> Fences:
        bounds, shape = self.problem.bounds, self._shape
        h, inset = shape.step, min(_POSITION_INSET, 0.1 * self._tightest)
        place = _POSITION_GIVE * self._wander / self._stiffness[Kind.POSITION]
        mixes: list[Mix] = [(1, h / 3, 0, 0), (1, -h / 3, 0, 0)] if shape.smooth else [(1, 0, 0, 0)]
        ranges = [(bounds.lower + inset, bounds.upper - inset)] * len(mixes)
        variances = [place] * len(mixes)
        if Kind.RATE in self._heeded:
            give = _RATE_GIVE / self._stiffness[Kind.RATE]
            noise = self.chain.noise[MEAN if shape.smooth else VELOCITY].max()
            speed, push = _RATE_SHARE * bounds.velocity, _RATE_SHARE * bounds.acceleration
            if shape.smooth:
                mixes += [(0, 1, 0, 0), (0, 1, h / 2, -h / 2), (0, 0, 1, -1), (0, 0, 1, 1)]
                ranges += [(-speed, speed)] * 2 + [(-push, push)] * 2
                variances += [give * noise * h * shape.duration] * 2 + [give * noise] * 2
            else:
                mixes, ranges = [*mixes, (0, 1, 0, 0)], [*ranges, (-speed, speed)]
                variances.append(give * noise)
        listed = np.empty((len(mixes), shape.n, len(shape.knots)), bool), np.zeros(1, bool)
        return Fences(np.array(mixes, float), np.array(ranges), np.array(variances), *listed)

    def _fill_external(self) -> None:
        probes, (first, last) = self.probes, self.chain.state[["first", "last"]].item()
        at = probes.shares * self._shape.steps
        q = self.problem.chart.postures(self.curve.sample(probes.shares)[0])
        weights = probes.weights * ((at > first) & (at < last + 0.5))[:, None]
        for task, rows in self.problem.stack.external:
            used = np.flatnonzero(weights[:, rows.start])
            if len(used):
                parts = probes.error[used, rows], probes.jacobian[used, rows]
                task.fill(self.problem.robot, q[used], *parts)
                probes.error[used, rows], probes.jacobian[used, rows] = parts

    def _observe_torques(self) -> None:
        """Bound the torques that are near a limit; on a mere path, those that hold it still."""
        torques = self.problem.torques
        assert torques
        shares = np.append(ends_of_steps(self._shape.steps)[:, self._paced :], 1.0)
        moving = np.array([1.0, not self._paced, not self._paced])
        states = self.curve.sample(shares) * moving[:, None, None]
        tau = torques.at(states)
        limit = torques.limit * (_HOLDING_SHARE if self._paced else _TORQUE_SHARE)
        limit = limit * (1 - 0.01 * math.log(self._stiffness[Kind.TORQUE], _STIFFENING))
        near = np.abs(tau) > _NEAR_TORQUE * limit
        lines = np.flatnonzero(near.any(axis=1))
        if not len(lines):
            return
        i, j = np.nonzero(near[lines])
        slopes = torques.slopes(states[:, lines], tau[lines])[i, j] * moving[:, None]
        prior = np.square(slopes).sum(axis=2) @ (self._wander, 0, self.chain.noise[MEAN].max())
        variance, now = _RATE_GIVE * prior / self._stiffness[Kind.TORQUE], tau[lines[i], j]
        bounds = np.column_stack([-limit[j] - now, limit[j] - now, variance])
        add_dense_rows(self.chain, shares[lines[i]], np.ascontiguousarray(slopes), bounds)
