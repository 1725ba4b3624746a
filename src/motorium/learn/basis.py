"""A scalar function as a quadratic plus Gaussian bases, packed in one array for kernels.

With d = x - origin,

    H(x) = constant + linear . d + d' quadratic d / 2
           + sum over k of weights[k] exp(-sharpness[k] |(x - centres[k]) / width|^2 / 2)
           + for each input, a profile: a sum of Gaussians in that input alone.

The array holds the numbers of inputs, of bases and of Gaussians per profile, the constant, and then
origin, linear, 1 / width, quadratic, the curvature bound, sharpness, weights, the centres by input
in widths, and each profile's 1 / width, centres in widths and weights.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from motorium.core.arrays import Array, as_each, as_finite
from motorium.core.errors import MotoriumError
from motorium.core.jit import inlined, kernel
from motorium.core.loops import long_loops

_HEADER = 4

# exp(-x) is a Taylor series in x / 2^6, squared six times; past _FAR it is zero to rounding.
_HALVINGS, _FAR = 6, 48.0
_SERIES = tuple((-(0.5**_HALVINGS)) ** k / math.factorial(k) for k in reversed(range(13)))


class Basis:
    """The function above, of `len(origin)` inputs. Parts that are left out are zero.

    Args:
        origin, linear: (n,).
        quadratic: (n, n); its symmetric part is used.
        centres: (n_bases, n), with `weights` (n_bases,) and a `width`, one or (n,).
        sharpness: one or (n_bases,).
        profiles: their centres (n, k), weights (n, k) and widths (n,).

    Attributes:
        packed: what `accumulate` reads.
    """

    def __init__(
        self,
        origin: ArrayLike,
        *,
        constant: float = 0.0,
        linear: ArrayLike = 0.0,
        quadratic: ArrayLike | None = None,
        centres: ArrayLike | None = None,
        weights: ArrayLike = (),
        width: ArrayLike = 1.0,
        sharpness: ArrayLike = 1.0,
        profiles: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
    ) -> None:
        origin = as_finite("origin", origin, (None,))
        n = len(origin)
        square = as_finite(
            "quadratic", np.zeros((n, n)) if quadratic is None else quadratic, (n, n)
        )
        square = (square + square.T) / 2
        centres = as_finite("centres", np.empty((0, n)) if centres is None else centres, (None, n))
        weights, width = as_finite("weights", weights, (len(centres),)), as_each("width", width, n)
        sharpness = as_each("sharpness", sharpness, len(centres))
        knots, heights, spread = profiles or (np.empty((n, 0)), np.empty((n, 0)), 1.0)
        knots = as_finite("profile centres", knots, (n, None)) - origin[:, None]
        heights = as_finite("profile weights", heights, knots.shape)
        spread = as_each("profile widths", spread, n)[:, None]
        if (least := min(width.min(), spread.min(), sharpness.min(initial=1.0))) <= 0:
            raise MotoriumError(f"a width is {least:g}; it must be above zero")
        scaled = (centres - origin) / width
        hessians = [
            square
            + _hessian(at / width - scaled, weights, sharpness) / np.outer(width, width)
            + np.diag(_bends(at[:, None] - knots, heights, spread))
            for at in (*(centres - origin), *knots.T)
        ]
        parts: tuple[ArrayLike, ...] = (
            (n, len(centres), knots.shape[1], float(as_finite("constant", constant, ()))),
            *(origin, as_each("linear", linear, n), 1 / width),
            *(square, _curvature_bound(np.array(hessians or [square]))),
            *(sharpness, weights, scaled.T, np.hstack([1 / spread, knots / spread, heights])),
        )
        self.packed = np.concatenate([np.ravel(part) for part in parts])

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """Return the value (...,) and the gradient (..., n) at `x`, as `as_rows` returns it."""
        rows = x.reshape(-1, int(self.packed[0]))
        values, gradients = np.empty(len(rows)), np.zeros(rows.shape)
        unused = np.zeros((rows.shape[1], rows.shape[1]))
        _evaluate_rows(self.packed, rows, scratch_for(self.packed), values, gradients, unused)
        return values.reshape(x.shape[:-1])[()], gradients.reshape(x.shape)


def checked(name: str, packed: ArrayLike, n_inputs: int) -> Array:
    """Return a copy of a packed array that `accumulate` can trust, with that many inputs."""
    array = as_finite(name, packed, (None,)).copy()
    n, m, k = map(int, array[:3]) if len(array) >= _HEADER else (0, -1, 0)
    if min(n, m, k) < 0 or len(array) != _HEADER + 2 * n * (n + 2 + k) + m * (n + 2):
        raise MotoriumError(f"{name} is damaged: its length does not match its header")
    if n != n_inputs:
        raise MotoriumError(f"{name} is a function of {n} values, expected {n_inputs}")
    return array


def scratch_for(packed: Array) -> Array:
    """Return the scratch that `accumulate` needs."""
    return np.empty(int(packed[1]))


@kernel
@long_loops
def accumulate(
    packed: Array, x: Array, factor: float, scratch: Array, gradient: Array, curvature: Array
) -> float:
    """Return `factor` H(x), and add as much of its gradient and curvature bound to the outputs.

    The bound is positive semidefinite, and no less than the Hessian at any centre. The inputs
    are the last n entries of `x`, `gradient` and `curvature`, which may be longer.
    """
    n, m, n_knots = int(packed[0]), int(packed[1]), int(packed[2])
    x, skip = x[len(x) - n :], len(gradient) - n
    origin, linear, per_width = packed[_HEADER:], packed[_HEADER + n :], packed[_HEADER + 2 * n :]
    matrices, sharpness = packed[_HEADER + 3 * n :], packed[_HEADER + 3 * n + 2 * n * n :]
    weights, profiles = sharpness[m:], sharpness[m * (n + 2) :]
    for k in range(m):
        scratch[k] = 0.0
    for i in range(n):
        centres, at = weights[m * (i + 1) :], (x[i] - origin[i]) * per_width[i]
        for k in range(m):
            scratch[k] += (centres[k] - at) * (centres[k] - at)
    value = packed[3]
    for k in range(m):
        scratch[k] = weights[k] * _decay(0.5 * sharpness[k] * scratch[k])
        value += scratch[k]
        scratch[k] *= sharpness[k]
    for i in range(n):
        centres, at = weights[m * (i + 1) :], (x[i] - origin[i]) * per_width[i]
        square, bound, line = matrices[n * i :], matrices[n * (n + i) :], curvature[skip + i, skip:]
        pull = slope = 0.0
        for k in range(m):
            pull += scratch[k] * (centres[k] - at)
        for j in range(n):
            slope += square[j] * (x[j] - origin[j])
            line[j] += factor * bound[j]
        value += (linear[i] + 0.5 * slope) * (x[i] - origin[i])
        height, rise = _profile(profiles[i * (2 * n_knots + 1) :], n_knots, x[i] - origin[i])
        value += height
        gradient[skip + i] += factor * (linear[i] + slope + pull * per_width[i] + rise)
    return factor * value


@inlined
@long_loops
def _profile(packed: Array, n_knots: int, offset: float) -> tuple[float, float]:
    """Return one input's profile and its derivative."""
    at, knots, weights = offset * packed[0], packed[1:], packed[1 + n_knots :]
    value = slope = 0.0
    for k in range(n_knots):
        term = weights[k] * _decay(0.5 * (knots[k] - at) * (knots[k] - at))
        value += term
        slope += term * (knots[k] - at)
    return value, slope * packed[0]


