"""The ways in which a motion can fail."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple


class Kind(IntEnum):
    TASK = 0
    POSITION = 1
    RATE = 2  # velocity or acceleration
    TORQUE = 3
    COLLISION = 4


class Flaw(NamedTuple):
    """One way in which a curve fails.

    Attributes:
        describe: gives a phrase that names what fails and when.
        where: for a task its index and its sigmas off, and for a collision shares of the duration.
    """

    kind: Kind
    describe: Callable[[], str]
    where: Any = None
