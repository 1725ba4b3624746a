"""Finding the contexts in logs that have no labels."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from motorium.context.discrete import em, markov
from motorium.context.discrete.bank import MOST_CONTEXTS, Bank, unused_name
from motorium.context.discrete.clustering import FLOOR, LASTING, Clustering
from motorium.context.discrete.confirmation import agree, confirm
from motorium.context.discrete.fit import (
    VISIT,
    coupling_of,
    fair_sample,
    fit_bank,
    read_windows,
    survey_labelled,
)
from motorium.context.discrete.replay import steps_of
from motorium.context.discrete.runs import cut_runs
from motorium.context.discrete.survey import Survey
from motorium.core.arrays import Array, Indices, as_count
from motorium.core.errors import MotoriumError, listing, unknown_name
from motorium.core.progress import report_step
from motorium.dynamics.fit import SAMPLE_WINDOWS, require_motion
from motorium.dynamics.windows import Windows
from motorium.logs.log import Log
from motorium.robot.robot import Robot

METHODS = ("segments", *em.METHODS)

_GLANCE = 1.0  # s: short enough that few runs hold a switch
_LEAST_MOTION = 2 * LASTING  # s: less could not show two contexts
_MOST_STARTS, _FEW_WILD = 3, 0.01  # the second is a share of the windows
_INSISTING = FLOOR / 8  # the floor when more contexts are asked for than stand out
_EXACT_JOINTS = 3  # up to which waves fit any arm exactly
_UNSETTLED = (
    "without a robot these logs do not settle what the contexts are: some stretches differ, but "
    "that may be their motion rather than their load. Give the robot, or log the same motion under "
    "each load; if there is only one, give n_contexts=1"
)
_COARSE = (
    "Without a robot, similar loads count as one context unless they share some motion. "
    "Give the robot to tell them apart."
)


@dataclass(frozen=True, eq=False)
class Separation:
    """The contexts that `separate` found, numbered in the order in which they first appear.

    Attributes:
        model: the bank, with the switching rates that the logs showed.
        labels: for each log, the likeliest sequence of contexts, (n_rows,).
        probabilities: for each log, that of each context at each row, (n_rows, n_contexts).
    """

    model: Bank
    labels: list[Indices]
    probabilities: list[Array]

    @property
    def n_contexts(self) -> int:
        """The number of contexts."""
        return self.model.n_contexts

    @property
    def rates(self) -> Array:
        """(n_contexts, n_contexts) how often per second each context gives way to each other."""
        return self.model.rates


def separate(
    logs: Iterable[Log] | Log,
    *,
    robot: Robot | None = None,
    n_contexts: int | None = None,
    method: str = "segments",
    seed: int = 0,
) -> Separation:
    """Return the contexts in logs of one robot, each row's context, and a model of each.

    A context is a payload or a state of friction that once lasts through two seconds of motion.
    With no robot, logs that leave the number of contexts in doubt are refused.

    Args:
        n_contexts: how many there are, if that is known.
        method: "segments", or one of the papers' "hard-em", "soft-em" and "modified-em", which
            need `n_contexts`; see `context.discrete.em`.
    """
    seed = as_count("seed", seed, least=0)
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if n_contexts is not None and as_count("n_contexts", n_contexts) > MOST_CONTEXTS:
        raise MotoriumError(f"n_contexts is {n_contexts}; a bank holds at most {MOST_CONTEXTS}")
    if n_contexts is None and method in em.METHODS:
        raise MotoriumError(f"the method {method!r} cannot count contexts; give n_contexts")
    logs, robot, windows = read_windows(logs, robot, seed)
    _require_enough(logs, windows)
    report_step("Looking for contexts")
    if n_contexts is not None and method in em.METHODS:
        shares = deque(em.iterate(windows, n_contexts, method, seed), maxlen=1).pop()
        labels = _by_first_visit(shares.argmax(axis=1))
        survey = survey_labelled(logs, robot, windows, labels, seed)
    else:
        # Waves bend to fit a push, so with no robot the search starts again without it.
        for _ in range(1 if robot else _MOST_STARTS):
            survey, found = _by_segments(logs, robot, windows, n_contexts, seed)
            windows, labels = windows[found >= 0], _by_first_visit(found[found >= 0])
            if np.mean(found < 0) < _FEW_WILD:
                break
    if n_contexts is None and _is_approximate(logs, robot):
        logging.getLogger("motorium").warning(_COARSE)
    count = int(labels.max()) + 1
    if n_contexts is not None and count < n_contexts:
        raise MotoriumError(
            f"{n_contexts} contexts were asked for, but the logs support only {count}: no others "
            f"differ clearly and last through {LASTING:g} s of motion. Ask for fewer, or log more"
        )
    names: tuple[str, ...] = ()
    for _ in range(count):
        names += (unused_name(names),)
    return _label(fit_bank(survey, logs, windows, labels, names, seed), logs)


def _require_enough(logs: list[Log], windows: Windows) -> None:
    if static := [log.name for log in logs if log.time is None]:
        raise MotoriumError(
            f"{listing(static)} has no time, and contexts are found by how they last; "
            "label static poses and use fit_contexts"
        )
    seconds = windows.duration[windows.moving & np.isfinite(windows.duration)].sum()
    if seconds < _LEAST_MOTION:
        raise MotoriumError(
            f"too short to tell contexts apart: {listing(log.name for log in logs)} holds "
            f"{seconds:.1f} s of motion. It takes {_LEAST_MOTION:g} s at least, and better a minute"
        )
    require_motion(windows, logs)


def _is_approximate(logs: Sequence[Log], robot: Robot | None) -> bool:
    return robot is None and logs[0].n_joints > _EXACT_JOINTS


def _by_segments(
    logs: Sequence[Log], robot: Robot | None, windows: Windows, wanted: int | None, seed: int
) -> tuple[Survey, Indices]:
    """Cluster short blocks, then once more with a survey that knows the visits."""
    sample, most = windows.sample(SAMPLE_WINDOWS), wanted or MOST_CONTEXTS
    survey = Survey.start(robot, coupling_of(logs), sample, cut_runs(sample, _GLANCE), seed)
    labels = Clustering(survey, windows, cut_runs(windows, _GLANCE), FLOOR).labels(MOST_CONTEXTS)
    chosen = fair_sample(windows, labels)
    sample = windows[chosen]
    survey = survey.refine(sample, cut_runs(sample, VISIT, labels[chosen]), seed)
    visits = cut_runs(windows, VISIT, labels)
    labels = Clustering(survey, windows, visits, FLOOR).labels(most)
    if wanted and labels.max() + 1 < wanted:
        labels = Clustering(survey, windows, visits, _INSISTING).labels(most)
    if wanted is None and _is_approximate(logs, robot):
        return _confirmed(survey, windows, labels, seed)
    return survey, labels


def _confirmed(
    survey: Survey, windows: Windows, labels: Indices, seed: int
) -> tuple[Survey, Indices]:
    """Join the contexts that only the waves' errors set apart, and fit the waves to the rest.

    A second search with those waves must then find the same contexts.
    """
    first, doubtful = confirm(windows, labels, lenient=True)
    if doubtful:
        raise MotoriumError(_UNSETTLED)
    if first.max() == labels.max():
        return survey, labels
    chosen = fair_sample(windows, first)
    sample = windows[chosen]
    contexts = [np.flatnonzero(first[chosen] == k) for k in range(first.max() + 1)]
    survey = survey.refit(sample, contexts).refine(sample, contexts, seed)
    again = Clustering(survey, windows, cut_runs(windows, VISIT, first), FLOOR)
    second, doubtful = confirm(windows, again.labels(MOST_CONTEXTS))
    if doubtful or not agree(first, second):
        raise MotoriumError(_UNSETTLED)
    return survey, second


def _by_first_visit(labels: Indices) -> Indices:
    _, first, dense = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[dense]


def _label(bank: Bank, logs: list[Log]) -> Separation:
    """Learn how often the logs switch, and label their rows."""
    report_step("Labelling the rows")
    chains = [(bank.log_likelihood(log), steps_of(log)) for log in logs]
    rates = markov.learn_rates(chains)
    return Separation(
        replace(bank, rates=rates),
        [markov.viterbi(scores, rates, steps) for scores, steps in chains],
        [markov.infer(scores, rates, steps, "smooth") for scores, steps in chains],
    )
