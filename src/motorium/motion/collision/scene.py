"""What is around a robot, and what it holds."""

import threading
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motorium.core.arrays import Array
from motorium.core.errors import MotoriumError, unknown_name
from motorium.motion.collision.collider import Collider, Contact
from motorium.motion.collision.model import Held, SphereModel, sphere_model
from motorium.motion.collision.packed import OBSTACLE, PATH_WIDTH, Records
from motorium.motion.collision.shapes import Shape
from motorium.robot.robot import Robot

MAX_SHAPES = 100_000

# Colliders are kept for this many robots, so that a loop which derives new ones cannot fill memory.
_MOST_ROBOTS = 8


class _Packed(NamedTuple):
    obstacles: Records
    paths: Array
    indices: Array
    rows: dict[Shape, int]


class Scene:
    """Obstacles in the world, and shapes that the robot holds. `scene[name]` is one of them.

    A robot in a scene also stays clear of itself, so an empty scene checks only that.
    Threads can share a scene. A query that overlaps a change may see it or not; later ones do.
    """

    def __init__(self, obstacles: Iterable[Shape] = ()) -> None:
        self._obstacles: dict[str, Shape] = {}
        self._held: dict[str, tuple[Shape, str]] = {}
        self._packed: _Packed | None = None
        self._colliders: dict[Robot, Collider] = {}
        self._models: dict[Robot, SphereModel] = {}
        self._numbers, self._lock = 0, threading.RLock()
        for shape in [obstacles] if isinstance(obstacles, Shape) else obstacles:
            self.add(shape)

    @property
    def obstacles(self) -> dict[str, Shape]:
        """The obstacles by name."""
        return dict(self._obstacles)

    @property
    def held(self) -> dict[str, tuple[Shape, str]]:
        """The held shapes by name, each with the frame that holds it."""
        return dict(self._held)

    def add(self, shape: Shape) -> None:
        """Add an obstacle, whose pose is in the world."""
        with self._lock:
            self._obstacles[self._admit(shape)] = shape
            self.changed()

    def hold(self, shape: Shape, frame: str) -> None:
        """Fix a shape to one of the robot's frames, in which its pose is given.

        It may touch the body of that frame and those beyond it, such as fingers.
        """
        if isinstance(shape, Shape):
            shape.solid()
        with self._lock:
            self._held[self._admit(shape)] = shape, frame
            self.moved(shape)

    def remove(self, name: str) -> Shape:
        """Take out an obstacle or a held shape, and return it."""
        with self._lock:
            shape = self[name]
            shape.scenes.discard(self)
            self._obstacles.pop(name, None)
            if self._held.pop(name, None):
                self._models.clear()
            self.changed()
        return shape

    def clearance(self, robot: Robot, q: ArrayLike, time: ArrayLike = 0.0) -> Array | float:
        """Return the robot's least distance [m] to an obstacle or itself; negative in collision.

        `q` is one posture (nq,) or many (n, nq), and `time` [s] is one for all or one for each.
        """
        return self.collider(robot).clearance(q, time)

    def contacts(
        self, robot: Robot, q: ArrayLike, margin: float = 0.0, time: float = 0.0
    ) -> list[Contact]:
        """Return the pairs of bodies that are nearer than `margin` [m], the nearest first."""
        return self.collider(robot).contacts(q, margin, time)

    def collider(self, robot: Robot) -> Collider:
        """Return the robot among these obstacles, packed for the kernels.

        Ask again before each use: it costs a look-up. An obstacle's new pose reaches the same
        collider, but any other change to the scene makes a new one.
        """
        if known := self._colliders.get(robot):
            return known
        with self._lock:
            if robot not in self._colliders:
                self._colliders[robot] = self._new_collider(robot)
            return self._colliders[robot]

    def moved(self, shape: Shape) -> None:
        """Take note of a shape's new pose. Shapes call this themselves."""
        with self._lock:
            if any(shape is held for held, _ in self._held.values()):
                self._models.clear()
                self._colliders.clear()
            elif self._packed and shape in self._packed.rows:
                self._packed.obstacles["pose"][self._packed.rows[shape]] = shape.record["pose"]

    def changed(self) -> None:
        """Take note of any other change. Shapes call this themselves."""
        with self._lock:
            self._packed = None
            self._colliders.clear()

    def __getitem__(self, name: str) -> Shape:
        if name in self._held:
            return self._held[name][0]
        if name not in self._obstacles:
            raise unknown_name("shape", name, self)
        return self._obstacles[name]

    def __iter__(self) -> Iterator[str]:
        return iter((*self._obstacles, *self._held))

    def __contains__(self, name: object) -> bool:
        return name in self._obstacles or name in self._held

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_packed": None, "_colliders": {}, "_models": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _obstacles=dict(state["_obstacles"]), _held=dict(state["_held"]))
        self._lock = threading.RLock()
        for name in self:
            self[name].scenes.add(self)

    def __repr__(self) -> str:
        return f"<Scene: {len(self._obstacles)} obstacles, {len(self._held)} held>"

    def _admit(self, shape: Shape) -> str:
        """Return the name that a new shape goes by."""
        if not isinstance(shape, Shape):
            raise MotoriumError(f"a scene is made of shapes such as Box, not of {shape!r}")
        if self in shape.scenes or shape.name in self:
            raise MotoriumError(f"the scene already has {shape!r}, or another of that name")
        if len(self._obstacles) >= MAX_SHAPES:
            raise MotoriumError(f"a scene holds {MAX_SHAPES} shapes at most; use a PointCloud")
        shape.scenes.add(self)
        names = (f"{type(shape).__name__.lower()}{k}" for k in count(self._numbers))
        self._numbers += 1
        return shape.name or next(name for name in names if name not in self)

    def _new_collider(self, robot: Robot) -> Collider:
        if not isinstance(robot, Robot):
            raise MotoriumError(f"robot must be a Robot, got {type(robot).__name__}")
        if len(self._models) >= _MOST_ROBOTS:
            self._models.clear()
            self._colliders.clear()
        if robot not in self._models:
            held = [Held(n, at, x.solid(), x.ignore) for n, (x, at) in self._held.items()]
            self._models[robot] = sphere_model(robot, held)
        self._packed = self._packed or self._pack()
        ignored = {name: shape.ignore for name, shape in self._obstacles.items()}
        return Collider(self._models[robot], ignored, *self._packed[:3])

    def _pack(self) -> _Packed:
        shapes = list(self._obstacles.values())
        records = np.frombuffer(bytearray().join(x.record.tobytes() for x in shapes), OBSTACLE)
        paths = [np.empty((0, PATH_WIDTH)), *(shape.path for shape in shapes)]
        indices = [np.empty(0), *(shape.index for shape in shapes)]
        ends = np.cumsum([len(path) for path in paths])
        records["path"], records["path_end"] = ends[:-1], ends[1:]
        records["index"] = np.cumsum([len(index) for index in indices])[:-1]
        rows = {shape: k for k, shape in enumerate(shapes)}
        return _Packed(records, np.concatenate(paths), np.concatenate(indices), rows)
