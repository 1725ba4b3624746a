"""Finding by seeded sampling the pairs of links that it is useless to check.

Links that are close in the chain can overlap in every posture, or their spheres can overlap where
the links themselves never do. A pair whose spheres merely never met in the samples stays checked.
"""

import logging
import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from motorium.core.arrays import Array, Mask
from motorium.core.jit import kernel
from motorium.motion.collision.cover import spread, subdivide
from motorium.motion.collision.index import index_triangles, nearest
from motorium.motion.collision.packed import (
    OBSTACLE,
    PATH_WIDTH,
    Records,
    Scratch,
    World,
    new_scratch,
)
from motorium.motion.collision.pairs import bound_links, search_links
from motorium.motion.collision.segments import stand
from motorium.robot.packed import Bodies, ancestors
from motorium.robot.robot import Robot
from motorium.robot.solids import Solid
from motorium.robot.spatial import get_vector

_SAMPLES = 4000
_ALWAYS = 0.98  # the share of postures in which a pair overlaps that counts as all
# Samples settle that two links never touch only if few joints lie between them, and only if
# their spheres overlap in enough of the samples.
_MOST_JOINTS_BETWEEN, _FEWEST_TRIALS, _MOST_TRIALS = 3, 40, 400
_SURFACE_POINTS = 2000
_TOUCHING = 0.001  # [m]


def needless_pairs(
    robot: Robot,
    trees: tuple[Bodies, Records, Records],
    pairs: Records,
    parts: Sequence[tuple[str, str, Sequence[Solid]]],
) -> Mask:
    """Return which `LINK_PAIR`s to ignore. `parts` has each link's name, frame and solids."""
    nothing = np.empty(0, OBSTACLE), np.empty((0, 0), bool), np.empty((0, PATH_WIDTH)), np.empty(0)
    world, q = World(*trees, pairs, *nothing), _postures(robot)
    overlaps = np.empty((len(pairs), len(q)), bool)
    _overlaps(world, robot.workspace(), new_scratch(world, robot.nq, robot.nv), q, overlaps)

    @cache
    def surface(link: int) -> tuple[Array, Array]:
        triangles = np.concatenate([solid.triangles() for solid in parts[link][2]])
        vertices = triangles.reshape(-1, 3)
        fine = subdivide(triangles, np.ptp(vertices, axis=0).max() / 40).reshape(-1, 3)
        faces = np.arange(len(vertices)).reshape(-1, 3)
        return spread(fine, _SURFACE_POINTS), index_triangles(vertices, faces)

    def touch(a: int, b: int, q: Array) -> bool:
        a_from_b = np.linalg.inv(robot.pose(q, parts[a][1])) @ robot.pose(q, parts[b][1])
        return _touches(surface(a)[1], surface(b)[0], a_from_b)

    needless = overlaps.mean(axis=1) >= _ALWAYS
    for k in np.flatnonzero(~needless & (overlaps.sum(axis=1) >= _FEWEST_TRIALS)):
        a, b, _ = pairs[k].tolist()
        above = [set(ancestors(robot.packed, world.links["row"][i])) for i in (a, b)]
        exact = all(solid.kind == "sphere" for i in (a, b) for solid in parts[i][2])
        if not exact and len(above[0] ^ above[1]) <= _MOST_JOINTS_BETWEEN:
            trials = q[overlaps[k]][:_MOST_TRIALS]
            needless[k] = not (touch(a, b, trials) or touch(b, a, trials))
    for a, b, _ in pairs[needless]:
        logging.getLogger("motorium").debug("%s may touch %s", parts[a][0], parts[b][0])
    return needless


def _postures(robot: Robot) -> Array:
    """Return seeded postures within the limits; some joints are on them, where links meet first."""
    lower, upper = joint_ranges(robot)
    shares = np.random.default_rng(0).uniform(-0.05, 1.05, (_SAMPLES, len(lower))).clip(0.0, 1.0)
    q = np.zeros((_SAMPLES, robot.nq))
    if robot.floating_base:
        q[:, 3] = 1.0
    q[:, robot.nq - len(lower) :] = lower + shares * (upper - lower)
    return q


def joint_ranges(robot: Robot) -> tuple[Array, Array]:
    """Return the joints' limits, with a whole turn standing in where there are none."""
    lower, upper = robot.limits.lower, robot.limits.upper
    lower = np.where(np.isinf(lower), np.minimum(-math.pi, upper - math.tau), lower)
    return lower, np.where(np.isinf(upper), lower + math.tau, upper)


@kernel
def _overlaps(world: World, work: Array, scratch: Scratch, q: Array, out: Mask) -> None:
    still, none = scratch.step[:0], scratch.nearest[:0]
    for n in range(len(q)):
        stand(world, q[n], work)
        bound_links(world, work, still, scratch.links)
        for k in range(len(world.link_pairs)):
            pair = world.link_pairs[k]
            out[k, n] = search_links(world, work, scratch.links, pair, 0.0, still, none, (0, 0.0))[
                0
            ]


@kernel
def _touches(index: Array, points: Array, poses: Array) -> bool:
    """Return whether any of the points, moved by any of the 4x4 poses, is on the indexed mesh."""
    for n in range(len(poses)):
        m = poses[n]
        for k in range(len(points)):
            x, y, z = get_vector(points[k], 0)
            moved = (
                m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
                m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
                m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
            )
            if nearest(index, 0, moved, 2 * _TOUCHING)[0] < _TOUCHING:
                return True
    return False
