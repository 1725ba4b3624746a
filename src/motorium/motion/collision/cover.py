"""Sharing a budget of spheres among a robot's links.

One excess serves the whole robot, and the least that keeps within the budget is found by
bisection. Spheres to spare then go where links pass close to each other.
"""

import hashlib
import math
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array
from motorium.core.fingerprint import fingerprint
from motorium.motion.collision.store import remembered
from motorium.motion.collision.volume import Patch, Volume
from motorium.robot.solids import Solid

# Nothing is gained by sticking out less than this share of the largest link's size.
_LEAST_EXCESS = 0.005
_STILL_SHARE = 0.2
_BISECTIONS = 8
_ROUNDS = 6  # of splitting
_FINEST = 0.001  # a sphere that sticks out less is not split [m]
_HARMLESS = 5e-4  # nor is one that is to blame for a smaller share of postures


class Spare(NamedTuple):
    """Further spheres, for splitting those that are in the way.

    Attributes:
        blame: takes each link's (n, 5) centres, radii and excesses, and returns (n,) for each the
            share of postures that it rules out and that may be free.
        key: all that `blame` depends on.
    """

    budget: int
    blame: Callable[[list[Array]], list[Array]]
    key: bytes


def cover(
    links: Sequence[Sequence[Solid]],
    budget: int,
    still: Collection[int] = (),
    spare: Spare | None = None,
) -> list[Array]:
    """Return for each link (n, 4) centres and radii that hold its solids, `budget` in all.

    Solids that are spheres are kept as they are, and each link gets at least one sphere. The links
    numbered in `still` do not move, and get only a small share however large they are.
    """
    recipe = fingerprint(Path(__file__)), budget, sorted(still), [len(link) for link in links]
    digest = hashlib.sha256(repr((recipe, spare and (spare.budget, spare.key))).encode())
    for link in links:
        for solid in link:
            digest.update(b"".join(np.asarray(field).tobytes() for field in solid))
    return remembered(digest.hexdigest(), lambda: _cover(links, budget, still, spare))


def _cover(
    links: Sequence[Sequence[Solid]], budget: int, still: Collection[int], spare: Spare | None
) -> list[Array]:
    nothing = np.empty((0, 3, 3)), np.empty((0, 3))
    patches = [
        [Patch(x.pose[:3, 3], x.size[0], 0.0, *nothing) for x in link if x.kind == "sphere"]
        for link in links
    ]
    others = ([x.triangles() for x in link if x.kind != "sphere"] for link in links)
    volumes = {i: Volume(np.concatenate(pieces)) for i, pieces in enumerate(others) if pieces}
    room = max(budget - sum(map(len, patches)), budget // 2)
    for group, share in ([i for i in volumes if i in still], _STILL_SHARE), (volumes, 1.0):
        excess = _least_excess([volumes[i] for i in group], int(share * room)) if group else 0.0
        for i in group:
            volumes[i].least_excess = max(volumes[i].least_excess, excess)
    for i, volume in volumes.items():
        patches[i] += volume.patches()
    if spare and volumes:
        _split(volumes, patches, spare)
    return [_table(link)[:, :4].copy() for link in patches]


def _least_excess(volumes: Sequence[Volume], budget: int) -> float:
    high = max(volume.size for volume in volumes)
    low = _LEAST_EXCESS * high
    for _ in range(_BISECTIONS):
        middle, left = math.sqrt(low * high), budget
        for volume in volumes:
            left -= len(volume.pick(middle, left + 1))
        low, high = (low, middle) if left >= 0 else (middle, high)
    return high


def _split(volumes: dict[int, Volume], patches: list[list[Patch]], spare: Spare) -> None:
    """Replace the spheres that are most to blame by tighter ones, until the spare ones are used."""
    left = spare.budget
    for rounds in range(_ROUNDS, 0, -1):
        blames = spare.blame([_table(link) for link in patches])
        suspects = [
            (x, i, k) for i in volumes for k, x in enumerate(blames[i].tolist()) if x > _HARMLESS
        ]
        goal = left - left // rounds
        for _, i, k in sorted(suspects, reverse=True):
            if patches[i][k].excess > _FINEST and left > goal:
                first, *rest = volumes[i].split(patches[i][k])
                if len(rest) <= left:
                    patches[i][k] = first
                    patches[i] += rest
                left -= max(len(rest), 1)


def _table(patches: Sequence[Patch]) -> Array:
    return np.reshape([(*x.centre, x.radius, x.excess) for x in patches], (-1, 5))
