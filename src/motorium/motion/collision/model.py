"""A robot as spheres: made once for each robot, with whatever it holds."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array, Indices, Mask
from motorium.core.errors import MotoriumError
from motorium.core.fingerprint import fingerprint
from motorium.motion.collision.cover import Spare, cover
from motorium.motion.collision.neighbours import allowances, blame, joint_ranges
from motorium.motion.collision.packed import LINK, LINK_PAIR, NODE, Records
from motorium.robot.geometry import read_geometry
from motorium.robot.packed import Bodies, ancestors
from motorium.robot.robot import Robot
from motorium.robot.solids import Solid

SPHERES_PER_LIMB, SPHERES_PER_HELD = 150, 40
SPARE_PER_LIMB = 450  # on a robot of several, which pass close to its trunk and each other

_MOST_CHILDREN = 4


class Held(NamedTuple):
    """A solid fixed to a frame, and the links and obstacles that it may touch."""

    name: str
    frame: str
    solid: Solid
    ignore: tuple[str, ...]


class _Part(NamedTuple):
    """A link or a held shape. Its `solids` and its (n, 4) `spheres` are in `frame`."""

    name: str
    frame: str
    solids: tuple[Solid, ...]
    spheres: Array


class _Own(NamedTuple):
    """A robot's links, and the pairs that its file rules out."""

    parts: list[_Part]
    excluded: Sequence[Sequence[str]]


class SphereModel:
    """The spheres that cover a robot, and which of its links are checked against each other.

    Attributes:
        names: the links and held shapes that have spheres, those that move first.
        spheres: by name, (n, 4) centres and radii [m] in the link's or the holding frame.
        allowances: for each pair of names that no file or joint rules out, how far their spheres
            may overlap [m]; infinite if sampling found that they need no check. With `rough`,
            they are quick to find and tell only that.
        arrays: the first four fields of a `World`.
        ranges: the joints' lower and upper limits, made finite for sampling.
    """

    allowances: dict[tuple[str, str], float]

    def __init__(
        self, robot: Robot, own: _Own, held: Sequence[Held] = (), rough: bool = False
    ) -> None:
        self.robot, self._held = robot, {item.name: item for item in held}
        parts = sorted(
            (*own.parts, *map(self._held_part, held)), key=lambda x: not self._row(x.frame)
        )
        self.names = tuple(part.name for part in parts)
        self.spheres = {part.name: part.spheres for part in parts}
        self._rows = [self._row(part.frame) for part in parts]
        self._chains = [ancestors(robot.packed, row) for row in self._rows]
        trees = _trees(robot, parts)[0]
        pairs = np.array(self._candidates(own.excluded), LINK_PAIR)
        named = [(self.names[a], self.names[b]) for a, b, _, _ in pairs.tolist()]
        known = _bare_model(robot).allowances if held else {}
        new = [k for k, pair in enumerate(named) if pair not in known]
        found = allowances(robot, trees, pairs[new], [part[:3] for part in parts], rough)
        self.allowances = known | {named[k]: x for k, x in zip(new, found.tolist(), strict=True)}
        pairs["allowance"] = [self.allowances[pair] for pair in named]
        self.arrays = (*trees, pairs[np.isfinite(pairs["allowance"])])
        self.ranges = joint_ranges(robot)

    def watched(self, ignored: Mapping[str, Sequence[str]]) -> Mask:
        """Return `World.watched` for obstacles, given by name with the links that each ignores."""
        watched = np.ones((len(ignored), np.count_nonzero(self._rows)), bool)
        for k, names in enumerate(ignored.values()):
            for name in names:
                watched[k, [i for i in self._meant_by(name) if self._rows[i]]] = False
        for item in self._held.values():
            if self._row(item.frame):
                watched[[name in item.ignore for name in ignored], self.names.index(item.name)] = 0
        return watched

    def _row(self, frame: str) -> int:
        return self.robot.frame(frame).row

    def _meant_by(self, name: str) -> list[int]:
        """Return the part of that name or, for a frame with no spheres, those on its body."""
        if name in self.names:
            return [self.names.index(name)]
        row = self._row(name)
        return [i for i, x in enumerate(self.names) if self._rows[i] == row and x not in self._held]

    def _held_part(self, item: Held) -> _Part:
        if item.name in self.robot.frame_names:
            raise MotoriumError(f"the held shape {item.name!r} has a frame's name; choose another")
        (spheres,) = cover([(item.solid,)], SPHERES_PER_HELD)
        return _Part(item.name, item.frame, (item.solid,), spheres)

    def _candidates(self, excluded: Sequence[Sequence[str]]) -> list[tuple]:
        """Return the pairs that neither the files nor the way they are joined rule out."""
        named = {frozenset(pair) for pair in (*excluded, *(self.robot.source.ignored or ()))}
        solid_rows = {
            row for row, x in zip(self._rows, self.names, strict=True) if x not in self._held
        }
        pairs = []
        for a, b in combinations(range(len(self.names)), 2):
            upper, lower = sorted((self._chains[a], self._chains[b]), key=len)
            fork = max(set(upper) & set(lower))
            adjacent = fork == upper[-1] and not solid_rows & set(lower[len(upper) : -1])
            if self.names[a] in self._held or self.names[b] in self._held:
                ruled_out = self._may_touch(a, b) or self._may_touch(b, a)
            elif self.robot.source.ignored is None and adjacent:
                ruled_out = True
            else:
                ruled_out = frozenset((self.names[a], self.names[b])) in named
            if upper != lower and not ruled_out:
                pairs.append((a, b, fork, 0.0))
        return pairs

    def _may_touch(self, held: int, other: int) -> bool:
        item = self._held.get(self.names[held])
        if item is None:
            return False
        known = (x for x in item.ignore if x in self.names or x in self.robot.frame_names)
        gripping = self._rows[held] > 0 and self._rows[held] in self._chains[other]
        return gripping or any(other in self._meant_by(name) for name in known)


