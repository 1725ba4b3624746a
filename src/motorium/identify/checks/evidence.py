"""How likely a log's effort is under one reading: the evidence of a Bayesian linear model.

The links' parameters are integrated out under a prior about the robot's file. That prior is
Student's t for each link, so a link may be wrong by any amount at a small cost. Its widths and each
joint's noise are estimated by MacKay's evidence framework. The scale that all efforts share is
free, since effort in other units looks like a file whose masses are all wrong.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dpotrf, dtrtri

from motorium.core import Array, Mask
from motorium.dynamics import parameter_scales, typical_body
from motorium.identify.checks.reading import Reading
from motorium.identify.checks.sample import Sample
from motorium.logs import past_limits
from motorium.robot import N_PARAMETERS, Robot

# Standard deviations of the prior, as shares.
_DENSITY_SD = 0.2  # of a link's parameters, all together
_SHAPE_SD = 0.2  # of those of a typical body of its mass, each by itself
_INERTIA_SD = 1.0  # of a link's largest rotational inertia, which files often get wrong
_PAYLOAD_SD = 0.3  # of the mean link's mass
_SCALE_SD = 0.3
_LOAD_FRICTION_SD = 0.15  # of the load
_SPRING_SD = (0.1, 0.03)  # of a joint's RMS effort: an offset, and a stiffness per rad
_DEGREES_OF_FREEDOM = 2.0

_LEAST_ERROR = 0.02  # of a joint's variation: no model of this form is closer to a real robot
_LEAST_ERROR_OF_ALL = 0.002  # of the largest effort
_FRICTION_DOUBT = 0.3  # of a joint's error: a torque sensor's friction may be that far below zero
_MOST_UNEXPLAINED = 0.3
_PAST_LIMIT_COST = 8.0  # nats for each joint
_WEIGHT_OF_FILE = 0.1  # of the scale 1, against a joint's ratio of signal to noise
_LARGEST_RATIO = 1e7  # of effort to torque, in any units
_JITTER = 1e-12  # of a diagonal
_ITERATIONS = 20
_SETTLED = 0.5  # nats
STATIC_PARAMETERS = 4  # of a body: its mass and first moments


class Widths(NamedTuple):
    """The variance of each joint's error (n,), and the factor on each group's prior variance."""

    noise: Array
    groups: Array


@dataclass(frozen=True)
class Explanation:
    """The best account of a sample under one reading.

    Attributes:
        evidence: its log-likelihood [nats], up to a constant.
        scale, scale_sd: the effort over the torque that the file's masses need.
        stretch: the evidence that was spent on links far from the file's.
        unexplained: the share that is left of the squared effort that the drives do not explain.
        added_mass: the change of payload, if the reading has one, in the file's scale [kg].
        links: (n_bodies, 10) the likeliest parameters of the links, in the units of effort.
        friction_scores: (n,) each joint's friction along its effort, in standard deviations.
        parameters: the likeliest, for each joint's features and in the units of its effort.
    """

    evidence: float
    scale: float
    scale_sd: float
    stretch: float
    unexplained: float
    added_mass: float
    links: Array
    friction_scores: Array
    parameters: Array
    widths: Widths

    @property
    def fits(self) -> bool:
        """Whether it explains enough for anything to be concluded from it."""
        return self.unexplained < _MOST_UNEXPLAINED


class Evidence:
    """Weighs readings of one sample.

    The parameters are the links', a change of payload, friction per load, the factor on the file's
    torque, and each joint's offset and stiffness. The first four kinds make up a joint's torque.

    Attributes:
        precision: of the prior on them, before any width is estimated.
    """

    def __init__(self, sample: Sample, robot: Robot) -> None:
        self.sample, self.robot = sample, robot
        effort, n = sample.effort(), robot.nv
        size = np.sqrt(np.mean(effort**2, axis=0))
        size = np.maximum(size, _LEAST_ERROR_OF_ALL * size.max())
        self._least_noise = (_LEAST_ERROR * effort.std(axis=0)) ** 2
        self._least_noise += (_LEAST_ERROR_OF_ALL * size.max()) ** 2 / n
        springs = np.outer(size, _SPRING_SD) ** 2
        blocks = [
            *_link_priors(robot, size),
            _LOAD_FRICTION_SD**2 * (np.eye(n) + 1) / 2,
            np.array([[_SCALE_SD**2]]),
        ]
        self._file = sum(map(len, blocks)) - 1
        blocks += map(np.diag, springs)
        self.precision = block_diag(*map(np.linalg.inv, blocks))
        self._group = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        self._mean = np.eye(len(self._group))[self._file]
        own = np.dstack([np.ones_like(effort), sample.q - sample.q.mean(axis=0)])
        self._springs = np.einsum("rjk,ji->jrik", own, np.eye(n)).reshape(n, len(effort), -1)
        self._beyond: dict[bytes, int] = {}
        self._last: tuple[bytes, tuple[Array, Array]] | None = None

    def explain(
        self, reading: Reading, start: Widths | None = None, iterations: int = _ITERATIONS
    ) -> Explanation:
        """Return the account of the sample under a reading, from the widths of a similar one."""
        gram, friction, scale, factors = self._scaled(reading)
        rows, count = len(self.sample.q), self.sample.independent
        flat, group = gram[:, :-1, :-1].reshape(len(gram), -1), self._group
        target = gram[:, :-1, -1] - gram[:, :-1, self._file]
        at_file = gram[:, -1, -1] - gram[:, self._file, -1] - target[:, self._file]
        first = Widths(0.1 * np.abs(at_file) / rows + self._least_noise, np.ones(group[-1] + 1))
        (noise, widths), before = start or first, np.inf
        for _ in range(iterations):
            weights, prior = count / rows / noise, self.precision / widths[group, None]
            root = cholesky((weights @ flat).reshape(prior.shape) + prior)
            inverse = dtrtri(root, lower=True)[0]
            covariance = inverse.T @ inverse
            step = covariance @ (weights @ target)
            errors = at_file - 2 * target @ step + gram[:, :-1, :-1] @ step @ step
            errors = np.maximum(errors, 0.0) / rows + self._least_noise
            spent = _DEGREES_OF_FREEDOM * (np.log(widths) + 1 / widths - 1)
            deviance = count * np.sum(np.log(noise) + errors / noise) + step @ prior @ step
            deviance += 2 * np.log(root.diagonal()).sum() + np.log(widths[group]).sum()
            noise = errors + np.maximum(flat @ covariance.ravel(), 0.0) / rows
            determined = np.bincount(group, 1 - np.sum(covariance * prior, axis=1))
            moved = np.bincount(group, step * (self.precision @ step))
            widths = np.maximum(
                (_DEGREES_OF_FREEDOM + moved) / (_DEGREES_OF_FREEDOM + determined), 1
            )
            widths[group[self._file]] = 1.0
            if before - (before := (deviance + spent.sum()) / 2) < _SETTLED:
                break
        mean, file_sd = self._mean + step, np.sqrt(covariance[self._file, self._file])
        doubt = np.sum(friction[:, :-1] @ covariance * friction[:, :-1], axis=1)
        doubt += noise * (_FRICTION_DOUBT**2 + 1 / count)
        friction_scores = (friction[:, -1] - friction[:, :-1] @ mean) / np.sqrt(doubt)
        positive_mass = _log_probability(mean[self._file] / file_sd)
        stated = self.robot.parameters
        return Explanation(
            evidence=float(self.log_possible(reading, friction_scores) + positive_mass - before),
            scale=float(scale * mean[self._file]),
            scale_sd=float(scale * file_sd),
            stretch=float(spent[: len(stated)].sum() / 2),
            unexplained=float(rows * errors.sum() / gram[:, -1, -1].sum()),
            added_mass=float(mean[stated.size] / (mean[self._file] or 1.0)),
            links=scale * (mean[self._file] * stated + mean[: stated.size].reshape(stated.shape)),
            friction_scores=friction_scores,
            parameters=mean * factors[:, :-1],
            widths=Widths(noise, widths),
        )

    def log_possible(self, reading: Reading, friction_scores: Array) -> float:
        """Return the log of the chance that friction takes energy and joints keep their limits."""
        if (key := reading.motion_key) not in self._beyond:
            self._beyond[key] = past_limits(self.robot, reading.states(self.sample)[0]).sum()
        dissipative = sum(map(_log_probability, friction_scores * np.sign(reading.factors)))
        return dissipative - _PAST_LIMIT_COST * self._beyond[key]

    def regression(self, reading: Reading) -> tuple[Array, Array]:
        """Return the features (n, n_rows, any), and effort (n, n_rows) less the file's torque."""
        columns = self._columns(reading) * self._scaled(reading)[3][:, None]
        return columns[..., :-1], columns[..., -1] - columns[..., self._file]

    def errors(self, reading: Reading, explanation: Explanation, fitted: Mask) -> Array:
        """Return the weighted errors (n_rows, n), with the drives fitted to some of the rows."""
        columns, errors = self._columns(reading), []
        left = columns[..., -1] - np.einsum("jrk,jk->jr", columns[..., :-1], explanation.parameters)
        for error, drives, weights in zip(
            left, self.sample.drives, self.sample.weights.T, strict=True
        ):
            features, error = np.c_[drives, np.ones(len(error))] * weights[:, None], error * weights
            solution = np.linalg.lstsq(features[fitted], error[fitted], rcond=1e-3)[0]
            errors.append(error - features @ solution)
        return np.column_stack(errors)

    def _scaled(self, reading: Reading) -> tuple[Array, Array, float, Array]:
        """Return `_moments` in the units of effort, the scale of all, and each column's factor."""
        gram, friction = self._moments(reading)
        scale = self._first_scale(gram, reading.factors)
        factors = np.ones(gram.shape[:2])
        factors[:, : self._file + 1] = scale * reading.factors[:, None]
        return gram * factors[:, None] * factors[..., None], friction * factors, scale, factors

    def _first_scale(self, gram: Array, factors: Array) -> float:
        """Return about the ratio of effort to the file's torque, where they vary alike."""
        joints = np.arange(len(gram))[:, None]
        own = np.c_[np.tile([self._file, -1], (len(gram), 1)), self._file + 1 + 2 * joints]
        block = gram[joints[..., None], own[..., None], own[:, None]]
        varying = block[:, :2, :2] - block[:, :2, 2:] * block[:, 2:, :2] / (block[:, 2:, 2:] + 1e-9)
        needed, effort = (varying[:, k, k].clip(1e-9 * block[:, k, k] + 1e-100) for k in (0, 1))
        alike = np.minimum(varying[:, 0, 1] ** 2 / (needed * effort), 1.0) * (factors != 0)
        weights = alike / (1.01 - alike) * np.sqrt(needed / needed.max())
        ratios = np.sqrt(effort / needed) / np.where(factors == 0, 1.0, np.abs(factors))
        ratios = np.minimum(ratios, _LARGEST_RATIO)  # The file's torque may be only rounding.
        return float(np.exp(weights @ np.log(ratios) / (weights.sum() + _WEIGHT_OF_FILE)))

    def _moments(self, reading: Reading) -> tuple[Array, Array]:
        """Return each joint's Gram matrix of features and effort, and their part in friction."""
        key = reading.motion_key + np.array([reading.delay, reading.load_from]).tobytes()
        if self._last is None or self._last[0] != key:
            columns = self._columns(reading)
            friction = (self.sample.friction_gauge[:, None] @ columns)[:, 0]
            friction[:, self._file - len(friction) : self._file] = 0.0
            rest = self.sample.without_drives(columns)
            self._last = key, (rest.swapaxes(1, 2) @ rest, friction)
        return self._last[1]

    def _columns(self, reading: Reading) -> Array:
        """Return the features and then the effort of each logged column, (n, n_rows, any)."""
        robot, sample = reading.mounted(self.robot), self.sample
        q, dq, ddq = reading.states(sample)
        links = robot.regressor(q, dq, ddq).transpose(1, 0, 2)[reading.order]
        links *= reading.directions[:, None, None]
        of_file = links @ robot.parameters.ravel()
        if reading.weightless:  # a controller takes out the weight that it knows of
            of_file -= (
                robot.inverse_dynamics(q, 0 * q, 0 * q)[:, reading.order] * reading.directions
            ).T
        last = links[..., -N_PARAMETERS:]
        payload = last[..., :STATIC_PARAMETERS] * reading.loaded(sample)[:, None]
        per_load = (np.abs(of_file) * sample.direction.T)[..., None] * np.eye(robot.nv)[:, None]
        effort = sample.effort(reading.delay).T
        return np.dstack([links, payload, per_load, of_file, self._springs, effort])


