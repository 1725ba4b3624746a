"""Deciding that logs can be fitted together, and bringing them to one set of joints."""

from collections.abc import Iterable

import numpy as np

from motorium.core.errors import MotoriumError, listing
from motorium.dynamics.effort_checks import guard
from motorium.dynamics.prior import normalise_coupling
from motorium.logs.log import Log
from motorium.logs.match import in_order, names_of, robot_for
from motorium.robot.robot import Robot

MAX_JOINTS = 64


def admit(logs: Iterable[Log] | Log, robot: Robot | None) -> tuple[list[Log], Robot | None]:
    """Return the logs, checked and with the same columns, and the robot as it was during them."""
    given = list(logs) if isinstance(logs, Iterable) and not isinstance(logs, str) else [logs]
    if not given or not all(isinstance(log, Log) for log in given):
        raise MotoriumError("logs must be one or more Logs, from read_log or Log.from_arrays")
    if not isinstance(robot, Robot | None):
        raise MotoriumError(f"robot is {robot!r}; open a robot's file with Robot.load")
    used, first = (None, given[0]) if robot is None else robot_for(robot, given[0])
    if first.n_joints > MAX_JOINTS:
        raise MotoriumError(
            f"{first.name} has {first.n_joints} joints and a fit takes at most {MAX_JOINTS}; "
            "fit one limb at a time"
        )
    admitted = [guard(first, used)]
    for log in given[1:]:
        own, log = (None, log) if robot is None else robot_for(robot, log)
        if log.n_joints != first.n_joints:
            raise _unlike(first, log, f"joints ({listing(names_of(log))})")
        log = in_order(log, names_of(first))
        if own and used and own.packed.tobytes() != used.packed.tobytes():
            raise _unlike(first, log, "gravity or locked joints")
        if not np.allclose(*(normalise_coupling(x.coupling, x.n_joints) for x in (first, log))):
            raise _unlike(first, log, "coupling of drives")
        admitted.append(guard(log, used))
    return admitted, used


def _unlike(first: Log, log: Log, what: str) -> MotoriumError:
    return MotoriumError(
        f"{log.name} and {first.name} differ in their {what}; fit only logs of one set-up together"
    )
