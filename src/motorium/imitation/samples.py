"""From demonstrations to samples of the potential's slope.

Whatever the constraints were, the demonstrator's velocity u is minus the gradient projected on
what they leave free. So u . grad H = -|u|^2 at every sample. Rows are not scaled by their speed,
so that pauses weigh nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Self

import numpy as np

from motorium.core.arrays import Array, Indices, Mask
from motorium.core.errors import MotoriumError
from motorium.logs.grid import stretches
from motorium.logs.log import Log
from motorium.logs.smoothing import derivatives

N_FOLDS = 5
_WINDOW = 0.02  # s: faster logs are averaged over this, for nobody demonstrates finer detail...
_FEWEST_WINDOWS = 100  # ...unless that would leave a demonstration fewer samples than this
_ROUGH = 0.05  # of the typical speed: more noise than this would bias the fit
_CONTRADICTS = 0.5  # of the steps: a velocity that differs more has another sign or unit
_UNSEEN = 0.02  # of the RMS speed along the most travelled direction


@dataclass(frozen=True)
class Samples:
    """Postures with the motion seen there, each demonstration in its order.

    Attributes:
        q: (n_rows, n) postures.
        velocity: (n_rows, n).
        duration: (n_rows,) the time that each row stands for [s].
        demo: (n_rows,) which demonstration, from 0.
    """

    q: Array
    velocity: Array
    duration: Array
    demo: Indices

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, rows: slice | Indices | Mask) -> Self:
        return type(self)(*(getattr(self, part.name)[rows] for part in fields(self)))

    @property
    def n_demos(self) -> int:
        """The number of demonstrations."""
        return int(self.demo.max()) + 1

    @property
    def n_folds(self) -> int:
        """The number of groups of whole demonstrations that are held out in turn."""
        return min(self.n_demos, N_FOLDS)

    @property
    def fold(self) -> Indices:
        """(n_rows,) the group of each row."""
        return self.demo % N_FOLDS

    @property
    def slope(self) -> Array:
        """(n_rows,) velocity . grad H, as demonstrated."""
        return -np.einsum("ij,ij->i", self.velocity, self.velocity)

    @property
    def speed(self) -> Array:
        """(n_rows,) the length of the velocity."""
        return np.linalg.norm(self.velocity, axis=1)

    @property
    def typical_speed(self) -> float:
        """The RMS speed over the distance travelled, which pauses do not lower."""
        speed = self.speed
        return float(np.sqrt(np.sum(speed**3) / max(speed.sum(), np.finfo(float).tiny)))

    def totals(self, values: Array) -> Array:
        """Return the sum (n_demos,) of each demonstration's values (n_rows,)."""
        return np.bincount(self.demo, values).astype(float)

    def by_demo(self) -> list[Self]:
        """Return each demonstration's samples."""
        bounds = np.searchsorted(self.demo, np.arange(self.n_demos + 1))
        return [self[start:stop] for start, stop in pairwise(bounds)]

    def thinned(self, most: int) -> Self:
        """Return about `most` rows, mostly spread by distance, with every demonstration's first."""
        if len(self) <= most:
            return self
        weight = self.speed + 0.1 * self.speed.mean() + np.finfo(float).tiny
        marks = np.floor(np.cumsum(weight) * (most / weight.sum()))
        return self[(np.diff(marks, prepend=-1) > 0) | (np.diff(self.demo, prepend=-1) > 0)]

    def unseen_directions(self) -> Array:
        """Return orthonormal rows (k, n) along which no demonstration moved."""
        energy, directions = np.linalg.eigh(self.velocity.T @ self.velocity)
        return directions.T[energy <= _UNSEEN**2 * energy[-1]].copy()


def samples_of(logs: Sequence[Log]) -> Samples:
    """Return the samples of logs with the same joints.

    Velocity is the logged one, unless the steps between positions are much less noisy or contradict
    it. A step is taken to start at its sample, as in a controller. Rough steps are smoothed.
    """
    steps, logged = _joined(logs)
    smooth = _noise(steps) <= _ROUGH * steps.typical_speed
    if all(log.dq is not None for log in logs):
        gap = np.linalg.norm(logged.velocity - steps.velocity) / (np.linalg.norm(steps.speed) or 1)
        if _noise(logged) <= 2 * _noise(steps) and not (smooth and gap > _CONTRADICTS):
            return logged
    if smooth:
        return steps
    return _joined([replace(log, dq=derivatives(replace(log, dq=None))[0]) for log in logs])[1]


def postures_of(logs: Sequence[Log]) -> Samples:
    """Return the samples of logs of static postures, which have no time."""
    q = np.concatenate([log.q for log in logs])
    demo = np.repeat(np.arange(len(logs)), [len(log) for log in logs])
    return Samples(q, np.zeros_like(q), np.ones(len(q)), demo)


def _joined(logs: Sequence[Log]) -> tuple[Samples, Samples]:
    """Return the samples with velocity from steps, and then with the logged one where it exists."""
    parts = []
    for index, log in enumerate(logs):
        if log.time is None:
            raise MotoriumError(f"{log.name} has no time; give its stamps or its rate")
        bounds = [(a, b) for a, b in pairwise(stretches(log)) if log.time[b - 1] > log.time[a]]
        if not bounds:
            raise MotoriumError(f"no two rows of {log.name} follow one another; it shows no motion")
        parts += [_windows(log, start, stop, index) for start, stop in bounds]
    q, steps, logged, duration, demo = map(np.concatenate, zip(*parts, strict=True))
    return Samples(q, steps, duration, demo), Samples(q, logged, duration, demo)


def _windows(log: Log, start: int, stop: int, index: int) -> tuple[Array, ...]:
    """Return one unbroken stretch's postures, both velocities, durations and index."""
    assert log.time is not None
    step = (log.time[stop - 1] - log.time[start]) / (stop - 1 - start)
    length = max(min(round(_WINDOW / step), (stop - start) // _FEWEST_WINDOWS), 1)
    edges = np.arange(start, stop, length)

    def mean(signal: Array) -> Array:
        return signal[start : edges[-1]].reshape(len(edges) - 1, length, -1).mean(axis=1)

    # Stamps that repeat or come in bursts say nothing of the time between their rows.
    duration = np.diff(log.time[edges])
    if duration.min() < 0.1 * length * step:
        duration = np.full(len(duration), length * step)
    steps = np.diff(log.q[edges], axis=0) / duration[:, None]
    logged = steps if log.dq is None else mean(log.dq)
    return mean(log.q), steps, logged, duration, np.full(len(duration), index)


def _noise(samples: Samples) -> float:
    """Return the usual length of the noise in velocity, which a few sharp turns do not raise."""
    third = np.diff(samples.velocity, 3, axis=0)[samples.demo[3:] == samples.demo[:-3]]
    return float(np.median(np.linalg.norm(third, axis=1)) / np.sqrt(20)) if len(third) else 0.0
