"""Tasks on where a frame is, and which way it points."""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from motorium.core import LARGEST_READING, Array, MotoriumError, as_finite, as_floats, read_only
from motorium.jit import compile_for, kernel
from motorium.motion.tasks.layout import ALIGN, LOOK_AT, POSE, Block
from motorium.motion.tasks.task import Target, Task, TaskOptions
from motorium.robot import SLIDE, Frame, Robot, ancestors, as_pose, cross, dot, get_vector, subtract

AXES = ("x", "y", "z", "rx", "ry", "rz")
Axes = str | Sequence[str] | None  # such as "x y rz"; None stands for all

_WORLD = Frame(0, np.eye(4, 3).ravel())
_IDENTITY, _ARRAY, _FLOAT = np.eye(4), np.ndarray, np.dtype(np.float64)
_LEAST_LEVER = 1e-12  # marks a joint that moves the frame, though in a straight line
# An angle's second derivative by two joints is half their axes' cross product.
_ANGLE_CURVATURE = 0.5


class FrameTask(Task):
    """A task on `frame`, whose target is given in the frame `relative_to` or else the world."""

    frame: str
    relative_to: str | None

    def __init__(
        self,
        frame: str,
        target: ArrayLike,
        sigma: ArrayLike,
        relative_to: str | None,
        **options: Unpack[TaskOptions],
    ) -> None:
        self.frame, self.relative_to = frame, relative_to
        super().__init__(sigma, **options)
        self.target = target

    def _describe(self) -> str:
        return f"{type(self).__name__} of {self.frame}"

    def _block(self, robot: Robot, kind: int, is_length: Array) -> Block:
        """Return the block for rows that are each a length or an angle."""
        robot.frame(self.frame), robot.frame(self.relative_to or self.frame)
        block = _frame_block(robot, kind, self.frame, self.relative_to, tuple(is_length.tolist()))
        return Block(block.task.copy(), block.rows.copy(), block.bend.copy())


class Pose(FrameTask):
    """Puts a frame at a 4x4 pose. It is required unless told otherwise.

    The error is the offset [m] and then the rotation vector [rad] from the target to the frame.

    Args:
        sigma: one number, (metres, radians), or one for each of `axes`.
        axes: which of "x y z rx ry rz" count.
        local: takes them as the target's own axes, not those in which the target is given.
    """

    axes: tuple[str, ...]
    local: bool
    required_by_default = True
    _all_axes: tuple[str, ...] = AXES

    def __init__(
        self,
        frame: str,
        target: ArrayLike,
        sigma: ArrayLike = 1e-4,
        *,
        axes: Axes = None,
        relative_to: str | None = None,
        local: bool = False,
        **options: Unpack[TaskOptions],
    ) -> None:
        self.axes, self.local = parse_axes(axes, self._all_axes), bool(local)
        self._is_length = np.array([AXES.index(axis) < 3 for axis in self.axes])
        super().__init__(frame, target, sigma, relative_to, **options)

    def encode(self, target: Target) -> tuple[Array, Array]:
        if type(target) is _ARRAY and target.shape == (4, 4) and target.dtype is _FLOAT:
            pose = target.copy()
            if _pose_check()(pose):
                return pose, pose
        pose = as_pose(f"the target of {self.name}", target)
        return pose, pose

    def pack(self, robot: Robot) -> Block:
        block = self._block(robot, POSE, self._is_length)
        block.task["local"], block.rows["axis"] = self.local, list(map(AXES.index, self.axes))
        return block

    def describe_error(self, error: Array) -> str:
        parts = {"m": error[self._is_length], "rad": error[~self._is_length]}
        return " and ".join(
            f"{np.linalg.norm(x):.3g} {unit}" for unit, x in parts.items() if len(x)
        )

    def _sigma_by_row(self, sigma: Array) -> Array:
        if sigma.shape == (2,) and self._all_axes == AXES:
            return np.where(self._is_length, sigma[0], sigma[1])
        return sigma


class Position(Pose):
    """Puts a frame's origin at a point (3,) [m], or at the origin of a 4x4 pose."""

    _all_axes = AXES[:3]

    def encode(self, target: Target) -> tuple[Array, Array]:
        point = as_floats(f"the target of {self.name}", target)
        if point.shape == (4, 4):
            return super().encode(point)
        if point.shape != (3,) or not math.isfinite(point.dot(point)):
            as_finite(f"the target of {self.name}", point, (3,))
        pose = _IDENTITY.copy()
        pose[:3, 3] = point
        return pose[:3, 3], pose


class Orientation(Pose):
    """Turns a frame to a 3x3 rotation, or to that of a 4x4 pose."""

    _all_axes = AXES[3:]

    def encode(self, target: Target) -> tuple[Array, Array]:
        rotation = as_floats(f"the target of {self.name}", target)
        if rotation.shape != (3, 3):
            return super().encode(rotation)
        turned = _IDENTITY.copy()
        turned[:3, :3] = rotation
        pose = super().encode(turned)[1]
        return pose[:3, :3], pose


