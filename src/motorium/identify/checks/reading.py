"""The ways in which a log's columns may relate to its robot, other than as stated."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np

from motorium.core import Array, Indices, Mask
from motorium.identify.checks.sample import Sample
from motorium.robot import Robot

_QUARTER = np.pi / 2
_SMALL_TURN = 0.3  # of a quarter turn
_DELAYS = (-0.03, 0.015, 0.04, 0.1, 0.2)  # s
_FACTORS = (0.25, 0.5, 2.0, 4.0)
_LOAD_SHARES = np.linspace(0.06, 0.94, 45).tolist()
_SLOPE = 0.15  # rad
_NEGLIGIBLE = 0.005  # of the largest torque: a joint that needs less shows no gain
_SILENT = 0.2  # of the file's torque: a joint with less effort may report none at all
_MOST_TO_REORDER = 8  # joints; with more, only neighbours are exchanged


class Kind(Enum):
    """A kind of mistake. Each comment says what the `value` of such a change holds."""

    ORDER = auto()  # for each of the joints' columns, the column whose joint it really is
    DIRECTION = auto()
    ZERO = auto()  # what to add to position [rad], with alternating sign along the joints
    SIGN = auto()
    GAIN = auto()  # the logarithm of logged effort over torque
    DEAD = auto()
    DELAY = auto()  # of effort [s]
    TILT = auto()  # the direction of gravity
    WEIGHTLESS = auto()
    LOAD = auto()  # the share of the sample after which the payload is another


class Change(NamedTuple):
    """One mistake, in some of the log's columns or in all."""

    kind: Kind
    joints: tuple[int, ...] = ()
    value: tuple[float, ...] = ()


@dataclass
class Reading:
    """What some changes add up to. Arrays (n,) follow the log's columns.

    A column is the robot's joint `order`, whose position is `directions * q + offsets`. Its effort
    is `factors` times the torque along its own direction, but for a scale that all share.
    """

    order: Indices
    directions: Array
    offsets: Array
    factors: Array
    gravity: Array
    delay: float = 0.0
    load_from: float = 1.0
    weightless: bool = False

    @classmethod
    def of(cls, robot: Robot, changes: tuple[Change, ...]) -> Self:
        """Return the reading that these changes make of the stated one."""
        n = robot.nv
        reading = cls(np.arange(n), np.ones(n), np.zeros(n), np.ones(n), robot.gravity)
        for change in changes:
            reading._apply(change.kind, list(change.joints), np.array(change.value))
        return reading

    def _apply(self, kind: Kind, joints: list[int], value: Array) -> None:
        match kind:
            case Kind.ORDER:
                self.order[joints] = self.order[value.astype(int)]
            case Kind.DIRECTION:
                self.directions[joints] *= -1
                self.factors[joints] *= value
            case Kind.ZERO:
                self.offsets[joints] += value * (-1) ** np.arange(len(joints))
            case Kind.SIGN:
                self.factors[joints] *= -1
            case Kind.GAIN:
                self.factors[joints] *= np.exp(value)
            case Kind.DEAD:
                self.factors[joints] = 0.0
            case Kind.DELAY:
                self.delay += float(value[0])
            case Kind.TILT:
                self.gravity = np.linalg.norm(self.gravity) * value / np.linalg.norm(value)
            case Kind.WEIGHTLESS:
                self.weightless = True
            case Kind.LOAD:
                self.load_from = float(value[0])

    @property
    def motion_key(self) -> bytes:
        """What is equal for readings under which the robot's links need the same torque."""
        parts = self.order, self.directions, self.offsets, self.gravity, [self.weightless]
        return np.concatenate(parts).tobytes()

    def mounted(self, robot: Robot) -> Robot:
        """Return the robot under this reading's gravity."""
        same = np.array_equal(self.gravity, robot.gravity)
        return robot if same else robot.with_gravity(self.gravity)

    def loaded(self, sample: Sample) -> Mask:
        """Return the rows (n_rows,) in which the payload has changed."""
        return np.arange(len(sample.q)) >= self.load_from * len(sample.q)

    def states(self, sample: Sample) -> tuple[Array, Array, Array]:
        """Return the robot's q, dq and ddq at the sample's rows, in the robot's order."""
        columns = np.argsort(self.order)
        q, dq, ddq = (x * self.directions for x in (sample.q, sample.dq, sample.ddq))
        return (q + self.offsets)[:, columns], dq[:, columns], ddq[:, columns]


