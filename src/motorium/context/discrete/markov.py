"""Inference in a hidden Markov chain that sees only log-likelihoods.

Contexts switch in continuous time: `rates[i, j]` is how often, per second, context i gives way to
j. The same rates therefore serve any sample rate, uneven stamps and gaps. Other evidence, such as a
gripper's signal, is multiplied in by adding its log-likelihood.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from motorium.core.arrays import Array, Indices, as_floats
from motorium.core.errors import MotoriumError, unknown_name
from motorium.core.jit import inlined, kernel

METHODS = ("filter", "smooth", "viterbi")
USUAL_RATE = 0.1  # switches per second, before any have been seen
MOST_STATES = 64

# No state or switch is ever less likely than this, so nothing underflows and none is lost for good.
_FLOOR = 1e-100
_LOG_FLOOR = math.log(_FLOOR)
_PRIOR_SWITCHES = 0.1  # from each state, beside those that were counted
_RATE_ROUNDS = 4


def even_rates(n_states: int, rate: float = USUAL_RATE) -> Array:
    """Return the rates of leaving each state `rate` times a second, for any other alike."""
    return (1.0 - np.eye(n_states)) * rate / max(n_states - 1, 1)


def checked_rates(value: ArrayLike, n_states: int) -> Array:
    """Return rates given as a matrix, whose diagonal is ignored, or as one rate of leaving."""
    rates = as_floats("rates", value)
    if rates.shape not in ((), (n_states, n_states)) or not np.all((rates >= 0) & (rates < 1e9)):
        raise MotoriumError(
            f"rates must be switches per second, none negative: one number or a {n_states} by "
            f"{n_states} matrix"
        )
    return rates * (1.0 - np.eye(n_states)) if rates.ndim else even_rates(n_states, float(rates))


def infer(log_likelihood: ArrayLike, rates: ArrayLike, dt: ArrayLike, method: str) -> Array:
    """Return the probability of each state at each step, (n_steps, n_states).

    Args:
        log_likelihood: (n_steps, n_states); minus infinity rules a state out.
        rates: (n_states, n_states) switches per second, or one rate of leaving any state.
        dt: the time since the previous step [s], one for all or (n_steps,); infinite if unknown.
        method: "filter" uses the steps so far and "smooth" all of them. "viterbi" puts all the
            probability on the likeliest sequence.
    """
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    scores, rates, dt = _checked(log_likelihood, rates, dt)
    if method == "viterbi":
        return np.eye(len(rates)).take(viterbi(scores, rates, dt), axis=0)
    belief = _filtered(scores, rates, dt)
    if method == "smooth":
        _backward(belief, rates, dt, _workspace(rates), np.zeros((0, 0)))
    return belief


def viterbi(log_likelihood: ArrayLike, rates: ArrayLike, dt: ArrayLike) -> Indices:
    """Return the likeliest sequence of states, (n_steps,). The arguments are those of `infer`."""
    scores, rates, dt = _checked(log_likelihood, rates, dt)
    path, origins = np.empty(len(scores), np.int64), np.empty(scores.shape, np.uint8)
    _viterbi(scores, rates, dt, _workspace(rates), origins, path)
    return path


def learn_rates(chains: Sequence[tuple[ArrayLike, ArrayLike]]) -> Array:
    """Return the rates that best explain some pairs of `log_likelihood` and `dt`, as for `infer`.

    What happened in a gap is not counted. A switch that never occurred stays possible.
    """
    checked = [_checked(scores, USUAL_RATE, dt) for scores, dt in chains]
    rates = checked[0][1]
    for _ in range(_RATE_ROUNDS):
        switches = even_rates(len(rates), _PRIOR_SWITCHES)
        seconds = np.full(len(rates), _PRIOR_SWITCHES / USUAL_RATE)
        for scores, _, dt in checked:
            belief = _filtered(scores, rates, dt)
            _backward(belief, rates, dt, _workspace(rates), switches)
            seconds += np.where(np.isfinite(dt), dt, 0.0)[1:] @ belief[:-1]
        rates = switches * (1.0 - np.eye(len(rates))) / seconds[:, None]
    return rates


@kernel
def fill_transitions(rates: Array, dt: float, out: Array) -> None:
    """Write the probability of being in j, `dt` seconds after being in i, to `out[j, i]`.

    It is exact to first order in `dt`, and for even rates at any `dt`.
    """
    n = len(rates)
    for i in range(n):
        leaving = 0.0
        for j in range(n):
            leaving += rates[i, j] + _FLOOR * (i != j)
        moved = -math.expm1(-leaving * dt * n / (n - 1)) * (n - 1) / n if n > 1 else 0.0
        for j in range(n):
            share = 1.0 / (n - 1) if dt == math.inf else (rates[i, j] + _FLOOR) / leaving
            out[j, i] = 1.0 - moved if i == j else max(moved * share, _FLOOR)


@inlined
def filter_step(transitions: Array, before: Array, log_likelihood: Array, after: Array) -> None:
    """Write to `after` the belief one step on from `before`, which must be another array."""
    best, total = -math.inf, 0.0
    for j in range(len(after)):
        best = max(best, log_likelihood[j])
    for j in range(len(after)):
        prior = 0.0
        for i in range(len(after)):
            prior += transitions[j, i] * before[i]
        gap = log_likelihood[j] - best
        after[j] = prior * math.exp(gap) if gap > 2 * _LOG_FLOOR else 0.0
        total += after[j]
    for j in range(len(after)):
        after[j] /= total


def _checked(log_likelihood: ArrayLike, rates: ArrayLike, dt: ArrayLike) -> tuple[Array, ...]:
    scores, steps = as_floats("log_likelihood", log_likelihood), as_floats("dt", dt)
    if scores.ndim != 2 or not scores.size or scores.shape[1] > MOST_STATES:
        raise MotoriumError(
            f"log_likelihood has shape {scores.shape}, expected a row for each step and a column "
            f"for each of 1 to {MOST_STATES} states"
        )
    if (row := _first_unusable(scores)) >= 0:
        raise MotoriumError(f"log_likelihood[{row}] is {scores[row]}, which leaves no state")
    if steps.shape not in ((), (len(scores),)) or not np.all(steps >= 0):
        raise MotoriumError(f"dt must be one time or {len(scores)} times, none negative")
    steps = steps if steps.ndim else np.full(len(scores), steps)
    return scores, checked_rates(rates, scores.shape[1]), steps


def _workspace(rates: Array) -> Array:
    """Return room for the transitions, and after them for two more rows."""
    return np.full((len(rates) + 2, len(rates)), 1.0 / len(rates))


def _filtered(scores: Array, rates: Array, dt: Array) -> Array:
    belief = np.empty(scores.shape)
    _forward(scores, rates, dt, _workspace(rates), belief)
    return belief


@inlined
def _differs(dt: float, held: float) -> bool:
    """Return whether transitions worked out for `held` are stale. Rounding in stamps is not."""
    return not abs(dt - held) < 1e-6 * min(dt, held)


@kernel
def _first_unusable(scores: Array) -> int:
    for step in range(len(scores)):
        valid, possible = True, False
        for j in range(scores.shape[1]):
            valid &= scores[step, j] < math.inf
            possible |= scores[step, j] > -math.inf
        if not (valid and possible):
            return step
    return -1


@kernel
def _forward(scores: Array, rates: Array, dt: Array, work: Array, belief: Array) -> None:
    held = math.inf
    for step in range(len(scores)):
        elapsed = dt[step] if step else math.inf
        if _differs(elapsed, held):
            held = elapsed
            fill_transitions(rates, held, work)
        filter_step(work, belief[step - 1] if step else work[-1], scores[step], belief[step])


@kernel
def _backward(belief: Array, rates: Array, dt: Array, work: Array, switches: Array) -> None:
    """Smooth filtered beliefs in place, and add to `switches` unless it is empty."""
    n, held, ratio = len(rates), math.inf, work[-1]
    for step in range(len(belief) - 2, -1, -1):
        if _differs(dt[step + 1], held):
            held = dt[step + 1]
            fill_transitions(rates, held, work)
        for j in range(n):
            prior = 0.0
            for i in range(n):
                prior += work[j, i] * belief[step, i]
            ratio[j] = belief[step + 1, j] / prior
        if len(switches) and held < math.inf:
            for i in range(n):
                for j in range(n):
                    switches[i, j] += belief[step, i] * work[j, i] * ratio[j]
        for i in range(n):
            later = 0.0
            for j in range(n):
                later += work[j, i] * ratio[j]
            belief[step, i] *= later


@kernel
def _viterbi(
    scores: Array, rates: Array, dt: Array, work: Array, origins: np.ndarray, path: Indices
) -> None:
    """Most steps have a clear leader, so each state need only choose between it and itself."""
    n, held, spread = len(rates), math.inf, 0.0
    best, fresh = work[-1], work[-2]
    leader, top, second = 0, best[0], best[0]
    for step in range(len(scores)):
        if not step or _differs(dt[step], held):
            held = dt[step] if step else math.inf
            spread = _fill_logarithms(rates, held, work)
        if top - second > spread:
            for j in range(n):
                stay, switch = best[j] + work[j, j] - top, work[j, leader]
                fresh[j], origins[step, j] = max(stay, switch), j if stay >= switch else leader
        else:
            for j in range(n):
                most, origin = -math.inf, j
                for i in range(n):
                    if best[i] + work[j, i] > most:
                        most, origin = best[i] + work[j, i], i
                fresh[j], origins[step, j] = most - top, origin
        top = second = -math.inf
        for j in range(n):
            best[j] = value = fresh[j] + scores[step, j]
            second, leader = max(second, min(top, value)), j if value > top else leader
            top = max(top, value)
    for step in range(len(scores) - 1, -1, -1):
        path[step], leader = leader, int(origins[step, leader])


@kernel
def _fill_logarithms(rates: Array, dt: float, out: Array) -> float:
    """Do as `fill_transitions`, in logarithms. Return the most that one origin beats another by."""
    fill_transitions(rates, dt, out)
    spread = 0.0
    for j in range(len(rates)):
        lowest, highest = math.inf, -math.inf
        for i in range(len(rates)):
            out[j, i] = math.log(out[j, i])
            lowest = min(lowest, out[j, i])
            highest = highest if i == j else max(highest, out[j, i])
        spread = max(spread, highest - lowest)
    return spread
