"""A bounded, smoothed sample of a log, on which its readings are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motorium.core import Array, Mask
from motorium.dynamics import friction_states, normalise_coupling
from motorium.logs import Log, excerpt
from motorium.robot import Robot

_ROWS = 200
_FEWEST_ROWS = 30
_SMOOTHING = 0.1  # s
_MARGIN = 0.1  # s at each end of a piece, which smoothing and a delay reach into
_MOVING = 0.02  # rad/s or m/s
_SHORTEST_MOTION = 1.0  # s
_SLIDING = 0.99  # of the smoothed direction of motion
_STUCK = 0.005  # rad/s or m/s
_ERROR_AT_REST = 10.0  # times the usual error, as a joint's friction can then be anything
_LEAST_SPREAD = 0.05  # rad or rad/s
_ALIKE = 0.4  # standard deviations of the motion, within which a model errs alike
_CORRELATION_TIME = 0.15  # s for which errors count as one
_MOST_INDEPENDENT = 100  # rows; beyond that, what the model lacks outweighs chance
_SIGN_WIDTHS = (0.01, 0.3)  # rad/s or m/s


@dataclass(frozen=True)
class Sample:
    """Rows from all over a log, in its own columns. Signals are (n_rows, n).

    Attributes:
        time: (n_rows,) since the log began [s], or row numbers for static poses.
        direction: in which each joint moves or last moved, from -1 to 1.
        weights: of each joint's error in each row.
        drives: (n, n_rows, any) the features of friction and rotor inertia at each joint.
        independent: how many independent rows these are worth.
        efforts: (n_rows, n, any) effort at each of `lags` [s] after the row.
    """

    time: Array
    q: Array
    dq: Array
    ddq: Array
    direction: Array
    weights: Array
    drives: Array
    independent: float
    lags: Array
    efforts: Array

    @classmethod
    def of(cls, log: Log) -> Self | None:
        """Return the sample of a log with effort, or None if too little of it moves."""
        to_motors = normalise_coupling(log.coupling, log.n_joints)
        if log.time is None:
            return cls._of_poses(log, to_motors)
        return cls._of_motion(log, to_motors)

    @classmethod
    def _of_poses(cls, log: Log, to_motors: Array) -> Self | None:
        rows = np.arange(len(log))[:: -(-len(log) // _ROWS)]
        some = log[rows]
        if len(rows) < _FEWEST_ROWS or some.tau is None:
            return None
        dq, ddq = (np.zeros_like(some.q) if x is None else x for x in (some.dq, some.ddq))
        direction = np.sign(dq if some.approach is None else some.approach)
        motors = np.stack([x @ to_motors.T for x in (direction, dq, ddq)], axis=2)
        motors[..., 0] = np.sign(motors[..., 0])
        return cls(
            *(rows.astype(float), some.q, dq, ddq, direction, np.ones_like(dq)),
            drives=_at_joints(motors, to_motors),
            independent=min(len(rows), _MOST_INDEPENDENT),
            lags=np.zeros(1),
            efforts=some.tau[..., None],
        )

    @classmethod
    def _of_motion(cls, log: Log, to_motors: Array) -> Self | None:
        pieces = excerpt(log)
        if pieces is None or pieces.tau is None:
            return None
        step, (_, length, n) = pieces.step, pieces.q.shape
        window = np.hanning(2 * round(_SMOOTHING / step / 2) + 3)

        def smooth(signal: Array | Mask) -> Array:
            rows = np.clip(np.arange(length + len(window) - 1) - len(window) // 2, 0, length - 1)
            return sliding_window_view(signal[:, rows], len(window), 1) @ (window / window.sum())

        raw_dq = np.gradient(pieces.q, step, axis=1) if pieces.dq is None else pieces.dq
        dq = smooth(raw_dq)
        margin = max(round(_MARGIN / step), 2)
        piece, row = np.nonzero((np.abs(dq[:, margin:-margin]) > _MOVING).any(axis=2))
        duration = len(row) * step
        if duration < _SHORTEST_MOTION or len(row) < _FEWEST_ROWS:
            return None
        chosen = np.linspace(0, len(row) - 1, min(len(row), _ROWS), dtype=int)
        piece, row = piece[chosen], row[chosen] + margin
        motors = smooth(_friction_features(raw_dq @ to_motors.T, step))[piece, row]
        ddq = (dq[piece, row + 1] - dq[piece, row - 1]) / (2 * step)
        dq, shifts = dq[piece, row], np.arange(-3 * margin, 3 * margin + 1)
        q, stuck = smooth(pieces.q)[piece, row], smooth(np.abs(raw_dq) < _STUCK)[piece, row]
        # A joint that is nearly always at rest has its noise measured at rest.
        errors = np.hypot(1.0, _ERROR_AT_REST * stuck)
        count = min(duration / _CORRELATION_TIME + 2 * n, _distinct(np.c_[q, dq]))
        later = np.clip(row[:, None] + shifts, 0, length - 1)
        return cls(
            time=pieces.start[piece] + step * row,
            q=q,
            dq=dq,
            ddq=ddq,
            direction=smooth(np.tanh(raw_dq / _SIGN_WIDTHS[0]))[piece, row],
            weights=errors.min(axis=0) / errors,
            drives=_at_joints(np.dstack([motors, ddq @ to_motors.T]), to_motors),
            independent=min(count, _MOST_INDEPENDENT),
            lags=step * shifts,
            efforts=smooth(pieces.tau)[piece[:, None], later].transpose(0, 2, 1),
        )

    def effort(self, delay: float = 0.0) -> Array:
        """Return the effort (n_rows, n) that belongs to each row, if it is logged so late [s]."""
        place = float(np.interp(delay, self.lags, np.arange(len(self.lags))))
        before, share = int(place), place % 1
        after = min(before + 1, len(self.lags) - 1)
        return (1 - share) * self.efforts[..., before] + share * self.efforts[..., after]

    def select(self, rows: Mask) -> Self:
        """Return the sample of some of the rows."""
        by_row = "time", "q", "dq", "ddq", "direction", "weights", "efforts"
        return replace(
            self,
            drives=self.drives[:, rows],
            independent=self.independent * rows.mean(),
            **{name: getattr(self, name)[rows] for name in by_row},
        )

    def sliding(self) -> Self:
        """Return the sample with no weight on a joint while it rests or reverses."""
        return replace(self, weights=self.weights * (np.abs(self.direction) > _SLIDING))

    def less_weight(self, robot: Robot) -> Self:
        """Return the sample without the torque that holds up the robot."""
        weight = robot.inverse_dynamics(self.q, 0 * self.q, 0 * self.q)
        return replace(self, efforts=self.efforts - weight[..., None])

    def without_drives(self, columns: Array) -> Array:
        """Return columns (n, n_rows, any) weighted, and less all that the drives could explain."""
        weighted = columns * self.weights.T[..., None]
        return weighted - self._drive_basis @ (self._drive_basis.swapaxes(1, 2) @ weighted)

    @cached_property
    def friction_gauge(self) -> Array:
        """(n, n_rows) the weights that sum a joint's effort to its mean friction along its motion.

        They are zero for a joint that does not move.
        """
        along = (self.direction * self.weights).T
        rotor = (self.ddq * self.weights).T
        rotor /= np.linalg.norm(rotor, axis=1, keepdims=True) + 1e-300
        along = along - rotor * np.sum(rotor * along, axis=1, keepdims=True)
        size = np.sum(along**2, axis=1, keepdims=True)
        return along * self.weights.T / np.where(size > 1, size, np.inf)

    @cached_property
    def _drive_basis(self) -> Array:
        basis, sizes, _ = np.linalg.svd(self.drives * self.weights.T[..., None], False)
        # Features that are all but zero, as on a joint at rest, explain nothing.
        return basis * (sizes > 0.01 * np.sqrt(len(self.q)))[:, None]


def _distinct(states: Array) -> float:
    """Return about how many of the rows differ. A motion that repeats also repeats its errors."""
    scaled = states / np.maximum(states.std(axis=0), _LEAST_SPREAD) / _ALIKE
    squares = np.sum(scaled**2, axis=1) / 2
    return float(np.sum(1 / np.exp(scaled @ scaled.T - squares - squares[:, None]).sum(axis=1)))


def _friction_features(velocity: Array, step: float) -> Array:
    """Return each motor's friction features (n_pieces, length, n, any) along its velocity."""
    *pieces, n = velocity.shape
    steps = np.full(pieces, step)
    steps[:, 0] = np.inf
    states = friction_states(np.eye(n), velocity.reshape(-1, n), steps.ravel(), None)
    signs = velocity[..., None] / np.hypot(velocity[..., None], _SIGN_WIDTHS)
    # The two Dahl states in the middle of their range, and the velocity.
    return np.concatenate([signs, states.reshape(*pieces, n, -1)[..., [1, 2, -1]]], axis=3)


def _at_joints(motors: Array, to_motors: Array) -> Array:
    """Return, from features (n_rows, n, any) of the motors, those of each joint's motors."""
    most = np.count_nonzero(to_motors, axis=0).max()
    turned = np.argsort(-np.abs(to_motors.T), axis=1)[:, :most]
    geared = motors[:, turned] * (np.take_along_axis(to_motors.T, turned, 1) != 0)[..., None]
    return geared.reshape(*motors.shape[:2], -1).transpose(1, 0, 2)
