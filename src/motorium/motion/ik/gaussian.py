"""A Gaussian over a step, conditioned on one task row at a time.

Its precision is kept as U' D U, with U unit lower triangular. Rotating rows into that factor, as
in a QR decomposition, stays accurate however far apart the tolerances are; forming J' J would not.
Working from the last joint to the first keeps separate limbs separate, so most entries are zero.
"""

from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array
from motorium.core.jit import inlined, kernel


class Belief(NamedTuple):
    """Two Gaussians with one precision. The mean x of each solves U x = aim."""

    factor: Array  # (n, n) U, below the diagonal
    pivots: Array  # (n,) D
    aims: Array  # (2, n)
    line: Array  # (n,) scratch


def new_belief(n: int) -> Belief:
    """Return room for a belief over `n` numbers."""
    return Belief(np.zeros((n, n)), np.ones(n), np.zeros((2, n)), np.zeros(n))


@inlined
def begin(b: Belief) -> None:
    """Factor in place the precision in `factor`, with precision times mean in `aims`."""
    for k in range(len(b.pivots) - 1, -1, -1):
        row = b.factor[k]
        b.pivots[k], inverse, coupled = row[k], 1 / row[k], False
        for j in range(k):
            coupled |= row[j] != 0.0
        for j in range(k - 1 if coupled else -1, -1, -1):
            share, above = row[j] * inverse, b.factor[j]
            for i in range(j + 1):
                above[i] -= share * row[i]
            b.aims[0, j] -= share * b.aims[0, k]
            b.aims[1, j] -= share * b.aims[1, k]
            row[j] = share
        b.aims[0, k] *= inverse
        b.aims[1, k] *= inverse


@inlined
def condition(
    b: Belief, normal: Array, stop: int, weight: float, first: float, second: float
) -> None:
    """Observe with precision `weight` that `normal[:stop]` . x is `first`, or is `second`."""
    line = b.line
    for j in range(stop):
        line[j] = normal[j]
    for k in range(stop - 1, -1, -1):
        entry = line[k]
        if entry == 0.0:
            continue
        pivot = b.pivots[k] + weight * entry * entry
        inverse = 1 / pivot
        keep, take = b.pivots[k] * inverse, weight * entry * inverse
        b.pivots[k], weight, row = pivot, weight * keep, b.factor[k]
        for j in range(k):
            old, new = row[j], line[j]
            line[j], row[j] = new - entry * old, keep * old + take * new
        one, two = b.aims[0, k], b.aims[1, k]
        b.aims[0, k], b.aims[1, k] = keep * one + take * first, keep * two + take * second
        first, second = first - entry * one, second - entry * two


@kernel
def solve_factor(factor: Array, x: Array) -> None:
    """Replace the first n entries of `x` by U^-1 times them."""
    for k in range(1, len(factor)):
        x[k] -= dot(factor[k], x, k)


@inlined
def solve_transpose(factor: Array, x: Array) -> None:
    """Replace the first n entries of `x` by U'^-1 times them."""
    for k in range(len(factor) - 1, 0, -1):
        entry, row = x[k], factor[k]
        if entry != 0.0:
            for j in range(k):
                x[j] -= entry * row[j]


@inlined
def dot(a: Array, b: Array, n: int) -> float:
    """Return the inner product of the first `n` entries."""
    total = 0.0
    for j in range(n):
        total += a[j] * b[j]
    return total
