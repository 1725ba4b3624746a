"""Short, evenly sampled pieces of a log, so that a check costs the same whatever its length."""

from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array, Indices
from motorium.logs.grid import stretches, usual_step
from motorium.logs.log import Log

_SECONDS = 2.0  # of each piece
_MOST_PIECES = 24
_FINEST_STEP = 0.005  # s
_FEWEST_SAMPLES = 24
_PROBES = 8  # rows per piece that tell how much it moves


class Excerpt(NamedTuple):
    """Pieces of one length, none of which spans a gap. Signals are (n_pieces, length, n_joints)."""

    step: float
    q: Array
    dq: Array | None
    tau: Array | None


def excerpt(log: Log) -> Excerpt | None:
    """Return pieces from all over the log, those that move first; None if it has no long stretch."""
    if log.time is None or not np.ptp(log.time):
        return None
    bounds, raw_step = stretches(log), usual_step(log)
    stride = max(round(_FINEST_STEP / raw_step), 1)
    longest = int(np.diff(bounds).max()) // stride
    length = min(max(round(_SECONDS / (raw_step * stride)), 2 * _FEWEST_SAMPLES), longest)
    if length < _FEWEST_SAMPLES:
        return None
    span = length * stride
    pieces = []
    for start in _liveliest(log.q, _starts(bounds, span), span):
        rows = start + np.argsort(log.time[start : start + span], kind="stable")
        time = log.time[rows] - log.time[rows[0]]
        signals = np.hstack([x[rows] for x in (log.q, log.dq, log.tau) if x is not None])
        even = np.array([np.interp(raw_step * np.arange(span), time, x) for x in signals.T])
        # Uneven stamps can end a piece early, and its tail would then only repeat the last row.
        pieces.append(
            (even.T.reshape(length, stride, -1).mean(axis=1), time[-1] / raw_step / stride)
        )
    length = min(length, max(int(np.quantile([end for _, end in pieces], 0.25)), _FEWEST_SAMPLES))
    whole = [piece[:length] for piece, end in pieces if end >= length - 1]
    if not whole:
        return None
    parts = iter(np.split(np.array(whole), signals.shape[1] // log.n_joints, axis=2))
    q, dq, tau = (None if x is None else next(parts) for x in (log.q, log.dq, log.tau))
    assert q is not None
    return Excerpt(raw_step * stride, q, dq, tau)


def _starts(bounds: Indices, span: int) -> Indices:
    long_enough = np.flatnonzero(np.diff(bounds) >= span)
    return np.concatenate(
        [
            np.linspace(begin, end - span, -(-(end - begin) // span), dtype=np.int64)
            for begin, end in zip(bounds[long_enough], bounds[long_enough + 1], strict=True)
        ]
    )


def _liveliest(q: Array, starts: Indices, span: int) -> Indices:
    """Return the piece that moves most in each of `_MOST_PIECES` parts of the log."""
    probes = q[starts[:, None] + np.linspace(0, span - 1, _PROBES, dtype=np.int64)]
    travel = np.sqrt(np.ptp(probes, axis=1)).sum(axis=1)
    parts = np.array_split(np.arange(len(starts)), min(len(starts), _MOST_PIECES))
    return starts[[part[travel[part].argmax()] for part in parts]]
