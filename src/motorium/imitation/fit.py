"""A sum of fitted terms, with the doubt that is left about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from motorium.core.archive import State
from motorium.core.arrays import Array, as_finite
from motorium.imitation.features import Bumps, Profiles, Quadratic
from motorium.imitation.ridge import Term
from motorium.learn.basis import Basis

_FAMILIES: dict[str, Any] = {family.__name__: family for family in (Quadratic, Profiles, Bumps)}
_ENDLESS = 1e30  # a width along which nothing changes


@dataclass(frozen=True)
class Fit:
    """A potential as a sum of terms.

    Attributes:
        terms: a quadratic, perhaps followed by profiles and bumps.
        roots: for each, a root (size, any) of its weights' posterior covariance.
        errors: (n_demos,) each demonstration's squared error while it was held out.
        sizes: (n_demos,) what those are a share of.
    """

    terms: tuple[Term, ...]
    roots: tuple[Array, ...]
    errors: Array
    sizes: Array

    @property
    def error(self) -> float:
        """The share of the demonstrations that the fits which left them out did not explain."""
        return float(self.errors.sum() / self.sizes.sum())

    def basis(self, columns: Sequence[int] | None = None, n_inputs: int = 0) -> Basis:
        """Return the function that was fitted to all the demonstrations.

        With `columns`, its joints are those among `n_inputs`, and it is flat along the others.
        """
        arguments: dict[str, Any] = {}
        for term in self.terms:
            arguments |= term.features.terms(term.weights[-1])
        return Basis(**arguments if columns is None else _placed(arguments, columns, n_inputs))

    def gradient_covariance(self, q: Array) -> Array:
        """Return the covariance (n_rows, n, n) of the gradient.

        The posterior knows what the data could not show, but takes errors to be independent. The
        jackknife over whole demonstrations does the opposite, so the two are added.
        """
        n_rows, n = q.shape
        at, along = np.repeat(q, n, axis=0), np.tile(np.eye(n), (n_rows, 1))
        slopes = [term.features.slopes(at, along) for term in self.terms]
        fits = np.sum([x @ t.weights.T for x, t in zip(slopes, self.terms, strict=True)], axis=0)
        n_folds = fits.shape[1] - 1
        jackknife = (fits[:, :-1] - fits[:, -1:]) * np.sqrt((n_folds - 1) / n_folds)
        posterior = [x @ root for x, root in zip(slopes, self.roots, strict=True)]
        root = np.hstack([jackknife, *posterior]).reshape(n_rows, n, -1)
        return root @ root.transpose(0, 2, 1)

    def state(self) -> State:
        """Return what `from_state` needs."""
        terms = [
            vars(term) | {"family": type(term.features).__name__, "features": vars(term.features)}
            for term in self.terms
        ]
        return vars(self) | {"terms": terms}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Return the fit that `state` describes. Its `basis` checks the rest."""
        terms, roots, n_fits = [], [], len(state["terms"][0]["weights"])
        for term, root in zip(state["terms"], state["roots"], strict=True):
            features = _FAMILIES[term["family"]](**term["features"])
            weights = as_finite("weights", term["weights"], (n_fits, features.size))
            terms.append(Term(features, weights, term["losses"]))
            roots.append(as_finite("root", root, (features.size, None)))
        return cls(tuple(terms), tuple(roots), state["errors"], state["sizes"])


def _placed(arguments: dict[str, Any], columns: Sequence[int], n_inputs: int) -> dict[str, Any]:
    """Return the arguments of a `Basis` with its inputs moved to some columns of more."""

    def place(values: Array, others: float = 0.0) -> Array:
        placed = np.full((n_inputs, *values.shape[1:]), others)
        placed[list(columns)] = values
        return placed

    moved = {name: place(arguments[name]) for name in ("origin", "linear")}
    moved["quadratic"] = place(place(arguments["quadratic"]).T)
    if "centres" in arguments:
        moved["centres"] = place(arguments["centres"].T).T
        moved["width"] = place(arguments["width"], _ENDLESS)
    if "profiles" not in arguments:
        return arguments | moved
    centres, weights, width = arguments["profiles"]
    return arguments | moved | {"profiles": (place(centres), place(weights), place(width, 1.0))}
