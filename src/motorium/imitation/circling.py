"""Two signs that the demonstrated policy circles, and so is not the gradient of anything."""

from dataclasses import replace

import numpy as np

from motorium.core.arrays import Array
from motorium.imitation.features import Quadratic
from motorium.imitation.fit import Fit
from motorium.imitation.samples import Samples

_ROWS_JUDGED = 4000
_LEAST_FALL = 0.25  # of what the demonstrated speeds imply
_NOTICEABLE = 0.02  # the error of a fit, below which no rotation is looked for
_FAR_BETTER = 0.25


def falls(fit: Fit, samples: Samples) -> bool:
    """Return whether the fit really falls along the demonstrations.

    Its error cannot tell: the chords of a circle all start by heading down a steep bowl.
    """
    some = samples.thinned(_ROWS_JUDGED)
    midway = replace(some, q=some.q + some.velocity * some.duration[:, None] / 2)
    slopes = np.sum([term.slopes(midway)[:, -1] for term in fit.terms], axis=0)
    return bool(slopes.sum() < _LEAST_FALL * some.slope.sum())


def rotates(fit: Fit, samples: Samples) -> bool:
    """Return whether a linear policy explains far more than any potential once it may rotate."""
    if fit.error < _NOTICEABLE:
        return False
    some = samples.thinned(_ROWS_JUDGED)
    features, u = Quadratic.around(some.q), some.velocity
    z, (i, j) = (some.q - features.origin) / features.radius, np.triu_indices(u.shape[1], 1)
    descending = features.slopes(some.q, u)
    turning = np.hstack([descending, z[:, i] * u[:, j] - z[:, j] * u[:, i]])
    rival = min(fit.error, _held_out_error(descending, some))
    return rival > _NOTICEABLE and _held_out_error(turning, some) < _FAR_BETTER * rival


def _held_out_error(rows: Array, samples: Samples) -> float:
    seen, total = samples.slope, 0.0
    for fold in range(samples.n_folds):
        out = samples.fold == fold
        weights = np.linalg.lstsq(rows[~out], seen[~out], rcond=1e-8)[0]
        total += np.sum((rows[out] @ weights - seen[out]) ** 2)
    return float(total / (seen @ seen))
