"""Following the context of a running robot, as kernels that a control loop can call.

When `observer.take` gives a new sample, call `recognise`, and then `teach` if the fitted contexts
are to keep learning. In every cycle call `blend`, and `learning.study` if they learn.
`blended_equation` gives the feed-forward torque.

A context is *surprising* while its low-passed error stays far outside its band, or less far but
just as a further mass would put it. When all are, the motion is unfamiliar. With a robot a
provisional context is then started from the last one, free to differ by a payload and by friction.
It is dropped when a known context fits again, and becomes known once it alone has fitted through
`LASTING` seconds of motion.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from motorium.context.discrete import markov
from motorium.context.discrete.bank import MOST_CONTEXTS, Bank
from motorium.context.discrete.clustering import LASTING
from motorium.context.discrete.differences import friction_basis, payload_basis
from motorium.context.discrete.likelihood import (
    Contexts,
    Scores,
    equation_of,
    likeliest,
    misfit,
    new_scores,
    score_track,
    with_belief,
)
from motorium.core.arrays import Array, Indices
from motorium.core.jit import inlined, kernel
from motorium.core.loops import long_loops
from motorium.dynamics import noise
from motorium.dynamics.equation import Equation, Terms, fill_row
from motorium.dynamics.learning import Learning, gather
from motorium.dynamics.observer import Track, follow
from motorium.dynamics.windows import MOVING
from motorium.learn.linear import Gaussian, condition
from motorium.logs import causal
from motorium.logs.causal import DQ, TAU
from motorium.robot.inertia import N_PARAMETERS

SPARE = 8  # contexts that can be declared
MIXTURE = -1  # in place of one context, for `blend`

_BLEND_TIME = 0.02  # s
_RULED_OUT = 1000.0  # nats; finite, so that evidence that contradicts itself leaves a context
_SURE = 0.95  # the probability that a context needs in order to learn
_USUAL_SDS = 3.0  # how far a sum of squared errors may lie above its mean, in its own s.d.
_USUAL_MASS_SDS = 2.0  # the same for the one mix of errors that a further mass would cause
_MOST_EXCESS = 2.0  # times such a limit: no single sample is more surprising
# Variances of error that surprise nobody in a joint at rest, or a slow one: all of its friction
# may be missing or reversed, whether or not the logs that were fitted showed that.
_STUCK, _CREEPING = 30.0, 6.0
# An alarm takes at least this long [s], or this share of the errors' memory.
_PATIENCE, _PATIENCE_SHARE = 0.1, 0.5

_STATE = np.dtype(
    [
        ("fitted", np.int64),  # contexts that came with the bank
        ("known", np.int64),  # those, and the ones declared since
        ("count", np.int64),  # those, and a provisional one
        ("leader", np.int64),  # the likeliest
        ("unfamiliar", np.bool_),
        ("surprise", np.float64),  # of all known contexts, from 0 to 1
        ("strain", np.float64),  # the same of the provisional context
        ("lasted", np.float64),  # s of motion that only it has explained
    ]
)


class Recognition(NamedTuple):
    """All that the kernels work on. Arrays have room for the contexts that may be declared."""

    contexts: Contexts
    scores: Scores
    rates: Array
    transitions: Array
    belief: Array  # (2, room) the probabilities, and those before the last sample
    outside: Array  # (room,) evidence from elsewhere since the last sample
    errors: Array  # (room, 2, n) low-passed
    variances: Array  # (room, 2, n) low-passed
    blended: Array  # (n_weights,) for the feed-forward torque
    novelty: Array  # the covariance by which a new context differs; empty if there is no robot
    masses: Indices  # the weights that are the mass of a link which may take a new load
    gain: Array  # (n_weights,) scratch
    period: float  # between samples [s]
    patience: float  # s
    state: Any  # (1,) _STATE


def new_recognition(bank: Bank, period: float, weighed: int = 0) -> Recognition:
    """Return the state for samples `period` seconds apart. It holds copies of the weights.

    `weighed` is the packed row of a link whose load a payload filter follows. No new context
    differs by a load there, as the two would trade mass.
    """
    e, robot, fitted = bank.shared.equation, bank.shared.nominal, bank.contexts()
    count, n = bank.n_contexts, len(e.trust)
    room, novelty, masses = count, np.zeros((0, 0)), np.zeros(0, np.int64)
    if robot is not None:
        loads = payload_basis(robot, e.usual_torque)
        loads[np.arange(len(loads)) // N_PARAMETERS == weighed - 1] = 0.0
        basis = np.hstack([loads, friction_basis(e.belief.mean, n)])
        room, novelty = min(count + SPARE, MOST_CONTEXTS), basis @ basis.T
        masses = N_PARAMETERS * np.flatnonzero(loads[::N_PARAMETERS].any(axis=1))
    slots = np.minimum(np.arange(room), count - 1)
    rates = (1.0 - np.eye(room)) * markov.USUAL_RATE / count
    rates[:count, :count] = bank.rates
    state = np.zeros(1, _STATE)
    state["fitted"] = state["known"] = state["count"] = count
    recognition = Recognition(
        contexts=fitted._replace(means=fitted.means[slots], covariances=fitted.covariances[slots]),
        scores=new_scores(room, n),
        rates=rates,
        transitions=np.zeros((room, room)),
        belief=np.zeros((2, room)),
        outside=np.zeros(room),
        errors=np.zeros((room, 2, n)),
        variances=np.zeros((room, 2, n)),
        blended=fitted.means.mean(axis=0),
        novelty=novelty,
        masses=masses,
        gain=np.zeros(len(e.belief.mean)),
        period=period,
        patience=max(_PATIENCE, _PATIENCE_SHARE * float(fitted.error_memory.mean())),
        state=state,
    )
    restart(recognition)
    return recognition


def restart(r: Recognition) -> None:
    """Forget which context holds, as after a pause. Known contexts are kept."""
    known = int(r.state["known"][0])
    r.state[0] = (r.state["fitted"][0], known, known, 0, False, 0.0, 0.0, 0.0)
    r.belief[:] = (np.arange(r.belief.shape[1]) < known) / known
    markov.fill_transitions(r.rates[:known], r.period, r.transitions)


@inlined
def leading_equation(e: Equation, r: Recognition) -> Equation:
    """Return the equation of the likeliest context."""
    return equation_of(e, r.contexts, r.state[0]["leader"])


@inlined
def blended_equation(e: Equation, r: Recognition) -> Equation:
    """Return the equation with the weights that `blend` has reached."""
    return with_belief(e, Gaussian(r.blended, r.contexts.covariances[r.state[0]["leader"]]))


@kernel
def recognise(e: Equation, r: Recognition, t: Terms, track: Track, wait: bool) -> None:
    """Update the probabilities with the new sample, and start, confirm or drop a context.

    With `wait`, as another explanation is pending, none is started or learned. `t` is
    left evaluated, with all causes of error, for the provisional context or else the last leader.
    """
    state, s = r.state[0], r.scores
    count = state["count"]
    trial = count > state["known"]
    before = count - 1 if trial else state["leader"]
    score_track(e, r.contexts, t, s, track, count, before)
    for k in range(count):
        r.belief[1, k] = r.belief[0, k]
        s.log_likelihood[k] += r.outside[k]
        r.outside[k] = 0.0
        follow(track, s.errors[k], r.errors[k])
        follow(track, s.variances[k], r.variances[k])
    markov.filter_step(r.transitions, r.belief[1], s.log_likelihood, r.belief[0, :count])
    _lead(r, likeliest(r.belief[0, :count]))

    least, own = math.inf, _excess(r, t, before)
    for k in range(state["known"]):
        least = min(least, _excess(r, t, k))
    state["surprise"] = _accumulate(r, state["surprise"], least)
    state["unfamiliar"] = state["surprise"] >= 1.0 or (
        state["unfamiliar"] and state["surprise"] > 0
    )
    active = _moving(track) and not wait
    sure = least > 0.0 if trial else r.belief[0, before] > _SURE
    if active and sure and before >= state["fitted"] and own < _MOST_EXCESS:
        _learn_declared(e, r, t, causal.n_samples(track.signals) % len(t.torque), before)
    if trial:
        _try_provisional(e, r, own, active and sure)
    elif state["unfamiliar"] and len(r.novelty) and count < len(r.rates) and not wait:
        _start_provisional(e, r)


@inlined
def consider(r: Recognition, evidence: Array) -> None:
    """Keep log-likelihoods from elsewhere, of the first contexts, for the next `recognise`."""
    best = evidence[likeliest(evidence)] if len(evidence) else 0.0
    for k in range(len(evidence)):
        r.outside[k] += max(evidence[k] - best, -_RULED_OUT)


@kernel
@long_loops
def blend(r: Recognition, dt: float, context: int) -> None:
    """Move the blended weights for `dt` seconds towards a known context, or their `MIXTURE`.

    They hold still while a provisional context leads, which may yet turn out to be a push.
    """
    state, total = r.state[0], 0.0
    if max(state["leader"], context) >= state["known"]:
        return
    for k in range(state["known"]):
        total += r.belief[0, k]
    step = -math.expm1(-dt / _BLEND_TIME)
    for i in range(len(r.blended)):
        r.blended[i] *= 1.0 - step
    for k in range(state["known"]):
        share = step * (r.belief[0, k] / total if context == MIXTURE else k == context)
        mean = r.contexts.means[k]
        for i in range(len(mean)):
            r.blended[i] += share * mean[i]


@kernel
def teach(
    e: Equation, r: Recognition, s: Learning, t: Terms, track: Track, context: int, suspect: bool
) -> None:
    """After `recognise`, `gather` the sample for a fitted context if it surely belongs to it."""
    state = r.state[0]
    sure = min(r.belief[0, context], r.belief[1, context]) > _SURE
    if sure and context < state["fitted"] and not state["unfamiliar"]:
        gather(equation_of(e, r.contexts, context), s, t, track.signals.sample[TAU], suspect)
    else:
        abandon(s)


@inlined
def abandon(s: Learning) -> None:
    """Drop the open window and what is left of the lesson, which belong to no one context."""
    s.clock[0]["gathered"] = s.clock[0]["suspect"] = s.clock[0]["due"] = 0


@inlined
def excuse(r: Recognition) -> None:
    """Hold no errors so far against any context, as something else has explained them."""
    r.state[0]["surprise"], r.state[0]["unfamiliar"] = 0.0, False
    for k in range(r.errors.size):
        r.errors.flat[k] = 0.0


@inlined
def fits(r: Recognition, t: Terms, context: int) -> bool:
    """After `recognise`, return whether a context's recent errors are of the usual size."""
    return _excess(r, t, context) < 0.0


