"""The families of functions that a potential is a sum of. Each is linear in its weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from motorium.core.arrays import Array, Indices
from motorium.imitation.distances import squared_distances

_RANK = 1e-14  # of the kernel matrix's largest eigenvalue; below it, weights would be rounding


@dataclass(frozen=True)
class Quadratic:
    """Linear and quadratic terms in (q - origin) / radius, whose weights are all slopes."""

    origin: Array
    radius: float

    @classmethod
    def around(cls, q: Array) -> Self:
        """Return the terms that are centred on postures and scaled to their RMS spread."""
        return cls(q.mean(axis=0), float(np.sqrt(q.var(axis=0).sum())) or 1.0)

    @property
    def size(self) -> int:
        """The number of weights: n linear ones, then the upper triangle of a matrix."""
        return len(self.origin) * (len(self.origin) + 3) // 2

    def slopes(self, q: Array, heading: Array) -> Array:
        """Return each term's slope (n_rows, size) along the heading."""
        z, (i, j, scale) = (q - self.origin) / self.radius, _pairs(len(self.origin))
        return np.hstack([heading, (z[:, i] * heading[:, j] + z[:, j] * heading[:, i]) * scale / 2])

    def prior_root(self, coupled: bool = True) -> Array:
        """Return the map from standard normal values to weights, with or without cross terms."""
        i, j, _ = _pairs(len(self.origin))
        return np.eye(self.size)[:, np.r_[np.ones(len(self.origin), bool), coupled | (i == j)]]

    def convex(self, weights: Array) -> Array:
        """Return the nearest weights that push the robot outwards in no direction."""
        values, vectors = np.linalg.eigh(self._hessian(weights))
        if values[0] >= 0:
            return weights
        hessian = (vectors * np.maximum(values, 0.0)) @ vectors.T
        return self.weights_of(weights[: len(self.origin)], hessian)

    def weights_of(self, linear: Array, hessian: Array) -> Array:
        """Return the weights for a gradient at the origin and a Hessian."""
        i, j, scale = _pairs(len(self.origin))
        return np.r_[linear, hessian[i, j] * scale * self.radius]

    def terms(self, weights: Array) -> dict[str, Any]:
        """Return the arguments of `Basis` for these weights."""
        linear = weights[: len(self.origin)]
        return {"origin": self.origin, "linear": linear, "quadratic": self._hessian(weights)}

    def _hessian(self, weights: Array) -> Array:
        n, (i, j, scale) = len(self.origin), _pairs(len(self.origin))
        hessian = np.empty((n, n))
        hessian[i, j] = hessian[j, i] = weights[n:] / (scale * self.radius)
        return hessian


@dataclass(frozen=True)
class Bumps:
    """Gaussians at `centres` (size, n), with one `width` per joint.

    Each is narrower than that by the root of its `sharpness` (size,), which must not fall.
    """

    centres: Array
    width: Array
    sharpness: Array

    @property
    def size(self) -> int:
        """The number of weights."""
        return len(self.centres)

    def slopes(self, q: Array, heading: Array) -> Array:
        """Return each bump's slope (n_rows, size) along the heading."""
        z, centres, along = self._scaled(q), self._scaled(self.centres), heading / self.width
        slopes = along @ centres.T
        slopes -= np.einsum("ij,ij->i", along, z)[:, None]
        slopes *= _heights(z, centres, self.sharpness)
        slopes *= self.sharpness
        return slopes

    def gradient_at(self, q: Array) -> Callable[[Array], Array]:
        """Return the function from weights to the gradient (n_rows, n) of their sum."""
        z, centres = self._scaled(q), self._scaled(self.centres)
        terms = _heights(z, centres, self.sharpness) * self.sharpness
        return lambda w: (terms @ (centres * w[:, None]) - z * (terms @ w)[:, None]) / self.width

    def prior_root(self) -> Array:
        """Return the map from standard normal values to a Gaussian process with unit slopes."""
        centres, levels = self._scaled(self.centres), np.unique(self.sharpness)
        roots = [_whitener(centres[self.sharpness == x] * np.sqrt(x)) / x for x in levels]
        return block_diag(*roots) * self.width.min()

    def terms(self, weights: Array) -> dict[str, Any]:
        """Return the arguments of `Basis` for these weights."""
        return {"weights": weights, **vars(self)}

    def _scaled(self, q: Array) -> Array:
        return (q - self.centres[0]) / self.width


@dataclass(frozen=True)
class Profiles:
    """A function of each joint alone, as Gaussians at its row of `centres` (n, k).

    They span the wells that bumps would need too many centres for. `width` (n,) must be in
    proportion to each joint's spacing.
    """

    centres: Array
    width: Array

    @property
    def size(self) -> int:
        """The number of weights, joint after joint."""
        return self.centres.size

    def slopes(self, q: Array, heading: Array) -> Array:
        """Return each Gaussian's slope (n_rows, size) along the heading."""
        return (self._derivatives(q) * heading[:, :, None]).reshape(len(q), -1)

    def gradient_at(self, q: Array) -> Callable[[Array], Array]:
        """Return the function from weights to the gradient (n_rows, n) of their sum."""
        derivatives = self._derivatives(q)
        return lambda w: np.einsum("ijk,jk->ij", derivatives, w.reshape(self.centres.shape))

    def prior_root(self) -> Array:
        """Return the map from standard normal values to Gaussian processes with unit slopes."""
        spaced = (self.centres[0] - self.centres[0, 0]) / self.width[0]
        return np.kron(np.diag(self.width), _whitener(spaced[:, None]))

    def terms(self, weights: Array) -> dict[str, Any]:
        """Return the arguments of `Basis` for these weights."""
        return {"profiles": (self.centres, weights.reshape(self.centres.shape), self.width)}

    def _derivatives(self, q: Array) -> Array:
        offsets = (self.centres - q[:, :, None]) / self.width[:, None]
        return offsets * np.exp(-0.5 * offsets**2) / self.width[:, None]


Features = Quadratic | Profiles | Bumps


@cache
def _pairs(n: int) -> tuple[Indices, Indices, Array]:
    """Return the joints of each product, and a scale with which no direction is favoured."""
    i, j = np.nonzero(np.tri(n).T)
    return i, j, np.where(i == j, 1.0, np.sqrt(2))


def _heights(z: Array, centres: Array, sharpness: Array | float = 1.0) -> Array:
    squares = squared_distances(z, centres)
    squares *= -0.5 * sharpness
    return np.exp(squares, out=squares)


def _whitener(centres: Array) -> Array:
    """Return a root of the inverse kernel matrix, for centres in widths."""
    values, vectors = np.linalg.eigh(_heights(centres, centres))
    kept = values > _RANK * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])
