"""Choosing Gaussians for what the terms so far leave unexplained: how many, where and how wide."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array
from motorium.imitation.distances import farthest_points
from motorium.imitation.features import Bumps, Features, Profiles, Quadratic
from motorium.imitation.ridge import Regression, Term, held_out_slopes
from motorium.imitation.samples import Samples

_PER_PROFILE = 16
# How many bumps of each sharpness. More would slow an IK step.
_FEW, _MANY = {1.0: 120}, {1.0: 340, 3.0: 80, 9.0: 80}
_EXPLAINED = 0.01  # an error that is not worth many bumps, where a few did not lower it
_SPANNED = 0.9  # bumps whose kernel matrix has less of its full rank gain nothing from more
_ROWS_PER_WEIGHT = 12  # that a search looks at
_WIDEST, _WIDTH_STEP = 2.1, 1.5  # the first width in radii of the data, and the ratio between two
_STILL_WIDTH = 1e6  # of the others, for a joint that is the same in every sample
_STRONGEST = 3.0  # of the top demonstrated speed: the most that Gaussians may pull, anywhere


class Choice(NamedTuple):
    """A fit to some of the samples, on top of the first `kept` of the terms so far."""

    term: Term
    kept: int
    width: float


def search_profiles(samples: Samples, terms: Sequence[Term]) -> Choice | None:
    """Return the best function of each joint alone, or None if it explains nothing."""
    low, high = samples.q.min(axis=0), samples.q.max(axis=0)
    radius = np.maximum(high - low, 0.05 * (high - low).max()) / 2
    centres = (low + high)[:, None] / 2 + np.outer(radius, np.linspace(-1, 1, _PER_PROFILE))
    some = samples.thinned(_ROWS_PER_WEIGHT * max(centres.size, _FEW[1.0]))
    best = _narrow(some, terms, lambda x: Profiles(centres, x * radius), 0.6, 2 / _PER_PROFILE)
    return best if _helps(best, terms, some) else None


def search_bumps(samples: Samples, terms: Sequence[Term]) -> Choice | None:
    """Return the best bumps, or None if they explain nothing: a few, or many of several widths."""
    some = samples.thinned(_ROWS_PER_WEIGHT * _FEW[1.0])
    best = _search_among(some, terms, _FEW, None)
    features, helps = best.term.features, _helps(best, terms, some)
    spanned = features.prior_root().shape[1] < _SPANNED * features.size
    explained = terms[-1].loss < _EXPLAINED * np.sum(samples.slope**2)
    if (spanned if helps else explained) or len(some) < _FEW[1.0]:
        return best if helps else None
    some = samples.thinned(_ROWS_PER_WEIGHT * sum(_MANY.values()))
    few = tame_term(regression_after(terms, features, some), some, best.kept)
    return _search_among(some, terms, _MANY, best._replace(term=few))


def regression_after(terms: Sequence[Term], features: Features, samples: Samples) -> Regression:
    """Return a regression on what each fit of none, one or more of the terms leaves unexplained."""
    explained = [np.zeros((len(samples), samples.n_folds + 1)), *(t.slopes(samples) for t in terms)]
    left = samples.slope[:, None] - np.hstack([*np.cumsum(explained, axis=0)])
    return Regression(features, features.prior_root(), samples, left)


def tame_term(regression: Regression, samples: Samples, kept: int) -> Term:
    """Return the best of the weights whose pull stays moderate between and beyond the data."""
    features, n_fits = regression.features, samples.n_folds + 1
    assert not isinstance(features, Quadratic)
    gradient, strongest = features.gradient_at(_probes(samples.q)), _STRONGEST * samples.speed.max()

    def if_tame(weights: Array) -> Array | None:
        pull = gradient(regression.root @ weights[-1])
        return weights if np.linalg.norm(pull, axis=1).max() <= strongest else None

    return regression.best(range(kept * n_fits, (kept + 1) * n_fits), if_tame)


def _helps(choice: Choice, terms: Sequence[Term], samples: Samples) -> bool:
    """Return whether a choice does better than the terms so far on the samples that it saw."""
    errors = (samples.slope - held_out_slopes(terms, samples)) ** 2
    return choice.term.beats(
        replace(terms[-1], losses=np.bincount(samples.fold, errors).astype(float))
    )


def _search_among(
    samples: Samples, terms: Sequence[Term], counts: dict[float, int], rival: Choice | None
) -> Choice:
    """Search with the widest bumps spread over the region, and the others where samples crowd."""
    rows, gaps = farthest_points(samples.q, counts[1.0])
    radius = Quadratic.around(samples.q[rows]).radius
    narrow = np.repeat(list(counts), list(counts.values()))[counts[1.0] :][: len(samples)]
    crowd = np.random.default_rng(0).permutation(len(samples))[: len(narrow)]
    centres, sharpness = samples.q[np.r_[rows, crowd]], np.r_[np.ones(len(rows)), narrow]
    stretch = np.where(np.ptp(centres, axis=0) > 1e-3 * radius, 1.0, _STILL_WIDTH)
    widths = _WIDEST * radius, gaps[-1] / 2
    best = _narrow(samples, terms, lambda x: Bumps(centres, x * stretch, sharpness), *widths)
    return best if rival is None or best.term.beats(rival.term) else rival


def _narrow(
    samples: Samples,
    terms: Sequence[Term],
    with_width: Callable[[float], Features],
    width: float,
    narrowest: float,
) -> Choice:
    """Lower `width` until that no longer helps. In doubt, wider and fewer terms win."""
    best: Choice | None = None
    while True:
        regression = regression_after(terms, with_width(width), samples)
        for kept in range(len(terms) + 1):
            term = tame_term(regression, samples, kept)
            if best is None or term.beats(best.term):
                best = Choice(term, kept, width)
        assert best is not None
        width /= _WIDTH_STEP
        if width < max(narrowest, best.width / _WIDTH_STEP**2.5):
            return best


def _probes(q: Array) -> Array:
    """Return postures in all directions from the middle of `q`, up to three times as far out."""
    rng, middle = np.random.default_rng(0), (q.min(axis=0) + q.max(axis=0)) / 2
    directions = rng.normal(size=(256, len(middle)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    reach = np.linalg.norm(q - middle, axis=1).max()
    return middle + directions * np.linspace(0.2 * reach, 3 * reach, len(directions))[:, None]