@inlined
def _lead(r: Recognition, leader: int) -> None:
    """Set the leader. A new one's errors from before the switch are not held against it."""
    if leader != r.state[0]["leader"] and r.state[0]["count"] == r.state[0]["known"]:
        for joint in range(r.errors.shape[2]):
            r.errors[leader, 0, joint] = r.errors[leader, 1, joint] = 0.0
    r.state[0]["leader"] = leader


@inlined
def _moving(track: Track) -> bool:
    moving = False
    for speed in track.signals.sample[DQ]:
        moving |= abs(speed) > MOVING
    return moving


@kernel
def _excess(r: Recognition, t: Terms, context: int) -> float:
    """Return by what share a context's squared error exceeds the usual limit; -1 for no error.

    The error is judged as a whole, and by the mass that it would weigh as. A small load is lost in
    the first among the noise of all the joints.
    """
    errors, variances = r.errors[context, 1], r.variances[context, 1]
    n, total = len(errors), 0.0
    for joint in range(n):
        total += misfit(errors[joint], variances[joint], _excused(t, joint))
    worst = total / (n + _USUAL_SDS * math.sqrt(2 * n))
    for column in r.masses:
        pull = precision = 0.0
        for joint in range(n):
            lever = t.body_features[joint, column]
            weight = lever / (variances[joint] * (1.0 + _excused(t, joint)))
            pull += weight * errors[joint]
            precision += weight * lever
        if precision > 0.0:
            worst = max(worst, pull**2 / (precision * _USUAL_MASS_SDS**2))
    return worst - 1.0


