"""Ridge regression on slopes, with the ridge chosen by holding out whole demonstrations.

A fit is made once without each fold and once with all of them; that one comes last on its axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from motorium.core.arrays import Array
from motorium.core.blocks import blocks
from motorium.imitation.features import Features
from motorium.imitation.samples import Samples

_RIDGES = 10.0 ** -np.arange(16)  # of the largest diagonal entry of the normal matrix
_SETTLED = 1e-7  # a change of loss so small that the ridge no longer matters
_PATIENCE = 2  # smaller ridges that are tried after the best


@dataclass(frozen=True)
class Term:
    """One family of functions, fitted.

    Attributes:
        weights: (n_folds + 1, features.size).
        losses: (n_folds,) the squared error on each fold of the fit that left it out.
    """

    features: Features
    weights: Array
    losses: Array

    @property
    def loss(self) -> float:
        """The squared error of all held-out slopes."""
        return float(self.losses.sum())

    def slopes(self, samples: Samples) -> Array:
        """Return each fit's slope (n_rows, n_folds + 1) along the samples' velocities."""
        q, velocity = samples.q, samples.velocity
        parts = (self.features.slopes(q[rows], velocity[rows]) for rows in blocks(len(q)))
        return np.concatenate([part @ self.weights.T for part in parts])

    def beats(self, other: "Term") -> bool:
        """Return whether this is better by more than the folds' disagreement could explain."""
        gain = other.losses - self.losses
        clear = gain.mean() > 2 * gain.std(ddof=1) / np.sqrt(len(gain))
        return bool(self.loss < (0.98 if clear else 0.5) * other.loss)


def held_out_slopes(terms: Sequence[Term], samples: Samples) -> Array:
    """Return each sample's slope (n_rows,) by the sum of the fits that left it out."""
    slopes = np.sum([term.slopes(samples) for term in terms], axis=0)
    return slopes[np.arange(len(samples)), samples.fold]


class Regression:
    """The normal equations of each fold, for weights `root @ w` with a ridge on w.

    `targets` (n_rows, n_columns) are slopes. Rows are visited once, in blocks.
    """

    def __init__(self, features: Features, root: Array, samples: Samples, targets: Array) -> None:
        self.features, self.root = features, root
        size = root.shape[1] + targets.shape[1]
        self._own = np.zeros((samples.n_folds, size, size))
        for fold, products in enumerate(self._own):
            members = np.flatnonzero(samples.fold == fold)
            for block in blocks(len(members)):
                rows = members[block]
                slopes = features.slopes(samples.q[rows], samples.velocity[rows]) @ root
                table = np.hstack([slopes, targets[rows]])
                products += table.T @ table
        total = self._own.sum(axis=0)
        self._others = [*(total - self._own), total]

    def best(
        self,
        columns: Sequence[int],
        admit: Callable[[Array], Array | None] = lambda weights: weights,
    ) -> Term:
        """Return the term with the best ridge, each of its fits aiming at a column of targets.

        `admit` can change the standardised weights (n_folds + 1, rank), or refuse them with None.
        """
        rank = self.root.shape[1]
        targets = [rank + column for column in columns]
        best: Array = np.zeros((len(targets), rank))
        least, worse = self._losses(best, targets), 0
        for ridge in _RIDGES * self._others[-1].diagonal()[:rank].max():
            weights = self._solve(ridge, targets)
            if weights is None or (weights := admit(weights)) is None:
                break
            losses = self._losses(weights, targets)
            if abs(losses.sum() - least.sum()) < _SETTLED * least.sum() and best.any():
                break
            if losses.sum() < least.sum():
                best, least, worse = weights, losses, 0
            # Loss can rise before it falls, so only a clear rise counts.
            elif (worse := worse + (losses.sum() > 1.02 * least.sum())) == _PATIENCE:
                break
        return Term(self.features, best @ self.root.T, least)

    def posterior_root(self, noise: float, prior: float) -> Array:
        """Return a root of the weights' covariance, for the s.d. of a target and of the prior."""
        rank = self.root.shape[1]
        values, vectors = np.linalg.eigh(self._others[-1][:rank, :rank])
        values[values < 1e-14 * values[-1]] = 0.0
        return self.root @ (vectors / np.sqrt(values / noise**2 + prior**-2))

    def _solve(self, ridge: float, targets: list[int]) -> Array | None:
        rank, solutions = self.root.shape[1], []
        for products, target in zip(self._others, targets, strict=True):
            matrix = products[:rank, :rank].copy()
            matrix.flat[:: rank + 1] += ridge
            _, solution, failed = dposv(matrix.T, products[target, :rank], lower=1, overwrite_a=1)
            if failed:
                return None
            solutions.append(solution)
        return np.array(solutions)

    def _losses(self, weights: Array, targets: list[int]) -> Array:
        rank = self.root.shape[1]
        losses = [
            w @ own[:rank, :rank] @ w - 2 * w @ own[target, :rank] + own[target, target]
            for own, w, target in zip(self._own, weights, targets, strict=False)
        ]
        return np.abs(losses)
