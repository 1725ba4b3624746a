"""From seeds to a motion that passes judgement, in a given duration or the shortest."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from motorium.motion.collision.scene import Scene
from motorium.motion.planning.clock import Deadline
from motorium.motion.planning.curve import Curve
from motorium.motion.planning.draft import Draft
from motorium.motion.planning.pacing import SHORTEST, Paced, pace, pace_evenly
from motorium.motion.planning.problem import Problem
from motorium.motion.planning.seeds import Seeds
from motorium.motion.planning.timeline import Timeline
from motorium.motion.planning.verdict import PARTS, Flaw, Kind, contact, judge, slowing

_ROUNDS = 6  # of mending one draft
_TRIES, _TRIES_FOR_EACH_DURATION = 12, 4
_ROUTE_PULL = 0.3
_PATH_STEPS = 32  # are enough for a path to goals at its end, which is then paced
_GROWTH, _RUNGS, _CLOSE = 1.4, 10, 1.03  # of the durations that are tried in turn
_TOO_QUICK = {Kind.RATE, Kind.TORQUE}


class Outcome(NamedTuple):
    """A motion and what is wrong with it. The `cause` goes before its flaws in a reason."""

    paced: Paced
    draft: Draft
    flaws: list[Flaw]
    cause: str = ""

    @property
    def converged(self) -> bool:
        return not (self.flaws or self.cause)

    @property
    def reason(self) -> str:
        return "; ".join(filter(None, (self.cause, *(flaw.describe() for flaw in self.flaws))))


class Search:
    """Looks for motions that solve one problem, until its time limit."""

    def __init__(self, problem: Problem, scene: Scene | None) -> None:
        self.problem, self._scene, self._deadline = problem, scene, Deadline(problem.time_limit)

    def best(self, before: tuple[Paced, float] | None = None) -> Outcome:
        """Return the first motion that converges, trying first the rest of a motion `before`.

        That comes with the share of it which has passed.
        """
        problem = self.problem
        if before and (outcome := self._continue(*before)) and outcome.converged:
            return outcome
        if cause := self.bad_start():
            draft = Draft(problem, problem.still(problem.duration or 1.0, problem.steps))
            return Outcome(Paced.evenly(draft.curve, draft.curve.duration), draft, [], cause)
        if problem.duration is None and not self.separable:
            return self._shortest(before)
        return self._first(problem.duration, _TRIES)

    @property
    def separable(self) -> bool:
        """Whether any path from the start can be run at any pace."""
        return self.problem.from_rest and not self.problem.clocked

    def bad_start(self) -> str:
        """Return why no motion can leave the start; empty if one may."""
        problem = self.problem
        bounds, x = problem.bounds, problem.x
        for j in ((x < bounds.lower) | (x > bounds.upper)).nonzero()[0]:
            return f"the start is past a position limit: {bounds.names[j]} is at {x[j]:.4g}"
        touching = contact(problem, x, problem.start)
        return touching and f"the start is in collision: {touching}"

    def outcomes(self, duration: float | None, tries: int) -> Iterator[Outcome]:
        """Yield what becomes of each seed. With no duration, the problem must be `separable`.

        If there are no more because of something that is known, the last one has it as its cause.
        """
        problem, steps = self.problem, self.problem.steps
        if duration is None and problem.smooth and all(x.instant for x in problem.tasks):
            steps = min(steps, _PATH_STEPS)
        seeds = Seeds(problem, self._scene, duration or 1.0, steps)
        first = None
        for seed in islice(seeds, tries):
            if seed is not None:
                pull = _ROUTE_PULL if first and problem.collider else 1.0
                draft = Draft(problem, seed, pull, paced=duration is None)
                outcome = self._polish(draft) if duration else self._polish_path(draft, 1.0)
                if outcome.flaws and duration and self.separable:
                    outcome = self._hurried(outcome, duration)
                if outcome.flaws and seeds.route is not None and self.separable:
                    outcome = self._stopping(seeds, outcome, duration)
                yield outcome
                first = first or outcome
            if self._deadline.passed:
                break
        if first and (cause := seeds.impossible or seeds.blocked):
            yield first._replace(cause=cause, flaws=[] if seeds.impossible else first.flaws)

    def judged(self, draft: Draft, paced: Paced) -> Outcome:
        """Return the outcome of a motion that was made from a draft."""
        problem, curve, timeline = self.problem, paced.curve, draft.timeline
        if not all(x.instant or x.reference or not x.required for x in problem.tasks):
            span = curve.start, curve.duration
            timeline = Timeline(problem.stack, problem.tasks, span, curve.steps, PARTS)
        return Outcome(paced, draft, judge(problem, curve, timeline))

    def _first(self, duration: float | None, tries: int) -> Outcome:
        """Return the first outcome that converges, or else the one that best explains why not."""
        failures = []
        for outcome in self.outcomes(duration, tries):
            if outcome.converged:
                return outcome
            failures.append(outcome)
            if sum(bool(x.cause) for x in failures) > 1:
                break
        worst = min(failures, key=lambda x: (not x.cause, len(x.flaws)))
        if self._deadline.passed:
            late = f"the time limit of {self.problem.time_limit:g} s ran out"
            return worst._replace(cause="; ".join(filter(None, (worst.cause, late))))
        return worst

    def _polish(self, draft: Draft, finish: Callable[[Curve], Paced] | None = None) -> Outcome:
        """Descend, judge and mend, until nothing is wrong or nothing more can be done."""
        hurried: list[Flaw] = []
        for _ in range(_ROUNDS):
            moving, curve = draft.descend(), draft.curve
            paced = finish(curve) if finish and moving else Paced.evenly(curve, curve.duration)
            outcome = self.judged(draft, paced)
            kinds = {flaw.kind for flaw in outcome.flaws}
            if not (kinds and moving) or self._deadline.passed or (finish and Kind.RATE in kinds):
                break
            hurried = hurried or [flaw for flaw in outcome.flaws if flaw.kind in _TOO_QUICK]
            draft.mend(
                [
                    x._replace(where=paced.on_path(x.where)) if x.kind is Kind.COLLISION else x
                    for x in outcome.flaws
                ]
            )
        if outcome.flaws and not kinds & _TOO_QUICK:  # The limits held, and something else gave.
            return outcome._replace(flaws=outcome.flaws + [_unless(x) for x in hurried])
        return outcome

    def _polish_path(self, draft: Draft, rate: float, steps: int = 0) -> Outcome:
        problem = self.problem
        return self._polish(draft, lambda path: pace(problem, path, steps or problem.steps, rate))

    def _hurried(self, failed: Outcome, duration: float) -> Outcome:
        """Where limits on pace were in the way, run the path at its quickest and then slow it."""
        if not any(flaw.kind in _TOO_QUICK for flaw in failed.flaws):
            return failed
        quickest = self._polish_path(Draft(self.problem, failed.draft.curve, paced=True), 1.0)
        if quickest.flaws:
            return failed
        least = quickest.paced.curve.duration
        outcome = self.judged(quickest.draft, quickest.paced.slowed(duration / least))
        cause = f"the duration of {duration:.3g} s is too short; about {least:.3g} s is needed"
        return outcome._replace(cause=cause) if outcome.flaws and least > duration else outcome

    def _stopping(self, seeds: Seeds, failed: Outcome, duration: float | None) -> Outcome:
        """Fall back on the proved route itself."""
        assert seeds.route is not None
        curve = seeds.stopping(seeds.route, duration or 1.0, self.problem.steps)
        if curve is None:
            return failed
        paced = Paced.evenly(curve, duration) if duration else pace_evenly(self.problem, curve)
        outcome = self.judged(Draft(self.problem, curve), paced)
        return outcome if outcome.converged else failed

    def _continue(self, before: Paced, share: float) -> Outcome | None:
        """Condition the rest of a motion on the new problem."""
        problem = self.problem
        if share >= 1:
            return None
        if problem.duration or problem.clocked or not problem.smooth:
            duration = problem.duration or (1 - share) * before.curve.duration
            if problem.duration is None and duration < self._least_duration():
                return None
            seed = problem.adopt(before.curve, share, duration, problem.steps)
            return self._polish(Draft(problem, seed))
        path, passed, rate = before.path, *(float(before.on_path(share, row)) for row in range(2))
        steps, left = min(path.steps, problem.steps), (1 - passed) * path.duration
        seed = path.resumed(passed, problem.x, problem.v / rate, problem.start, left, steps)
        return self._polish_path(Draft(problem, seed, paced=True), rate)

    def _shortest(self, before: tuple[Paced, float] | None) -> Outcome:
        """Try ever longer durations, and then close in on the shortest that converges."""
        problem, least = self.problem, self._least_duration()
        short, duration, failures = least, least or self._guess_duration(), []
        for _ in range(_RUNGS):
            outcome = self._first(duration, _TRIES_FOR_EACH_DURATION)
            settled = outcome.cause and not (problem.collider and problem.collider.moving)
            if outcome.converged or self._deadline.passed or (settled and not least):
                break
            failures.append(outcome)
            short, duration = duration, duration * _GROWTH
        if not outcome.converged:
            return outcome
        short = short or duration / _GROWTH**2
        while duration > _CLOSE * short and duration > SHORTEST and not self._deadline.passed:
            middle = math.sqrt(short * duration)
            seed = problem.adopt(outcome.paced.curve, 0.0, middle, problem.steps)
            if (trial := self._polish(Draft(problem, seed))).converged:
                outcome, duration = trial, middle
            else:
                short = middle
        return outcome

    def _least_duration(self) -> float:
        """Return the time from the start to the last moment that a task names."""
        named = [t for x in self.problem.tasks for t in (x.first, x.last) if math.isfinite(t)]
        return max(max(named, default=0.0) - self.problem.start, 0.0)

    def _guess_duration(self) -> float:
        problem = self.problem
        draft = Draft(problem, problem.still(1.0, problem.steps))
        draft.obstacles = False
        draft.descend()
        return max(slowing(problem, draft.curve), SHORTEST)


def _unless(flaw: Flaw) -> Flaw:
    return flaw._replace(describe=lambda: f"to do better, {flaw.describe()}")