def sphere_model(robot: Robot, held: Sequence[Held] = ()) -> SphereModel:
    """Return the robot's spheres, with those of the shapes that it holds."""
    return SphereModel(robot, _own_parts(robot), held) if held else _bare_model(robot)


@lru_cache(maxsize=32)
def _bare_model(robot: Robot) -> SphereModel:
    return SphereModel(robot, _own_parts(robot))


@lru_cache(maxsize=32)
def _own_parts(robot: Robot) -> _Own:
    solids, excluded = read_geometry(robot.source)
    if not any(robot.frame(name).row for name in solids):
        raise MotoriumError(
            f"no moving link of {robot.name} has collision geometry, so nothing could collide; "
            "add it to the robot's file"
        )
    limbs = _count_limbs(robot)
    still = [i for i, name in enumerate(solids) if not robot.frame(name).row]

    def covered(spheres: Sequence[Array]) -> _Own:
        both = zip(solids.items(), spheres, strict=True)
        return _Own([_Part(name, name, own, x) for (name, own), x in both], excluded)

    spare = None
    if limbs > 1:
        ignored = sorted(map(sorted, (*excluded, *(robot.source.ignored or ()))))
        facts = fingerprint(Path(__file__)), list(solids), ignored, robot.source.ignored is None
        key = b"".join(x.tobytes() for x in (robot.packed["placement"], *joint_ranges(robot)))
        spare = Spare(SPARE_PER_LIMB * limbs, _blamer(robot, covered), key + repr(facts).encode())
    return covered(cover(list(solids.values()), SPHERES_PER_LIMB * limbs, still, spare))


def _blamer(
    robot: Robot, covered: Callable[[Sequence[Array]], _Own]
) -> Callable[[list[Array]], list[Array]]:
    """Return `Spare.blame`, over the pairs of links that the first spheres show to need a check."""
    drafts: list[SphereModel] = []

    def blames(tables: list[Array]) -> list[Array]:
        own = covered(tables)
        drafts[:] = drafts or [SphereModel(robot, own, rough=True)]
        by_name = {part.name: part for part in own.parts}
        parts = [by_name[name] for name in drafts[0].names]
        trees, leaves = _trees(robot, parts)
        excess, pairs = np.zeros(len(trees[1])), drafts[0].arrays[3].copy()
        pairs["allowance"] = 0.0
        for part in parts:
            excess[leaves[part.name]] = part.spheres[:, 4]
        found = blame(robot, trees, pairs, excess)
        return [found[leaves[part.name]] for part in own.parts]

    return blames


def _count_limbs(robot: Robot) -> int:
    """Return about how many of its longest chain the joints would make: 1 for arm and gripper."""
    longest = max(len(robot.joints_above(name)) for name in robot.frame_names)
    return max(1, int(len(robot.joint_names) / max(longest, 1) + 0.4))


def _trees(
    robot: Robot, parts: Sequence[_Part]
) -> tuple[tuple[Bodies, Records, Records], dict[str, Indices]]:
    """Return the first fields of a `World`, and by name the node of each of a part's spheres."""
    nodes: list[tuple] = []
    links, leaves = np.zeros(len(parts), LINK), {}
    for i, part in enumerate(parts):
        frame, spheres = robot.frame(part.frame), part.spheres[:, :4].copy()
        pose, links[i] = frame.body_from_frame, (frame.row, len(nodes))
        spheres[:, :3] = spheres[:, :3] @ pose[:3, :3].T + pose[:3, 3]
        leaves[part.name] = _grow_tree(spheres[:, :3], spheres[:, 3], i, nodes)
    return (robot.packed, np.array(nodes, NODE), links), leaves


def _grow_tree(centres: Array, radii: Array, link: int, nodes: list[tuple]) -> Indices:
    """Append the tree of bounding spheres over these, depth first; return the node of each."""
    at, n = len(nodes), len(radii)
    if n == 1:
        nodes.append((centres[0], radii[0], at + 1, link))
        return np.array([at])
    nodes.append(())
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
    leaves = np.empty(n, np.int64)
    for group in np.array_split(order, n if n <= _MOST_CHILDREN else 2):
        leaves[group] = _grow_tree(centres[group], radii[group], link, nodes)
    middle = ((centres - radii[:, None]).min(axis=0) + (centres + radii[:, None]).max(axis=0)) / 2
    radius = (np.linalg.norm(centres - middle, axis=1) + radii).max()
    nodes[at] = middle, radius, len(nodes), link
    return leaves
