"""Fitting what all contexts share before any is known, by letting each short run have its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from motorium.context.discrete import differences
from motorium.context.discrete.differences import about_shared, total
from motorium.context.discrete.likelihood import tolerant
from motorium.context.discrete.runs import VISIT, cut_runs
from motorium.core.arrays import Array, Indices
from motorium.dynamics import evidence, noise
from motorium.dynamics.batches import Motion, average_features
from motorium.dynamics.estimation import Draft
from motorium.dynamics.windows import Windows
from motorium.learn.linear import Evidence
from motorium.robot.robot import Robot

TAIL = 4.0  # degrees of freedom of the errors' Student distribution

# Shares of a joint's usual torque that no model is trusted beyond. Waves are only an approximation.
_PRECISION, _PRECISION_OF_WAVES = 1e-3, 0.03
_NOISE_WINDOWS = 1500
_MOST_RUNS = 80  # that the shared weights are fitted to, if there is a robot
_MOST_VALUES = 20_000_000  # of the runs' evidence, held at once, if there is none

Run = slice | Indices  # some windows that are taken to have one z


class Regression(NamedTuple):
    """Windows whose `targets` should be `features` times some weights."""

    features: Array  # (n_windows, n, n_weights)
    targets: Array  # (n_windows, n)
    causes: Array  # (n_windows, n, N_CAUSES) of error

    def errors(self, weights: Array) -> Array:
        """Return what these weights leave of the targets."""
        return self.targets - self.features @ weights


@dataclass(frozen=True)
class Survey:
    """The shared model, in `draft`, and the `basis` (n_weights, rank) in which contexts differ."""

    draft: Draft
    basis: Array

    @classmethod
    def start(
        cls, robot: Robot | None, to_motors: Array, sample: Windows, runs: Sequence[Run], seed: int
    ) -> Self:
        """Return the survey of a sample, each of whose `runs` is mostly of one context."""
        survey = cls._pooled(robot, to_motors, sample, seed).refit(sample, runs)
        return survey.refine(sample, runs, seed)

    def refine(self, sample: Windows, runs: Sequence[Run], seed: int) -> Self:
        """Return a better survey. With no robot, waves are sought again with the loads removed."""
        if self.draft.robot is not None:
            return self.refit(sample, runs)
        own = [self._deviation(self._linearise(sample, run)) for run in runs]
        loads = np.concatenate([run.features @ self._solve(run) for run in own])
        even = replace(sample, tau=sample.tau - loads)
        fresh = self._pooled(None, self.draft.equation.to_motors, even, seed)
        return fresh.refit(sample, runs).refit(sample, runs)

    def refit(self, sample: Windows, runs: Sequence[Run]) -> Self:
        """Return the survey with the shared weights, basis and noise fitted once more."""
        draft, shared = self.draft, self.draft.equation.belief.mean
        most = _MOST_RUNS if draft.robot else max(_MOST_VALUES // len(shared) ** 2, 2)
        runs = runs[:: -(-len(runs) // most)]
        linear = [self._linearise(sample, run) for run in runs]
        durations = [sample.duration[run] for run in runs]
        seen = [self._evidence(*pair) for pair in zip(linear, durations, strict=True)]
        if draft.robot is None:
            loads = differences.learned_basis(draft, seen)
        else:
            loads = differences.payload_basis(draft.robot, draft.usual_torque)
        basis = np.hstack([loads, differences.friction_basis(shared, len(draft.usual_torque))])
        belief = total([draft.prior, *(about_shared(run, basis) for run in seen)]).belief()
        fitted = type(self)(replace(draft, equation=draft.equation._replace(belief=belief)), basis)
        errors = [run.errors(fitted._weights(run)) for run in linear]
        causes = [run.causes for run in linear]
        return fitted.with_noise(*map(np.concatenate, (causes, errors, durations)))

    def with_noise(self, causes: Array, errors: Array, duration: Array) -> Self:
        """Return the survey that expects errors like these, and allows for other days and rests."""
        least = np.zeros(causes.shape[1:])
        precision = _PRECISION if self.draft.robot else _PRECISION_OF_WAVES
        least[:, noise.CONSTANT] = (precision * self.draft.usual_torque) ** 2
        some = slice(None, None, -(-len(errors) // _NOISE_WINDOWS))
        weights = tolerant(noise.fit_weights(causes[some], errors[some], least), causes.mean(0))
        equation = self.draft.equation._replace(noise=np.stack([weights, weights]))
        memory = evidence.error_memory(errors / np.sqrt(noise.variance(causes, weights)), duration)
        return replace(self, draft=replace(self.draft, equation=equation, error_memory=memory))

    def variance(self, causes: Array) -> Array:
        """Return the variance (n_windows, n) of errors with these causes."""
        return noise.variance(causes, self.draft.equation.noise[noise.LASTING])

    def deviations(self, windows: Windows, runs: Sequence[slice]) -> Regression:
        """Return how the windows depart from the shared model, as a regression on their z."""
        parts = [self._deviation(self._linearise(windows, run)) for run in runs]
        return Regression(*map(np.concatenate, zip(*parts, strict=True)))

    def usual_error(self, windows: Windows, labels: Indices) -> Array:
        """Return each joint's median error (n,) in motion, when each context has its best z."""
        errors = np.empty(windows.tau.shape)
        deviations = self.deviations(windows, cut_runs(windows, VISIT, labels))
        for k in np.unique(labels):
            own = Regression(*(part[labels == k] for part in deviations))
            errors[labels == k] = own.errors(self._solve(own))
        return np.median(np.abs(errors[windows.moving]), axis=0)

    @classmethod
    def _pooled(cls, robot: Robot | None, to_motors: Array, sample: Windows, seed: int) -> Self:
        """Return the survey that takes all of the sample for one context."""
        draft = Draft.start(robot, to_motors, sample, seed)
        belief = draft.gather(sample).posterior(draft.prior).belief()
        draft = replace(draft, equation=draft.equation._replace(belief=belief))
        return cls(draft, np.zeros((len(belief.mean), 0)))

    def _linearise(self, windows: Windows, run: Run) -> Regression:
        """Return a run as a regression on the weights, with its own load bearing on friction."""
        motion, tau = Motion(*(part[run] for part in windows.motion)), windows.tau[run]
        first = self._features(self.draft.equation.belief.mean, motion, tau)
        return self._features(self._weights(first), motion, tau) if self.basis.size else first

    def _features(self, weights: Array, motion: Motion, tau: Array) -> Regression:
        equation = self.draft.equation
        equation = equation._replace(belief=equation.belief._replace(mean=weights))
        features, rows = average_features(equation, motion), np.zeros((*tau.shape, len(weights)))
        for joint in range(tau.shape[1]):
            columns, values = evidence.joint_rows(equation, features, joint)
            rows[:, joint, columns] = values
        return Regression(rows, tau, features.causes)

    def _deviation(self, run: Regression) -> Regression:
        features = np.tensordot(run.features, self.basis, 1)
        return Regression(features, run.errors(self.draft.equation.belief.mean), run.causes)

    def _solve(self, deviation: Regression) -> Array:
        """Return the most probable z of one run."""
        own = weighed(deviation, 1.0 / self.variance(deviation.causes))
        return np.asarray(np.linalg.solve(own.precision + np.eye(len(own.pull)), own.pull), float)

    def _weights(self, run: Regression) -> Array:
        return self.draft.equation.belief.mean + self.basis @ self._solve(self._deviation(run))

    def _evidence(self, run: Regression, duration: Array) -> Evidence:
        variance = self.variance(run.causes)
        if self.basis.size:
            variance = widened(variance, run.errors(self._weights(run)))
        repeats = np.maximum(self.draft.error_memory / duration[:, None], 1.0)
        return weighed(run, 1.0 / (variance * repeats))


def widened(variance: Array, errors: Array) -> Array:
    """Return the variance by which to weigh windows so that wild errors count for less."""
    return (TAIL * variance + errors**2) / (TAIL + 1)


def weighed(regression: Regression, precision: Array) -> Evidence:
    """Return the evidence on a regression's weights, given its targets' `precision`."""
    scale = np.sqrt(precision)
    rows = (regression.features * scale[..., None]).reshape(scale.size, -1)
    return Evidence(rows.T @ rows, (regression.targets * scale).ravel() @ rows)
