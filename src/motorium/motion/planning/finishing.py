"""From an optimised trajectory to the motions that could be run: paced, and limited in jerk."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from motorium.core import Array
from motorium.motion.planning.problem import MAX_STEPS, PlanningProblem
from motorium.motion.planning.projection import project
from motorium.motion.planning.retiming import Retimed, run_from_moving, runs_from_rest
from motorium.motion.planning.timeline import Timeline
from motorium.motion.planning.trajectory import ACCELERATION, Trajectory
from motorium.motion.planning.validation import time_scale_to_limits

# Factors on the steps, and shares of the limits. A first try leaves a reserve for replanning.
_PROJECTIONS = ((1, 0.985), (4, 0.9999))
# In units of the time that a change of acceleration takes:
_EXTENSIONS = (0.5, 1.0, 2.0, 4.0)  # of a quickest run
_DELAYS = (0.0, 0.1, 0.3)  # of the end of an earlier plan
_GENTLENESS = (1.0, 0.6, 0.36, 0.2)  # shares of the acceleration limits; less cuts bends less
_SIGMA_SHARE = 0.1  # of a required task's sigma, by which a projection aims to stray at most


def motions_of(
    problem: PlanningProblem, trajectory: Trajectory, timeline: Timeline, rate: float | None
) -> Iterator[Retimed]:
    """Yield motions along a trajectory, the best first, of which any may be invalid.

    With a `rate`, the trajectory is only a path, which a moving start enters at that rate.
    """
    limits_jerk = problem.bounds.limits_jerk
    if rate is None:
        timed = Retimed(trajectory, trajectory)
        yield from (
            _projected(problem, timed, timeline, trajectory.duration) if limits_jerk else [timed]
        )
    elif problem.from_rest or not problem.smooth:
        yield from runs_from_rest(problem, trajectory)
    elif not limits_jerk:
        yield run_from_moving(problem, trajectory, rate)
    else:
        for gentleness in _GENTLENESS:
            run = run_from_moving(problem, trajectory, rate, gentleness)
            yield from _soonest(problem, run, timeline)


def _soonest(problem: PlanningProblem, run: Retimed, timeline: Timeline) -> Iterable[Retimed]:
    """Return the projections of a run onto the shortest duration in which rates are kept."""
    for duration in _longer(problem, run.trajectory):
        motions = _projected(problem, run, timeline, duration)
        for motion in motions:
            if time_scale_to_limits(problem, motion.trajectory) <= 1:
                return chain([motion], motions)
    return [motion]


def _projected(
    problem: PlanningProblem, timed: Retimed, timeline: Timeline, duration: float
) -> Iterator[Retimed]:
    reference, (moments, sigmas) = timed.trajectory, _required_moments(timeline)
    moments = np.where(moments < 1, moments * reference.duration / duration, 1.0)
    for factor, share in _PROJECTIONS:
        steps = min(factor * reference.steps, MAX_STEPS)
        yield timed.followed_by(
            project(problem, reference, duration, steps, share, moments, sigmas)
        )


def _longer(problem: PlanningProblem, run: Trajectory) -> list[float]:
    """Return durations in which a run may have time to ramp its acceleration, the shortest first.

    A replanned motion keeps its end if it can, as putting that off each time would never arrive.
    """
    hardest = np.maximum(run.peaks[:, ACCELERATION].max(axis=0), np.abs(problem.a))
    ramp = float(np.max(hardest / problem.bounds.jerk)) + 2 * run.step
    durations = [run.duration + extension * ramp for extension in _EXTENSIONS]
    kept = [problem.time_left + delay * ramp for delay in _DELAYS]
    kept = [duration for duration in kept if run.duration < duration < durations[-1]]
    return sorted(
        kept + [x for x in durations if not abs(x - problem.time_left) < ramp / 2]
        if kept
        else durations
    )


def _required_moments(timeline: Timeline) -> tuple[Array, Array]:
    """Return the shares at which required tasks apply, and how far a motion may stray then."""
    tightest = np.zeros(len(timeline.shares))
    for timed, rows in zip(timeline.goals.tasks, timeline.goals.stack.row_slices, strict=True):
        if timed.required:
            weights = timeline.weights[:, rows].max(axis=1)
            tightest = np.maximum(tightest, np.where(weights * timed.instant, np.inf, weights))
    return timeline.shares[tightest > 0], _SIGMA_SHARE * tightest[tightest > 0] ** -0.5
