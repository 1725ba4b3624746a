"""Running a path as quickly as the limits allow.

`topp` gives the pace. From rest, the run is then smoothed so that acceleration is continuous and
jerk is limited; from a moving start, that is left to `projection`.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from motorium.core import Array
from motorium.jit import copy, kernel
from motorium.motion.planning.problem import MAX_STEPS, PlanningProblem
from motorium.motion.planning.smoothing import s_curve, smoothed_run, time_along
from motorium.motion.planning.topp import (
    NO_CAPS,
    NO_TORQUES,
    SHORTEST,
    TORQUE_SHARE,
    max_squared_rates,
    torque_terms,
)
from motorium.motion.planning.trajectory import (
    VELOCITY,
    Trajectory,
    fit_segments,
    new_knots,
    place_knot,
)
from motorium.motion.planning.validation import time_scale_to_limits, torque_violations

_RATE_SHARE = 0.98  # of each limit that is used; the rest is for rounding off, and for replanning
_FEWEST_STEPS = 10  # of a smoothed run
# Friction is not linear in the squared rates, so passes repeat until these settle.
_TORQUE_PASSES, _SETTLED = 12, 1.01
_MOST_SLOWINGS = 12
_REFINEMENTS = 8  # of a run that strays from its path; each cuts that to about a third
_GENTLER = 0.7  # on acceleration limits, from one refinement to the next


class Retimed(NamedTuple):
    """A `trajectory` that runs along a `path`.

    At each of its knots, `progress` (2, steps + 1) holds the share of the path's duration that
    has passed, and the path's seconds per second. With none, the path is run evenly.
    """

    trajectory: Trajectory
    path: Trajectory
    progress: Array | None = None
    window: float = 0.0  # over which it was averaged to limit jerk [s]

    @classmethod
    def uniformly(cls, path: Trajectory, duration: float) -> "Retimed":
        """Return the path run in that `duration`."""
        return cls(path.stretched(path.start, duration), path)

    def slowed(self, factor: float) -> "Retimed":
        """Return it with its duration multiplied."""
        trajectory = self.trajectory.stretched(
            self.trajectory.start, factor * self.trajectory.duration
        )
        progress = None if self.progress is None else self.progress / np.array([[1.0], [factor]])
        return self._replace(trajectory=trajectory, progress=progress)

    def followed_by(self, motion: Trajectory) -> "Retimed":
        """Return it with a `motion` in place of its trajectory, which that follows on the clock."""
        own = self.trajectory
        if self.progress is None and motion.duration == own.duration:
            return self._replace(trajectory=motion)
        assert self.progress is not None
        at = np.arange(motion.steps + 1) * (motion.step / own.step)
        progress = [np.interp(at, np.arange(own.steps + 1), row) for row in self.progress]
        return Retimed(motion, self.path, np.array(progress))

    def on_path(self, share: float) -> tuple[float, float]:
        """Return the two values of `progress` at a share of the trajectory's duration."""
        if self.progress is None:
            return share, self.path.duration / self.trajectory.duration
        at = share * self.trajectory.steps
        k = min(int(at), self.trajectory.steps - 1)
        (passed, ahead), (rate, later) = self.progress[:, k : k + 2].tolist()
        return passed + (at - k) * (ahead - passed), rate + (at - k) * (later - rate)


def runs_from_rest(
    problem: PlanningProblem,
    path: Trajectory,
    caps_for: Callable[[float], Array] = lambda _: NO_CAPS,
    on_path: bool = False,
) -> Iterator[Retimed]:
    """Yield the quickest run along a path, and then others that keep ever closer to it.

    Smoothing cuts bends by the square of its window, which more steps or less acceleration shorten.
    `caps_for` gives the `caps` of `max_squared_rates` for a window [s]. `on_path` is as in
    `smoothed_run`.
    """
    steps, bounds = max(problem.steps, _FEWEST_STEPS), problem.bounds
    for _ in range(_REFINEMENTS if path.smooth else 0):
        velocity, acceleration, window = s_curve(path, bounds, steps)
        limits = _RATE_SHARE * velocity, _RATE_SHARE * acceleration, caps_for(window)
        smoother = _smoother(problem, path, steps, window, on_path)
        retimed = _within_torques(problem, _quickest(problem, path, limits, math.nan, smoother))
        yield retimed._replace(window=window)
        if window > retimed.trajectory.step:
            bounds = bounds._replace(acceleration=_GENTLER * acceleration)
        else:
            steps = min(2 * steps, MAX_STEPS)
    if not problem.bounds.limits_jerk:
        duration = max(path.duration * time_scale_to_limits(problem, path) / _RATE_SHARE, SHORTEST)
        yield _within_torques(problem, _within_rates(problem, Retimed.uniformly(path, duration)))


