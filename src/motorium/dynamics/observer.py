"""The residual of a model on a running robot, from only what the robot reports.

The equation is evaluated on barely smoothed signals, and its error then passes through one causal
low-pass. So friction's sharp turns stay aligned with the torque that they cause.

From a kernel, call `take` with each reading. When it returns True, about every `causal.PERIOD`,
set `Terms.payload` if there is one and call `predict` and `subtract`. Further columns, such as a
payload's regressor at `sample`, stay aligned with the residual if they pass through `follow`.
"""

import math
from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array
from motorium.core.jit import inlined, kernel
from motorium.dynamics import drives, noise
from motorium.dynamics.equation import (
    Equation,
    Terms,
    advance,
    correct,
    evaluate,
    fill_row,
)
from motorium.learn.linear import dot, spread
from motorium.logs import causal
from motorium.logs.causal import DDQ, DQ, TAU, Differentiator, Q

ABSENT = np.zeros(0)
"""Stands in a kernel's arguments for a signal that the robot does not report."""


class Track(NamedTuple):
    """The motion so far, which any number of models of one robot can share."""

    signals: Differentiator  # `signals.sample` holds the aligned q, dq, ddq and tau
    memory: Array  # (n, MEMORY_SIZE) of friction


class Residual(NamedTuple):
    """How one model differs from the robot. Of a (2, n) low-pass state, row 1 is the output."""

    raw: Array  # (n,) measured less predicted torque at the latest sample
    error: Array  # (2, n) the same, low-passed
    variance: Array  # (2, n) that the model expects of it, low-passed
    doubt: Array  # (n,) the variance that the weights leave; the joints are refreshed in turn


def new_track(n: int, dt: float) -> Track:
    """Return the track of `n` joints that are read every `dt` seconds."""
    return Track(causal.new_differentiator(n, dt), np.zeros((n, drives.MEMORY_SIZE)))


def new_residual(n: int) -> Residual:
    """Return a zeroed residual of `n` joints."""
    return Residual(np.zeros(n), np.zeros((2, n)), np.zeros((2, n)), np.zeros(n))


@inlined
def take(track: Track, to_motors: Array, q: Array, dq: Array, tau: Array) -> bool:
    """Take one reading, whose `dq` may be `ABSENT`. Return whether there is a new sample."""
    d = track.signals
    if not causal.differentiate(d, q, dq, tau):
        return False
    elapsed = d.dt * d.stride if causal.n_samples(d) > 1 else math.inf
    advance(to_motors, track.memory, d.sample[DQ], elapsed, track.memory)
    return True


@inlined
def predict(e: Equation, t: Terms, track: Track) -> None:
    """After `take` has given a new sample, evaluate the model there."""
    sample = track.signals.sample
    evaluate(e, t, sample[Q], sample[DQ], sample[DDQ], track.memory)
    correct(e, t)


@kernel
def subtract(e: Equation, t: Terms, track: Track, r: Residual) -> None:
    """After `predict`, update the residual."""
    sample, count = track.signals.sample, causal.n_samples(track.signals)
    for joint in range(len(r.raw)):
        if count == 1 or count % len(r.raw) == joint:
            fill_row(e, t, joint)
            r.doubt[joint] = spread(e.belief.covariance, t.row, e.spans[joint])
        t.causes[joint, noise.PARAMETERS] = r.doubt[joint]
        t.variance[joint] = dot(e.noise[noise.LASTING, joint], t.causes[joint])
        r.raw[joint] = sample[TAU, joint] - t.torque[joint]
    follow(track, r.raw, r.error)
    follow(track, t.variance, r.variance)


@inlined
def follow(track: Track, values: Array, state: Array) -> None:
    """Low-pass the new sample's `values` (k,) as the residual is; see `causal.smooth`."""
    causal.smooth(causal.smoothing_gain(track.signals), values, state)
