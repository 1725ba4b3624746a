"""From seeds to a motion that passes judgement, in a given duration or the shortest."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from motorium.motion.collision.scene import Scene
from motorium.motion.planning.clock import Deadline
from motorium.motion.planning.curve import Curve
from motorium.motion.planning.draft import MOST_ITERATIONS, Draft
from motorium.motion.planning.flaws import Flaw, Kind
from motorium.motion.planning.pacing import SHORTEST, Paced, pace, pace_evenly
from motorium.motion.planning.problem import Problem
from motorium.motion.planning.seeds import Seeds
from motorium.motion.planning.timeline import PARTS, Timeline
from motorium.motion.planning.verdict import contact, judge, overloads, slowing, touches

_THOROUGH = (MOST_ITERATIONS,) * 6  # the most iterations in each round of mending a draft
_TRIES, _TRIES_FOR_EACH_DURATION = 12, 4  # seeds
_ROUTE_PULL = 0.3  # keeps the first changes of a free route from cutting through obstacles
_PATH_STEPS = 32  # are enough for a path to goals at its end, which is then paced
_GROWTH, _RUNGS, _CLOSE = 1.4, 14, 1.02  # of the durations that are tried in turn
_RESERVE = 1.03  # on the shortest of them, at which any news would leave no way
_GENTLER = 5  # paths from a moving start, before durations are tried instead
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
    def kinds(self) -> set[Kind]:
        return {flaw.kind for flaw in self.flaws}

    @property
    def reason(self) -> str:
        return "; ".join(filter(None, (self.cause, *(flaw.describe() for flaw in self.flaws))))


class Search:
    """Looks for motions that solve one problem, until its time limit."""

    def __init__(self, problem: Problem, scene: Scene | None) -> None:
        self.problem, self.scene, self._deadline = problem, scene, Deadline(problem.time_limit)

    def best(self) -> Outcome:
        """Return the first motion that converges, or else the one that best explains why not."""
        problem = self.problem
        if cause := self._bad_start():
            return self._refusal(cause)
        if problem.duration or self.separable:
            return self._first(problem.duration, _TRIES)
        if problem.smooth and not problem.clocked and (outcome := self._from_moving()):
            return outcome
        return self._shortest()

    @property
    def separable(self) -> bool:
        """Whether any path from the start can be run at any pace."""
        return self.problem.from_rest and not self.problem.clocked

    def outcomes(
        self, duration: float | None, tries: int, lasting: float = 1.0
    ) -> Iterator[Outcome]:
        """Yield what becomes of each seed: in a `duration`, or as a path `lasting` so long [s].

        If there are no more because of something that is known, the last one has it as its cause.
        """
        problem, steps, first = self.problem, self.problem.steps, None
        if duration is None and problem.smooth and all(x.instant for x in problem.goals.tasks):
            steps = min(steps, _PATH_STEPS)
        seeds = Seeds(
            problem, self.scene, problem.still(duration or lasting, steps), self._deadline
        )
        for seed in islice(seeds, tries):
            if seed is not None:
                pull = 1.0 if seeds.route is None else _ROUTE_PULL
                draft = Draft(problem, seed, pull, paced=duration is None)
                outcome = self.polish(draft) if duration else self.polish_path(draft, 1.0)
                if outcome.flaws and duration and self.separable:
                    outcome = self._hurried(outcome, duration)
                if outcome.flaws and seeds.route is not None and self.separable:
                    outcome = self._stopping(seeds, outcome, duration)
                yield outcome
                first = first or outcome
            if self._deadline.passed:
                break
        if seeds.impossible or first is None:
            yield self._refusal(seeds.impossible or seeds.blocked, first)
        elif seeds.blocked:
            yield first._replace(cause=seeds.blocked)

    def judged(self, draft: Draft, paced: Paced) -> Outcome:
        """Return the outcome of a motion that was made from a draft."""
        problem, curve, timeline = self.problem, paced.curve, draft.timeline
        if problem.goals.held:
            timeline = Timeline(problem, curve, PARTS)
        return Outcome(paced, draft, judge(problem, curve, timeline))

    def _bad_start(self) -> str:
        """Return why no motion can leave the start; empty if one may."""
        problem = self.problem
        bounds, x = problem.bounds, problem.x
        for j in ((x < bounds.lower) | (x > bounds.upper)).nonzero()[0]:
            return f"the start is past a position limit: {bounds.names[j]} is at {x[j]:.4g}"
        for j in (np.abs(problem.v) > bounds.velocity * (1 + 1e-9)).nonzero()[0]:
            return f"the start is over a velocity limit: {bounds.names[j]} is at {problem.v[j]:.4g}"
        if problem.torques and problem.from_rest:
            for flaw in overloads(problem, problem.still(1.0, 1)):
                return f"the start cannot be held: {flaw.describe()}"
        if touches(problem, x, problem.start):
            return f"the start is in collision: {contact(problem, x, problem.start)}"
        return ""

    def _refusal(self, cause: str, nearest: Outcome | None = None) -> Outcome:
        """Return a failure with no other flaws, on the `nearest` motion or on one that stays."""
        if nearest:
            return nearest._replace(cause=cause, flaws=[])
        curve = self.problem.still(self.problem.duration or 1.0, self.problem.steps)
        return Outcome(Paced(curve, curve), Draft(self.problem, curve), [], cause)

    def _first(
        self, duration: float | None, tries: int, lasting: float = 1.0, longer: bool = False
    ) -> Outcome:
        """Return the first outcome that converges, or else the one that best explains why not.

        If a `longer` motion is to be tried next, one that is too quick ends the tries.
        """
        failures = []
        for outcome in self.outcomes(duration, tries, lasting):
            if outcome.converged:
                return outcome
            failures.append(outcome)
            if (longer and outcome.kinds & _TOO_QUICK) or sum(bool(x.cause) for x in failures) > 1:
                break
        worst = min(failures, key=lambda x: (not x.cause, not x.kinds & _TOO_QUICK, len(x.kinds)))
        if self._deadline.passed:
            late = f"the time limit of {self.problem.time_limit:g} s ran out"
            return worst._replace(cause="; ".join(filter(None, (worst.cause, late))))
        return worst

    def polish(
        self,
        draft: Draft,
        finish: Callable[[Curve], Paced] | None = None,
        efforts: tuple[int, ...] = _THOROUGH,
    ) -> Outcome:
        """Descend, judge and mend, until nothing is wrong or nothing more can be done."""
        failures = []
        for rounds, effort in enumerate(efforts):
            moving, curve = draft.descend(self._deadline, most=effort), draft.curve
            if not moving:
                failures.append(self._stuck(draft, Paced(curve, curve)))
                break
            paced = finish(curve) if finish else Paced(curve, curve)
            if (outcome := self.judged(draft, paced)).converged:
                return outcome
            failures.append(outcome)
            kinds = outcome.kinds
            conflict = rounds > 1 and Kind.TASK in kinds and kinds & _TOO_QUICK
            if conflict or (finish and Kind.RATE in kinds) or self._deadline.passed:
                break
            draft.mend([_on_path(flaw, paced) for flaw in outcome.flaws])
        # Leaning on one flaw in vain only makes others, which would hide the cause.
        nearest = min(failures, key=lambda failure: len(failure.kinds))
        hurried = failures[0].kinds & _TOO_QUICK and Kind.TASK in nearest.kinds
        return failures[0] if hurried else nearest

    def _stuck(self, draft: Draft, paced: Paced) -> Outcome:
        """Return a draft that cannot leave a collision, which is only named when asked for."""

        def describe() -> str:
            flaws = self.judged(draft, paced).flaws
            kept = (flaw.describe() for flaw in flaws if flaw.kind in (Kind.TASK, Kind.COLLISION))
            return "; ".join(kept) or "the motion did not settle among the obstacles"

        return Outcome(paced, draft, [Flaw(Kind.COLLISION, describe)])

    def polish_path(self, draft: Draft, rate: float) -> Outcome:
        problem = self.problem
        return self.polish(draft, lambda path: pace(problem, path, problem.steps, rate))

    def _hurried(self, failed: Outcome, duration: float) -> Outcome:
        """Where limits on pace were in the way, run the path at its quickest and then slow it."""
        if not failed.kinds & _TOO_QUICK:
            return failed
        quickest = self.polish_path(Draft(self.problem, failed.paced.curve, paced=True), 1.0)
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

    def _from_moving(self) -> Outcome | None:
        """Try paths that bend away from the start's velocity ever more gently, and pace them."""
        lasting = self._guess_duration()
        for _ in range(_GENTLER):
            outcome = self._first(None, _TRIES_FOR_EACH_DURATION, lasting, longer=True)
            if outcome.converged or outcome.cause:
                return outcome
            lasting *= _GROWTH
        return None

    def _shortest(self) -> Outcome:
        """Try ever longer durations, and then close in on the shortest that converges."""
        problem, least = self.problem, self.problem.least_duration
        short, duration = least, least or self._guess_duration()
        for _ in range(_RUNGS):
            outcome = self._first(duration, _TRIES_FOR_EACH_DURATION, longer=True)
            settled = outcome.cause and not (problem.collider and problem.collider.moving)
            if outcome.converged or self._deadline.passed or (settled and not least):
                break
            short, duration = duration, duration * _GROWTH
        if not outcome.converged:
            return outcome
        short = short or duration / _GROWTH**2
        while duration > _CLOSE * short and duration > SHORTEST and not self._deadline.passed:
            middle = math.sqrt(short * duration)
            seed = problem.adopt(outcome.paced.curve, 0.0, middle, problem.steps)
            if (trial := self.polish(Draft(problem, seed))).converged:
                outcome, duration = trial, middle
            else:
                short = middle
        if duration > least:
            seed = problem.adopt(outcome.paced.curve, 0.0, _RESERVE * duration, problem.steps)
            if (trial := self.polish(Draft(problem, seed))).converged:
                return trial
        return outcome

    def _guess_duration(self) -> float:
        """Return about how long the motion takes with nothing in its way."""
        problem, duration = self.problem, 1.0
        braking = float(np.max(np.abs(problem.v) / problem.bounds.acceleration))
        for _ in range(1 if problem.from_rest else 2):
            draft = Draft(problem, problem.still(duration, min(problem.steps, _PATH_STEPS)))
            draft.obstacles = False
            draft.descend(self._deadline, rough=True)
            duration = max(duration * slowing(problem, draft.curve), braking, SHORTEST)
        return duration


def _on_path(flaw: Flaw, paced: Paced) -> Flaw:
    """Return a flaw of a paced curve with its moments as shares of the path."""
    if flaw.kind is not Kind.COLLISION:
        return flaw
    return flaw._replace(where=[paced.on_path(share)[0] for share in flaw.where])
