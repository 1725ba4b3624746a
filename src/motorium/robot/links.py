"""A robot as its file describes it: a tree of links, each attached to its parent by one joint.

Every format is read into this form. Locking, merging and saving are done on it, and the
arrays that kernels read are derived from it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np

from motorium.core import Array, MotoriumError, State, as_finite, listing, read_only, unknown_name
from motorium.robot.inertia import N_PARAMETERS
from motorium.robot.poses import as_pose, skew

MAX_LINKS = 5000
# Of a length, mass or coefficient: past any in millimetres, and short of overflow.
MAX_MAGNITUDE = 1e20
ONE_AXIS = ("revolute", "continuous", "prismatic")
MANY_AXES = ("floating", "ball", "planar")

_FINITE = ("damping", "friction", "armature", "gear", "stiffness", "rest", "multiplier", "offset")


@dataclass(frozen=True)
class Joint:
    """A link's joint. `axis` and `anchor`, a point on the axis, are in the link's frame.

    A joint that `mimics` another stands at `multiplier` times that one's position plus `offset`.
    `gear` is the joint torque per unit of its actuator's force. A spring of some `stiffness`
    pulls it towards `rest`.
    """

    name: str
    kind: str
    axis: tuple[float, ...] = (0.0, 0.0, 1.0)
    anchor: tuple[float, ...] = (0.0, 0.0, 0.0)
    lower: float = -math.inf
    upper: float = math.inf
    velocity: float = math.inf
    acceleration: float = math.inf
    effort: float = math.inf
    jerk: float = math.inf
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    gear: float = 1.0
    stiffness: float = 0.0
    rest: float = 0.0
    mimics: str | None = None
    multiplier: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        what = f"joint {self.name!r}"
        if self.kind not in ONE_AXIS + MANY_AXES:
            kinds = listing(("fixed", *ONE_AXIS, "floating"))
            raise MotoriumError(f"{what} has the type {self.kind!r}; the choices are {kinds}")
        axis = as_finite(f"the axis of {what}", self.axis, (3,))
        length = math.hypot(*axis)
        if length == 0:
            raise MotoriumError(f"the axis of {what} is zero; give it a direction")
        # Leaving a unit axis alone lets a saved robot reload bit for bit.
        unit = axis if abs(length - 1) < 1e-14 else axis / length
        anchor = as_finite(f"the anchor of {what}", self.anchor, (3,))
        object.__setattr__(self, "axis", tuple(unit.tolist()))
        object.__setattr__(self, "anchor", tuple(anchor.tolist()))
        if not self.lower <= self.upper:
            raise MotoriumError(
                f"{what} has the lower limit {self.lower:g} and the upper limit {self.upper:g}; "
                "the lower must not be above the upper"
            )
        for limit in ("velocity", "acceleration", "effort", "jerk"):
            if not (value := getattr(self, limit)) > 0:
                raise MotoriumError(f"the {limit} limit of {what} is {value:g}; it must be above 0")
        for key in _FINITE:
            if not abs(value := getattr(self, key)) <= MAX_MAGNITUDE:
                raise MotoriumError(
                    f"the {key} of {what} is {value}; it must be finite, "
                    f"and within {MAX_MAGNITUDE:g}"
                )

    @property
    def twist(self) -> Array:
        """The link's (linear, angular) velocity in its own frame per unit of joint velocity."""
        if self.kind == "prismatic":
            return np.concatenate([self.axis, np.zeros(3)])
        return np.concatenate([skew(self.anchor) @ self.axis, self.axis])

    @property
    def generator(self) -> Array:
        """The twist as a 4x4 matrix G: the joint moves its link by exp(G q)."""
        twist, matrix = self.twist, np.zeros((4, 4))
        matrix[:3, :3], matrix[:3, 3] = skew(twist[3:]), twist[:3]
        return matrix

    def displacement(self, position: float) -> Array:
        """Return the link's pose at a joint position, relative to its pose at zero."""
        g = self.generator
        if self.kind == "prismatic":
            return np.eye(4) + position * g
        return np.eye(4) + math.sin(position) * g + (1 - math.cos(position)) * g @ g


