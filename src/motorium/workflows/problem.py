"""The TOML file that states a robot, its start, tasks and obstacles. docs/ik.md lists its keys.

A command that needs more keys passes a subclass of `Problem` to `read_problem`.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
from pydantic import Field, ValidationError, model_validator

from motorium.core.arrays import Array, as_finite
from motorium.core.errors import MotoriumError
from motorium.core.files import PathLike
from motorium.motion.collision.scene import Scene
from motorium.motion.tasks.task import Task
from motorium.robot.robot import Robot
from motorium.robot.source import read_text
from motorium.workflows.loading import load
from motorium.workflows.problem_parts import (
    AnyObstacle,
    AnyTask,
    JointValues,
    Placed,
    Positive,
    Table,
    Vector,
    naming,
    posture_from,
)


class RobotTable(Table):
    """A `file` or a `bundled` name, with the options of `Robot.load`."""

    file: str | None = None
    bundled: str | None = None
    joints: list[str] | None = None
    locked: dict[str, float] | None = None
    gravity: Vector | None = None
    floating_base: bool = False
    limits: str | dict[str, Any] | None = None
    srdf: str | None = None
    tool: dict[str, Any] | None = None
    xacro_args: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given

    def build(self, folder: Path) -> Robot:
        """Return the robot; paths start from `folder`."""
        options = self.model_dump(exclude={"file", "bundled"}, exclude_none=True)
        for key in ("limits", "srdf"):
            if isinstance(options.get(key), str):
                options[key] = folder / options[key]
        if self.file is not None and self.bundled is None:
            return Robot.load(folder / Path(self.file).expanduser(), **options)
        if self.bundled is not None and self.file is None:
            return Robot.bundled(self.bundled, **options)
        raise MotoriumError("give either file or bundled")


class Problem(Table):
    """The keys that every command shares."""

    robot: RobotTable
    start: JointValues | None = None
    base: Placed | None = None
    task: list[Annotated[AnyTask, Field(discriminator="type")]] = []  # noqa: RUF012
    obstacle: list[Annotated[AnyObstacle, Field(discriminator="type")]] = []  # noqa: RUF012
    self_collision: bool = False
    margin: Positive | None = None
    potential: str | None = None


Keys = TypeVar("Keys", bound=Problem)


@dataclass(frozen=True)
class Setting(Generic[Keys]):
    """What a problem file describes, built. `tasks` follow `keys.task`."""

    keys: Keys
    robot: Robot
    start: Array
    tasks: list[Task]
    scene: Scene | None
    potential: Any


def read_problem(path: PathLike, schema: type[Keys]) -> Setting[Keys]:
    """Return the problem in a TOML file with the keys of `schema`. Paths start from its folder."""
    text, folder = read_text(Path(path)), Path(path).parent
    with naming(str(path)):
        keys = _validate(text, schema)
        with naming("robot"):
            robot = keys.robot.build(folder)
        with naming("start"):
            start = _start(keys, robot)
        tasks, scene = [], Scene() if keys.obstacle or keys.self_collision else None
        for number, task in enumerate(keys.task, 1):
            with naming(f"task {number}"):
                tasks.append(task.build(robot, start))
                tasks[-1].pack(robot)
        for number, obstacle in enumerate(keys.obstacle, 1):
            with naming(f"obstacle {number}"):
                assert scene is not None
                obstacle.add_to(scene, folder)
        potential = None if keys.potential is None else load(folder / keys.potential)
    return Setting(keys, robot, start, tasks, scene, potential)


def _validate(text: str, schema: type[Keys]) -> Keys:
    try:
        return schema.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise MotoriumError(f"it is not valid TOML: {error}") from None
    except ValidationError as error:
        flaw = min(error.errors(), key=lambda x: x["type"] != "extra_forbidden")
        words = [str(x + 1) if isinstance(x, int) else x for x in flaw["loc"]]
        where = " ".join(word for word in words if "[" not in word)
        if flaw["type"] == "extra_forbidden":
            hint = "; a key of the whole problem goes above the first [table]"
            misplaced = words[-1] in schema.model_fields
            raise MotoriumError(f"{where}: there is no such key{hint * misplaced}") from None
        raise MotoriumError(f"{where}: {flaw['msg'].removeprefix('Value error, ')}") from None


def _start(keys: Problem, robot: Robot) -> Array:
    if isinstance(keys.start, list) and robot.floating_base and len(keys.start) == robot.nq:
        if keys.base is not None:
            raise MotoriumError("it places the base, and so does [base]; keep one")
        return robot.integrate(as_finite("it", keys.start, (robot.nq,)), np.zeros(robot.nv))
    joints = posture_from(keys.start, robot)
    if not robot.floating_base:
        if keys.base is not None:
            raise MotoriumError("[base] needs floating_base = true under [robot]")
        return joints
    return np.concatenate([(keys.base or Placed()).coordinates(), joints])