@inlined
def _decay(x: float) -> float:
    """Return exp(-x) for x >= 0 without the C library, so that a loop over it uses vectors."""
    x, result = min(x, _FAR), _SERIES[0]
    for k in range(1, len(_SERIES)):
        result = result * x + _SERIES[k]
    for _ in range(_HALVINGS):
        result *= result
    return result


@kernel
def _evaluate_rows(
    packed: Array, x: Array, scratch: Array, values: Array, gradients: Array, curvature: Array
) -> None:
    for i in range(len(x)):
        values[i] = accumulate(packed, x[i], 1.0, scratch, gradients[i], curvature)


def _hessian(offsets: Array, weights: Array, sharpness: Array) -> Array:
    """Return the bases' Hessian at a point with these offsets from their centres, all in widths."""
    terms = weights * sharpness * np.exp(-0.5 * sharpness * np.sum(offsets**2, axis=1))
    return (offsets.T * (terms * sharpness)) @ offsets - terms.sum() * np.eye(offsets.shape[1])


def _bends(offsets: Array, weights: Array, width: Array) -> Array:
    """Return each profile's second derivative at a point with these offsets from its centres."""
    squares = (offsets / width) ** 2
    return np.sum(weights * (squares - 1) * np.exp(-0.5 * squares) / width**2, axis=1)


def _curvature_bound(hessians: Array) -> Array:
    """Return the mean of the Hessians at the centres, raised until it exceeds each of them.

    A bound from the sizes of the weights would be useless: fitted weights are large and cancel.
    """
    values, vectors = np.linalg.eigh(hessians.mean(axis=0))
    typical = (vectors * np.maximum(values, 0.0)) @ vectors.T
    return typical + max(np.linalg.eigvalsh(hessians - typical).max(), 0.0) * np.eye(len(values))
