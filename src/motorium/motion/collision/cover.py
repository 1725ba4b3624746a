"""Covering solids with few spheres that stick out little.

A sphere about a point at some depth in a solid sticks out by its radius less that depth. For one
such excess over the whole robot, spheres are picked greedily until sample points are covered, and
the least excess that keeps within the budget is found by bisection. The spheres are then shifted
to stick out less, and finally sized so that every triangle lies wholly within one of them.
"""

import hashlib
import math
from collections.abc import Collection, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from motorium.core.arrays import Array, Indices, Mask
from motorium.core.fingerprint import fingerprint
from motorium.motion.collision.store import remembered
from motorium.robot.solids import Solid

# Nothing is gained by sticking out less than this share of the largest link's size.
_LEAST_EXCESS = 0.005
_STILL_SHARE = 0.2
_CELLS = 20_000  # in the grid over a link
_MOST_CELLS_ALONG = 100
_MOST_POINTS, _MOST_CENTRES = 1500, 1500
_BISECTIONS = 8
_SHIFTS = np.geomspace(1.5, 0.1, 16)  # in cells
_NEIGHBOURS = np.array(list(product((0.0, -1.0, 1.0), repeat=3)))
_ROWS_AT_ONCE = 20_000
# A cell is inside if the surface hides it from this many of the six directions, holes or not.
_HIDDEN_FROM = 4


def cover(
    links: Sequence[Sequence[Solid]], budget: int, still: Collection[int] = ()
) -> list[Array]:
    """Return for each link (n, 4) centres and radii that hold its solids, `budget` in all.

    Solids that are spheres are kept as they are, and each link gets at least one sphere. The links
    numbered in `still` do not move, and get only a small share however large they are.
    """
    recipe = fingerprint(Path(__file__)), budget, sorted(still), [len(link) for link in links]
    digest = hashlib.sha256(repr(recipe).encode())
    for link in links:
        for solid in link:
            digest.update(b"".join(np.asarray(field).tobytes() for field in solid))
    return remembered(digest.hexdigest(), lambda: _cover(links, budget, still))