def candidates(robot: Robot, sample: Sample) -> Iterator[Change]:
    """Yield the single changes that are worth trying. A search refines their values."""
    n = robot.nv
    every = tuple(range(n))
    yield Change(Kind.SIGN, every)
    for joint in every:
        yield Change(Kind.SIGN, (joint,))
        # Effort may count the other way with position, or still count the robot's way.
        yield from (Change(Kind.DIRECTION, (joint,), (sign,)) for sign in (1.0, -1.0))
    for joint in np.flatnonzero(~robot.prismatic).tolist():
        turns = (-1, -_SMALL_TURN, _SMALL_TURN, 1, 2)
        yield from (Change(Kind.ZERO, (joint,), (k * _QUARTER,)) for k in turns)
        if joint + 1 < n and not robot.prismatic[joint + 1]:  # one link turned between two others
            yield from (Change(Kind.ZERO, (joint, joint + 1), (k * _QUARTER,)) for k in (-1, 1))
    needed = robot.inverse_dynamics(sample.q, sample.dq, sample.ddq)
    effort, needed = (np.linalg.norm(x, axis=0) for x in (sample.effort(), needed))
    loaded = np.flatnonzero(needed > _NEGLIGIBLE * needed.max()).tolist()
    # An arm's drives come in a few sizes, with the largest at the base.
    groups = {*((j,) for j in loaded), *(every[:j] for j in loaded[1:])}
    for joints in sorted(groups) if len(loaded) > 1 else ():
        yield from (Change(Kind.GAIN, joints, (np.log(factor),)) for factor in _FACTORS)
    ratios = effort[loaded] / (needed[loaded] + 1e-300)
    silent = np.array(loaded)[ratios < _SILENT * min(ratios.max(initial=0.0), 1.0)].tolist()
    yield from (Change(Kind.DEAD, (joint,)) for joint in silent)
    yield from _reorderings(robot)
    if len(sample.lags) > 1:
        yield from (Change(Kind.DELAY, value=(delay,)) for delay in _DELAYS)
    yield from (Change(Kind.LOAD, value=(share,)) for share in _LOAD_SHARES)
    if robot.gravity.any():
        yield Change(Kind.WEIGHTLESS)
        down, axes = robot.gravity / np.linalg.norm(robot.gravity), np.r_[np.eye(3), -np.eye(3)]
        tilts = [*axes[axes @ down < 0.99], *(down + _SLOPE * axes[abs(axes @ down) < 0.9])]
        yield from (Change(Kind.TILT, value=tuple(tilt)) for tilt in tilts)


def _reorderings(robot: Robot) -> Iterator[Change]:
    """Yield columns that are exchanged, moved, reversed, or sorted by name as ROS sorts them."""
    n = robot.nv
    orders = {tuple(np.argsort(robot.joint_names).tolist()), tuple(reversed(range(n)))}
    for first, second in itertools.permutations(range(n), 2):
        if n <= _MOST_TO_REORDER or abs(first - second) == 1:
            exchanged, moved = list(range(n)), list(range(n))
            exchanged[first], exchanged[second] = second, first
            moved.insert(second, moved.pop(first))
            orders |= {tuple(exchanged), tuple(moved)}
    for order in sorted(orders - {tuple(range(n))}):
        joints = tuple(column for column in range(n) if order[column] != column)
        yield Change(Kind.ORDER, joints, tuple(order[column] for column in joints))
