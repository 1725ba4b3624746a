"""Learning from one sample at a time, with bounded work."""

import math
from typing import NamedTuple

from motorium.core.arrays import Array
from motorium.core.jit import inlined, kernel
from motorium.dynamics import drives, noise
from motorium.dynamics.drives import N_FEATURES
from motorium.dynamics.equation import Equation, Terms, fill_row
from motorium.learn.fields.kernels import predict_one, update_one
from motorium.learn.linear import condition, dot, spread

# Errors last far longer than this [s], so each joint, and the residual, learn only this often.
INTERVAL = 0.02
_DRIFT = 0.01  # of a drive's friction, per square root of a second
_SURPRISE = 3.0  # standard deviations beyond which an error counts for less
_TRUST_TIME = 20.0  # s over which the residual's usefulness is judged


class Experience(NamedTuple):
    """What learning needs beside the equation."""

    error_memory: Array  # (n,) how long each joint's errors last [s]
    usefulness: Array  # (2, n) running means of residual times error, and of residual squared


@kernel
def learn(
    e: Equation, past: Experience, t: Terms, tau: Array, count: int, dt: float, gain: Array
) -> None:
    """After `evaluate` and `correct`, learn that sample number `count` had the torque `tau`.

    The joints and the residual take turns. `gain` (n_weights,) is scratch.
    """
    n = len(tau)
    period = max(int(INTERVAL / dt), 1)
    for turn in range(count % period, n + 1, period):
        if turn < n:
            _learn_weights(e, past, t, turn, tau[turn], period * dt, gain)
        else:
            _learn_residual(e, past, t, tau, period * dt, gain[:n])


@inlined
def _learn_weights(
    e: Equation, past: Experience, t: Terms, joint: int, tau: float, elapsed: float, gain: Array
) -> None:
    _let_friction_drift(e, t.body_features.shape[1] + joint * N_FEATURES, elapsed)
    fill_row(e, t, joint)
    error = tau - t.correction[joint] - t.payload[joint]
    for span in e.spans[joint]:
        error -= dot(t.row[span[0] : span[1]], e.belief.mean[span[0] :])
    causes = t.causes[joint, : noise.PARAMETERS]
    repeats = max(past.error_memory[joint] / elapsed - 1.0, 0.0)
    single = dot(causes, e.noise[noise.SAMPLE, joint])
    variance = single + repeats * dot(causes, e.noise[noise.LASTING, joint])
    bound = _SURPRISE * math.sqrt(single + spread(e.belief.covariance, t.row, e.spans[joint]))
    condition(e.belief, t.row, e.spans[joint], min(max(error, -bound), bound), variance, gain)


@inlined
def _let_friction_drift(e: Equation, first: int, elapsed: float) -> None:
    """Widen the belief about one drive along the direction that scales all of its friction."""
    mean, covariance = e.belief
    for i in range(first + drives.VISCOUS, first + drives.RIPPLE):
        for k in range(first + drives.VISCOUS, first + drives.RIPPLE):
            covariance[i, k] += _DRIFT**2 * elapsed * (mean[i] * mean[k])


@inlined
def _learn_residual(
    e: Equation, past: Experience, t: Terms, tau: Array, elapsed: float, target: Array
) -> None:
    predict_one(e.residual, t.inputs, t.learned[0], t.learned[1])
    rate = min(elapsed / _TRUST_TIME, 1.0)
    agreement, size = past.usefulness[0], past.usefulness[1]
    for joint in range(len(tau)):
        target[joint] = tau[joint] - t.torque[joint] + t.correction[joint]
        agreement[joint] += rate * (t.learned[0, joint] * target[joint] - agreement[joint])
        size[joint] += rate * (t.learned[0, joint] ** 2 - size[joint])
        if size[joint] > 0.0:
            e.trust[joint] = min(max(agreement[joint] / size[joint], 0.0), 1.0)
    update_one(e.residual, t.inputs, target, 1.0)
