"""Demonstrations of one policy that were given at different speeds."""

from dataclasses import replace

import numpy as np

from motorium.imitation.fit import Fit
from motorium.imitation.samples import Samples

WORTHWHILE = 0.1  # paces can absorb a little of any error, so they must lower it to this share
_FEWEST_DEMOS, _MOST_DEMOS = 8, 1000
_NEGLIGIBLE = 1e-4  # a held-out error that paces 1% apart would cause
_WIDEST_RATIO = 3.0
_ROWS = 4000


def at_one_pace(samples: Samples, fit: Fit) -> Samples | None:
    """Return the samples at their mean pace, or None if pace is not what the fit got wrong.

    Slopes are linear in a gain on each demonstration, so the gains and weights are solved together.
    """
    if fit.error < _NEGLIGIBLE or not _FEWEST_DEMOS <= samples.n_demos <= _MOST_DEMOS:
        return None
    some = samples.thinned(_ROWS)
    families = [term.features for term in fit.terms]
    rows = np.hstack([each.slopes(some.q, some.velocity) @ each.prior_root() for each in families])
    own = some.slope[:, None] * (some.demo[:, None] == np.arange(some.n_demos))
    normal, pulls = rows.T @ rows, rows.T @ own
    normal += 1e-10 * normal.diagonal().max() * np.eye(len(normal))
    sizes = np.sum(own**2, axis=0)
    misfit = np.diag(sizes) - pulls.T @ np.linalg.solve(normal, pulls)

    # A gain is drawn towards the others as strongly as the misfit that is left casts doubt on it.
    gains, trust = np.ones(len(sizes)), sizes + 1e-3 * sizes.mean()
    for _ in range(3):
        doubt = max(gains @ misfit @ gains / sizes.sum(), 1e-9)
        gains = np.linalg.solve(misfit + doubt * np.diag(trust), trust)
        gains = np.clip(gains / np.median(gains), 1 / _WIDEST_RATIO, _WIDEST_RATIO)
        gains *= np.mean(1 / gains)
    if gains @ misfit @ gains > WORTHWHILE * misfit.sum():
        return None
    return replace(samples, velocity=samples.velocity * gains[samples.demo, None])
