"""Torque control in task space: eq 6 of "Planning and Moving in Dynamic Environments".

Each task's error e should obey e'' = -kp e - kd e'. Writing the joint acceleration as
kp x - kd dq turns that into one step x of inverse kinematics, under the metric that the cost of
torque induces. So priorities, ranges, joint limits and obstacles all work as they do in `IK`.

Torques that are clipped joint by joint would fling the light joints about. So the spring kp x
changes no faster than the torques can, and the acceleration is shortened as a whole to fit them.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motorium.control.controller import Controller
from motorium.control.limits import new_bounds
from motorium.core.arrays import Array, as_finite, as_positive, as_sample
from motorium.core.errors import MotoriumError, unknown_name
from motorium.dynamics.model import Dynamics
from motorium.motion.collision.scene import Scene
from motorium.motion.ik.posterior import CAREFUL, infer_step
from motorium.motion.ik.solver import as_potential, new_solver
from motorium.motion.ik.worker import Worker
from motorium.motion.tasks.stack import Stack
from motorium.motion.tasks.task import Task
from motorium.robot.robot import Robot

# What is least among the torques u that meet the tasks, and the power of the mass matrix M that
# is then the metric on acceleration: u' M^-1 u, u' u, or the squared acceleration.
METRICS = {"inertia": 1, "torque": 2, "acceleration": 0}

# The spring's default rate: one that settles in a third of a second [1/s], or else the most that
# stays well damped when each command comes a cycle late.
_RATE, _RATE_PER_CYCLE = 20.0, 0.2
# A cycle goes only a little of the way along its step, so it needs less damping than `IK` does.
_DAMPING = 0.25
_INSTANT = 1e-6  # over which the Jacobian's rate is measured [s]
_LEAST_INERTIA = 1e-4  # keeps the metric positive where a link has no mass [kg m^2]
_SPRING_SHARE = 0.8  # of the limit on the torque's rate; the rest is for gravity and damping
_LEAST_ROOM = 0.05  # of the effort limit, counted on even where gravity takes it all
_NO_RATES: Mapping[Task, ArrayLike] = {}


class TaskController:
    """Gives the torque that makes each task behave as a damped spring.

    Motion that no task asks for is damped at the rate `kd`, and gravity is held.

    Args:
        model: a `Robot`, or a `Dynamics` that was fitted with one.
        kp, kd: the gains [1/s^2, 1/s]. By default `kp` is 400, or less for a `dt` over
            10 ms, and `kd` is critical.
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
        kp: float | None = None,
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
        if kp is None:
            kp = min(_RATE, _RATE_PER_CYCLE / as_positive("dt", dt)) ** 2
        self.kp, self._power = as_positive("kp", kp), METRICS[metric]
        self.kd = 2 * math.sqrt(self.kp) if kd is None else as_positive("kd", kd)
        self.controller = Controller(model, dt=dt, kp=0.0, kd=0.0, robot_adds=robot_adds, **options)
        if (robot := self.controller.model.nominal) is None:
            raise MotoriumError("tasks need kinematics; fit the model with robot=")
        self.robot, self._stack = robot, Stack(robot, tasks)
        coupled = np.eye(robot.nv) + 1.0  # stands for the metric that each step sets
        prior = coupled, as_potential(robot, potential)
        self._worker = Worker(self._stack, new_solver(self._stack, *prior, _DAMPING), scene, margin)
        self._rotors = np.diag(robot.armature + _LEAST_INERTIA)
        self.ddq: Array = np.zeros(robot.nv)
        limits = options.get("effort_limit"), options.get("rate_limit")
        self._effort, change = new_bounds(self.controller.model, dt, self.controller.kp, *limits)
        self._change = _SPRING_SHARE * change
        self._jump = self._change / (self.kd * dt)  # what that adds up to within the damper's lag
        self._spring: Array | None = None
        self._acceleration(self.ddq + 0.1, self.ddq, 0.0, 0.0)  # loads kernels ahead of the loop
        self._spring = None

    def step(
        self,
        q: ArrayLike,
        dq: ArrayLike,
        *,
        velocities: Mapping[Task, ArrayLike] = _NO_RATES,
        accelerations: Mapping[Task, ArrayLike] = _NO_RATES,
        tau_measured: ArrayLike | None = None,
        time: float = 0.0,
    ) -> Array:
        """Return the torque (n_joints,) to command for this cycle.

        `velocities` and `accelerations` are those of moving targets, one value for each of a
        task's rows. Without them a task lags its target by kd / kp seconds. `time` [s] places the
        obstacles that follow a path.
        """
        q, dq = as_sample("q", q, (self.robot.nq,)), as_sample("dq", dq, (self.robot.nv,))
        lead = self.kd * self._by_row(velocities) + self._by_row(accelerations)
        self.ddq = self._acceleration(q, dq, lead, float(as_finite("time", time, ())))
        return self.controller.step(q, dq, q, dq, self.ddq, tau_measured)

    def reset(self) -> None:
        """Start afresh, as is needed after a pause."""
        self.controller.reset()
        self._spring = None

    def _acceleration(self, q: Array, dq: Array, lead: Array | float, time: float) -> Array:
        mass = self.robot.mass_matrix(q) + self._rotors
        bias = self.robot.inverse_dynamics(q, dq, np.zeros(len(dq)))
        self._linearize(q, dq, lead)
        self._bound(q, dq, time, np.minimum(self._room(np.abs(bias)), self._jump) / mass.diagonal())
        solver = self._worker.solver
        solver.value.metric[:, : len(q)] = np.linalg.matrix_power(mass / mass.trace(), self._power)
        infer_step(solver.block, 1.0, self.kd / self.kp, CAREFUL, 1.0)
        damper = self.kd * dq
        last, most = (damper, self._jump) if self._spring is None else (self._spring, self._change)
        change = self.kp * solver.value.step - last
        self._spring = last + _shortened(change, mass @ change, most)
        ddq = self._spring - damper
        torque = mass @ ddq
        return _shortened(ddq, torque, self._room(np.sign(torque) * bias))

    def _room(self, taken: Array) -> Array:
        return np.maximum(self._effort - taken, _LEAST_ROOM * self._effort)

    def _linearize(self, q: Array, dq: Array, lead: Array | float) -> None:
        """Leave in the solver the errors that a step must remove, the Jacobian's rate included."""
        self._stack.refresh()
        ahead = self._worker.linearize(q + _INSTANT * dq)[1] @ dq
        error, jacobian = self._worker.linearize(q)
        error += ((ahead - jacobian @ dq) / _INSTANT - lead) / self.kp

    def _bound(self, q: Array, dq: Array, time: float, braking: Array) -> None:
        """Bound the step so that joints which slow down at `braking` stop short of any limit."""
        joints, lag = self._worker.solver.value.joints, self.kd / self.kp
        stopping = joints["velocity"] / np.minimum(braking, joints["acceleration"])
        stopping, most = np.maximum(stopping, lag), joints["velocity"] * lag
        joints["reach"] = most
        joints["floor"], joints["ceiling"] = joints["lower"] - q, joints["upper"] - q
        slowest, fastest = ((self.kd * dq + k * joints["acceleration"]) / self.kp for k in (-1, 1))
        for bound, limit, tighter in (("low", "floor", np.fmax), ("high", "ceiling", np.fmin)):
            allowed = tighter(joints[limit], joints[limit] * lag / stopping)
            joints[bound] = allowed.clip(-most, most).clip(slowest, fastest)
        if avoidance := self._worker.avoidance:
            avoidance.bound(self._worker.solver.value.q, time, lag / stopping.max(), stopping.max())

    def _by_row(self, rates: Mapping[Task, ArrayLike]) -> Array:
        out, stack = np.zeros(len(self._stack.rows)), self._stack
        if not isinstance(rates, Mapping):
            raise MotoriumError("velocities and accelerations must be dicts from task to rates")
        for task, rate in rates.items():
            own = out[stack.row_slices[stack.index(task)]]
            own[:] = as_sample(f"the rate of {task.name}", rate, (len(own),))
        return out


def _shortened(ddq: Array, torque: Array, most: Array) -> Array:
    """Return as much of an acceleration as keeps its torque within `most` at every joint."""
    return ddq / max(1.0, (np.abs(torque) / most).max())
