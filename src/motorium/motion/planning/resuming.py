"""Going on from an earlier motion, once part of it has passed and the problem has changed."""

from collections.abc import Iterator

from motorium.motion.planning.curve import Curve
from motorium.motion.planning.draft import Draft, Lessons
from motorium.motion.planning.flaws import Kind
from motorium.motion.planning.pacing import Paced
from motorium.motion.planning.problem import Problem
from motorium.motion.planning.search import Outcome, Search
from motorium.motion.planning.timeline import PARTS, Timeline
from motorium.motion.planning.verdict import judge

# The most iterations before each judgement. They are few, since the next plan can go on in turn.
_BRISK = (3, 4)
_PULL = 0.25  # A path that was an optimum needs little more than to be bent to the news.
_POSTPONEMENTS = (1.0, 1.04, 1.15, 1.4, 2.0)  # factors on the time left, where that is free


def continuations(
    search: Search, before: Paced, lessons: Lessons, share: float
) -> Iterator[Outcome]:
    """Yield what becomes of a motion after a `share` of it, the quickest attempt first."""
    problem = search.problem
    if share >= 1:
        return
    if problem.duration is None and problem.smooth and not problem.clocked:
        path, (passed, rate) = before.path, before.on_path(share)
        steps, left = min(path.steps, problem.steps), (1 - passed) * path.duration
        seed = path.resumed(passed, problem.x, problem.v / rate, problem.start, left, steps)
        draft = Draft(problem, seed, _PULL, paced=True)
        draft.recall(lessons, passed)
        yield (outcome := search.polish_path(draft, rate))
        if Kind.RATE not in outcome.kinds:  # Otherwise the robot is too fast for the new path.
            return
    left = problem.duration or max((1 - share) * before.curve.duration, problem.least_duration)
    for factor in _POSTPONEMENTS[: 1 if problem.duration else None]:
        draft = Draft(problem, problem.adopt(before.curve, share, factor * left, problem.steps))
        draft.recall(lessons, before.on_path(share)[0])
        yield search.polish(draft, efforts=_BRISK)
    if problem.duration:
        yield search.polish(draft)


def still_serves(problem: Problem, curve: Curve) -> bool:
    """Return whether a curve passes judgement as it is, from the step in which a problem starts."""
    passed = int((problem.start - curve.start) / curve.step)
    if passed >= curve.steps:
        return False
    start, left = curve.start + passed * curve.step, (curve.steps - passed) * curve.step
    rest = Curve(curve.knots[passed:], curve.n, start, left, curve.smooth)
    return not judge(problem, rest, Timeline(problem, rest, PARTS))
