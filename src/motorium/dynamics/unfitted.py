"""The equation of a model that has seen no log, and how it finds the size of its torques.

Its prior and its noise are in proportion to each joint's usual torque. That starts from the robot's
file, or from almost nothing, and is raised to what the first seconds of motion show.
"""

import numpy as np

from motorium.core.arrays import Array, Indices
from motorium.core.errors import MotoriumError
from motorium.core.jit import kernel
from motorium.dynamics import drives, noise
from motorium.dynamics.drives import N_FEATURES
from motorium.dynamics.equation import Equation
from motorium.dynamics.prior import prior_equation
from motorium.dynamics.waves import POTENTIAL, simplest
from motorium.robot.robot import Robot

ERROR_MEMORY = 0.1  # s that errors are taken to last
MAX_FIELDS = 100  # of the residual, which keeps its update within a control cycle
NOBODY = -1

_LEAST_TORQUE = 1e-3  # N m or N
_LEAST_SHARE = 0.05  # of the strongest joint's torque; a wrist's drive outweighs its light link
_MOST_GROWTH = 4.0  # in one step, so that a spike cannot set the scale

# The first guess of each cause of error as a standard deviation: in usual torques, and unitless.
_SCALED = np.zeros(noise.N_CAUSES)
_SCALED[[noise.CONSTANT, noise.SLOW, noise.REST, noise.SPEED, noise.JOLT]] = (
    0.03,
    0.1,
    0.1,
    0.02,
    0.01,
)
_UNITLESS = np.zeros(noise.N_CAUSES)
_UNITLESS[[noise.FRICTION, noise.LOAD, noise.PARAMETERS]] = 0.1, 0.01, 1.0


def unfitted_equation(robot: Robot | int) -> Equation:
    """Return the equation that a robot's file gives, or zero torque for that many joints."""
    if isinstance(robot, int):
        equation = prior_equation(simplest(robot), None, np.full(robot, _LEAST_TORQUE))
    elif robot.floating_base:
        raise MotoriumError(
            f"{robot.name} has a floating base, whose contact forces are unknown; load it fixed"
        )
    else:
        q, dq, ddq = np.random.default_rng(0).uniform(-np.pi, np.pi, (3, 64, robot.nq))
        q[:, robot.prismatic] = 0.0
        usual = np.sqrt(np.mean(robot.inverse_dynamics(q, dq / np.pi, ddq) ** 2, axis=0))
        least = max(_LEAST_SHARE * usual.max(), _LEAST_TORQUE)
        equation = prior_equation(robot, None, np.maximum(usual, least))
    equation.noise[:] = guess_noise(equation.usual_torque)
    return equation


def guess_noise(usual_torque: Array) -> Array:
    """Return generous noise weights (n, N_CAUSES) for joints with torques of that size."""
    return (usual_torque[:, None] * _SCALED + _UNITLESS) ** 2


def find_owners(e: Equation) -> Indices:
    """Return for each weight the two joints, or `NOBODY`, whose torques scale its prior."""
    n = len(e.trust)
    out = np.full((len(e.belief.mean), 2), NOBODY)
    of_drives = out[-n * N_FEATURES :].reshape(n, N_FEATURES, 2)
    of_drives[:] = np.arange(n)[:, None, None]
    of_drives[:, drives.LOADED : drives.RIPPLE] = NOBODY
    for index, (i, j, *k) in enumerate(e.waves):
        out[2 * index : 2 * index + 2] = np.flatnonzero(k)[-1] if i == POTENTIAL else (i, j)
    return out


@kernel
def grow(e: Equation, tau: Array, owner: Indices, prior: Array, least_noise: Array) -> bool:
    """Raise the usual torques towards `tau`, and with them the `prior`, belief and noise.

    Return whether any was raised.
    """
    strongest, raised = 0.0, False
    for joint in range(len(tau)):
        strongest = max(strongest, e.usual_torque[joint])
    for joint in range(len(tau)):
        seen = max(0.5 * abs(tau[joint]), _LEAST_SHARE * strongest)
        if seen <= e.usual_torque[joint]:
            continue
        # Widening the belief costs what it has learned, so it is done seldom and by a margin.
        ratio = min(2.0 * seen / e.usual_torque[joint], _MOST_GROWTH)
        e.usual_torque[joint] *= ratio
        raised = True
        for k in range(len(prior)):
            added = prior[k] * (ratio ** ((owner[k, 0] == joint) + (owner[k, 1] == joint)) - 1.0)
            prior[k] += added
            e.belief.covariance[k, k] += added
        for cause in range(noise.N_CAUSES):
            if _SCALED[cause]:
                least_noise[noise.SAMPLE, joint, cause] *= ratio**2
                least_noise[noise.LASTING, joint, cause] *= ratio**2
                e.noise[noise.SAMPLE, joint, cause] *= ratio**2
                e.noise[noise.LASTING, joint, cause] *= ratio**2
    return raised


@kernel
def widen_noise(e: Equation) -> None:
    """Raise the noise weights to at least those of a model that has seen nothing."""
    for kind in range(len(e.noise)):
        for joint, usual in enumerate(e.usual_torque):
            weights = e.noise[kind, joint]
            for cause in range(noise.N_CAUSES):
                guess = (usual * _SCALED[cause] + _UNITLESS[cause]) ** 2
                weights[cause] = max(weights[cause], guess)
