"""Limiting jerk from rest to rest with a moving average (Biagiotti and Melchiorri, 2012).

An average keeps every bound on position, velocity and acceleration, and spreads each jump in
acceleration over its window. Here the averages of a run's samples are the control points of a cubic
B-spline. On a straight path, the limits from `s_curve` make the result the time-optimal S-curve.

Averaging the joints cuts bends. Averaging the distance along the path stays on it, but then the
bends add jerk of their own.
"""

import math

import numpy as np

from motorium.core import Array
from motorium.jit import kernel
from motorium.motion.planning.problem import Bounds
from motorium.motion.planning.trajectory import POSITION, Trajectory

_CRUISE_STEPS = 2  # by which cruising outlasts the window, so that no window holds two jumps
_CHORDS = 32  # for each step of a path, with which its arc length is measured


def s_curve(path: Trajectory, bounds: Bounds, steps: int) -> tuple[Array, Array, float]:
    """Return the velocity and acceleration (n,) to run a path with, and the window [s] for that.

    They are those of the quickest S-curve along a straight path in which each joint goes as far.
    """
    if not bounds.limits_jerk:
        return bounds.velocity, bounds.acceleration, 0.0
    x = path.knots[:, POSITION, : path.n]
    travel = np.abs(x[1:] - x[:-1]).sum(axis=0)
    by_velocity, by_acceleration, by_jerk = (travel / np.array(bounds[3:])).max(axis=1).tolist()
    if min(by_acceleration, by_jerk) == 0:
        return bounds.velocity, bounds.acceleration, 0.0
    window = min(by_jerk / by_acceleration, (by_jerk / 2) ** (1 / 3))
    window = min(window, math.sqrt(by_jerk / by_velocity)) if by_velocity else window
    by_acceleration = by_jerk / window
    cruise = window + _CRUISE_STEPS * 2 * (math.sqrt(by_acceleration) + window) / steps
    least = cruise / 2 + math.sqrt(cruise**2 / 4 + by_acceleration)
    velocity = bounds.velocity * (by_velocity / least if 0 < by_velocity < least else 1.0)
    return velocity, np.minimum(bounds.acceleration, bounds.jerk * window), window


def smoothed_run(
    path: Trajectory, squared_rates: Array, steps: int, window: int, on_path: bool
) -> tuple[Trajectory, Array]:
    """Return a run along a path, averaged over a `window` of its `steps`, and its progress.

    The progress (2, steps + 1) is as in `Retimed`. If `on_path`, the distance is averaged.
    """
    progress, shares = np.empty((2, steps + 1)), np.empty(steps - window)
    step = _pace(path.step, squared_rates, window, shares, progress)
    if on_path:
        points, passed = _averaged_along(path, shares, window)
        progress[0] = passed[1:-1]
    else:
        points = _moving_average(path.sample(shares)[0], window)
    return Trajectory.from_control_points(points, path.start, step * steps), progress


def _averaged_along(path: Trajectory, shares: Array, window: int) -> tuple[Array, Array]:
    """Average the arc length at `shares` of a path; return the points and the shares there."""
    grid = np.linspace(0.0, 1.0, _CHORDS * path.steps + 1)
    x = path.sample(grid)[0]
    lengths = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(x, axis=0), axis=1)))
    averaged = _moving_average(np.interp(shares, grid, lengths)[:, None], window)[:, 0]
    *joints, passed = (np.interp(averaged, lengths, column) for column in (*x.T, grid))
    return np.column_stack(joints), passed


@kernel
def time_along(step: float, b: Array) -> float:
    """Return how long a path takes at the squared rates `b` of its knots [s]."""
    duration = 0.0
    for k in range(len(b) - 1):
        duration += 2 * step / (math.sqrt(b[k]) + math.sqrt(b[k + 1]))
    return duration


@kernel
def _pace(step: float, b: Array, window: int, samples: Array, progress: Array) -> float:
    """Write the share of the path at even times, and the progress; return the time between two."""
    count = len(samples) - 1  # of the steps that the run takes before it is averaged
    interval, shares, rates = time_along(step, b) / count, progress[0], progress[1]
    k, entered, lag = 0, 0.0, (window + 1) // 2
    for i in range(count + 1):
        while True:
            before, after = math.sqrt(b[k]), math.sqrt(b[k + 1])
            lasting, elapsed = 2 * step / (before + after), i * interval - entered
            if elapsed <= lasting or k == len(b) - 2:
                break
            k, entered = k + 1, entered + lasting
        rates[i + lag] = before + (after - before) * elapsed / lasting
        shares[i + lag] = (k + elapsed * (before + rates[i + lag]) / (2 * step)) / (len(b) - 1)
        samples[i] = shares[i + lag] if i < count else 1.0
    for i in range(len(shares)):
        nearest = min(max(i, lag), count + lag)
        shares[i], rates[i] = min(shares[nearest], 1.0), rates[nearest]
    return interval


def _moving_average(samples: Array, window: int) -> Array:
    """Return the averages of samples (m, any) that rest before and after, (m + window + 3, any)."""
    points = np.zeros((len(samples) + window + 3, samples.shape[1]))
    _average(samples, window, points)
    return points


@kernel
def _average(samples: Array, window: int, points: Array) -> None:
    last = len(samples) - 1
    for i in range(len(points)):
        newest = min(max(i - 2, 0), last)
        for older in range(i - 1 - window, i - 2):
            for j in range(points.shape[1]):  # Offsets leave a joint that is still exactly so.
                points[i, j] += samples[min(max(older, 0), last), j] - samples[newest, j]
        for j in range(points.shape[1]):
            points[i, j] = samples[newest, j] + points[i, j] / window
