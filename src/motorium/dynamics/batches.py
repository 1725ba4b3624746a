"""The equation over many samples at once."""

from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array
from motorium.core.jit import inlined, kernel
from motorium.core.loops import long_loops
from motorium.core.prediction import Prediction
from motorium.dynamics import drives, noise
from motorium.dynamics.equation import (
    Equation,
    Terms,
    advance,
    assess,
    correct,
    evaluate,
    new_terms,
)


class Motion(NamedTuple):
    """States at which to evaluate: q, dq and ddq (..., n), and memory (..., n, MEMORY_SIZE)."""

    q: Array
    dq: Array
    ddq: Array
    memory: Array


class Features(NamedTuple):
    """Entries of `Terms`, averaged over each of some windows, which run along the first axis."""

    torque: Array
    bodies: Array
    drives: Array
    causes: Array


def remember(
    to_motors: Array, dq: Array, elapsed: Array, approach: Array | None, before: Array | None = None
) -> Array:
    """Return the friction memory (n_rows, n, MEMORY_SIZE) along velocities `dq` (n_rows, n).

    `elapsed` (n_rows,) is the time since the previous row [s], and infinite where the past is
    unknown. `before` is the memory that precedes the first row, if there is one. For static poses
    the direction of `approach` (n_rows, n) decides instead.
    """
    if approach is not None:
        return drives.settled_memory(approach @ to_motors.T)
    memory = np.empty((*dq.shape, drives.MEMORY_SIZE))
    before = np.zeros(memory.shape[1:]) if before is None else before
    _remember(to_motors, before, dq, elapsed, memory)
    return memory


def predict(equation: Equation, motion: Motion, assessed: bool = True) -> tuple[Prediction, Array]:
    """Return the torque at each row of `motion`, and its error's causes (n_rows, n, N_CAUSES).

    Most of the time goes on the variance, which is left at zero unless `assessed`.
    """
    prediction = Prediction(np.empty(motion.q.shape), np.empty(motion.q.shape))
    causes = np.empty((*motion.q.shape, noise.N_CAUSES))
    _predict(equation, new_terms(equation), motion, assessed, prediction, causes)
    return prediction, causes


def average_features(equation: Equation, motion: Motion) -> Features:
    """Return the features of bodies and drives for motion of shape (n_windows, n_samples, n)."""
    t = new_terms(equation)
    parts = t.torque, t.body_features, t.drive_features, t.causes
    features = Features(*(np.zeros((len(motion.q), *part.shape)) for part in parts))
    _average_features(equation, t, motion, features)
    return features


@kernel
def _remember(to_motors: Array, before: Array, dq: Array, elapsed: Array, memory: Array) -> None:
    for row in range(len(dq)):
        advance(to_motors, memory[row - 1] if row else before, dq[row], elapsed[row], memory[row])


@kernel
def _predict(
    e: Equation, t: Terms, motion: Motion, assessed: bool, out: Prediction, causes: Array
) -> None:
    for row in range(len(causes)):
        evaluate(e, t, motion.q[row], motion.dq[row], motion.ddq[row], motion.memory[row])
        correct(e, t)
        if assessed:
            assess(e, t)
        for joint in range(len(t.torque)):
            out.mean[row, joint], out.variance[row, joint] = t.torque[joint], t.variance[joint]
            for cause in range(noise.N_CAUSES):
                causes[row, joint, cause] = t.causes[joint, cause]


@kernel
def _average_features(e: Equation, t: Terms, motion: Motion, out: Features) -> None:
    q, dq, ddq, memory = motion
    share = 1.0 / q.shape[1]
    for window in range(len(q)):
        for k in range(q.shape[1]):
            evaluate(e, t, q[window, k], dq[window, k], ddq[window, k], memory[window, k])
            _add(t.torque, share, out.torque[window])
            for joint in range(q.shape[2]):
                _add(t.body_features[joint], share, out.bodies[window, joint])
                _add(t.drive_features[joint], share, out.drives[window, joint])
                _add(t.causes[joint], share, out.causes[window, joint])


@inlined
@long_loops
def _add(values: Array, share: float, total: Array) -> None:
    for k in range(len(values)):
        total[k] += share * values[k]
