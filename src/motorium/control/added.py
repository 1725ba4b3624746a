"""What a robot adds to each command by itself, as a model estimates it.

The robot's own compensation does not change when ours learns, so it has its own copy of the
weights. Those are the model's as first given, with one exception: a model that was never fitted
and learns from measured torque only then finds out what the robot's gravity and friction are.
"""

from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array
from motorium.core.errors import unknown_name
from motorium.core.jit import inlined, kernel
from motorium.core.loops import long_loops
from motorium.dynamics import drives
from motorium.dynamics.drives import N_FEATURES
from motorium.dynamics.equation import Equation, Terms
from motorium.dynamics.waves import POTENTIAL
from motorium.learn.linear import dot
from motorium.robot.inertia import N_PARAMETERS
from motorium.robot.packed import WORK_WIDTH, Bodies
from motorium.robot.rigid_body import inverse_dynamics

ROBOT_ADDS = ("nothing", "gravity", "gravity+friction")


class Added(NamedTuple):
    """The part of an equation that the robot supplies."""

    anything: bool
    mask: Array  # (n_weights,) 1 for the weights that it includes, otherwise 0
    weights: Array  # (n_weights,) those weights
    bodies: Bodies  # with the same inertial parameters
    zeros: Array  # (n,)
    work: Array  # for the robot's kernels


def new_added(e: Equation, robot_adds: str) -> Added:
    """Return the part of the equation that one of `ROBOT_ADDS` names."""
    if not isinstance(robot_adds, str) or robot_adds not in ROBOT_ADDS:
        raise unknown_name("robot_adds", robot_adds, ROBOT_ADDS)
    n, mask = len(e.trust), np.ones(len(e.belief.mean))
    of_drives = mask[-n * N_FEATURES :].reshape(n, N_FEATURES)
    of_drives[:] = 0.0
    of_drives[:, drives.VISCOUS : drives.RIPPLE] = robot_adds == "gravity+friction"
    if len(e.waves):
        # With no robot, these terms of the drives cannot be told from the bodies' weight.
        mask[: 2 * len(e.waves)] = np.repeat(e.waves[:, 0] == POTENTIAL, 2)
        of_drives[:, : drives.ROTOR] = 1.0
    work = np.zeros((len(e.bodies), WORK_WIDTH))
    added = Added(robot_adds != "nothing", mask, 0 * mask, e.bodies.copy(), np.zeros(n), work)
    adopt(added, e.belief.mean)
    return added


@kernel
@long_loops
def adopt(a: Added, weights: Array) -> None:
    """Take these weights for the robot's own."""
    for k in range(len(weights)):
        a.weights[k] = a.mask[k] * weights[k]
    for row in range(1, len(a.bodies)):
        for k in range(N_PARAMETERS):
            a.bodies[row]["parameters"][k] = weights[(row - 1) * N_PARAMETERS + k]


@inlined
def estimate(a: Added, e: Equation, t: Terms, out: Array) -> None:
    """After `evaluate`, write to `out` (n,) the torque that the robot adds in that state."""
    n, first_drive = t.body_features.shape
    if len(a.bodies) > 1:
        inverse_dynamics(a.bodies, t.inputs[:n], a.zeros, a.zeros, a.work, out)
    else:
        for joint in range(n):
            out[joint] = dot(t.body_features[joint], a.weights)
    for motor in range(n):
        torque = dot(t.drive_features[motor], a.weights[first_drive + motor * N_FEATURES :])
        for joint in range(n):
            out[joint] += e.to_motors[motor, joint] * torque
