"""The direct fit: regress the demonstrated slopes on a quadratic, then on whatever more helps."""

from dataclasses import replace

import numpy as np

from motorium.imitation import pace
from motorium.imitation.features import Quadratic
from motorium.imitation.fit import Fit
from motorium.imitation.ridge import Regression, Term, held_out_slopes
from motorium.imitation.samples import Samples
from motorium.imitation.widths import regression_after, search_bumps, search_profiles, tame_term

_EXACT = 1e-12  # an error that more terms could only lower by fitting rounding


def fit_direct(samples: Samples) -> Fit:
    """Return the potential whose slopes best predict held-out demonstrations.

    If they differ mainly in pace, each is brought to their mean pace and the fit is repeated.
    """
    fit = _fit(samples)
    if (even := pace.at_one_pace(samples, fit)) is None:
        return fit
    second = _fit(even)
    return second if second.error < pace.WORTHWHILE * fit.error else fit


def _fit(samples: Samples) -> Fit:
    seen = samples.slope
    bowl, regression = _fit_quadratic(samples)
    terms, regressions = [bowl], [regression]
    for search in (search_profiles, search_bumps):
        if terms[-1].loss <= _EXACT * (seen @ seen) or not (found := search(samples, terms)):
            continue
        regression = regression_after(terms, found.term.features, samples)
        term = tame_term(regression, samples, found.kept)
        if term.beats(terms[-1]):
            first = terms[: found.kept] or [replace(bowl, weights=0 * bowl.weights)]
            terms, regressions = [*first, term], [*regressions[: len(first)], regression]
    predicted = held_out_slopes(terms, samples)
    errors, sizes = (samples.totals(x**2) for x in (seen - predicted, seen))
    noise = np.sqrt(max(errors.sum(), _EXACT**2 * sizes.sum()) / len(samples))
    roots = tuple(each.posterior_root(noise, samples.typical_speed) for each in regressions)
    return Fit(tuple(terms), roots, errors, sizes)


def _fit_quadratic(samples: Samples) -> tuple[Term, Regression]:
    """Return the best convex quadratic, with cross terms only if they help, and its regression."""
    features = Quadratic.around(samples.q)

    def fit(coupled: bool) -> tuple[Term, Regression]:
        root = features.prior_root(coupled)
        regression = Regression(features, root, samples, samples.slope[:, None])
        term = regression.best(
            [0] * (samples.n_folds + 1),
            lambda weights: np.array([features.convex(w) for w in weights @ root.T]) @ root,
        )
        return term, regression

    (plain, _), (coupled, regression) = fit(False), fit(True)
    return coupled if coupled.beats(plain) else plain, regression
