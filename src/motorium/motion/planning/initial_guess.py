"""Initial guesses: first the straight trajectory, then RRT-Connect routes through IK solutions."""

import copy
from collections.abc import Iterator
from functools import cached_property
from itertools import compress, count, pairwise
from typing import NamedTuple

import numpy as np

from motorium.core import Array
from motorium.motion.collision.connect import connect
from motorium.motion.collision.scene import Scene
from motorium.motion.ik.ik import IK
from motorium.motion.planning.deadline import Deadline
from motorium.motion.planning.optimizer import TrajectoryOptimizer
from motorium.motion.planning.problem import PlanningProblem, as_scene
from motorium.motion.planning.timeline import Timeline
from motorium.motion.planning.trajectory import Trajectory
from motorium.motion.planning.validation import describe_contact, in_collision

_SAMPLES = 30_000  # for one search of a route; the time limit is checked between searches
_PIECES = 16  # that are tried for a goal at the end, before IK is asked
_IK_RESTARTS = 1500  # before a goal is called impossible
_FEW_IK_RESTARTS = 20  # where a solution is known, or the tasks are linear
_IK_MARGIN = 2e-4  # a goal only has to be free; the plan then gains what margin it can [m]
_DETOUR = 0.5  # how far a posture that is drawn at random strays, at the least [rad or m]


class _Keyframe(NamedTuple):
    """A line of the timeline, its share of the duration, and valid coordinates there, if known."""

    line: int
    share: float
    known: Array | None
    touching: bool  # whether a collision is all that is wrong there


