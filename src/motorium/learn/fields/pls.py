"""The classic local model: incremental partial least squares, one set of projections per output.

It follows Vijayakumar, D'Souza and Schaal, "Incremental Online Learning in High Dimensions", on
inputs scaled to the field and on what the field's first guess leaves unexplained. After each
sample the projections are collapsed into the field's slopes, so prediction is as for ridge.

A field's statistics are rows of d + 2 numbers, a vector and up to two scalars:

    once                (mean offset, weight), (1 / input scale)
    for each output     (first guess of the slopes, of the value, mean residual)
      each projection   (direction u, sum of s s, sum of s e), (sum of s x, sum of squared errors)

where x and e are what earlier projections leave of input and residual, and s = x u / |u|.
"""

import math

from motorium.core.arrays import Array
from motorium.core.jit import inlined
from motorium.learn.fields.lanes import clear
from motorium.learn.fields.layout import Column, Fields, Head

MOST_PROJECTIONS = 8

DAMPING = 3.0
"""Added to each sum of s s, so that a projection with few samples stays quiet."""


@inlined
def _dot(a: Array, b: Array, d: int) -> float:
    total = 0.0
    for j in range(d):
        total += a[j] * b[j]
    return total


@inlined
def _length(direction: Array, d: int) -> float:
    return math.sqrt(_dot(direction, direction, d)) or 1.0


@inlined
def _train(rows: Array, x: Array, error: float, w: float) -> None:
    """Pass a centred sample down the projections in `rows`, using up `x`."""
    d = rows.shape[1] - 2
    for r in range(0, len(rows), 2):
        direction, loading = rows[r], rows[r + 1]
        score, spread = _dot(x, direction, d) / _length(direction, d), direction[d] + DAMPING
        for j in range(d):
            explained = score * loading[j] / spread
            direction[j] += w * error * x[j]
            loading[j] += w * score * x[j]
            x[j] -= explained
        left = error - score * direction[d + 1] / spread
        direction[d] += w * score**2
        direction[d + 1] += w * score * error
        loading[d] += w * left**2
        error = left


@inlined
def _collapse(rows: Array, slopes: Array) -> None:
    """Fill `slopes` with the linear map of the projections in `rows`, as far as they help.

    Their errors were measured before learning, so they stand in for cross-validation.
    """
    d, last = rows.shape[1] - 2, 0
    for r in range(2, len(rows), 2):
        if rows[r + 1, d] < rows[last + 1, d]:
            last = r
    clear(slopes)
    for r in range(last, -1, -2):
        direction = rows[r]
        amount = (direction[d + 1] - _dot(rows[r + 1], slopes, d)) / (direction[d] + DAMPING)
        amount /= _length(direction, d)
        for j in range(d):
            slopes[j] += amount * direction[j]


@inlined
def project(f: Fields, k: int, o: int, z: Array, target: float, w: float) -> None:
    """Train output `o` of field `k` on `target` at the offset `z`. Output 0 must come first."""
    d, height = len(z) - 1, 1 + 2 * int(f.head[Head.N_PROJECTIONS])
    table = f.projections[k]
    mean, scale, guess = table[0], table[1], table[2 + o * height]
    model, first = f.models[k, :, d + 1 + o], 3 + o * height
    if o == 0:
        mean[d] += w
        for j in range(d):
            mean[j] += (z[j] - mean[j]) * w / mean[d]
            scale[j] = scale[j] or math.sqrt(f.anchors[k, j] + f.inputs[Column.INVERSE_VARIANCE, j])
    if mean[d] == w:
        for j in range(d + 1):
            guess[j] = model[j]

    residual = target - _dot(guess, z, d + 1)
    guess[d + 1] += (residual - guess[d + 1]) * w / mean[d]
    work, n_varying = f.spare[1], 0
    for j in range(d):
        work[j] = (z[j] - mean[j]) * scale[j]
        n_varying += scale[j] > 0.0
    rows = table[first : first + min(height - 1, 2 * max(n_varying, 1))]
    _train(rows, work, residual - guess[d + 1], w)

    _collapse(rows, work)
    model[d] = guess[d] + guess[d + 1]
    for j in range(d):
        model[j] = guess[j] + work[j] * scale[j]
        model[d] -= work[j] * scale[j] * mean[j]
