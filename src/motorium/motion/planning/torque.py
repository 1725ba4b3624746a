"""The torque that a motion needs, under a model of the dynamics and a payload."""

from functools import lru_cache
from typing import Any

import numpy as np

from motorium.context.continuous.load import Load
from motorium.core.arrays import Array
from motorium.core.errors import MotoriumError, listing
from motorium.dynamics import batches, drives
from motorium.dynamics.model import Dynamics
from motorium.motion.planning.curve import Curve
from motorium.robot import inertia
from motorium.robot.inertia import RigidBody
from motorium.robot.robot import Robot

_PARTS, _FINEST = 8, 400  # samples for each step, and the fewest for a whole motion
_JUST_BEFORE = 1e-6  # of a step: acceleration may jump at a knot, so each side is sampled
# Of position, velocity and acceleration. That of velocity is long, to span the step in friction.
_NUDGES = np.array([1e-4, 5e-2, 1e-2])


class Torques:
    """Gives the mean torque of a `model` that holds a `payload`, in the robot's order of joints.

    Attributes:
        limit: (n,) the robot's effort limits.
    """

    def __init__(self, robot: Robot, model: Any, payload: Any) -> None:
        if robot.floating_base:
            raise MotoriumError(
                f"{robot.name} has a floating base, whose contact forces are unknown; "
                "plan without model and payload"
            )
        self.limit, model = robot.limits.effort, _as_model(robot, model)
        if not np.isfinite(self.limit).any():
            raise MotoriumError(
                f"{robot.name} has no torque limits to keep; load it with limits={{'effort': ...}}"
            )
        self._robot, self._equation = robot, model.equation
        self._order = _order_of(robot, model)
        self._added = None if payload is None else _as_payload(robot, payload)
        if self._added and model.nominal and self._added[0] in model.nominal.frame_names:
            # As a part of the model's own body, the payload also loads the gears' friction.
            frame, belief = model.nominal.frame(self._added[0]), self._equation.belief
            mean = belief.mean.copy()
            bodies = mean[: model.nominal.parameters.size].reshape(-1, inertia.N_PARAMETERS)
            if frame.row:
                bodies[frame.row - 1] += inertia.move(self._added[1], frame.body_from_frame)
            self._equation = self._equation._replace(belief=belief._replace(mean=mean))
            self._added = None

    def at(self, states: Array, elapsed: Array | None = None) -> Array:
        """Return the torques (m, n) at `states` (3, m, n): q, dq and ddq.

        With the time `elapsed` (m,) before each, friction remembers the states before.
        """
        q, dq, ddq = (np.ascontiguousarray(part[:, self._order]) for part in states)
        to_motors = self._equation.to_motors
        if elapsed is None:
            memory = drives.settled_memory(dq @ to_motors.T)
        else:
            memory = batches.remember(to_motors, dq, elapsed, None)
        tau = np.empty(q.shape)
        motion = batches.Motion(q, dq, ddq, memory)
        tau[:, self._order] = batches.predict(self._equation, motion, assessed=False)[0].mean
        if self._added:
            (q, dq, ddq), (frame, parameters) = states, self._added
            tau += self._robot.payload_regressor(q, dq, ddq, frame) @ parameters
        return tau

    def peaks(self, curve: Curve) -> tuple[Array, Array]:
        """Return shares of the duration (m,), and the most torque (m, n) about each.

        That is the larger of two neighbouring samples, plus a quarter of their difference.
        """
        parts = max(_PARTS, _FINEST // curve.steps)
        within = np.linspace(0.0, 1 - _JUST_BEFORE, parts)
        shares = (np.arange(curve.steps)[:, None] + within) / curve.steps
        moments = np.append(shares, 1.0)  # At the very end, the robot only holds still.
        elapsed = np.diff(moments, prepend=-np.inf) * curve.duration
        every = np.abs(self.at(curve.sample(moments), elapsed))
        tau = every[:-1].reshape(*shares.shape, -1)
        most = np.maximum(tau[:, 1:], tau[:, :-1]) + np.abs(np.diff(tau, axis=1)) / 4
        middles = np.append((shares[:, 1:] + shares[:, :-1]) / 2, 1.0)
        return middles, np.vstack([most.reshape(-1, curve.n), every[-1]])

    def slopes(self, states: Array, tau: Array) -> Array:
        """Return the derivatives (m, n, 3, n) of torques `tau` by q, dq and ddq."""
        _, m, n = states.shape
        nudges = (np.eye(3 * n) * _NUDGES.repeat(n)).reshape(3 * n, 3, n).transpose(1, 0, 2)
        nudged = self.at((states[:, :, None] + nudges[:, None]).reshape(3, -1, n))
        changes = nudged.reshape(m, 3, n, n) - tau[:, None, None]
        return changes.transpose(0, 3, 1, 2) / _NUDGES[:, None]


def ends_of_steps(steps: int) -> Array:
    """Return the shares of the duration (steps, 2) just inside both ends of each step."""
    return (np.arange(steps)[:, None] + np.array([0.0, 1 - _JUST_BEFORE])) / steps


def _as_model(robot: Robot, model: Any) -> Dynamics:
    if model is None or isinstance(model, Robot):
        return _of_file(model or robot)
    if not isinstance(model, Dynamics):
        raise MotoriumError(
            f"model is {model!r}; give a robot, the result of fit_dynamics, or one model of a bank"
        )
    return model


@lru_cache(maxsize=8)
def _of_file(robot: Robot) -> Dynamics:
    return Dynamics.blank(robot)


def _order_of(robot: Robot, model: Dynamics) -> list[int]:
    """Return the robot's index of each of the model's joints."""
    names, own = model.joint_names, robot.joint_names
    if model.nominal is not None and not np.allclose(model.nominal.gravity, robot.gravity):
        raise MotoriumError(
            f"the model was fitted under the gravity {model.nominal.gravity}, but {robot.name} "
            f"has {robot.gravity}"
        )
    if sorted(names) == sorted(own):
        return list(map(own.index, names))
    if len(names) == len(own) and all(str(name).isdigit() for name in names):
        return list(range(len(own)))
    raise MotoriumError(f"the model has the joints {listing(names)}, the robot {listing(own)}")


def _as_payload(robot: Robot, payload: Any) -> tuple[str, Array]:
    """Return the frame and the inertial parameters in it. A removed mass counts as negative."""
    if not isinstance(payload, RigidBody | Load):
        raise MotoriumError(f"payload is {payload!r}; give a RigidBody or the result of weigh")
    robot.frame(payload.frame)
    body = payload.body if isinstance(payload, Load) and payload.mass > 0 else payload
    return body.frame, body.parameters