def _link_priors(robot: Robot, effort: Array) -> list[Array]:
    """Return the covariance of each link's parameters, and last of a change of payload."""
    masses = np.abs(robot.parameters[:, 0])
    typical, length = typical_body(robot, effort)
    mean = masses.mean() or typical
    sd = _SHAPE_SD * parameter_scales(masses[:, None] + 0.1 * mean, length)
    inertias = np.abs(robot.parameters[:, STATIC_PARAMETERS:]).max(axis=1)
    sd[:, STATIC_PARAMETERS:] += _INERTIA_SD * inertias[:, None]
    payload = parameter_scales(_PAYLOAD_SD * mean, length / 2)
    sd[-1] += payload
    links = zip(_DENSITY_SD * robot.parameters, sd, strict=True)
    return [
        *(np.outer(x, x) + np.diag(y**2) for x, y in links),
        np.diag(payload[:STATIC_PARAMETERS] ** 2),
    ]


def cholesky(precision: Array) -> Array:
    """Return the lower factor. The diagonal is first raised in place, to outweigh rounding."""
    precision.flat[:: len(precision) + 1] *= 1 + _JITTER
    return np.asarray(dpotrf(precision, lower=True, clean=True)[0])


def _log_probability(score: float) -> float:
    """Return the log of the chance that a standard normal variable is below `score`."""
    return math.log(max(math.erfc(-score / math.sqrt(2)) / 2, 1e-300))
