"""Ranking many changes to a reading at once by Rao's score test, without fitting any of them.

A change shifts the errors of the present account. What it could gain follows from how well that
shift matches the errors, once all that the parameters can absorb is taken out of both.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from motorium.core import Array, blocks
from motorium.identify.checks.evidence import Evidence, Explanation, cholesky
from motorium.identify.checks.reading import Reading
from motorium.robot import N_PARAMETERS

_AT_ONCE = 128  # readings, which bounds the memory
_LEAST_INFORMATION = 0.1  # of a whole shift, so that a faint one is not magnified into a match


def expected_gains(
    evidence: Evidence, present: Reading, explanation: Explanation, others: list[Reading]
) -> Array:
    """Return about how much evidence [nats] each of the `others` has beyond the `present` one.

    The first row of (2, m) lets each change be of any size, and the second takes it as it is.
    """
    errors = _Errors(evidence, present, explanation)
    now, test = errors.under(present), _ScoreTest(evidence, present, explanation)
    gains = [
        test.gains(np.stack([errors.under(x) - now for x in others[some]], axis=2))
        for some in blocks(len(others), _AT_ONCE)
    ]
    possible = [evidence.log_possible(x, explanation.friction_scores) for x in (present, *others)]
    return np.hstack(gains) + possible[1:] - possible[0]


class _ScoreTest:
    """Its prior is not widened, so links that were bent to fit a mistake count as errors."""

    def __init__(self, evidence: Evidence, present: Reading, explanation: Explanation) -> None:
        self._sample = sample = evidence.sample
        self._weights = np.sqrt(sample.independent / len(sample.q) / explanation.widths.noise)
        features, errors = map(self._whitened, evidence.regression(present))
        root = cholesky(features.T @ features + evidence.precision)
        self._absorbed = solve_triangular(root, features.T, lower=True, check_finite=False)
        self._errors = errors[:, 0] - self._absorbed @ errors[:, 0] @ self._absorbed

    def gains(self, shifts: Array) -> Array:
        """Return the evidence (2, m) that shifts (n, n_rows, m, any) of the errors could gain.

        Each has versions along the last axis. The first row is for their best linear combination,
        and the second for the best one as it is.
        """
        flat, (m, versions) = self._whitened(shifts), shifts.shape[2:]
        whole, part = (x.T.reshape(m, versions, -1) for x in (flat, self._absorbed @ flat))
        information = whole @ whole.swapaxes(1, 2) - part @ part.swapaxes(1, 2)
        score = whole @ self._errors
        inverse = np.linalg.pinv(information + _LEAST_INFORMATION * np.eye(versions))
        combined = np.einsum("mi,mij,mj->m", score, inverse, score) / 2
        return np.array([combined, np.max(-score - information.diagonal(0, 1, 2) / 2, axis=1)])

    def _whitened(self, columns: Array) -> Array:
        rest = self._sample.without_drives(columns.reshape(*columns.shape[:2], -1))
        return (rest * self._weights[:, None, None]).reshape(-1, rest.shape[-1])


class _Errors:
    """The errors that two robots leave under a reading: that of the file, and the fitted one.

    The fit may have bent itself to the mistake, and the file may be wrong, so both are tried.
    """

    def __init__(self, evidence: Evidence, present: Reading, explanation: Explanation) -> None:
        robot, self._sample = evidence.robot, evidence.sample
        both = abs(explanation.scale) * robot.parameters, explanation.links
        self._robots = [robot.with_parameters(parameters) for parameters in both]
        last = robot.regressor(*present.states(self._sample))[:, present.order, -N_PARAMETERS:]
        # A payload is a mass at the last link's origin, plus a multiple of that link.
        self._payloads = last @ np.c_[np.eye(N_PARAMETERS)[0], robot.parameters[-1]]
        self._torques: dict[bytes, Array] = {}

    def under(self, reading: Reading) -> Array:
        """Return effort less torque (n, n_rows, 2) in the log's columns, drives aside."""
        if (key := reading.motion_key) not in self._torques:
            self._torques[key] = self._link_torques(reading)
        torque = self._torques[key] + self._payloads * reading.loaded(self._sample)[:, None, None]
        effort = self._sample.effort(reading.delay)[..., None]
        return np.swapaxes(effort - torque * (reading.factors * reading.directions)[:, None], 0, 1)

    def _link_torques(self, reading: Reading) -> Array:
        if reading.weightless:
            reading = replace(reading, gravity=np.zeros(3))
        states = reading.states(self._sample)
        torques = [reading.mounted(robot).inverse_dynamics(*states) for robot in self._robots]
        return np.dstack(torques)[:, reading.order]