@dataclass(frozen=True, eq=False)
class Link:
    """A named frame, with the mass that is fixed to it.

    Attributes:
        parent: its parent link; None for the world.
        origin: its 4x4 pose in the parent's frame with the joint at zero.
        joint: None if it is fixed.
        parameters: its (10,) inertial parameters in its own frame.
        in_file: whether the file has it as a link or body, rather than as a site or not at all.
        locked_by: the joint whose position fixes it, if it had a joint that was locked.
    """

    name: str
    parent: str | None
    origin: Array = field(default_factory=lambda: np.eye(4))
    joint: Joint | None = None
    parameters: Array = field(default_factory=lambda: np.zeros(N_PARAMETERS))
    in_file: bool = True
    locked_by: str | None = None

    def __post_init__(self) -> None:
        for name in ("origin", "parameters"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    def state(self) -> State:
        """Return what `from_state` needs."""
        return asdict(self) | {
            "origin": self.origin.tolist(),
            "parameters": self.parameters.tolist(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Return the link that `state` describes, after checking it."""
        origin = as_pose("a link's origin", state["origin"])
        parameters = as_finite("a link's parameters", state["parameters"], (N_PARAMETERS,))
        joint = None if state["joint"] is None else Joint(**state["joint"])
        checked: State = {"origin": origin, "joint": joint, "parameters": parameters}
        return cls(**state | checked)


Links = tuple[Link, ...]


def in_tree_order(links: Sequence[Link]) -> Links:
    """Return the links depth first, siblings as given, after checking that they form a tree."""
    if len(links) > MAX_LINKS:
        raise MotoriumError(f"the robot has {len(links)} links; the limit is {MAX_LINKS}")
    require_unique("link", (link.name for link in links))
    require_unique("joint", (link.joint.name for link in links if link.joint))
    children: dict[str | None, list[Link]] = {}
    for link in reversed(links):
        children.setdefault(link.parent, []).append(link)
    ordered, stack = [], children.pop(None, [])
    while stack:
        ordered.append(stack.pop())
        stack += children.pop(ordered[-1].name, [])
    if children:
        unreachable = listing(link.name for group in children.values() for link in group)
        raise MotoriumError(
            f"the links {unreachable} form a closed chain that the base does not hold"
        )
    return tuple(ordered)


def require_bounded(links: Links) -> None:
    """Refuse a place or a mass so large that torques would overflow."""
    for link in links:
        anchor = link.joint.anchor if link.joint else ()
        numbers = (*link.origin[:3, 3].tolist(), *link.parameters.tolist(), *anchor)
        if not sum(map(abs, numbers)) <= MAX_MAGNITUDE:
            raise MotoriumError(
                f"the place, mass or inertia of link {link.name!r} is past {MAX_MAGNITUDE:g}; "
                "correct it"
            )


def require_unique(kind: str, names: Iterable[str]) -> None:
    """Refuse a name that is used twice."""
    for name, count in Counter(names).items():
        if count > 1:
            raise MotoriumError(f"the {kind} {name!r} is named {count} times; name each once")


def joints_of(links: Links) -> dict[str, Joint]:
    """Return every joint by name, in tree order."""
    return {link.joint.name: link.joint for link in links if link.joint}


def independent_joints(links: Links) -> list[str]:
    """Return the joints that neither mimic another nor float the base, in tree order."""
    base = floating_link(links)
    moving = (link.joint for link in links if link is not base)
    return [joint.name for joint in moving if joint and joint.mimics is None]


def floating_link(links: Links) -> Link | None:
    """Return the link whose floating joint carries every other joint, if there is one."""
    moving = [link for link in links if link.joint]
    if not moving or not moving[0].joint or moving[0].joint.kind != "floating":
        return None
    carried = {moving[0].name}
    for link in links:
        if link.parent in carried:
            carried.add(link.name)
    return moving[0] if all(link.name in carried for link in moving) else None


def leader_of(joint: Joint, joints: Mapping[str, Joint]) -> tuple[str, float, float]:
    """Return the independent joint that sets this one's position, with multiplier and offset."""
    multiplier, offset, seen = 1.0, 0.0, [joint.name]
    while joint.mimics is not None:
        if joint.mimics not in joints:
            cause = unknown_name("moving joint", joint.mimics, joints)
            raise MotoriumError(f"joint {joint.name!r} mimics another, but there is {cause}")
        if joint.mimics in seen:
            raise MotoriumError(f"the joints {listing(seen)} mimic each other in a circle")
        multiplier, offset = multiplier * joint.multiplier, multiplier * joint.offset + offset
        joint = joints[joint.mimics]
        seen.append(joint.name)
    return joint.name, multiplier, offset


def lock(links: Links, positions: Mapping[str, float]) -> Links:
    """Return the links with the named joints, and those that mimic them, fixed in place."""
    joints = joints_of(links)

    def locked(link: Link) -> Link:
        if link.joint is None:
            return link
        leader, multiplier, offset = leader_of(link.joint, joints)
        if leader not in positions:
            return link
        position = multiplier * positions[leader] + offset
        if position and link.joint.kind in MANY_AXES:
            raise MotoriumError(f"the {link.joint.kind} joint {leader!r} can be locked only at 0")
        origin = link.origin @ link.joint.displacement(position)
        return replace(link, joint=None, origin=origin, locked_by=leader)

    return tuple(map(locked, links))