@inlined
def _excused(t: Terms, joint: int) -> float:
    return _STUCK * t.causes[joint, noise.REST] + _CREEPING * t.causes[joint, noise.SLOW]


@inlined
def _accumulate(r: Recognition, level: float, excess: float) -> float:
    """Return a cumulative sum, from 0 to 1, one sample on."""
    return min(max(level + min(excess / _MOST_EXCESS, 1.0) * r.period / r.patience, 0.0), 1.0)


@inlined
def _learn_declared(e: Equation, r: Recognition, t: Terms, joint: int, context: int) -> None:
    """Condition a declared context on one joint's error; the joints take turns."""
    c, s = r.contexts, r.scores
    doubt = c.noise[noise.LASTING, joint, noise.PARAMETERS] * s.doubt[context, joint]
    repeats = max(c.error_memory[joint] / (len(t.torque) * r.period), 1.0)
    variance = s.jitter[joint] + repeats * (s.variances[context, joint] - doubt)
    fill_row(e, t, joint)
    belief = Gaussian(c.means[context], c.covariances[context])
    condition(belief, t.row, e.spans[joint], s.errors[context, joint], variance, r.gain)


@kernel
def _start_provisional(e: Equation, r: Recognition) -> None:
    state, c, n = r.state[0], r.contexts, len(e.trust)
    new = state["known"]
    source = likeliest(r.belief[0, :new])
    for i in range(len(r.novelty)):
        c.means[new, i] = c.means[source, i]
        for k in range(len(r.novelty)):
            c.covariances[new, i, k] = c.covariances[source, i, k] + r.novelty[i, k]
    for joint in range(n):
        r.scores.doubt[new, joint] = e.usual_torque[joint] ** 2
        r.scores.errors[new, joint] = r.scores.errors[source, joint]
        for stage in range(2):
            r.errors[new, stage, joint] = 0.0
            r.variances[new, stage, joint] = r.variances[source, stage, joint]
    for k in range(new + 1):
        r.belief[0, k] = k == new
    state["leader"], state["strain"], state["lasted"] = new, 0.0, 0.0
    _set_count(r, new + 1)


@inlined
def _try_provisional(e: Equation, r: Recognition, excess: float, needed: bool) -> None:
    """Confirm the provisional context, drop it, or start it afresh if it no longer fits."""
    state = r.state[0]
    state["strain"] = _accumulate(r, state["strain"], excess)
    state["lasted"] += r.period * (needed and excess < 0.0 and state["leader"] == state["known"])
    if not state["unfamiliar"]:
        new = state["known"]
        state["leader"] = likeliest(r.belief[0, :new])
        r.belief[0, state["leader"]] += r.belief[0, new]
        r.belief[0, new] = 0.0
        _set_count(r, new)
    elif state["strain"] >= 1.0 and needed:
        _start_provisional(e, r)
    elif state["lasted"] >= LASTING:
        state["known"], state["unfamiliar"], state["surprise"] = state["count"], False, 0.0


@inlined
def _set_count(r: Recognition, count: int) -> None:
    r.state[0]["count"] = count
    markov.fill_transitions(r.rates[:count], r.period, r.transitions)