class LookAt(FrameTask):
    """Points an `axis` (3,) of a frame at a point (3,) [m]. The error is an angle in two parts."""

    axis: Array
    kind = LOOK_AT

    def __init__(
        self,
        frame: str,
        target: ArrayLike,
        sigma: ArrayLike = 1e-3,
        *,
        axis: ArrayLike = (0.0, 0.0, 1.0),
        relative_to: str | None = None,
        **options: Unpack[TaskOptions],
    ) -> None:
        self.axis = read_only(_unit("axis", axis))
        super().__init__(frame, target, sigma, relative_to, **options)

    def encode(self, target: Target) -> tuple[Array, Array]:
        point = as_finite(f"the target of {self.name}", target, (3,)).copy()
        return point, point

    def pack(self, robot: Robot) -> Block:
        block = self._block(robot, self.kind, np.zeros(2, bool))
        x = _unit("axis", np.cross(np.eye(3)[np.argmin(np.abs(self.axis))], self.axis))
        axes = block.task["offset"][0, :9].reshape(3, 3)
        axes[:] = np.array([x, np.cross(self.axis, x), self.axis]) @ axes
        return block

    def describe_error(self, error: Array) -> str:
        return f"{super().describe_error(error)} rad"


class Align(LookAt):
    """Keeps an `axis` (3,) of a frame along a direction (3,), leaving it free to spin about it."""

    kind = ALIGN

    def encode(self, target: Target) -> tuple[Array, Array]:
        direction = _unit(f"the target of {self.name}", target)
        return direction, direction


def parse_axes(axes: Axes, choices: tuple[str, ...]) -> tuple[str, ...]:
    """Return the axes named in a string such as "x y rz", or in a list, in the usual order."""
    if axes is None:
        return choices
    text = " ".join(map(str, axes)) if isinstance(axes, list | tuple) else str(axes)
    names = set(re.findall(r"r?[^\s,]", text.lower()))
    if not names or not names <= set(choices):
        raise MotoriumError(f"axes is {axes!r}; name one or more of {' '.join(choices)}")
    return tuple(axis for axis in choices if axis in names)


def _unit(name: str, value: Target) -> Array:
    vector = as_finite(name, value, (3,))
    if not vector.dot(vector) > 0:
        raise MotoriumError(f"{name} is zero, which is no direction")
    return vector / np.linalg.norm(vector)


@lru_cache(maxsize=256)
def _frame_block(
    robot: Robot, kind: int, name: str, relative_to: str | None, lengths: tuple[bool, ...]
) -> Block:
    """Pack a task on a frame. It is cached, since packing takes as long as a whole plan."""
    frame, is_length = robot.frame(name), np.array(lengths)
    reference = _WORLD if relative_to is None else robot.frame(relative_to)
    block = Block.blank(kind, len(is_length), robot.nv)
    block.task["body"], block.task["offset"] = frame
    block.task["reference"], block.task["reference_offset"] = reference
    columns, levers = _lever_arms(robot, frame, reference)
    block.rows["start"] = min(columns, default=0)
    block.rows["stop"] = max(columns, default=-1) + 1
    block.rows["joined"][:-1] = is_length[1:] == is_length[:-1]
    block.bend[:, columns] = np.where(is_length[:, None], levers, _ANGLE_CURVATURE)
    return block


def _lever_arms(robot: Robot, frame: Frame, reference: Frame) -> tuple[list[int], Array]:
    """Return the columns that move one frame against another, and how far each can be from it."""
    bodies = robot.packed
    out, back = (ancestors(bodies, end.row) for end in (frame, reference))
    outward, inward = ([i for i in a if i not in b] for a, b in ((out, back), (back, out)))
    arm, reach, levers = frame.offset[9:], 0.0, np.zeros(robot.nv)
    for body in bodies[outward[::-1]]:
        radius = np.linalg.norm(np.cross(body["twist"][3:], arm))
        levers[body["column"]] += (reach + radius) * (body["kind"] != SLIDE)
        arm, reach = body["placement"][9:12], reach + float(np.linalg.norm(arm))
    reach += float(np.linalg.norm(arm))
    for body in bodies[inward]:
        reach += float(np.linalg.norm(body["placement"][9:12]))
        levers[body["column"]] += reach * (body["kind"] != SLIDE)
    columns = sorted(set(bodies["column"][outward + inward].tolist()))
    return columns, np.maximum(levers[columns], _LEAST_LEVER)


@cache
def _pose_check() -> Any:
    return compile_for(_is_exact_pose, np.eye(4))


@kernel
def _is_exact_pose(pose: Array) -> bool:
    """Return whether `as_pose` would accept a matrix as it is, at a hundredth of the cost."""
    x, y, z = get_vector(pose[0], 0), get_vector(pose[1], 0), get_vector(pose[2], 0)
    skew, last = subtract(cross(x, y), z), get_vector(pose[3], 0)
    deviation = (dot(x, x) - 1) ** 2 + (dot(y, y) - 1) ** 2 + dot(x, y) ** 2 + dot(skew, skew)
    deviation += dot(last, last) + (pose[3, 3] - 1) ** 2
    return (
        deviation < 1e-20 and abs(pose[0, 3]) + abs(pose[1, 3]) + abs(pose[2, 3]) < LARGEST_READING
    )