def _cover(links: Sequence[Sequence[Solid]], budget: int, still: Collection[int]) -> list[Array]:
    spheres = [
        np.reshape([(*x.pose[:3, 3], x.size[0]) for x in link if x.kind == "sphere"], (-1, 4))
        for link in links
    ]
    others = ([x.triangles() for x in link if x.kind != "sphere"] for link in links)
    volumes = {i: _Volume(np.concatenate(pieces)) for i, pieces in enumerate(others) if pieces}
    if volumes:
        room = max(budget - sum(map(len, spheres)), budget // 2)
        for group, share in ([i for i in volumes if i in still], _STILL_SHARE), (volumes, 1.0):
            excess = _least_excess([volumes[i] for i in group], int(share * room)) if group else 0.0
            for i in group:
                volumes[i].least_excess = max(volumes[i].least_excess, excess)
        for i, volume in volumes.items():
            spheres[i] = np.vstack([spheres[i], volume.spheres()])
    return spheres


def _least_excess(volumes: Sequence["_Volume"], budget: int) -> float:
    high = max(volume.size for volume in volumes)
    low = _LEAST_EXCESS * high
    for _ in range(_BISECTIONS):
        middle, left = math.sqrt(low * high), budget
        for volume in volumes:
            left -= len(volume.pick(middle, left + 1))
        low, high = (low, middle) if left >= 0 else (middle, high)
    return high


class _Volume:
    """One link's triangles, with sample points to cover and centres to cover them from."""

    def __init__(self, triangles: Array) -> None:
        low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        self.size = max(float(np.linalg.norm(high - low)), 1e-6)
        extents = np.maximum(high - low, self.size / _MOST_CELLS_ALONG)
        self.cell = max((extents.prod() / _CELLS) ** (1 / 3), self.size / _MOST_CELLS_ALONG)
        self.triangles = _subdivided(triangles, self.cell)
        # An odd number of cells puts centres on the planes of symmetry.
        shape = 2 * np.ceil(extents / (2 * self.cell)).astype(int) + 3
        corner = (low + high - shape * self.cell) / 2
        corners = self.triangles.reshape(-1, 3)
        cells = tuple(((corners - corner) / self.cell).astype(int).T)
        surface = np.zeros(shape, bool)
        surface[cells] = True
        filled = surface | (_times_hidden(surface) >= _HIDDEN_FROM)
        buried = _eroded(filled)
        self.inner = corner + (np.argwhere(buried) + 0.5) * self.cell
        skin = _spread(corners[~buried[cells]], _MOST_POINTS)
        shell = corner + (np.argwhere(filled & ~buried) + 0.5) * self.cell
        depth = _distances(self.inner, skin).min(axis=1)
        # Deep centres make large spheres, and thin parts have only shallow ones.
        deep = np.argsort(-depth * np.random.default_rng(0).random(len(depth)) ** 0.5)
        deep = deep[:_MOST_CENTRES]
        shell = _spread(shell, _MOST_CENTRES // 3)
        self.centres = np.vstack([self.inner[deep], shell])
        self.points = np.vstack([skin, _spread(self.inner, _MOST_POINTS // 8)])
        self.excess = _distances(self.points, self.centres)
        self.excess[:, : len(deep)] -= depth[deep]
        self.corner, self.buried, self.skin, self.least_excess = corner, buried, skin, 0.0

    def pick(self, excess: float, most: int) -> list[int]:
        """Return up to `most` centres whose spheres cover the points, sticking out by `excess`."""
        excess = max(excess, self.least_excess)
        reached = self.excess <= np.maximum(excess, self.excess.min(axis=1, keepdims=True))
        gains = reached.sum(axis=0, dtype=np.int16)
        bare = np.ones(len(reached), bool)
        picked: list[int] = []
        while bare.any() and len(picked) < most:
            # Serving the hardest point first leaves no scraps that each need their own sphere.
            point = np.flatnonzero(bare)[0]
            picked.append(int((gains * reached[point]).argmax()))
            covered = bare & reached[:, picked[-1]]
            gains -= reached[covered].sum(axis=0, dtype=np.int16)
            bare &= ~covered
        return picked

    def spheres(self) -> Array:
        """Return (n, 4) spheres that hold every triangle and every cell inside."""
        centres = self.centres[self.pick(self.least_excess, len(self.excess))]
        for step in self.cell * _SHIFTS:
            centres = self._shifted(centres, step)
        radii, depth = np.zeros(len(centres)), self._depth(centres)
        half_diagonal = math.sqrt(0.75) * self.cell
        for items, pad in ((self.triangles, 0.0), (self.inner[:, None], half_diagonal)):
            for at in range(0, len(items), _ROWS_AT_ONCE):
                rows = items[at : at + _ROWS_AT_ONCE]
                owner = (_distances(rows.mean(axis=1), centres) - depth).argmin(axis=1)
                needed = np.linalg.norm(rows - centres[owner, None], axis=2).max(axis=1)
                np.maximum.at(radii, owner, needed + pad)
        return np.column_stack([centres, radii])[radii > 0]

    def _depth(self, points: Array) -> Array:
        cells = ((points - self.corner) / self.cell).astype(int)
        inside = self.buried.take(np.ravel_multi_index(cells.T, self.buried.shape, "clip"))
        return np.where(inside, _distances(points, self.skin).min(axis=1), np.float32(0))

    def _shifted(self, centres: Array, step: float) -> Array:
        """Return the centres, each moved by a `step` if it then sticks out less over its points."""
        trials = centres[:, None] + step * _NEIGHBOURS
        depth = self._depth(trials.reshape(-1, 3)).reshape(len(centres), -1)
        owner = (_distances(self.points, centres) - depth[:, 0]).argmin(axis=1)
        moved = centres.copy()
        for k in np.unique(owner):
            radii = _distances(trials[k], self.points[owner == k]).max(axis=1)
            moved[k] = trials[k, (radii - depth[k]).argmin()]
        return moved


def _subdivided(triangles: Array, longest: float) -> Array:
    """Return the same surface, (n, 3, 3), halved until no edge is over `longest`."""
    done = []
    while len(triangles):
        edges = triangles - triangles[:, (1, 2, 0)]
        squares = np.einsum("nij,nij->ni", edges, edges)
        long = squares.max(axis=1) > longest**2
        done.append(triangles[~long])
        turned = (squares[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        first = triangles[np.flatnonzero(long)[:, None], turned]
        second = first.copy()
        first[:, 0] = second[:, 1] = (first[:, 0] + first[:, 1]) / 2
        triangles = np.concatenate([first, second])
    return np.concatenate(done)


def _spread(points: Array, most: int) -> Array:
    """Return up to `most` of the points, evenly spaced, the outermost first."""
    if len(points) == 0:
        return points
    offsets = points - (points.min(axis=0) + points.max(axis=0)) / 2
    order = np.argsort(-np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    cell = np.abs(offsets).max() / math.sqrt(most)
    while len(order) > most:
        keys = np.floor(offsets[order] / (cell or 1.0)).astype(np.int64) @ (1, 2**20, 2**40)
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        cell *= max(1.1, (len(order) / most) ** 0.4)
    return points[order]


def _distances(a: Array, b: Array) -> Array:
    """Return all distances, (len(a), len(b)), in single precision: they only guide choices."""
    a, b = (a - b[0]).astype(np.float32), (b - b[0]).astype(np.float32)
    squares = (-2 * a) @ b.T
    squares += (a * a).sum(axis=1)[:, None]
    squares += (b * b).sum(axis=1)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _times_hidden(surface: Mask) -> Indices:
    count = np.zeros(surface.shape, np.int64)
    for axis in range(3):
        count += np.logical_or.accumulate(surface, axis)
        count += np.flip(np.logical_or.accumulate(np.flip(surface, axis), axis), axis)
    return count


def _eroded(filled: Mask) -> Mask:
    shifted = [np.roll(filled, way, axis) for axis in range(3) for way in (-1, 1)]
    return np.logical_and.reduce([filled, *shifted])
