"""Keeping a model that learns from trading mass with its payload.

Only the sum of the last link and its load shows in torque. A learner and a payload filter that
correct the same errors therefore wander, one up and the other down. So whatever part of a change
in the weights would weigh as a load is taken out again, and left to the filter.
"""

from typing import NamedTuple

import numpy as np

from motorium.context.continuous import carrier
from motorium.context.continuous.augmented import Augmented
from motorium.core.arrays import Array, Mask
from motorium.core.jit import kernel
from motorium.dynamics import drives
from motorium.dynamics.equation import evaluate, new_terms
from motorium.dynamics.model import Dynamics
from motorium.learn.linear import dot
from motorium.robot.inertia import N_PARAMETERS

_STATES = 300  # at which the weights are compared with a load
_FAINTEST = 1e-3  # of the strongest effect of a load, below which one is left alone


class Anchor(NamedTuple):
    """The state of `hold`; m is the number of the bodies' weights."""

    to_load: Array  # (10, m) the load that a change of the weights looks like
    to_weights: Array  # (10, m) the weights that act as each parameter of a load does
    level: Array  # (10,) `to_load` times the weights, as it is to stay
    excess: Array  # (10,) scratch
    fixed: Mask  # (1,) whether `level` is set; if not, the next `hold` sets it


def new_anchor(augmented: Augmented) -> Anchor:
    """Return an anchor that is not yet fixed."""
    e, c = augmented.model.equation, augmented.carrier
    t, n, rows = new_terms(e), augmented.model.n_joints, []
    seen, memory = np.zeros((n, carrier.WIDTH)), np.zeros((n, drives.MEMORY_SIZE))
    for q, dq, ddq in _usual_states(augmented.model):
        evaluate(e, t, q, dq, ddq, memory)
        carrier.describe(e, c, t, seen)
        rows.append(np.hstack([seen[:, :N_PARAMETERS], t.body_features]) / e.usual_torque[:, None])
    of_load, of_weights = np.hsplit(np.vstack(rows), [N_PARAMETERS])
    to_load = c.prior @ np.linalg.pinv(of_load @ c.prior, _FAINTEST) @ of_weights
    to_weights = c.mixing.copy() if c.mixing.size else np.zeros(to_load.shape)
    if not c.mixing.size:
        link = slice((c.row - 1) * N_PARAMETERS, c.row * N_PARAMETERS)
        to_weights[:, link] = np.linalg.lstsq(of_weights[:, link], of_load, rcond=None)[0].T
    level, excess = np.zeros(N_PARAMETERS), np.zeros(N_PARAMETERS)
    return Anchor(to_load, to_weights, level, excess, np.zeros(1, bool))


def _usual_states(model: Dynamics) -> Array:
    """Return q, dq and ddq (n_states, 3, n) from the fit, or at random if there was none."""
    if not model.fitted:
        return np.random.default_rng(0).normal(size=(_STATES, 3, model.n_joints))
    examples = model.examples[:: -(-len(model.examples) // _STATES)]
    return np.ascontiguousarray(
        np.swapaxes(np.array([examples.q, examples.dq, examples.ddq]), 0, 1)
    )


@kernel
def hold(a: Anchor, weights: Array) -> None:
    """Take out of the weights the load that they have gained since the anchor was fixed."""
    for k in range(N_PARAMETERS):
        level = dot(a.to_load[k], weights)
        a.level[k] = a.level[k] if a.fixed[0] else level
        a.excess[k] = level - a.level[k]
    a.fixed[0] = True
    for k in range(N_PARAMETERS):
        for i in range(a.to_weights.shape[1]):
            weights[i] -= a.excess[k] * a.to_weights[k, i]
