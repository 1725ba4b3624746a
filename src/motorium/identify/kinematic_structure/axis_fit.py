"""Fitting joint axes to torques by variable projection, in Kaufman's form.

Torque is linear in the bodies' inertial parameters, in the drives' parameters and in the load at
the end of each chain, which is free in every short run. All those are solved for exactly, which
leaves four numbers a joint to Levenberg-Marquardt steps.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from motorium.core import Array, Indices
from motorium.dynamics import (
    as_array,
    average_features,
    prior_equation,
    student_cost,
    student_inflation,
)
from motorium.identify.kinematic_structure.chains import (
    GRAVITY,
    N_AXIS_PARAMETERS,
    KinematicStructure,
)
from motorium.identify.windows import Windows
from motorium.robot import N_PARAMETERS, Frame, Mechanism

_RUN_TIME = 2.0  # s in which the load is taken not to change
_RUNS, _PER_RUN = 40, 8  # that are fitted, and the least number of windows from each
# The joints in a chain that bears a load. On fewer, free loads would explain anything.
_LEAST_LOADED_JOINTS = 3
_DRIVE_COMPONENTS = 7  # principal components of a drive's features that are kept
# Shares of a joint's usual torque: the error expected at first, and the least ever expected.
_FIRST_ERROR, _LEAST_ERROR = 0.2, 3e-3

# Prior standard deviations. Masses are in units of the one that gives the largest usual torque.
_REACH, _LINK_LENGTH = 0.5, 0.2  # m
_BODY_SD = _LINK_LENGTH ** np.repeat([0, 1, 2], [1, 3, 6])
_LOAD_SD = 0.3 * np.array([1.0, 0.1, 0.1, 0.1])  # mass and first moment

# Nats that each chain must gain, as must loads that change. Either could fit unmodelled friction.
_STRUCTURE_PENALTY = 100.0

_DAMPING = np.array([1.0, 1.0, 10.0, 10.0])  # of turns and shifts, relative to each other
_DIFFERENCE_STEP = 1e-6  # rad or m
_CONVERGED = 1.0  # nats gained by a step
_ORIGIN = np.eye(4, 3).ravel()


class RunSample(NamedTuple):
    """Some moving windows, in runs of equal length."""

    n_runs: int
    states: tuple[Array, Array, Array]  # q, dq and ddq, each (n_windows, n)
    tau: Array  # (n_windows, n)
    drives: Array  # (n_windows, n, k) features whose parameters have a unit prior
    torque_scale: Array  # (n,)

    @classmethod
    def of(cls, windows: Windows, to_motors: Array, seed: int) -> Self:
        """Return a bounded sample of some timed windows."""
        chosen = _choose_runs(windows, seed)
        some, n = windows[chosen.ravel()], len(to_motors)
        torque_scale = some.torque_scale
        prior = prior_equation(as_array([], n), to_motors, torque_scale)
        sd = np.sqrt(np.diag(prior.belief.covariance))[prior.layout.drives][:, None]
        features = average_features(prior, some.motion).drives.transpose(1, 0, 2) * sd
        components = (
            features
            @ np.linalg.eigh(features.swapaxes(-1, -2) @ features)[1][..., -_DRIVE_COMPONENTS:]
        )
        geared = np.einsum("mj,mwk->wjmk", to_motors, components).reshape(len(some), n, -1)
        return cls(len(chosen), some.middle, some.tau, geared, torque_scale)

    @property
    def mass(self) -> float:
        """The mass [kg] whose weight gives about the largest usual torque."""
        return float(self.torque_scale.max()) / (GRAVITY * _REACH)


def _choose_runs(windows: Windows, seed: int) -> Indices:
    """Return the numbers (n_runs, n_per_run) of moving windows that are close in time."""
    moving = np.flatnonzero(windows.moving)
    length = min(max(round(_RUN_TIME / np.median(windows.duration)), _PER_RUN), len(moving))
    runs = moving[: len(moving) // length * length].reshape(-1, length)
    runs = np.random.default_rng(seed).permutation(runs)[:_RUNS]
    count = min(_RUNS * _PER_RUN // len(runs), length)
    return runs[:, np.linspace(0, length - 1, count).round().astype(int)]


class _LinearSubproblem:
    """The most probable masses, drives and loads of a structure, given the errors' variance."""

    def __init__(self, sample: RunSample, structure: KinematicStructure, variance: Array) -> None:
        self._sample, self._structure, self._scale = sample, structure, variance[..., None] ** -0.5
        mechanism = _mechanism(structure)
        sd = np.tile(sample.mass * _BODY_SD, len(structure.joints))
        bodies = mechanism.regressor(*sample.states)
        self._columns = self._by_run(np.dstack([bodies * sd, sample.drives]))
        loads = self._by_run(self._load_features(mechanism))
        root = np.linalg.cholesky(loads.swapaxes(-1, -2) @ loads + np.eye(loads.shape[2]))
        whiten = np.linalg.inv(root)
        self._loads = whiten @ loads.swapaxes(-1, -2)

        rows, load_part = _flat(self._columns), _flat(self._loads @ self._columns)
        gram = rows.T @ rows - load_part.T @ load_part + np.eye(rows.shape[1])
        self._root = cho_factor(gram, check_finite=False)
        target = self._by_run(sample.tau[..., None])
        solution = cho_solve(
            self._root, rows.T @ self._project_out_loads(target), check_finite=False
        )
        remainder = target - self._columns @ solution
        self._errors, z = (
            self._project_out_loads(remainder)[:, 0],
            whiten.swapaxes(-1, -2) @ (self._loads @ remainder),
        )
        self._parameters = (solution[: len(sd), 0] * sd).reshape(-1, N_PARAMETERS)
        self._z = np.repeat(z, len(sample.tau) // sample.n_runs, axis=0)

        self.errors = self._errors.reshape(variance.shape) * np.sqrt(variance)
        log_determinant = np.log(
            np.r_[np.diag(self._root[0]), root.diagonal(0, 1, 2).ravel()]
        ).sum()
        squares = np.sum(solution**2) + np.sum(z**2) + np.sum((structure.anchors / _REACH) ** 2)
        n_penalties = len(structure.chains) + (sample.n_runs > 1)
        self.complexity = float(log_determinant + squares / 2) + _STRUCTURE_PENALTY * n_penalties

    def normal_equations(self) -> tuple[Array, Array]:
        """Return the Gauss-Newton Hessian and minus the gradient of the cost in the axes."""
        structure, n = self._structure, len(self._structure.posture)
        torque, jacobian = (
            self._torque(structure),
            np.zeros((*self.errors.shape, n * N_AXIS_PARAMETERS)),
        )
        for k in np.flatnonzero(
            np.repeat(np.isin(np.arange(n), structure.joints), N_AXIS_PARAMETERS)
        ):
            perturbed = structure.moved(_DIFFERENCE_STEP * (np.arange(n * N_AXIS_PARAMETERS) == k))
            jacobian[..., k] = (self._torque(perturbed) - torque) / _DIFFERENCE_STEP
        rows = self._by_run(jacobian)
        unloaded = self._project_out_loads(rows)
        shared = _flat(self._columns).T @ unloaded
        hessian = _flat(rows).T @ unloaded - shared.T @ cho_solve(self._root, shared)
        prior = np.tile([0.0, 0.0, 1.0, 1.0], n) / _REACH**2
        offsets = np.tile(np.einsum("jkx,jx->jk", structure.normals, structure.anchors), 2)
        return hessian + np.diag(prior), self._errors @ _flat(rows) - prior * offsets.ravel()

    def _torque(self, structure: KinematicStructure) -> Array:
        """Return the torque of these masses and loads on another structure."""
        mechanism = _mechanism(structure)
        mechanism.packed["parameters"][1:] = self._parameters
        loads = self._load_features(mechanism) @ self._z
        return mechanism.inverse_dynamics(*self._sample.states) + loads[..., 0]

    def _load_features(self, mechanism: Mechanism) -> Array:
        states, sd = self._sample.states, self._sample.mass * _LOAD_SD
        least = min(max(map(len, self._structure.chains)), _LEAST_LOADED_JOINTS)
        ends = (str(chain[-1]) for chain in self._structure.chains if len(chain) >= least)
        return np.dstack([mechanism.payload_regressor(*states, x)[..., :4] * sd for x in ends])

    def _by_run(self, columns: Array) -> Array:
        """Return columns (n_windows, n, k) in units of the errors, as (n_runs, n_rows, k)."""
        return (columns * self._scale).reshape(self._sample.n_runs, -1, columns.shape[2])

    def _project_out_loads(self, columns: Array) -> Array:
        """Return what each run's best load leaves of some columns, with the runs joined."""
        return _flat(columns - self._loads.swapaxes(-1, -2) @ (self._loads @ columns))


def _flat(runs: Array) -> Array:
    return runs.reshape(-1, runs.shape[2])


def _mechanism(structure: KinematicStructure) -> Mechanism:
    """Return the structure's dynamics, with a frame on each body that is named by its joint."""
    frames = {str(joint): Frame(row, _ORIGIN) for row, joint in enumerate(structure.joints, 1)}
    n = len(structure.posture)
    return Mechanism(structure.bodies(), frames, n, n, len(frames))


@dataclass(frozen=True)
class AxisFit:
    """A structure and how well it explains a sample.

    Attributes:
        cost: minus the log of its evidence, up to a constant.
        variance: (n_windows, n) by which to weigh each error next.
        damping: of the next step; infinite once the axes have converged.
    """

    sample: RunSample
    structure: KinematicStructure
    cost: float
    variance: Array
    damping: float = 10.0

    @classmethod
    def start(cls, sample: RunSample) -> Self:
        """Return the fit that has placed no joint, and so expects large errors."""
        variance = np.broadcast_to((_FIRST_ERROR * sample.torque_scale) ** 2, sample.tau.shape)
        return cls(
            sample, KinematicStructure.empty(sample.states[0].mean(axis=0)), np.inf, variance
        )

    def of(self, structure: KinematicStructure) -> Self:
        """Return the fit of another structure, whose axes stay where they are."""
        return self._scored(structure, _LinearSubproblem(self.sample, structure, self.variance))

    def improved(self, steps: int) -> Self:
        """Return the fit after at most this many steps of the axes."""
        fit = self
        for _ in range(steps):
            if fit.damping < np.inf:
                fit = fit._step()
        return fit

    def _step(self) -> Self:
        linear = _LinearSubproblem(self.sample, self.structure, self.variance)
        current = self._scored(self.structure, linear)
        hessian, descent = linear.normal_equations()
        for damping in self.damping * 6.0 ** np.arange(5):
            damped = hessian + np.diag(np.resize(damping * _DAMPING, len(descent)))
            moved = self.structure.moved(np.linalg.solve(damped, descent))
            if (trial := self.of(moved)).cost < current.cost:
                converged = abs(self.cost - trial.cost) < _CONVERGED
                return replace(trial, damping=np.inf if converged else damping / 5)
        return replace(current, damping=np.inf)

    def _scored(self, structure: KinematicStructure, linear: _LinearSubproblem) -> Self:
        """Return the fit with each joint's errors at their likeliest Student scale."""
        errors, least = linear.errors, (_LEAST_ERROR * self.sample.torque_scale) ** 2
        scale = np.median(errors**2, axis=0) + least
        for _ in range(4):
            scale = np.maximum(
                scale * np.mean(errors**2 / (scale * student_inflation(errors, scale)), axis=0),
                least,
            )
        misfit = np.sum(np.log(scale) / 2 + student_cost(errors**2 / scale))
        cost = float(misfit) + linear.complexity
        return type(self)(self.sample, structure, cost, scale * student_inflation(errors, scale))
