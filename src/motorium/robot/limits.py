"""Joint limits, and the forms in which a user can give them."""

import math
import os
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from motorium.core.arrays import Array, as_floats
from motorium.core.errors import MotoriumError, unknown_name
from motorium.core.files import MAX_SETTINGS_BYTES, PathLike, read_text, read_toml
from motorium.robot.links import Links, joints_of


class Limits(NamedTuple):
    """Each has one value per joint, in rad or m, seconds, and N m or N; infinite if not given."""

    lower: Array
    upper: Array
    velocity: Array
    acceleration: Array
    effort: Array


LimitsLike = Limits | Mapping[str, Any] | PathLike

# Each limit's name in MoveIt's joint_limits.yaml, and the switch that turns it on.
_MOVEIT = {
    "lower": ("min_position", "has_position_limits"),
    "upper": ("max_position", "has_position_limits"),
    "velocity": ("max_velocity", "has_velocity_limits"),
    "acceleration": ("max_acceleration", "has_acceleration_limits"),
    "effort": ("max_effort", "has_effort_limits"),
}


def apply_limits(
    links: Links, joint_names: Sequence[str], others: Sequence[str], limits: LimitsLike
) -> Links:
    """Return the links with the given limits in place of the file's.

    Sequences of values follow `joint_names`. A table may also name `others`, which are locked.
    """
    if isinstance(limits, str | os.PathLike):
        table = _read(Path(limits))
        try:
            return apply_limits(links, joint_names, others, table)
        except MotoriumError as error:
            raise MotoriumError(f"{limits}: {error}") from None
    if isinstance(limits, Limits):
        limits = limits._asdict()
    changes: dict[str, dict[str, Any]] = {name: {} for name in (*joints_of(links), *others)}
    for kind, values in _table("limits", limits).items():
        if kind not in Limits._fields:
            raise unknown_name("kind of limit", kind, Limits._fields)
        for name, value in _by_joint(f"the {kind} limit", values, joint_names).items():
            if name not in changes:
                raise MotoriumError(f"for limits there is {unknown_name('joint', name, changes)}")
            changes[name][kind] = value
            if kind in ("lower", "upper") and math.isfinite(value):
                changes[name]["bounded"] = True

    def changed(joint: Any) -> Any:
        bounded = changes[joint.name].pop("bounded", False) and joint.kind == "continuous"
        return replace(joint, kind="revolute" if bounded else joint.kind, **changes[joint.name])

    return tuple(replace(link, joint=changed(link.joint)) if link.joint else link for link in links)


def _table(what: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise MotoriumError(
            f"{what} must be a table of names and values, got {reprlib.repr(value)}"
        )
    return value


def _by_joint(what: str, values: Any, joint_names: Sequence[str]) -> dict[str, float]:
    if isinstance(values, Mapping):
        joint_names, values = list(values), list(values.values())
    try:
        array = as_floats(what, values)
    except OverflowError:
        raise MotoriumError(f"{what} is too large a number; write inf for no limit") from None
    if array.shape not in ((), (len(joint_names),)):
        raise MotoriumError(
            f"{what} has shape {array.shape}, expected one value or {len(joint_names)}, "
            "one per joint"
        )
    return dict(zip(joint_names, np.broadcast_to(array, len(joint_names)).tolist(), strict=True))


def _read(path: Path) -> Mapping[str, Any]:
    if path.suffix.lower() in (".yaml", ".yml"):
        return _read_moveit(read_text(path, MAX_SETTINGS_BYTES), path)
    if not (limits := read_toml(path)):
        raise MotoriumError(f"{path} gives no limits; write a line such as velocity = 1.0")
    return limits


def _read_moveit(text: str, path: Path) -> Mapping[str, Any]:
    import yaml

    class Loader(yaml.SafeLoader):
        """Also reads the angle tags of ROS."""

    Loader.add_constructor("!degrees", lambda _, node: math.radians(float(node.value)))
    Loader.add_constructor("!radians", lambda _, node: float(node.value))
    try:
        document = _table("its content", yaml.load(text, Loader))
    except (yaml.YAMLError, RecursionError, TypeError, ValueError) as error:
        raise MotoriumError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    limits: dict[str, dict[str, Any]] = {kind: {} for kind in _MOVEIT}
    for name, entry in _table(f"joint_limits in {path}", document.get("joint_limits")).items():
        for kind, (key, switch) in _MOVEIT.items():
            if key in _table(f"{name} in {path}", entry) and entry.get(switch, True):
                if not isinstance(entry[key], int | float | str):  # aliases can make a list endless
                    raise MotoriumError(f"{key} of {name} in {path} must be one number")
                limits[kind][name] = entry[key]
    return limits
