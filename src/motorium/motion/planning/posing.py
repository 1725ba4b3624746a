"""Turning what a user gives into the parts of a `Problem`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from motorium.core.errors import MotoriumError
from motorium.motion.collision.collider import Collider
from motorium.motion.collision.scene import Scene
from motorium.motion.tasks.stack import Stack
from motorium.motion.tasks.timed import Timed
from motorium.robot.robot import Robot


def stacked(robot: Robot, tasks: Sequence[Timed]) -> dict[str, Any]:
    """Return the fields `tasks`, `stack` and `wary`."""
    stack = Stack(robot, [timed.task for timed in tasks])
    wary = np.asarray(stack.bend.any(axis=1))
    for timed, rows in zip(tasks, stack.row_slices, strict=True):
        if not timed.required:
            wary[rows] = False
    return {"tasks": tuple(tasks), "stack": stack, "wary": wary}


def collider_of(scene: Scene | None, robot: Robot) -> Collider | None:
    """Return the robot in the scene as it now stands."""
    if not isinstance(scene, Scene | None):
        raise MotoriumError(f"scene is {scene!r}; put the obstacles in a Scene")
    return None if scene is None else scene.collider(robot)
