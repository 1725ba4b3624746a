"""Torque control in task space: eq 6 of "Planning and Moving in Dynamic Environments".

Each task's error e should obey e'' = -kp e - kd e'. Writing the joint acceleration as
kp x - kd dq turns that into one step x of inverse kinematics, under the metric that the cost of
torque induces. So priorities, ranges, joint limits and obstacles all work as they do in `IK`.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motorium.control.controller import Controller
from motorium.core.arrays import Array, as_positive, as_sample
from motorium.core.errors import MotoriumError, unknown_name
from motorium.dynamics.model import Dynamics
from motorium.motion.collision.scene import Scene
from motorium.motion.ik.posterior import CAREFUL, infer_step
from motorium.motion.ik.solver import as_metric, as_potential, new_solver
from motorium.motion.ik.worker import Worker
from motorium.motion.tasks.stack import Stack
from motorium.motion.tasks.task import Task
from motorium.robot.robot import Robot

# What is least among the torques u that meet the tasks, and the power of the mass matrix M that
# is then the metric on acceleration: u' M^-1 u, u' u, or the squared acceleration.
METRICS = {"inertia": 1, "torque": 2, "acceleration": 0}

_INSTANT = 1e-6  # over which the Jacobian's rate is measured [s]
_LEAST_INERTIA = 1e-4  # keeps the metric positive where a link has no mass [kg m^2]
_NO_RATES: Mapping[Task, ArrayLike] = {}


class TaskController:
    """Gives the torque that makes each task behave as a damped spring.

    Motion that no task asks for is damped at the rate `kd`, and gravity is held.

    Args:
        model: a `Robot`, or a `Dynamics` that was fitted with one.
        kp, kd: the gains [1/s^2, 1/s]; `kd` is critical by default.
        metric: one of `METRICS`. "inertia" is operational-space control.
        scene, potential, margin: as for `IK`.
        options: `robot_adds`, which must be given, and the other options of `Controller`.

    Attributes:
        controller: turns accelerations into limited torques, and has the monitor's findings.
        ddq: the joint acceleration that the last step asked for.
    """

    def __init__(
        self,
        model: Dynamics | Robot,
        tasks: Iterable[Task],
        *,
        dt: float,
        kp: float = 100.0,
        kd: float | None = None,
        metric: str = "inertia",
        scene: Scene | None = None,
        potential: Any = None,
        margin: float = 0.02,
        robot_adds: str,
        **options: Any,
    ) -> None:
        if not isinstance(metric, str) or metric not in METRICS:
            raise unknown_name("metric", metric, METRICS)
        self.kp, self._power = as_positive("kp", kp), METRICS[metric]
        self.kd = 2 * math.sqrt(self.kp) if kd is None else as_positive("kd", kd)
        self.controller = Controller(model, dt=dt, kp=0.0, kd=0.0, robot_adds=robot_adds, **options)
        if (robot := self.controller.model.nominal) is None:
            raise MotoriumError("tasks need kinematics; fit the model with robot=")
        self.robot, self._stack = robot, Stack(robot, tasks)
        prior = as_metric(robot, 1.0), as_potential(robot, potential)
        self._worker = Worker(self._stack, new_solver(self._stack, *prior, 1.0), scene, margin)
        self._rotors = np.diag(robot.armature + _LEAST_INERTIA)
        self.ddq = np.zeros(robot.nv)
        self._acceleration(self.ddq + 0.1, self.ddq, 0.0)  # loads the kernels ahead of the loop

    def step(
        self,
        q: ArrayLike,
        dq: ArrayLike,
        *,
        velocities: Mapping[Task, ArrayLike] = _NO_RATES,
        accelerations: Mapping[Task, ArrayLike] = _NO_RATES,
        tau_measured: ArrayLike | None = None,
    ) -> Array:
        """Return the torque (n_joints,) to command for this cycle.

        `velocities` and `accelerations` are those of moving targets, one value for each of a
        task's rows. Without them a task lags its target by kd / kp seconds.
        """
        q, dq = as_sample("q", q, (self.robot.nq,)), as_sample("dq", dq, (self.robot.nv,))
        lead = self.kd * self._by_row(velocities) + self._by_row(accelerations)
        self.ddq = self._acceleration(q, dq, lead)
        return self.controller.step(q, dq, q, dq, self.ddq, tau_measured)

    def reset(self) -> None:
        """Start afresh, as is needed after a pause."""
        self.controller.reset()

    def _acceleration(self, q: Array, dq: Array, lead: Array | float) -> Array:
        worker, s = self._worker, self._worker.solver.value
        self._stack.refresh()
        ahead = worker.linearize(q + _INSTANT * dq)[1] @ dq
        error, jacobian = worker.linearize(q)
        error += ((ahead - jacobian @ dq) / _INSTANT - lead) / self.kp
        mass = self.robot.mass_matrix(q) + self._rotors
        s.metric[:] = np.linalg.matrix_power(mass / mass.trace(), self._power)
        joints, most = s.joints, s.joints["velocity"] * (self.kd / self.kp)
        joints["floor"], joints["ceiling"] = joints["lower"] - q, joints["upper"] - q
        slowest, fastest = ((self.kd * dq + k * joints["acceleration"]) / self.kp for k in (-1, 1))
        for bound, limit in (("low", "floor"), ("high", "ceiling")):
            joints[bound] = joints[limit].clip(-most, most).clip(slowest, fastest)
        infer_step(worker.solver.block, 1.0, self.kd / self.kp, CAREFUL, 1.0)
        return self.kp * s.step - self.kd * dq

    def _by_row(self, rates: Mapping[Task, ArrayLike]) -> Array:
        out, stack = np.zeros(len(self._stack.rows)), self._stack
        for task, rate in rates.items():
            own = out[stack.row_slices[stack.index(task)]]
            own[:] = as_sample(f"the rate of {task.name}", rate, (len(own),))
        return out
