"""Whether a fitted model explains a log, given a load that may change every second.

The diagnosis knows only the robot's file and one load. To it, a load that is carried one way only
looks like friction of the wrong sign. A fitted model knows the friction, and can overrule that.
"""

import numpy as np

from motorium.core import Array
from motorium.dynamics import Dynamics
from motorium.identify.checks.evidence import STATIC_PARAMETERS
from motorium.logs import Log, differentiator, usual_step

_BLOCK_TIME, _MOST_BLOCKS = 1.0, 60  # s with one load; blocks that are looked at
_SDS = 3.0  # of the prediction, within which every joint's RMS error must lie


def explains(model: Dynamics, log: Log) -> bool:
    """Return whether a load in each second, and a shift of the torques' zeros, explain a log."""
    if not model.fitted or model.nominal is None or log.time is None or log.tau is None:
        return False
    size = max(round(_BLOCK_TIME / usual_step(log)), 2 * STATIC_PARAMETERS)
    if not (count := len(log) // size):
        return False
    robot, prediction = model.nominal, model.predict(log)
    derivatives, blocks = differentiator(log), []
    for block in np.unique(np.linspace(0, count - 1, _MOST_BLOCKS).astype(int)):
        rows = slice(block * size, (block + 1) * size)
        sd, states = prediction.sd[rows, :, None], (log.q[rows], *derivatives(rows))
        load = robot.payload_regressor(*states, robot.body_names[-1])[..., :STATIC_PARAMETERS] / sd
        errors = (log.tau[rows] - prediction.mean[rows])[..., None] / sd
        blocks.append(_residuals(load, np.dstack([np.eye(robot.nv) / sd, errors])))
    zeros, errors = np.split(np.array(blocks), [robot.nv], axis=-1)
    scores = np.sqrt(np.mean(_residuals(zeros, errors)[..., 0] ** 2, axis=1))
    # The median leaves out the blocks in which the load changes.
    return bool(np.median(scores, axis=0).max() < _SDS)


def _residuals(features: Array, targets: Array) -> Array:
    """Return `targets` (..., m) less their least-squares fit by `features` (..., k)."""
    a, b = (x.reshape(-1, x.shape[-1]) for x in (features, targets))
    return np.asarray(targets - features @ np.linalg.lstsq(a, b, rcond=None)[0])
