"""A potential from the postures that a demonstrator holds, rather than moves towards.

It is minus the logarithm of a Gaussian over the demonstrated postures, scaled to be a speed.
"""

import numpy as np

from motorium.core.arrays import Array
from motorium.imitation.features import Quadratic
from motorium.imitation.fit import Fit
from motorium.imitation.freedom import Freedom
from motorium.imitation.ridge import Term
from motorium.imitation.samples import Samples

# A handful of demonstrations makes joints look related by chance, so correlations count half.
_CORRELATION = 0.5
_TIGHTEST = 0.02  # rad or m: nobody holds a joint more exactly on purpose
_SLOWEST = 0.1  # rad/s or m/s: the pull at demonstrated postures, if the demonstrations are slower
_ROWS_SCORED = 2000


def fit_held(samples: Samples, freedom: Freedom | None) -> tuple[Fit, Array]:
    """Return the fit, and how far held-out postures are from the minimum that their task allows.

    That is (n_demos,), each a mean over the demonstration's path [rad or m]. The fit's errors are
    the squares of those distances, as a share of the squared spread of the postures.
    """
    features, (means, precisions) = Quadratic.around(samples.q), _gaussians(samples)
    pulls = np.sum(((samples.q - means[-1]) @ precisions[-1]) ** 2, axis=1)
    typical = np.sqrt(np.average(pulls, weights=_shares(samples.duration, samples)))
    rate = max(samples.typical_speed, _SLOWEST) / max(typical, 1.0)
    weights = [
        features.weights_of(rate * precision @ (features.origin - mean), rate * precision)
        for mean, precision in zip(means, precisions, strict=True)
    ]
    some, slides = _slides(samples, freedom)
    share, lengths = _shares(some.speed + 1e-9, some), np.linalg.norm(slides, axis=1)
    errors, distances = (some.totals(share * x) for x in (lengths**2, lengths))
    term = Term(features, np.array(weights), np.zeros(samples.n_folds))
    sizes = np.full(samples.n_demos, features.radius**2)
    return Fit((term,), (np.zeros((features.size, 0)),), errors, sizes), distances


def approach(free: Samples, freedom: Freedom | None) -> float:
    """Return the mean cosine between free motion and the way to the usual posture.

    It is near 1 in a descent, and near 0 if the motion only keeps a posture while the task moves.
    """
    some, slides = _slides(free, freedom)
    lengths = np.linalg.norm(slides, axis=1)
    return float(np.sum(slides * some.velocity) / max(lengths @ some.speed, np.finfo(float).tiny))


def _shares(weights: Array, samples: Samples) -> Array:
    """Return weights that add up to one in each demonstration."""
    return weights / samples.totals(weights)[samples.demo]


def _gaussians(samples: Samples) -> tuple[Array, Array]:
    """Return the mean and the precision of the postures without each fold, and then with all."""
    means, precisions, share = [], [], _shares(samples.duration, samples)
    for fold in range(samples.n_folds + 1):
        weights = np.where(samples.fold == fold, 0.0, share)
        covariance = np.atleast_2d(np.cov(samples.q.T, aweights=weights, ddof=0))
        variances = np.diag((1 - _CORRELATION) * covariance.diagonal() + _TIGHTEST**2)
        means.append(np.average(samples.q, axis=0, weights=weights))
        precisions.append(np.linalg.inv(_CORRELATION * covariance + variances))
    return np.array(means), np.array(precisions)


def _slides(samples: Samples, freedom: Freedom | None) -> tuple[Samples, Array]:
    """Return some samples, and each one's free step to the minimum of a fit that left it out."""
    some, (means, precisions) = samples.thinned(_ROWS_SCORED), _gaussians(samples)
    offsets, precisions = means[some.fold] - some.q, precisions[some.fold]
    if freedom is None:
        return some, offsets
    free = freedom.projectors(some.q)
    curvature = free @ precisions @ free + np.eye(some.q.shape[1]) - free
    return some, np.linalg.solve(curvature, free @ precisions @ offsets[:, :, None])[:, :, 0]
