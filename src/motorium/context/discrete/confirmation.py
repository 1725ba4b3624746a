"""A second opinion on contexts that were found with no robot.

Beyond three joints the waves are only an approximation, and what they miss in one region of the
motion can pass for a context. A Gaussian process can follow any smooth function of the state, so
it gains from labels only where torque depends on more than the motion.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from motorium.core.arrays import Array, Indices
from motorium.dynamics.windows import MOVING, Windows

# The log Bayes factors that show two contexts to differ, or to be the same. Candidates are picked
# for differing and errors are correlated, so chance alone often gives tens for a difference.
_DIFFERENT, _SAME = 50.0, -20.0
_MOST_GUESSED = 0.1  # the share of the windows that may be joined with neither shown
_AGREEMENT = 0.95  # the share on which two searches must agree
_POINTS = 900  # windows that the process sees; its cost grows with their cube

# The settings among which the likeliest is chosen. Variances are relative to the shared dynamics'.
_SHARPNESS = (0.03, 0.1, 0.3, 1.0)  # 1 / rad^2
_CONTRAST = (0.01, 0.05, 0.25)  # the variance of each context's own dynamics
_NOISE = (1e-4, 1e-3, 4e-3, 2e-2)
_INERTIAL, _CENTRIFUGAL, _FRICTION = 0.3, 0.1, 0.03  # variances, beside 1 for gravity


class Verdict(NamedTuple):
    """Each window's confirmed context, and whether many were joined only for want of evidence."""

    labels: Indices
    doubtful: bool


class _Process(NamedTuple):
    """Torques (n_points, n), each joint's a shared function of the state plus its context's own."""

    covariance: Array
    contrast: float
    noise: float
    tau: Array

    def evidence(self, labels: Indices) -> float:
        """Return the log marginal likelihood, with each joint's scale at its best."""
        total = self.covariance * (1.0 + self.contrast * (labels[:, None] == labels))
        total[np.diag_indices_from(total)] += self.noise
        root = cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)
        white = solve_triangular(root, self.tau, lower=True, check_finite=False)
        scales = np.sqrt(np.mean(white**2, axis=0))
        return -float(np.sum(len(labels) * np.log(scales) + np.log(np.diag(root)).sum()))


def confirm(windows: Windows, labels: Indices, lenient: bool = False) -> Verdict:
    """Join contexts until all clearly differ. Labels of -1 are kept.

    If `lenient`, a join is no guess when each side is known to differ from some third context.
    """
    if labels.max() == 0:
        return Verdict(labels, doubtful=False)
    points, guessed = _spread(labels), 0
    process = _likeliest(windows[points], labels[points])
    current = process.evidence(labels[points])

    def loss(pair: tuple[int, int]) -> float:
        return current - process.evidence(_joined(labels[points], *pair))

    losses = {pair: loss(pair) for pair in combinations(range(labels.max() + 1), 2)}
    while losses:
        kept, gone = min(losses, key=losses.__getitem__)
        lost = loss((kept, gone))
        if lost > _DIFFERENT:
            break
        distinct = {k for pair, value in losses.items() if value > _DIFFERENT for k in pair}
        if lost > _SAME and not (lenient and {kept, gone} <= distinct):
            guessed += min(int(np.sum(labels == k)) for k in (kept, gone))
        labels, current = _joined(labels, kept, gone), current - lost
        losses = {p: loss(p) if kept in p else old for p, old in losses.items() if gone not in p}
    doubtful = guessed > _MOST_GUESSED * len(labels)
    return Verdict(np.searchsorted(np.unique(np.append(labels, -1)), labels) - 1, doubtful)


def agree(first: Indices, second: Indices) -> bool:
    """Return whether two sets of labels show the same contexts, however they are numbered."""
    both = (first >= 0) & (second >= 0)
    shared = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(shared, (first[both], second[both]), 1.0)
    matched = min(shared.max(axis=0).sum(), shared.max(axis=1).sum())
    return bool(first.max() == second.max() and matched >= _AGREEMENT * both.sum())


def _joined(labels: Indices, kept: int, gone: int) -> Indices:
    return np.where(labels == gone, kept, labels)


def _spread(labels: Indices) -> Indices:
    """Return some windows of each context, with more than their share for the rare ones."""
    members = [np.flatnonzero(labels == k) for k in range(labels.max() + 1)]
    shares = np.sqrt([len(own) for own in members])
    counts = np.ceil(_POINTS * shares / shares.sum()).astype(int)
    rng = np.random.default_rng(0)  # even spacing could fall in step with a repeating path
    return np.concatenate([rng.permutation(x)[:k] for x, k in zip(members, counts, strict=True)])


def _likeliest(points: Windows, labels: Indices) -> _Process:
    """Return the process, shaped like an arm's dynamics, that best explains the points."""
    q, dq, ddq = points.middle
    tau = (points.tau - points.tau.mean(axis=0))[:, np.ptp(points.tau, axis=0) > 0]
    on_circles = np.hstack([np.cos(q), np.sin(q)])
    nearness = on_circles @ on_circles.T - q.shape[1]
    bodies = 1.0 + _INERTIAL * _likeness(ddq) + _CENTRIFUGAL * _likeness(dq) ** 2
    drives = _FRICTION * (3.0 + _likeness(np.tanh(dq / MOVING)) + _likeness(dq))
    covariances = [np.exp(sharpness * nearness) * bodies + drives for sharpness in _SHARPNESS]
    settings = product(covariances, _CONTRAST, _NOISE)
    processes = (_Process(shared, contrast, noise, tau) for shared, contrast, noise in settings)
    return max(processes, key=lambda process: process.evidence(labels))


def _likeness(rows: Array) -> Array:
    """Return the products of every two rows, scaled so that a row's with itself is 1 on average."""
    products = rows @ rows.T
    return products / (np.diag(products).mean() or 1.0)
