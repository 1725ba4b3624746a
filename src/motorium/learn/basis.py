"""A scalar function as a quadratic plus Gaussian bases, packed in one array for kernels.

With d = x - origin,

    H(x) = constant + linear . d + d' quadratic d / 2
           + sum over k of weights[k] exp(-|(x - centres[k]) / width|^2 / 2).

The array holds the numbers of inputs and of bases, the constant, and then origin, linear,
1 / width, quadratic, the curvature bound, weights, and the centres by input, in widths.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motorium.core.arrays import Array, as_each, as_finite, as_rows
from motorium.core.errors import MotoriumError
from motorium.core.jit import inlined, kernel

_HEADER = 3

# exp(-x) is a Taylor series in x / 2^6, squared six times; past _FAR it is zero to rounding.
_HALVINGS, _FAR = 6, 48.0
_SERIES = tuple((-(0.5**_HALVINGS)) ** k / math.factorial(k) for k in reversed(range(13)))


class Basis:
    """The function above, of `len(origin)` inputs. Parts that are left out are zero.

    Args:
        origin, linear: (n,).
        quadratic: (n, n); its symmetric part is used.
        centres: (n_bases, n), with `weights` (n_bases,) and a `width`, one or (n,).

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
    ) -> None:
        origin = as_finite("origin", origin, (None,))
        n = len(origin)
        square = as_finite(
            "quadratic", np.zeros((n, n)) if quadratic is None else quadratic, (n, n)
        )
        square = (square + square.T) / 2
        centres = as_finite("centres", np.empty((0, n)) if centres is None else centres, (None, n))
        weights, width = as_finite("weights", weights, (len(centres),)), as_each("width", width, n)
        if width.min() <= 0:
            raise MotoriumError(f"width is {width.min():g}; it must be above zero")
        scaled = (centres - origin) / width
        parts: tuple[Any, ...] = (
            (n, len(centres), as_finite("constant", constant, ())),
            *(origin, as_each("linear", linear, n), 1 / width),
            *(square, _curvature_bound(square, scaled, weights, width), weights, scaled.T),
        )
        self.packed = np.concatenate([np.ravel(part) for part in parts])

    def evaluate(self, x: ArrayLike) -> tuple[Array, Array]:
        """Return the value (...,) and the gradient (..., n) at one row (n,) or many."""
        x = as_rows("x", x, int(self.packed[0]))
        rows = np.atleast_2d(x)
        values, gradients = np.empty(len(rows)), np.zeros(rows.shape)
        unused = np.zeros((rows.shape[1], rows.shape[1]))
        _evaluate_rows(self.packed, rows, scratch_for(self.packed), values, gradients, unused)
        return values.reshape(x.shape[:-1])[()], gradients.reshape(x.shape)


def checked(name: str, packed: ArrayLike, n_inputs: int) -> Array:
    """Return a copy of a packed array that `accumulate` can trust, with that many inputs."""
    array = as_finite(name, packed, (None,)).copy()
    n, m = map(int, array[:2]) if len(array) >= _HEADER else (0, -1)
    if min(n, m) < 0 or len(array) != _HEADER + 3 * n + 2 * n * n + m + n * m:
        raise MotoriumError(f"{name} is damaged: its length does not match its header")
    if n != n_inputs:
        raise MotoriumError(f"{name} is a function of {n} values, expected {n_inputs}")
    return array


def scratch_for(packed: Array) -> Array:
    """Return the scratch that `accumulate` needs."""
    return np.empty(int(packed[1]))


@kernel
def accumulate(
    packed: Array, x: Array, factor: float, scratch: Array, gradient: Array, curvature: Array
) -> float:
    """Return `factor` H(x), and add as much of its gradient and curvature bound to the outputs.

    The bound is positive semidefinite, and no less than the Hessian at any centre. The inputs
    are the last n entries of `x`, `gradient` and `curvature`, which may be longer.
    """
    n, m = int(packed[0]), int(packed[1])
    x, skip = x[len(x) - n :], len(gradient) - n
    origin, linear, per_width = packed[_HEADER:], packed[_HEADER + n :], packed[_HEADER + 2 * n :]
    matrices, weights = packed[_HEADER + 3 * n :], packed[_HEADER + 3 * n + 2 * n * n :]
    for k in range(m):
        scratch[k] = 0.0
    for i in range(n):
        centres, at = weights[m * (i + 1) :], (x[i] - origin[i]) * per_width[i]
        for k in range(m):
            scratch[k] += (centres[k] - at) * (centres[k] - at)
    value = packed[2]
    for k in range(m):
        scratch[k] = weights[k] * _decay(0.5 * scratch[k])
        value += scratch[k]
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
        gradient[skip + i] += factor * (linear[i] + slope + pull * per_width[i])
    return factor * value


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


def _curvature_bound(quadratic: Array, centres: Array, weights: Array, width: Array) -> Array:
    """Return the mean Hessian over the centres (in widths), raised until it exceeds each of them.

    A bound from the sizes of the weights would be useless: fitted weights are large and cancel.
    """
    identity, hessians = np.eye(len(width)), []
    for centre in centres:
        offsets = centres - centre
        terms = weights * np.exp(-0.5 * np.sum(offsets**2, axis=1))
        hessians.append((offsets.T * terms) @ offsets - terms.sum() * identity)
    total = quadratic + np.array(hessians or [0 * identity]) / np.outer(width, width)
    values, vectors = np.linalg.eigh(total.mean(axis=0))
    typical = (vectors * np.maximum(values, 0.0)) @ vectors.T
    return typical + max(np.linalg.eigvalsh(total - typical).max(), 0.0) * identity