class InitialGuesses:
    """An endless sequence of initial guesses, unless a required task is found to be impossible.

    Attributes:
        impossible: why no motion exists, once that is known.
        blocked: why the last search found no route, if it found none.
        route: the waypoints (m, nv) of the last guess if they are certified free, else None.
    """

    def __init__(
        self, problem: PlanningProblem, scene: Scene | None, still: Trajectory, deadline: Deadline
    ) -> None:
        self._problem, self._scene, self._still, self._deadline = problem, scene, still, deadline
        self._touching: dict[int, Array] = {}  # coordinates that meet a line's tasks, but collide
        self._solvers: dict[int, IK] = {}
        self.impossible = self.blocked = ""
        self.route: Array | None = None

    def __iter__(self) -> Iterator[Trajectory | None]:
        """Yield a trajectory for each try, or None if the try found none."""
        problem, still = self._problem, self._still
        if problem.collider is None:
            yield still
        if problem.goals.final:
            optimizer, keyframes = self._to_goal()
            if problem.collider and keyframes[0].known is not None:
                yield problem.from_start(optimizer.trajectory, 0.0, still.duration, still.steps)
        else:
            optimizer, keyframes = self._without_obstacles(still)
            if problem.collider:
                yield optimizer.trajectory
        for attempt in count():
            postures = [problem.x]
            for keyframe in keyframes:
                postures.append(self._reach(optimizer.timeline, keyframe, postures[-1], attempt))
                if self.impossible:
                    return
            yield self._through(
                postures, [0.0, *(keyframe.share for keyframe in keyframes)], attempt
            )

    def stopping(self, route: Array, duration: float, steps: int) -> Trajectory | None:
        """Return the trajectory along a route's straight segments that stops at each corner."""
        problem, sizes = self._problem, np.sqrt(np.abs(np.diff(route, axis=0)).max(axis=1))
        if len(sizes) > steps or not sizes.any():
            return None
        shares = np.append(0.0, np.cumsum(sizes)) / sizes.sum()
        corners = np.rint(shares * (steps - len(sizes))) + np.arange(len(route))
        at = np.interp(np.arange(steps + 1), corners, np.arange(len(route)))
        piece = np.minimum(at.astype(int), len(sizes) - 1)
        s, way = (at - piece)[:, None], np.diff(route, axis=0)[piece]
        lasting = np.diff(corners)[piece, None] * duration / steps
        x, v = route[piece] + _smoothstep(s) * way, 6 * s * (1 - s) * way / lasting
        return Trajectory.through(x, v, problem.start, duration, problem.smooth)

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self._problem.seed)

    def _without_obstacles(self, seed: Trajectory) -> tuple[TrajectoryOptimizer, list[_Keyframe]]:
        """Return the optimizer after a rough solve without obstacles, and its keyframes."""
        optimizer = TrajectoryOptimizer(self._problem, seed)
        optimizer.obstacles = False
        optimizer.optimize(self._deadline, rough=True)
        return optimizer, self._keyframes(optimizer)

    def _to_goal(self) -> tuple[TrajectoryOptimizer, list[_Keyframe]]:
        """Look for a free goal with a single piece, which is the best if nothing is in its way."""
        problem, duration = self._problem, self._still.duration
        seed = problem.still(duration, 1)
        for k in range(_PIECES if problem.goals.required_nonlinear.any() else 1):
            if k:
                x = np.array([problem.x, self._random_near(problem.x, k + 1)])
                seed = Trajectory.through(
                    x, np.array([problem.v, 0 * x[0]]), seed.start, duration, seed.smooth
                )
            optimizer, keyframes = self._without_obstacles(seed)
            if keyframes[0].touching and problem.goals.required_nonlinear.any():
                optimizer.obstacles = True
                optimizer.optimize(self._deadline, rough=True)
                keyframes = self._keyframes(optimizer)
            if keyframes[0].known is not None:
                break
        return optimizer, keyframes

    def _random_near(self, x: Array, level: int) -> Array:
        """Return coordinates within limits that are further from `x` the higher the `level`."""
        lower, upper = self._problem.bounds.lower, self._problem.bounds.upper
        radius = np.where(np.isfinite(upper - lower), level * _DETOUR, 0.0)
        low, high = np.clip([x - radius, x + radius], lower, upper)
        return low + (high - low) * self._random.random(len(x))

    def _keyframes(self, optimizer: TrajectoryOptimizer) -> list[_Keyframe]:
        """Return where goals apply and where the last task does, and note any contact there."""
        problem, trajectory, timeline = self._problem, optimizer.trajectory, optimizer.timeline
        tasks = zip(problem.goals.tasks, problem.goals.stack.row_slices, strict=True)
        goals = [rows.start for timed, rows in tasks if timed.required and timed.instant]
        distances, x = (
            timeline.measure(trajectory)[1].tolist(),
            trajectory.sample(timeline.shares)[0],
        )
        keyframes = []
        for line, share in enumerate(timeline.shares.tolist()):
            if line == len(x) - 1 or any(timeline.weights[line, row] for row in goals):
                met = all(far <= 1 for far in compress(distances[line], problem.goals.required))
                touching = met and in_collision(problem, x[line], self._time(share))
                if touching:
                    self._touching.setdefault(line, x[line])
                known = x[line] if met and not touching else None
                keyframes.append(_Keyframe(line, share, known, touching))
        return keyframes

    def _reach(self, timeline: Timeline, keyframe: _Keyframe, before: Array, attempt: int) -> Array:
        """Return a posture for a stop: near the one `before` at first, and then further off."""
        problem, (line, share, known, _) = self._problem, keyframe
        if known is not None and attempt % 2 == 0:
            return known
        time = self._time(share)
        start = problem.space.postures(self._random_near(before, attempt // 2 * 2)[None])[0]
        goal = "the goal" if share == 1 else f"the goal at {time:.3g} s"
        if line not in self._solvers:
            # Restarts cost a hundred times as much among obstacles, so reach is settled without.
            is_doubtful = problem.collider and known is None and line not in self._touching
            if is_doubtful and not (found := self._ik(timeline, keyframe, None).solve(start)):
                self.impossible = f"{goal} is out of reach: {found.reason}"
                return before
            scene = as_scene(self._scene) if problem.collider else None
            self._solvers[line] = self._ik(timeline, keyframe, scene)
        found = self._solvers[line].solve(start, time=time)
        if not found.converged and known is not None:
            return known
        if not found.converged and attempt == 0 and not self._deadline.passed:
            cause = f"is out of reach: {found.reason}"
            if line in self._touching:
                cause = f"is in collision: {describe_contact(problem, self._touching[line], time)}"
            self.impossible = f"{goal} {cause}"
        return problem.space.coordinates(found.q)

    def _ik(self, timeline: Timeline, keyframe: _Keyframe, scene: Scene | None) -> IK:
        problem = self._problem
        is_hard = keyframe.known is None and problem.goals.required_nonlinear.any()
        return IK(
            problem.robot,
            tasks_at(timeline, keyframe.line),
            scene=scene,
            self_collision=problem.self_collision,
            margin=_IK_MARGIN,
            restarts=_IK_RESTARTS if is_hard else _FEW_IK_RESTARTS,
            seed=problem.seed,
        )

    def _through(
        self, postures: list[Array], shares: list[float], attempt: int
    ) -> Trajectory | None:
        """Return a trajectory that passes each posture at its share of the duration."""
        problem, still = self._problem, self._still
        grid = np.arange(still.steps + 1) / still.steps
        x = np.tile(postures[-1], (len(grid), 1))
        for (a, b), (first, last) in zip(pairwise(postures), pairwise(shares), strict=True):
            route = self._route(a, b, self._time(self._random.uniform(first, last)), attempt)
            if route is None:
                return None
            lengths = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(route, axis=0), axis=1)))
            inside = (grid >= first) & (grid < last)
            s = (grid[inside] - first) / (last - first)
            if problem.collider and problem.collider.moving:  # Going early or late may be the way.
                s **= np.exp(self._random.normal(0.0, 0.7))
            along = (_smoothstep(s) if problem.smooth else s) * lengths[-1]
            x[inside] = np.array([np.interp(along, lengths, column) for column in route.T]).T
        self.route = self.route if len(postures) == 2 else None
        v = np.zeros(x.shape)
        v[1:-1] = (x[2:] - x[:-2]) / (2 * still.step)
        trajectory = Trajectory.through(x, v, still.start, still.duration, problem.smooth)
        return problem.from_start(trajectory, 0.0, still.duration, still.steps)

    def _route(self, a: Array, b: Array, time: float, attempt: int) -> Array | None:
        problem, self.route = self._problem, None
        if problem.collider is None:
            return np.array([a, b])
        ends, seed = problem.space.postures(np.array([a, b])), problem.seed * 1000 + attempt
        found = connect(problem.collider, *ends, time=time, seed=seed, iterations=_SAMPLES)
        self.blocked = "" if problem.collider.moving else found.reason
        if len(found.waypoints):
            self.route = problem.space.coordinates(found.waypoints)
            return self.route
        if problem.collider.moving:  # What is in the way at one moment need not be at another.
            return np.array([a, self._random.normal((a + b) / 2, _DETOUR), b])
        return None

    def _time(self, share: float) -> float:
        return self._still.start + share * self._still.duration


def _smoothstep(s: Array) -> Array:
    return s * s * (3 - 2 * s)


def tasks_at(timeline: Timeline, line: int) -> list:
    """Return copies of the tasks as they stand at one moment; only those required, if any is."""
    stack, tasks = timeline.goals.stack, []
    for timed, rows, values in zip(
        timeline.goals.tasks, stack.row_slices, stack.value_slices, strict=True
    ):
        if timeline.weights[line, rows.start]:
            task = copy.copy(timed.task)
            task._values = timeline.values[line, values].reshape(task.values.shape)
            task._weights = timeline.weights[line, rows]
            vars(task)["required"] = timed.required
            tasks.append(task)
    return [task for task in tasks if task.required] or tasks
