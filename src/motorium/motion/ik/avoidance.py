"""Staying clear of a scene: a bound on how much nearer a step may bring each near pair."""

from typing import Any

import numpy as np

from motorium.core.arrays import Array
from motorium.core.jit import kernel, parallel_kernel
from motorium.core.pinned import Pinned, unpin
from motorium.motion.collision.collider import Collider
from motorium.motion.collision.packed import PAIR
from motorium.motion.collision.pairs import add_gradient, near_pairs
from motorium.motion.collision.scene import Scene
from motorium.motion.collision.segments import free_until
from motorium.motion.ik.solver import MOST_PAIRS, Solver
from motorium.robot.kinematics import locate, place
from motorium.robot.robot import Robot

_SIGHT = 0.08  # pairs this far beyond the margin are heeded [m]
_CLOSING = 0.5  # the most of a gap that one step in time may close
_FASTEST = 1.5  # the speed of a link from which it should be able to stop [m/s]
_TOUCHING = 1e-4  # nearer than this, a motion cannot be proved free [m]


class Avoidance:
    """Fills one solver's rows of collision from a scene, which may change between calls."""

    def __init__(self, robot: Robot, scene: Scene, solver: Pinned[Solver], margin: float) -> None:
        self._robot, self._scene, self._solver, self._margin = robot, scene, solver, margin
        self._found = np.zeros(MOST_PAIRS, PAIR)
        self._nearest = np.inf
        joints = solver.value.joints
        joints = joints[np.isfinite(joints["velocity"])]
        self._braking = np.max(joints["velocity"] / joints["acceleration"], initial=0.0)
        solver.value.settings["margin"] = margin
        self._adopt(scene.collider(robot))

    def fill(self, q: Array, time: float, dt: float | None = None) -> None:
        """Bound a step from `q` that takes `dt` seconds or, with None, any time."""
        if (collider := self._scene.collider(self._robot)) is not self.collider:
            self._adopt(collider)
        closing, sight = 1.0, _SIGHT
        if dt is not None:
            closing = min(_CLOSING, dt / max(self._braking, dt))
            sight = max(_SIGHT, _FASTEST * self._braking)
        self._nearest = _fill(self._solver.block, self._world.block, q, time, sight, closing)

    def free_share(self, start: Array, end: Array, time: float) -> float:
        """After `fill` at `start`, return how much of a step is proved free; 1 if it recovers."""
        if self._nearest < _TOUCHING:
            return 1.0
        margin = min(self._margin, self._nearest) / 4
        return _free_share(self._solver.block, self._world.block, start, end, time, margin)

    def names(self, k: int) -> tuple[str, str]:
        """Return the two bodies of a row."""
        return self.collider.names(self._found[k])

    def _adopt(self, collider: Collider) -> None:
        self.collider = collider
        self._world = Pinned((collider.world, collider.scratch(), self._found))


@parallel_kernel
def _fill(block: Any, scene: Any, q: Array, time: float, sight: float, closing: float) -> float:
    """Fill the rows, and return the least distance."""
    s, (world, scratch, found) = unpin(block), unpin(scene)
    place(s.bodies, q, s.work)
    locate(s.bodies, s.work)
    settings, nearest = s.settings[0], np.inf
    count = near_pairs(world, s.work, scratch, time, settings["margin"] + sight, found)
    settings["n_pairs"] = count
    for k in range(count):
        normal = s.jacobian[len(s.rows) + k]
        for j in range(len(normal)):
            normal[j] = 0.0
        add_gradient(world, s.work, found[k], 1.0, normal)
        s.approach[k] = closing * (found[k]["distance"] - settings["margin"])
        nearest = min(nearest, found[k]["distance"])
    return nearest


@kernel
def _free_share(block: Any, scene: Any, a: Array, b: Array, time: float, margin: float) -> float:
    world, scratch, _ = unpin(scene)
    return free_until(world, unpin(block).work, scratch, a, b, time, time, margin)
