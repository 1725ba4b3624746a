"""What tracking error shows to have changed since servos were fitted.

A robot deviates from its model by a factor on each joint's friction and stiffness, an offset of
each command, and a payload's mass and first moment. A healthy robot's deviations are small. A
change is one that is set free, if that explains the log clearly better.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from motorium.core import Array, Mask, MotoriumError
from motorium.dynamics import (
    SERVO_PARAMETERS,
    Run,
    ServoModel,
    make_schedule,
    servo_columns,
    shortened,
    simulate,
    student_inflation,
)
from motorium.identify.changes.hypotheses import Kind
from motorium.identify.servo.checks import check_for_fitting
from motorium.logs import Log
from motorium.numerics import Gaussian
from motorium.robot import N_PARAMETERS, move

KINDS: tuple[Kind, ...] = ("friction", "gain", "offset")
_HEALTHY_SD, _FREE_SD = (0.05, 0.03, 0.003), (1.0, 0.5, 0.2)  # two logarithms, and rad or m
_HEALTHY_MASS, _FREE_MASS = 0.002, 1.0  # as shares of the robot's moving mass
_LOAD_DISTANCE = 0.05  # m from its frame
_FRICTION = servo_columns(("coulomb", "motor_friction", "load_friction"))
_STIFFNESS, _OFFSET = map(SERVO_PARAMETERS.index, ("stiffness", "offset"))
_CORRELATION_TIME = 0.5  # s of a replay's errors that count as one measurement
_PERTURBATION = 0.02  # of a free s.d.
_LEAST_EVIDENCE = 6.0  # the logarithm of the Bayes factor for a change
_LONGEST = 60.0  # s of a log that are used; more would not outweigh the day-to-day variation
_ITERATIONS = 3


class Deviations(NamedTuple):
    """A belief about the 3 n + 4 deviations: by kind and joint, and then the payload's.

    Attributes:
        changed: which of them were set free.
        misfit: (n,) the errors that remain, over those that the model expects.
    """

    belief: Gaussian
    changed: Mask
    misfit: Array


def find_deviations(model: ServoModel, log: Log, frame: str | None, weigh: bool) -> Deviations:
    """Return how the robot of a log deviates. With `weigh`, a payload needs no evidence."""
    problem = _Problem.of(model, log, frame)
    healthy, free = problem.prior_sds()
    owners = np.minimum(np.arange(len(free)), 3 * model.n_joints)  # A payload is one change.
    x = np.zeros(len(free))
    for _ in range(_ITERATIONS):
        hessian, information = problem.normal_equations(x, _PERTURBATION * free)
        changed = weigh & (owners == owners[-1])
        while True:
            trials = [changed | (owners == k) for k in range(owners[-1] + 1)]
            sds = np.where([changed, *trials], free, healthy)
            evidence = [_log_evidence(hessian, information, sd) for sd in sds]
            if max(evidence) < evidence[0] + _LEAST_EVIDENCE:
                break
            changed = trials[int(np.argmax(evidence[1:]))]
        covariance = np.linalg.inv(hessian + np.diag(np.where(changed, free, healthy) ** -2))
        x = covariance @ information
    return Deviations(
        Gaussian(x, problem.with_scale_error(x, covariance)), changed, problem.misfit(x)
    )


def load_frame(model: ServoModel, frame: str | None) -> str | None:
    """Return the frame at which a payload is sought: the one given, or else the last link."""
    if model.robot is None and frame is not None:
        raise MotoriumError(
            "the model has no robot, so it knows no frames; fit it with the robot's file"
        )
    if model.robot is not None and frame is not None and model.robot.frame(frame).row == 0:
        raise MotoriumError(f"no joint carries {frame!r}; name the frame that holds the load")
    return None if model.robot is None else frame or model.robot.body_names[-1]


def _log_evidence(hessian: Array, information: Array, sd: Array) -> float:
    """Return the logarithm of the marginal likelihood under a prior with these s.d."""
    precision, scaled = np.eye(len(sd)) + sd[:, None] * hessian * sd, sd * information
    return 0.5 * float(
        scaled @ np.linalg.solve(precision, scaled) - np.linalg.slogdet(precision)[1]
    )


@dataclass(frozen=True)
class _Problem:
    model: ServoModel
    runs: list[Run]
    frame: str | None

    @classmethod
    def of(cls, model: ServoModel, log: Log, frame: str | None) -> Self:
        runs = model.runs_of(log)
        check_for_fitting(runs, model.joint_names, log.name)
        return cls(model, shortened(runs, _LONGEST), load_frame(model, frame))

    def prior_sds(self) -> tuple[Array, Array]:
        """Return the s.d. of each deviation on a healthy robot, and when it is set free."""
        robot, n = self.model.robot, self.model.n_joints
        mass = 1.0 if robot is None else robot.parameters[:, 0].sum()
        load = mass * np.array([1.0, *[_LOAD_DISTANCE] * 3])
        healthy, free = np.repeat([_HEALTHY_SD, _FREE_SD], n, axis=1)
        return np.r_[healthy, _HEALTHY_MASS * load], np.r_[free, _FREE_MASS * load]

    def positions(self, x: Array) -> Array:
        """Return the replay (n_rows, n) of the robot with the deviations `x`."""
        model, robot, servos = self.model, self.model.robot, self.model.servos.copy()
        friction, gain, offset = x[:-4].reshape(3, -1)
        servos[:, _FRICTION] *= np.exp(friction)[:, None]
        servos[:, _STIFFNESS] *= np.exp(gain)
        servos[:, _OFFSET] += offset
        if robot is not None and self.frame is not None and x[-4:].any():
            place, parameters = robot.frame(self.frame), robot.parameters.copy()
            load = np.r_[x[-4:], np.zeros(N_PARAMETERS - 4)]
            parameters[place.row - 1] += move(load, place.body_from_frame)
            robot = robot.with_parameters(parameters)
        return simulate(robot, servos, make_schedule(self.runs, model.gain or 1.0, model.dt))

    def scores(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the replay, its s.d. and its errors over that s.d., each (n_rows, n)."""
        positions = self.positions(x)
        if not np.isfinite(positions).all():
            raise MotoriumError("no small change explains this log; fit a new model to it")
        sd = np.sqrt(self.model.band.variance(self.runs, positions))
        return positions, sd, (np.concatenate([run.q for run in self.runs]) - positions) / sd

    def misfit(self, x: Array) -> Array:
        return np.sqrt(np.mean(self.scores(x)[2] ** 2, axis=0))

    def normal_equations(self, x: Array, steps: Array) -> tuple[Array, Array]:
        """Return the information matrix and vector about the deviations, linearised at `x`."""
        positions, sd, scores = self.scores(x)
        moved = [((self.positions(x + step) - positions) / sd).ravel() for step in np.diag(steps)]
        jacobian = np.array(moved) / steps[:, None]
        share = sum(run.duration for run in self.runs) / len(scores) / _CORRELATION_TIME
        # Errors are weighed by their own size, which is large until the change has been found.
        typical = np.maximum(np.quantile(scores**2, 0.68, axis=0), 1.0)
        weighted = jacobian * (share / typical / student_inflation(scores, typical)).ravel()
        return weighted @ jacobian.T, weighted @ (scores.ravel() + x @ jacobian)

    def with_scale_error(self, x: Array, covariance: Array) -> Array:
        """Add to a payload's uncertainty that of the stiffness by which it is measured."""
        model = self.model
        shares = model.parameters_sd["stiffness"] / model.parameters["stiffness"]
        error = np.r_[np.zeros(len(x) - 4), x[-4:]] * shares.min()
        return covariance + np.outer(error, error)
