"""Finding an arm's kinematic structure from its logs, by beam search and local search.

A fit from random axes nearly always ends in a poor optimum. So the structure grows by one joint at
a time, while the free loads absorb what is still missing. Each joint is tried in several
directions, and the better candidates get more steps (successive halving). It grows three times:
with each joint tried at every place; as one chain in the order of the log's columns; and so again
under one load throughout, since in a short log free loads can hide wrong axes. In the best of the
three, each joint in turn is then removed and inserted again, until none finds a better place.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from motorium.core import Array
from motorium.identify.kinematic_structure.axis_fit import AxisFit, RunSample
from motorium.identify.kinematic_structure.chains import Chains, KinematicStructure
from motorium.identify.windows import Windows

MOST_JOINTS = 14  # two arms; the work grows with about the fourth power

_CANDIDATES, _FIRST_STEPS = 20, 2
_HALVING_ROUNDS = ((5, 3), (2, 8))  # how many of them go on, and for how many steps
# The nats within which two candidates are taken for the same, or for mirror images.
_DUPLICATE_COST = 2.0
# The nats that show a better optimum, rather than more steps towards the same.
_LEAST_IMPROVEMENT = 30.0
_MOST_ROUNDS, _SEARCHES = 4, 2

_Places = Callable[[Chains, int], Iterator[Chains]]


def find_structures(
    windows: Windows, to_motors: Array, seed: int
) -> Iterator[Iterator[KinematicStructure]]:
    """Yield searches for chains of joints that explain some timed windows under any loads.

    Each yields its best chains after every pass over the joints, so that its caller can give up on
    it. The first search takes the most heavily loaded joints first, and the others any order.
    """
    sample, rng = RunSample.of(windows, to_motors, seed), np.random.default_rng(seed)
    joints = np.argsort(-sample.tau.std(axis=0))
    for _ in range(_SEARCHES):
        yield _search(sample, joints.tolist())
        joints = rng.permutation(joints)


def _search(sample: RunSample, joints: list[int]) -> Iterator[KinematicStructure]:
    grown = (
        _grow(sample, joints, _anywhere),
        _grow(sample, sorted(joints), _at_the_end),
        _grow(sample._replace(n_runs=1), sorted(joints), _at_the_end),
        _grow(sample, sorted(joints), _at_the_end, (False, True)),
    )
    best, unchanged = min(grown, key=_cost), 0
    for _ in range(_MOST_ROUNDS):
        for joint in joints:
            rest = replace(best, structure=best.structure.without(joint))
            before, best = (
                best,
                min(best, *_place([rest], joint, _anywhere, (False, True)), key=_cost),
            )
            unchanged = 1 if best.cost < before.cost - _LEAST_IMPROVEMENT else unchanged + 1
            if unchanged == len(joints):
                yield best.structure
                return
        yield best.structure


def _cost(fit: AxisFit) -> float:
    return fit.cost


def _grow(
    sample: RunSample, joints: list[int], places: _Places, sliding: tuple[bool, ...] = (False,)
) -> AxisFit:
    """Return a fit of hinges, unless told: while joints are missing, a slide may mimic them."""
    fits = [AxisFit.start(sample)]
    for joint in joints:
        fits = _place(fits, joint, places, sliding)
    return min(fits, key=_cost)


def _place(
    fits: list[AxisFit], joint: int, places: _Places, sliding: tuple[bool, ...]
) -> list[AxisFit]:
    """Return the best fits that have one more joint."""
    kinds = [
        sorted(
            map(fit.of, _directions(replace(fit.structure, chains=chains), joint, slides)),
            key=_cost,
        )
        for fit in fits
        for chains in places(fit.structure.chains, joint)
        for slides in sliding
    ]
    # Before any step, a harmless wrong place costs less than the right one. So places take turns.
    in_turn = [fit for rank in zip(*kinds, strict=True) for fit in sorted(rank, key=_cost)]
    candidates = [fit.improved(_FIRST_STEPS) for fit in in_turn[: max(_CANDIDATES, len(kinds))]]
    for count, steps in _HALVING_ROUNDS:
        candidates = [fit.improved(steps) for fit in _best(candidates, count)]
    return candidates


def _best(fits: list[AxisFit], count: int) -> list[AxisFit]:
    """Return the fits that cost least, leaving out repeats."""
    kept: list[AxisFit] = []
    for fit in sorted(fits, key=_cost):
        same_chains = (other for other in kept if other.structure.chains == fit.structure.chains)
        if all(fit.cost - other.cost > _DUPLICATE_COST for other in same_chains):
            kept.append(fit)
    return kept[:count]


def _at_the_end(chains: Chains, joint: int) -> Iterator[Chains]:
    yield ((*chains[0], joint),) if chains else ((joint,),)


def _anywhere(chains: Chains, joint: int) -> Iterator[Chains]:
    """Yield the chains with a joint by itself, or put in anywhere."""
    yield (*chains, (joint,))
    for k, chain in enumerate(chains):
        for at in range(len(chain) + 1):
            yield (*chains[:k], (*chain[:at], joint, *chain[at:]), *chains[k + 1 :])


def _directions(
    structure: KinematicStructure, joint: int, slides: bool
) -> Iterator[KinematicStructure]:
    """Yield the structure with a joint along or across the axis before it, or else the vertical."""
    chain = next(chain for chain in structure.chains if joint in chain)
    if at := chain.index(joint):
        neighbour = chain[at - 1]
        # A joint that rolls an arm points along it, to the next joint.
        along = structure.anchors[chain[at - 1 : at + 2][-1]] - structure.anchors[neighbour]
        frame = np.linalg.qr(np.column_stack([structure.axes[neighbour], along]), "complete")[0].T
    else:
        neighbour, frame = chain[:2][-1], np.eye(3)
    for axis, sign in product(frame, (1, -1)):
        yield structure.with_joint(joint, sign * axis, structure.anchors[neighbour], slides)
