"""Planning along a reference that has no times: first the joints' path, and then its pace.

IK tracks the reference, and the optimiser smooths the result. Each run along that path then gives
the reference its times, after which the run is validated like any other motion.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from motorium.core import Array, MotoriumError
from motorium.motion.planning.attempt import PlanAttempt, too_short
from motorium.motion.planning.curve import MOST_STEPS, curve_of
from motorium.motion.planning.deadline import Deadline
from motorium.motion.planning.goals import Goals
from motorium.motion.planning.optimizer import TrajectoryOptimizer
from motorium.motion.planning.problem import MAX_STEPS, PlanningProblem
from motorium.motion.planning.references import PARTS, nearest_places, places_at, straying
from motorium.motion.planning.retiming import Retimed, runs_from_rest
from motorium.motion.planning.smoothing import time_along
from motorium.motion.planning.timeline import Timeline
from motorium.motion.planning.tool_speed import (
    shares_of_caps,
    speed_not_kept,
    squared_rate_caps,
    too_fast_for_a_joint,
    tool_speeds,
)
from motorium.motion.planning.topp import NO_CAPS, NO_TORQUES, SPEED_SAMPLES, max_squared_rates
from motorium.motion.planning.tracking import obstruction, singularity, track
from motorium.motion.planning.trajectory import Trajectory
from motorium.motion.planning.validation import Where, path_violations, validate
from motorium.motion.planning.violations import Constraint
from motorium.motion.tasks.task import TaskReference, Timed

_FEWEST_STEPS = 32
_PATH_STEP = 0.1  # s on a path's own clock, which weighs the prior against the tasks
_RUN_STEP = 0.01  # s, at most
_PATH_SHARE = 0.4  # of a sigma that the path may use; the rest is for smoothing its run
_ROUNDS = 12  # of raising penalties or doubling steps
_REACH = 3  # steps of a run, by which its progress along the path may be off


def task_to_pace(problem: PlanningProblem) -> int | None:
    """Return the index of the one task whose reference the plan may take at its own pace.

    Raises if a Cartesian path is given with anything that ties the motion to the clock.
    """
    tasks = problem.goals.tasks
    clocked = [i for i, timed in enumerate(tasks) if timed.clocked]
    untimed = [i for i in problem.goals.followed if (x := tasks[i].reference) and x.times is None]
    free = len(clocked) == 1 and problem.from_rest and problem.rest and problem.smooth
    for i in untimed:
        if curve := curve_of(tasks[i]):
            if not free:
                raise MotoriumError(
                    "a CartesianPath runs from rest to rest at its own pace; leave out dq0, rest, "
                    "prior, further paths and tasks that name a time"
                )
            if problem.duration and curve.kept.any():
                raise MotoriumError("a speed to keep sets the duration; give one or the other")
            return i
    if not (free and untimed) or problem.duration:
        return None
    reference = tasks[untimed[0]].reference
    return untimed[0] if reference and reference.values is not None else None


class Pacer:
    """Plans a problem from rest to rest in which task `index` follows a reference with no times."""

    def __init__(self, problem: PlanningProblem, index: int, deadline: Deadline) -> None:
        self._timed = timed = problem.goals.tasks[index]
        assert timed.reference is not None
        self._curve, self._last_place = curve_of(timed), len(timed.reference) - 1
        self._half_steps = _places_at_half_steps(self._last_place, eased=self._curve is None)
        self._reference = replace(timed.reference, places=self._half_steps)
        problem = _with_task(problem, index, replace(timed, reference=self._reference))
        self._problem, self._index, self._deadline = problem, index, deadline
        # Obstacles that move can only be judged once the pace is known.
        moving = problem.collider and problem.collider.moving
        self._untimed = problem._replace(collider=None) if moving else problem

    def best(self) -> PlanAttempt:
        """Return the quickest valid motion, or else a failure that names the place."""
        problem, index = self._problem, self._index
        places, steps = self._half_steps[::2], len(self._half_steps) // 2
        timeline = Timeline(problem, problem.still(_PATH_STEP * steps, steps))
        x, count = track(problem, timeline, index, places)
        v = np.zeros(x.shape)
        v[1:-1] = (x[2:] - x[:-2]) / (2 * _PATH_STEP)
        guess = Trajectory.through(x, v, problem.start, _PATH_STEP * steps, True)
        optimizer = TrajectoryOptimizer(self._untimed, guess, path_only=True, timeline=timeline)
        tracked = PlanAttempt(Retimed(guess, guess), optimizer, [])
        if cause := singularity(problem, index, x[:count], places[:count]):
            return tracked._replace(cause=cause)
        outcome = self._path(optimizer)
        if outcome.converged:
            return self._run(outcome)
        if count <= steps and (cause := obstruction(problem, index, x[count], places[count])):
            return tracked._replace(cause=cause)
        return outcome

    def _path(self, optimizer: TrajectoryOptimizer) -> PlanAttempt:
        """Optimise until the path is valid. Obstacles only count once one is in the way."""
        problem, first, obstacles = self._untimed, None, False
        for _ in range(_ROUNDS):
            optimizer.obstacles = obstacles
            settled = optimizer.optimize(self._deadline)
            path = optimizer.trajectory
            faults = path_violations(problem, path, optimizer.timeline, self._where(path))
            outcome = PlanAttempt(Retimed(path, path), optimizer, faults)
            if faults:
                first = first or outcome
                if not settled or self._deadline.passed:
                    break
                obstacles |= Constraint.COLLISION in outcome.kinds
                optimizer.raise_penalties(faults, optimizer.trajectory)
            elif 2 * path.steps > MOST_STEPS or not self._strays(path):
                return outcome
            else:
                finer = problem.from_start(path, 0.0, 2 * path.duration, 2 * path.steps)
                optimizer = TrajectoryOptimizer(problem, finer, path_only=True)
        # Penalties on a collision that cannot be avoided only push the frame off its path.
        if first and Constraint.COLLISION in first.kinds:
            return first
        return outcome

    def _strays(self, path: Trajectory) -> bool:
        return bool(straying(self._untimed, path, self._index).sigmas.max() > _PATH_SHARE)

    def _run(self, along: PlanAttempt) -> PlanAttempt:
        """Return the quickest valid run along a valid path, or else the first of all."""
        problem, curve, path = self._problem, self._curve, along.retimed.path
        caps_for: Callable[[float], Array] = _no_caps
        if curve:
            shares = np.linspace(0.0, 1.0, SPEED_SAMPLES * path.steps + 1)
            speeds = tool_speeds(problem, curve, path, shares)
            if cause := too_fast_for_a_joint(problem, curve, path, speeds):
                return along._replace(cause=cause)
            caps_for = partial(squared_rate_caps, curve, path, speeds)
        rates = max_squared_rates(path, *problem.bounds[3:5], caps_for(0.0), NO_TORQUES, math.nan)
        steps = min(math.ceil(time_along(path.step, rates) / _RUN_STEP), MAX_STEPS)
        stepped = problem._replace(steps=max(problem.steps, steps))
        runs = partial(runs_from_rest, stepped, path, lambda x: caps_for(x + _REACH * _RUN_STEP))
        outcomes = [self._first_valid(runs())]
        if problem.bounds.limits_jerk:
            outcomes.append(self._first_valid(islice(runs(on_path=True), 1)))
        sound = [outcome for outcome in outcomes if not outcome.violations] or outcomes[:1]
        return min(sound, key=lambda x: (not x.converged, x.retimed.trajectory.duration))

    def _first_valid(self, runs: Iterator[Retimed]) -> PlanAttempt:
        first = None
        for run in runs:
            outcome = self._validated(run)
            if outcome.converged or (outcome.cause and not outcome.violations):
                return outcome
            first = first or outcome
            if Constraint.TORQUE in outcome.kinds or self._deadline.passed:
                break
        assert first
        return first

    def _validated(self, run: Retimed) -> PlanAttempt:
        """Slow a run to the caps and the duration, give the reference its times, and validate."""
        problem, curve, cause = self._problem, self._curve, ""
        shares = np.linspace(0.0, 1.0, PARTS * run.trajectory.steps + 1)
        places = self._places(run, shares)
        if curve:
            speeds = tool_speeds(problem, curve, run.trajectory, shares)
            factor = max(shares_of_caps(curve, places, speeds).max() * (1 + 1e-3), 1.0)
            run, cause = run.slowed(factor), speed_not_kept(curve, places, speeds / factor)
        least = run.trajectory.duration
        if problem.duration and problem.duration < least:
            cause = too_short(problem.duration, least)
        motion = run.trajectory.stretched(problem.start, max(problem.duration or 0.0, least))
        times = motion.start + motion.duration * shares
        reference = replace(self._reference, times=times, places=places)
        follower = replace(self._timed, first=times[0], last=times[-1], reference=reference)
        timed = _with_task(problem, self._index, follower)
        timeline = Timeline(timed, motion, PARTS)
        violations = validate(timed, motion, timeline, self._where(motion, reference))
        optimizer = TrajectoryOptimizer(timed, motion, timeline=timeline)
        return PlanAttempt(Retimed(motion, motion), optimizer, violations, cause)

    def _places(self, run: Retimed, shares: Array) -> Array:
        """Return the places of the reference that a run passes at shares of its duration."""
        knots = np.linspace(0.0, 1.0, run.trajectory.steps + 1)
        passed = knots if run.progress is None else run.progress[0]
        reach = _REACH / run.trajectory.steps + run.window / run.trajectory.duration
        guess, low, high = (
            places_at(self._reference, (0.0, 1.0), np.interp(shares + x, knots, passed))
            for x in (0, -reach, reach)
        )
        guess[0], guess[-1] = 0.0, self._last_place
        low[-1], high[0] = guess[-1], guess[0]
        search = guess, low, high
        found = nearest_places(self._problem, run.trajectory, self._index, shares, search, 0.05)
        return np.maximum.accumulate(found.places)

    def _where(
        self, trajectory: Trajectory, reference: TaskReference | None = None
    ) -> Where | None:
        """Return what names a share of a trajectory by its place on a Cartesian path."""
        if not (curve := self._curve):
            return None
        along, span = reference or self._reference, (trajectory.start, trajectory.duration)
        return lambda share: curve.describe(places_at(along, span, np.array([share]))[0])


def _places_at_half_steps(last: int, eased: bool) -> Array:
    """Return where a path is on a reference. If `eased`, its first and last steps are ramps."""
    if not eased:
        return np.arange(2 * last + 1) / 2
    count = min(last * math.ceil(_FEWEST_STEPS / last), MOST_STEPS - 1)
    inner = np.arange(1, 2 * count) / 2
    return np.concatenate([[0, 1 / 8], inner, [count - 1 / 8, count]]) * (last / count)


def _with_task(problem: PlanningProblem, index: int, timed: Timed) -> PlanningProblem:
    tasks = list(problem.goals.tasks)
    tasks[index] = timed
    return problem._replace(goals=Goals.of(problem.robot, tasks, problem.goals.stack))


def _no_caps(blur: float) -> Array:
    return NO_CAPS
