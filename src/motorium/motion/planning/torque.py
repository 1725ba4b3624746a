"""The torque that a motion needs, under a model of the dynamics and a payload."""

from functools import lru_cache

import numpy as np

from motorium.core import Array, Indices, MotoriumError, listing
from motorium.dynamics import Dynamics, batches, settled_state
from motorium.learn import Head
from motorium.motion.planning.kinematics_match import require_same_kinematics
from motorium.motion.planning.trajectory import SPEED, Trajectory
from motorium.payload import Load
from motorium.robot import RigidBody, Robot, inertia

TorqueModel = Dynamics | Robot | None
Payload = RigidBody | Load | None

TORQUE_SDS = 3.0  # of an uncertain torque, that are kept free below each limit

_PARTS, _FINEST = 8, 400  # samples for each step, and the fewest for a whole motion
# Only the first and last of each eight are taken if no joint goes further between them [rad or m],
# and the torques there, plus their difference, are under this share of each limit.
_SMOOTH, _FAR_BELOW = 0.1, 0.85
_NEAR = 0.7  # of a limit, from which on a torque is constrained
# Along each of so many parts of a trajectory, the slopes of torque are taken to be the same.
_STRETCHES = 12
_JUST_BEFORE = 1e-6  # of a step: acceleration may jump at a knot, so each side is sampled
# Of position, velocity and acceleration. That of velocity is long, to span the step in friction.
_DIFFERENCE_STEPS = np.array([1e-4, 5e-2, 1e-2])


