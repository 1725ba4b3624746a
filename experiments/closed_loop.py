"""Running a controller on a plant, and measuring how well it does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import motorium as mt
from motorium.control.controller import Controller
from motorium.core.arrays import Array
from motorium.sim.plant import Reading

Path = Callable[[Array], tuple[Array, Array, Array]]


class Run(NamedTuple):
    """What happened in each cycle; arrays are (n_cycles, n_joints) unless noted."""

    log: mt.Log  # the readings at its end
    error: Array  # desired less true position at its start
    feedback: Array
    command: Array
    contact: Array  # (n_cycles,)

    @property
    def tracking_error(self) -> float:
        """RMS [rad]."""
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def feedback_share(self) -> float:
        """The sum of absolute feedback over the sum of absolute commands."""
        return float(np.abs(self.feedback).sum() / np.abs(self.command).sum())


class Loop:
    """A plant under a controller, started on a path. `measured` passes on its torque readings."""

    def __init__(
        self, plant: mt.Plant, controller: Controller, path: Path, *, measured: bool = True
    ) -> None:
        self.plant, self.controller, self.path, self.measured = plant, controller, path, measured
        q, dq, _ = path(np.zeros(1))
        self._reading: Reading = plant.reset(q[0], dq[0])
        controller.reset()

    def run(self, duration: float) -> Run:
        """Go on along the path for `duration` seconds."""
        plant, controller, reading = self.plant, self.controller, self._reading
        time = plant.time + plant.dt * np.arange(round(duration / plant.dt))
        targets = self.path(time)
        q, dq, tau, true_q, feedback, command = np.empty((6, *targets[0].shape))
        contact = np.zeros(len(time), bool)
        for k, target in enumerate(zip(*targets, strict=True)):
            measured = reading.tau if self.measured else None
            command[k] = controller.step(reading.q, reading.dq, *target, measured)
            true_q[k], feedback[k], contact[k] = plant.q, controller.feedback, controller.contact
            _, q[k], dq[k], tau[k] = reading = plant.step(command[k])
        self._reading = reading
        log = mt.Log.from_arrays(time=time + plant.dt, q=q, dq=dq, tau=tau)
        return Run(log, targets[0] - true_q, feedback, command, contact)


def gains(plant: mt.Plant, frequency: float) -> dict[str, Array]:
    """Return `kp` and `kd` that give each joint about this natural frequency [rad/s].

    They are set from each joint's typical inertia with the others free to give way, which is
    what decides whether a slow loop is stable. The damping ratio is then about one.
    """
    robot = plant.robot
    postures = np.random.default_rng(0).uniform(-1.5, 1.5, (32, robot.nq))
    mass = robot.mass_matrix(postures) + np.diag(plant.drives["armature"])
    inertia = np.mean(1 / np.linalg.inv(mass).diagonal(axis1=1, axis2=2), axis=0)
    return {"kp": frequency**2 * inertia, "kd": 2 * frequency * inertia}


def figure_of_eight(robot: mt.Robot, seed: int) -> mt.Sinusoids:
    """Return a path on which the tool draws an upright eight, about 0.4 m wide, every 4 s.

    The seed picks the posture about which the joints swing.
    """
    bent = np.resize([0.0, 0.6, 0.0, 1.2], robot.nq)
    centre = bent + np.random.default_rng(seed).uniform(-0.4, 0.4, robot.nq)
    # Joint motions that take the tool sideways and up, to first order.
    amplitude = np.linalg.pinv(robot.jacobian(centre, "tool0")[:3])[:, 1:] * [0.2, 0.1]
    frequency = np.broadcast_to([np.pi / 2, np.pi], amplitude.shape)
    return mt.Sinusoids(centre, amplitude, frequency, np.zeros(amplitude.shape))