def run_from_moving(
    problem: PlanningProblem, path: Trajectory, rate: float, gentleness: float = 1.0
) -> Retimed:
    """Return the quickest run along a path that begins at `rate`. Its acceleration jumps.

    `gentleness` is a factor on the limits of acceleration.
    """

    def run(squared_rates: Array) -> Retimed:
        progress, knots = np.empty((2, problem.steps + 1)), new_knots(problem.steps, path.n)
        duration = _resample(path.knots, path.step, squared_rates, problem.v, progress, knots)
        return Retimed(Trajectory(knots, path.n, problem.start, duration, True), path, progress)

    limits = (
        _RATE_SHARE * problem.bounds.velocity,
        _RATE_SHARE * gentleness * problem.bounds.acceleration,
        NO_CAPS,
    )
    return _quickest(problem, path, limits, rate, run)


def _quickest(
    problem: PlanningProblem,
    path: Trajectory,
    limits: tuple[Array, Array, Array],
    rate: float,
    run: Callable[[Array], Retimed],
) -> Retimed:
    """Return the `run` at the largest squared rates. Torque is only heeded where it binds."""
    b = max_squared_rates(path, *limits, NO_TORQUES, rate)
    retimed, torques = run(b), problem.torques
    if torques is None:
        return retimed
    if (torques.peaks(retimed.trajectory, torques.limit)[1] <= TORQUE_SHARE * torques.limit).all():
        return retimed
    for _ in range(_TORQUE_PASSES):
        terms = torque_terms(torques, path, b)
        before, b = b, max_squared_rates(path, *limits, terms, rate)
        if (before < _SETTLED * b).all():
            break
    return run(b)


def _smoother(
    problem: PlanningProblem, path: Trajectory, steps: int, window: float, on_path: bool
) -> Callable[[Array], Retimed]:
    """Return what smooths a run over a `window` [s], or a longer one if that ends sooner."""

    def run(squared_rates: Array) -> Retimed:
        share = window / (time_along(path.step, squared_rates) + window)
        best, count = None, max(math.ceil(share * (steps - 1)), 1)
        while True:
            trajectory, progress = smoothed_run(
                path, squared_rates, steps, min(count, steps // 2), on_path
            )
            raw = Retimed(trajectory, path, progress)
            retimed = _within_rates(problem, raw)
            if best and best.trajectory.duration <= retimed.trajectory.duration:
                return best
            if retimed.trajectory.duration < trajectory.duration + trajectory.step:
                return retimed
            best, count = retimed, count + 1 + count // 4

    return run


def _within_rates(problem: PlanningProblem, retimed: Retimed) -> Retimed:
    factor = time_scale_to_limits(problem, retimed.trajectory) * (1 + 1e-4)
    return retimed.slowed(factor) if factor > 1 else retimed


def _within_torques(problem: PlanningProblem, retimed: Retimed) -> Retimed:
    slower = retimed
    for k in range(_MOST_SLOWINGS if problem.torques else 0):
        if not torque_violations(problem, slower.trajectory):
            return slower
        slower = retimed.slowed(1 + 0.01 * 2**k)
    return retimed


@kernel
def _resample(knots: Array, step: float, b: Array, v: Array, progress: Array, out: Array) -> float:
    """Write the knots of the run, which starts at the velocity `v`, and return its duration.

    The rate goes straight from each sample to the next, so that no cubic overshoots where the
    acceleration switches.
    """
    shares, rates, duration = progress[0], progress[1], time_along(step, b)
    steps, k, entered, total = len(shares) - 1, 0, 0.0, 0.0
    for i in range(steps + 1):
        while True:
            before, after = math.sqrt(b[k]), math.sqrt(b[k + 1])
            part = (duration * i / steps - entered) * (before + after) / (2 * step)
            if part <= 1.0 or k == len(b) - 2:
                break
            k, entered = k + 1, entered + 2 * step / (before + after)
        rates[i] = before + part * (after - before)
        total += (rates[i] + rates[i - 1]) / 2 if i else 0.0
        shares[i] = total
    for i in range(steps + 1):
        shares[i] /= total
        place_knot(knots, step, shares[i], rates[i], out, i)
    copy(v, out[0, VELOCITY][: len(v)])
    duration = steps * step * (len(b) - 1) / total
    fit_segments(out, duration / steps, True)
    return duration