class Torques:
    """Gives the torque of a `model` that holds a `payload`, in the robot's order of joints.

    A robot's file and a `RigidBody` are taken as exact. A model that has learned from data and
    a `Load` are uncertain, and a reserve of `TORQUE_SDS` standard deviations is added.

    Attributes:
        limit: (n,) the robot's effort limits.
    """

    def __init__(self, robot: Robot, model: TorqueModel, payload: Payload) -> None:
        if robot.floating_base:
            raise MotoriumError(
                f"{robot.name} has a floating base, whose contact forces are unknown; "
                "plan without model, payload and torque_limits=True"
            )
        self._load = payload if isinstance(payload, Load) else None
        self._last_peaks: tuple[Trajectory, Array, tuple[Array, Array]] | None = None
        self.limit, model = robot.limits.effort, _as_model(robot, model)
        self._uncertain = model.fitted or model.residual.packed[Head.N_SAMPLES] > 0
        self._uncertain |= model.ensemble is not None
        self._robot, self._equation = robot, model.equation
        self._order = np.array(_order_of(robot, model))
        if model.nominal is not None and model.nominal is not robot:
            require_same_kinematics(robot, model.nominal, tuple(self._order.tolist()))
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
        return self._predict(states, self._friction_state(states[1], elapsed))

    def reserve(self, states: Array) -> Array:
        """Return what uncertainty adds to the size of the torques (m, n) at `states` (3, m, n)."""
        if not (self._uncertain or self._load):
            return np.zeros(states.shape[1:])
        return self._estimate(states, self._friction_state(states[1], None))[1]

    def sizes(self, states: Array) -> Array:
        """Return the size of the torques (m, n) at `states` (3, m, n), with their reserve."""
        tau, reserve = self._estimate(states, self._friction_state(states[1], None))
        return np.abs(tau) + reserve

    def peaks(self, trajectory: Trajectory, limit: Array) -> tuple[Array, Array]:
        """Return shares of the duration (m,), and the most torque (m, n) about each.

        That is the larger of two neighbouring samples, plus a quarter of their difference, plus
        the reserve. Samples lie closer wherever a torque may come near a `limit` (n,).
        """
        last = self._last_peaks  # Retiming and then validation ask about the same trajectory.
        if last is None or last[0] is not trajectory or last[1] is not limit:
            last = self._last_peaks = trajectory, limit, self._find_peaks(trajectory, limit)
        return last[2]

    def _find_peaks(self, trajectory: Trajectory, limit: Array) -> tuple[Array, Array]:
        parts = max(_PARTS, _FINEST // trajectory.steps) // (_PARTS - 1)
        within = np.linspace(0.0, 1 - _JUST_BEFORE, parts * (_PARTS - 1) + 1)
        shares = np.append((np.arange(trajectory.steps)[:, None] + within) / trajectory.steps, 1.0)
        states = trajectory.sample(shares)  # At the very end, the robot only holds still.
        friction_state = self._friction_state(states[1], _elapsed(trajectory, shares))
        firsts = np.add.outer(
            len(within) * np.arange(trajectory.steps), (_PARTS - 1) * np.arange(parts)
        )
        firsts, lasts = firsts.ravel(), firsts.ravel() + _PARTS - 1
        (tau, reserve), known = np.empty((2, *states[0].shape)), np.zeros(len(shares), bool)
        known[firsts] = known[lasts] = known[-1] = True
        tau[known], reserve[known] = self._estimate(states[:, known], friction_state[known])
        travel = trajectory.peaks[:, SPEED].max(axis=1).repeat(parts) * trajectory.step / parts
        near = _most(tau[firsts], tau[lasts], 1.0) + reserve[firsts] > _FAR_BELOW * limit
        inner = np.add.outer(firsts[near.any(axis=1) | (travel > _SMOOTH)], range(1, _PARTS - 1))
        if len(inner := inner.ravel()):
            tau[inner], reserve[inner] = self._estimate(states[:, inner], friction_state[inner])
            known[inner] = True
        shares, tau, reserve = shares[known], tau[known], reserve[known]
        jumps = np.diff(shares)[:, None] * trajectory.steps < 2 * _JUST_BEFORE
        most = _most(tau[:-1], tau[1:], 0.25 * ~jumps) + np.maximum(reserve[:-1], reserve[1:])
        return (shares[1:] + shares[:-1]) / 2, most

    def linearize(
        self, trajectory: Trajectory, limit: Array, holding: bool
    ) -> tuple[Array, Array, Array]:
        """Return bounds that keep the torques within each step's `limit` (steps, n), where near it.

        These are shares of the duration (m,), slopes (m, 3, n) by q, dq and ddq, and the ranges
        (m, 2) of the change. With `holding`, they are the torques that hold each posture still.
        """
        shares = np.append(ends_of_steps(trajectory.steps)[:, holding:], 1.0)
        moving = np.array([1.0, not holding, not holding])[:, None]
        states = trajectory.sample(shares) * moving[..., None]
        friction_state = self._friction_state(states[1], _elapsed(trajectory, shares))
        tau, reserve = self._estimate(states, friction_state)
        limit = limit[step_at(shares, trajectory.steps)]
        i, j = np.nonzero(np.abs(tau) + reserve > _NEAR * limit)
        stretches = (shares[i] * _STRETCHES).astype(int)
        _, firsts, stretch, sizes = np.unique(stretches, True, True, True)
        middles, n = i[firsts + sizes // 2], trajectory.n
        offsets = (
            (np.eye(3 * n) * _DIFFERENCE_STEPS.repeat(n)).reshape(3 * n, 3, n).transpose(1, 0, 2)
        )
        perturbed = (states[:, middles, None] + offsets[:, None]).reshape(3, -1, n)
        changed = self._predict(perturbed, friction_state[middles].repeat(3 * n, axis=0)).reshape(
            -1, 3, n, n
        )
        slopes = (changed[stretch, :, :, j] - tau[middles[stretch], j, None, None]) * moving
        headroom = np.maximum(limit[i, j] - reserve[i, j], 0.0)
        ranges = np.column_stack([-headroom - tau[i, j], headroom - tau[i, j]])
        return shares[i], np.ascontiguousarray(slopes / _DIFFERENCE_STEPS[:, None]), ranges

    def _friction_state(self, dq: Array, elapsed: Array | None) -> Array:
        dq, to_motors = dq.take(self._order, axis=1), self._equation.to_motors
        if elapsed is None:
            return settled_state(dq @ to_motors.T)
        return batches.friction_states(to_motors, dq, elapsed, None)

    def _predict(self, states: Array, friction_state: Array) -> Array:
        return self._estimate(states, friction_state, with_variance=False)[0]

    def _estimate(
        self, states: Array, friction_state: Array, with_variance: bool = True
    ) -> tuple[Array, Array]:
        """Return the mean torques and their reserve, which is zero unless `with_variance`."""
        q, dq, ddq = states.take(self._order, axis=2)
        (tau, variance), motion = (
            np.empty((2, *q.shape)),
            batches.Motion(q, dq, ddq, friction_state),
        )
        found = batches.predict(
            self._equation, motion, with_variance=with_variance and self._uncertain
        )[0]
        tau[:, self._order], variance[:, self._order] = found.mean, found.variance
        q, dq, ddq = states
        if self._added:
            tau += self._robot.payload_regressor(q, dq, ddq, self._added[0]) @ self._added[1]
        if self._load and with_variance:
            regressor = self._robot.payload_regressor(q, dq, ddq, self._load.frame)
            variance += (regressor @ self._load.covariance * regressor).sum(axis=-1).clip(min=0.0)
        return tau, TORQUE_SDS * np.sqrt(variance)


def torques_to_check(
    robot: Robot, model: TorqueModel, payload: Payload, wanted: bool | None
) -> Torques | None:
    """Return the torque model for the robot's effort limits, or None if they are not to be checked.

    If `wanted` is None, a robot with no limits passes, unless a model or payload is given.
    """
    if wanted is not None and not wanted:
        if model is not None or payload is not None:
            Torques(robot, model, payload)  # What is wrong with them is refused all the same.
        return None
    if np.isfinite(robot.limits.effort).any():
        return Torques(robot, model, payload)
    if wanted or model is not None or payload is not None:
        Torques(robot, model, payload)
        raise MotoriumError(
            f"{robot.name} has no torque limits to keep; load it with limits={{'effort': ...}}, "
            "or give torque_limits=False"
        )
    return None


def ends_of_steps(steps: int) -> Array:
    """Return the shares of the duration (steps, 2) just inside both ends of each step."""
    return (np.arange(steps)[:, None] + np.array([0.0, 1 - _JUST_BEFORE])) / steps


def step_at(shares: Array, steps: int) -> Indices:
    """Return the step that holds each share of the duration."""
    return np.minimum((shares * steps + _JUST_BEFORE / 2).astype(int), steps - 1)


def _elapsed(trajectory: Trajectory, shares: Array) -> Array:
    """Return the time before each share of the duration; that before the first is unknown."""
    elapsed = np.empty(len(shares))
    elapsed[0], elapsed[1:] = np.inf, trajectory.duration * (shares[1:] - shares[:-1])
    return elapsed


def _most(a: Array, b: Array, share: Array | float) -> Array:
    """Return the larger size of two torques, plus a share of their difference."""
    return np.maximum(np.abs(a), np.abs(b)) + share * np.abs(a - b)


def _as_model(robot: Robot, model: TorqueModel) -> Dynamics:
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


def _as_payload(robot: Robot, payload: Payload) -> tuple[str, Array]:
    """Return the frame and the inertial parameters in it. A removed mass counts as negative."""
    if not isinstance(payload, RigidBody | Load):
        raise MotoriumError(f"payload is {payload!r}; give a RigidBody or the result of weigh")
    robot.frame(payload.frame)
    body = payload.body if isinstance(payload, Load) and payload.mass > 0 else payload
    return body.frame, body.parameters
