"""Finding the likeliest reading of a log, by forward stepwise model selection.

Each change must pay for itself in evidence. A round screens all single changes by a score test,
fits the promising ones, refines the best few, and keeps the winner. Changes that a later one has
made needless are taken back.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from motorium.identify.checks.evidence import Evidence, Explanation
from motorium.identify.checks.reading import Change, Kind, Reading, candidates
from motorium.identify.checks.screening import expected_gains

COST = 10.0  # nats that a change must gain to be mentioned
TIE = 4.0  # nats within which the data cannot choose
_MARGINAL = 10.0  # nats more, short of which it may still be chance, as no model here is exact
_CERTAIN = 22.0  # nats more, with which it is beyond doubt
_SUSPECT = 4.0  # nats that the score test must expect of some change, for any to be fitted
_MOST_LEFT = 0.15  # of the variance of a joint's effort, for it to count as explained
_MOST_CHANGES = 5
_MOST_WORK = 500  # fits in a round, times joints
_MOST_ALIKE = 3  # fits of one kind of change on the same joints
_SHORTLIST = 6
_HALVINGS = 4
_FIRST_STEPS = {Kind.ZERO: 0.3, Kind.GAIN: 0.35, Kind.DELAY: 0.016, Kind.TILT: 0.2, Kind.LOAD: 0.02}


@dataclass(frozen=True)
class Hypothesis:
    """Some changes to the stated reading, and their evidence less their cost."""

    changes: tuple[Change, ...]
    explanation: Explanation
    score: float


@dataclass(frozen=True)
class Diagnosis:
    """The likeliest reading, with its close rivals.

    Attributes:
        certain, marginal: its kinds of change that are beyond doubt, and those that may be chance.
    """

    best: Hypothesis
    certain: frozenset[Kind]
    marginal: frozenset[Kind]
    rivals: tuple[Hypothesis, ...]


def diagnose(
    evidence: Evidence, is_open: Callable[[Change], bool], suspect: bool = False
) -> Diagnosis:
    """Return the likeliest reading of a sample, by those changes that are open.

    Unless the sample is already `suspect`, it passes if the score test finds nothing.
    """
    best = _weigh(evidence, ())
    changes = list(filter(is_open, candidates(evidence.robot, evidence.sample)))
    tried: list[Hypothesis] = []
    for _ in range(_MOST_CHANGES):
        promising = _promising(evidence, best, changes, suspect and not best.changes)
        found = _extensions(evidence, best, promising)
        tried += found
        if not found or found[0].score <= best.score:
            break
        is_marginal = found[0].score < best.score + _MARGINAL
        best = _pruned(evidence, found[0])
        if is_marginal:  # nothing is built on a change that may be chance
            break
    gains = [
        (change.kind, best.score - _without(evidence, best, place).score)
        for place, change in enumerate(best.changes)
    ]
    certain = frozenset(kind for kind, gain in gains if gain > _CERTAIN)
    marginal = frozenset(kind for kind, gain in gains if gain < _MARGINAL) - certain
    close = (x for x in sorted(tried, key=lambda x: -x.score) if x.score > best.score - TIE)
    rivals = tuple(x for x in close if _outline(x) != _outline(best)) if best.changes else ()
    return Diagnosis(best, certain, marginal, rivals)


def _weigh(
    evidence: Evidence, changes: tuple[Change, ...], near: Hypothesis | None = None
) -> Hypothesis:
    """Return the hypothesis of these changes: roughly, if the widths of one `near` it are given."""
    reading = Reading.of(evidence.robot, changes)
    if near is None:
        explanation = evidence.explain(reading)
    else:
        explanation = evidence.explain(reading, near.explanation.widths, iterations=2)
    return Hypothesis(changes, explanation, explanation.evidence - COST * len(changes))


def _without(evidence: Evidence, hypothesis: Hypothesis, place: int) -> Hypothesis:
    changes = list(hypothesis.changes)
    del changes[place]
    return _weigh(evidence, tuple(changes))


def _extensions(evidence: Evidence, base: Hypothesis, changes: list[Change]) -> list[Hypothesis]:
    """Return the best hypotheses with one change more than `base`, the very best first."""
    rough = [_weigh(evidence, (*base.changes, change), base) for change in changes]
    shortlist: dict[tuple[Kind, tuple[int, ...]], Hypothesis] = {}
    for trial in sorted(rough, key=lambda x: -x.score):
        if len(shortlist) < _SHORTLIST and trial.score + COST > base.score + TIE:
            shortlist.setdefault(trial.changes[-1][:2], trial)
    found = (_refined(evidence, _weigh(evidence, x.changes), -1) for x in shortlist.values())
    return sorted((x for x in found if _is_borne_out(evidence, x)), key=lambda x: -x.score)


def _promising(
    evidence: Evidence, base: Hypothesis, changes: list[Change], suspect: bool
) -> list[Change]:
    """Return the changes to fit: none if nothing is suspect, and else the best by a score test."""
    if not changes:
        return []
    readings = [Reading.of(evidence.robot, (*base.changes, change)) for change in changes]
    present = Reading.of(evidence.robot, base.changes)
    gains = expected_gains(evidence, present, base.explanation, readings)
    # Every real log has some slight delay or tilt, so only a load may be of any size here.
    is_load = [change.kind is Kind.LOAD for change in changes]
    if not suspect and np.where(is_load, gains[0], gains[1]).max() < _SUSPECT:
        return []
    alike: Counter[tuple[Kind, tuple[int, ...]]] = Counter()
    chosen = []
    for change in (changes[k] for k in np.argsort(-gains.clip(min=0).sum(axis=0))):
        alike[change[:2]] += 1
        if alike[change[:2]] <= _MOST_ALIKE:
            chosen.append(change)
    return chosen[: _MOST_WORK // evidence.robot.nv + 1]


def _is_borne_out(evidence: Evidence, hypothesis: Hypothesis) -> bool:
    """Return whether the last change is more than torque that no model has, and resembles it.

    A joint that sticks as it reverses looks like effort that leads, so a lead must also show while
    joints slide. A cable can look like a sign or gain, so these must leave some joint explained.
    """
    kind, joints, value = hypothesis.changes[-1]
    if kind is Kind.DELAY and value[0] < 0:
        sliding = Evidence(evidence.sample.sliding(), evidence.robot)
        return _weigh(sliding, hypothesis.changes).score > _without(sliding, hypothesis, -1).score
    if kind not in (Kind.SIGN, Kind.GAIN):
        return True
    left = hypothesis.explanation.widths.noise / (evidence.sample.effort().var(axis=0) + 1e-300)
    # A gain of some joints is as much one of all the others.
    sides = [list(joints), np.delete(np.arange(len(left)), joints)][: 1 + (kind is Kind.GAIN)]
    return all(left[side].min() < _MOST_LEFT for side in sides)


def _refined(evidence: Evidence, start: Hypothesis, place: int) -> Hypothesis:
    """Return the hypothesis with one change's value tuned by compass search, if that helps much."""
    best, step = start, _FIRST_STEPS.get(start.changes[place].kind)
    if step is None:
        return start
    axes = np.eye(len(start.changes[place].value))
    for size in step / 2.0 ** np.repeat(np.arange(_HALVINGS), 2):
        for move in size * np.r_[axes, -axes]:
            changes = list(best.changes)
            changes[place] = changes[place]._replace(value=tuple(changes[place].value + move))
            best = max(best, _weigh(evidence, tuple(changes), best), key=lambda x: x.score)
    # A round value, such as a quarter turn, stands unless the data speak against it.
    return best if best.score > start.score + TIE else start


def _pruned(evidence: Evidence, best: Hypothesis) -> Hypothesis:
    """Return the hypothesis with its earlier changes tuned anew, or taken back."""
    for place in reversed(range(len(best.changes) - 1)):
        fewer = _without(evidence, best, place)
        best = max(fewer, _refined(evidence, best, place), key=lambda x: x.score)
    return best


def _outline(hypothesis: Hypothesis) -> frozenset[tuple[Kind, tuple[int, ...]]]:
    return frozenset(change[:2] for change in hypothesis.changes)
