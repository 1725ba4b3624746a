"""The contexts' log-likelihoods along a log, offline or with a running robot's causal filters."""

from itertools import pairwise

import numpy as np

from motorium.context.discrete.likelihood import (
    ContextParameters,
    new_scores,
    score_readings,
    score_rows,
)
from motorium.core import Array, MotoriumError
from motorium.dynamics import Dynamics, elapsed, new_evaluation, new_front_end
from motorium.logs import Log, stretches, usual_step

LONGEST_STEP = 1.01  # s: 1 Hz, and its jitter

_CHUNK_ROWS = 10_000
# A stamp that falls short of the grid by less than this share of a step has reached it.
_GRID_TOLERANCE = 0.01


def steps_of(log: Log) -> Array:
    """Return the time [s] since the row before, never negative; infinite if that is unknown."""
    return np.maximum(elapsed(log, np.arange(len(log))), 0.0)


def score_offline(model: Dynamics, contexts: ContextParameters, log: Log) -> Array:
    """Return the log-likelihoods (n_rows, n_contexts) of an aligned log with torque."""
    assert log.tau is not None
    out, steps = np.empty((len(log), len(contexts.means))), steps_of(log)
    state = new_evaluation(model.equation), new_scores(out.shape[1], log.n_joints)
    for rows, motion in model.motion_along(log):
        samples = np.stack([motion.q, motion.dq, motion.ddq, log.tau[rows]], axis=1)
        score_rows(
            model.equation, contexts, *state, samples, motion.friction_state, steps[rows], out[rows]
        )
    return out


def score_causally(model: Dynamics, contexts: ContextParameters, log: Log, dt: float) -> Array:
    """Do as `score_offline`, but as a robot read every `dt` seconds would.

    A reading between two rows is interpolated, and its evidence goes to the later one.
    """
    assert log.time is not None and log.tau is not None
    if len(log) > 1 and (step := usual_step(log)) > LONGEST_STEP:
        raise MotoriumError(
            f"the rows of {log.name} are {step:.3g} s apart, and a filter needs one each second; "
            "count time in seconds, or use the method smooth"
        )
    out, n = np.zeros((len(log), len(contexts.means))), log.n_joints
    state = new_evaluation(model.equation), new_scores(out.shape[1], n)
    signals = log.q, log.q if log.dq is None else log.dq, log.tau
    for start, stop in pairwise(stretches(log)):
        ticks = np.maximum.accumulate(log.time[start:stop] - log.time[start]) / dt
        front_end, n_readings = new_front_end(n, dt), int(ticks[-1] + _GRID_TOLERANCE) + 1
        for first in range(0, n_readings, _CHUNK_ROWS):
            grid = np.arange(first, min(first + _CHUNK_ROWS, n_readings))
            later = np.searchsorted(ticks, grid - _GRID_TOLERANCE).clip(max=len(ticks) - 1)
            earlier = np.maximum(later - 1, 0)
            span = np.maximum(ticks[later] - ticks[earlier], _GRID_TOLERANCE)
            back = np.clip((ticks[later] - grid) / span, 0.0, 1.0)[:, None]
            pairs = ((x[start + later], x[start + earlier]) for x in signals)
            readings = np.stack([new + back * (old - new) for new, old in pairs], axis=1)
            found, reported = np.zeros((len(grid), out.shape[1])), 0 if log.dq is None else n
            score_readings(model.equation, contexts, *state, front_end, readings, reported, found)
            np.add.at(out, start + later, found)
    return out
