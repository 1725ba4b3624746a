"""Distances between postures, and postures that are spread far apart."""

import numpy as np

from motorium.core.arrays import Array, Indices


def squared_distances(a: Array, b: Array) -> Array:
    """Return the squared distance (len(a), len(b)) between all rows, which should be near zero."""
    squares = a @ (-2 * b.T)
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.maximum(squares, 0.0, out=squares)


def farthest_points(q: Array, most: int) -> tuple[Indices, Array]:
    """Return rows that each lie farthest from those before, and the gap that is left after each."""
    columns = np.ascontiguousarray((q - q.mean(axis=0)).T)
    lengths = np.einsum("ij,ij->j", columns, columns)
    rows, gaps, nearest = [int(lengths.argmin())], [], np.full(len(q), np.inf)
    while True:
        last = rows[-1]
        np.minimum(nearest, lengths - 2 * columns[:, last] @ columns + lengths[last], out=nearest)
        gaps.append(max(nearest.max(), 0.0))
        if len(rows) == most or gaps[-1] <= 1e-12 * lengths.max():
            return np.array(rows), np.sqrt(gaps)
        rows.append(int(nearest.argmax()))
