"""Damped Gauss-Newton iteration on a trajectory: linearise, solve for the step, and apply it.

The step solves a quadratic program whose inequalities are quadratic penalties (`active_set`).
There is no line search on the nonlinear cost. A step is clipped to a maximum length, and is damped
more when it reverses the step before.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from motorium.core import Array, Records
from motorium.jit import (
    LANES,
    clear_lanes,
    inlined,
    kernel,
    load,
    multiply,
    multiply_add,
    store,
    sum_lanes,
)
from motorium.motion.planning.active_set import (
    max_abs_change,
    prior_inner_product,
    solve_active_set,
)
from motorium.motion.planning.factors import ChainWorkspace, FactorChain, open_chain, set_prior
from motorium.motion.planning.limit_constraints import LimitConstraints
from motorium.motion.planning.linearization import (
    LinearConstraints,
    ObstacleSamples,
    TaskSamples,
    add_linear_constraints,
    least_sigma,
    linearize_obstacles,
    linearize_tasks,
)
from motorium.motion.planning.trajectory import (
    VELOCITY,
    basis_weights,
    combine,
    fit_segments,
    locate_share,
)
from motorium.motion.planning.violations import Constraint

# The modes of `iterate`: the factors alone; one undamped iteration, with or without a limit
# on its size; iterations to near an optimum, and to the optimum with few sweeps or many.
LINEARIZE, STEP, FULL_STEP, ROUGH, FAST, EXACT = range(6)
_MOST_SWEEPS = (0, 400, 400, 16, 16, 40)  # in one iteration of each
RUNNING, CONVERGED, STALLED = range(3)

ITERATION_STATE = np.dtype(
    [
        *((name, np.float64) for name in ("start", "duration", "margin")),
        ("nonlinear", np.bool_),  # whether any task is not linear
        ("rest", np.bool_),
        ("step_damping", np.float64),  # below 1, shortens the steps
        ("subsampled", np.bool_),  # whether steps are so large that a few samples of tasks suffice
        ("least_violation", np.float64),  # of all iterations so far
        ("stalled_for", np.int64),  # iterations since that last fell
    ],
    align=True,
)

_MAX_STEP, _MAX_STEP_AMONG_OBSTACLES = 1.0, 0.5  # of one iteration's change [rad or m]
_INFLATION = 0.02  # variance by squared distance, against the prior's
_EXACT_GAIN, _ROUGH_GAIN = 3e-4, 5e-2  # the share of the cost that is not worth another iteration
_TRUST_RADIUS = 0.1  # a change among obstacles that their linear model is trusted for [rad or m]
_STALL = 0.03  # a change under this share of a task's miss means that other tasks oppose it
# While changes are larger [rad or m], use so many samples.
_SUBSAMPLE_ABOVE, _SUBSAMPLES = 0.15, 26
_PATIENCE = 4  # iterations without a collision getting shallower
_ACTIVATION_DISTANCE = 0.03  # pairs this far beyond the margin can bound a change [m]

# Variances of limits and obstacles, against the prior's of the same quantity; and the least of all.
_POSITION_SLACK, _RATE_SLACK, _OBSTACLE_SLACK, _FLOOR = 1e-8, 1e-4, 2e-7, 1e-13
# Penalised limits are soft, so they are set inside the real ones [rad or m].
_POSITION_INSET = 1e-5

_TASK, _POSITION, _RATE, _TORQUE, _COLLISION = map(int, Constraint)


class StepSummary(NamedTuple):
    """Measures of one Gauss-Newton step."""

    size: float  # its largest change of a coordinate, before clipping
    linearization_error: float  # the squared change at a task's sample, over its least sigma
    decrease: float  # about how much of the cost it saved, as a share
    alignment: float  # its part along the change before, as a share of that


@kernel
def iterate(
    workspace: ChainWorkspace,
    iteration_state: Records,
    samples: TaskSamples,
    obstacle_samples: ObstacleSamples,
    torques: LinearConstraints,
    limits: tuple[Array, Array, Array, Array],
    metric: Array,
    task_scales: Array,
    penalty: Array,
    mode: int,
    count: int,
    stop: int,
) -> tuple[int, int]:
    """Run iterations from `count` up to `stop`; return the status and the new count.

    `task_scales` (n_rows,) multiplies the tasks' weights. `penalty` holds the penalty on each
    `Constraint`, and zero turns that kind off.
    """
    chain, state = open_chain(workspace), iteration_state[0]
    prior_variance, min_sigma = set_prior(chain, metric), 1.0
    for m in range(len(samples.weights)):
        min_sigma = min(min_sigma, least_sigma(samples.weights[m]))
    chain.state[0]["floor"] = _FLOOR * prior_variance / math.sqrt(penalty[_TASK])
    constraints, step_variance = _limit_constraints(
        chain, state, limits, metric, penalty, prior_variance, min_sigma
    )
    inflation, obstacles = (
        _INFLATION * prior_variance * (mode >= ROUGH),
        len(obstacle_samples.shares) > 0,
    )
    max_step = _MAX_STEP_AMONG_OBSTACLES if obstacles else _MAX_STEP
    if mode == FULL_STEP or not (obstacles or state["nonlinear"]):
        max_step = math.inf
    if count == 0:
        state["least_violation"], state["stalled_for"] = math.inf, 0
    while True:
        stride = (
            len(samples.shares) // _SUBSAMPLES + 1 if state["subsampled"] and mode >= ROUGH else 1
        )
        task_error = linearize_tasks(
            chain,
            samples,
            task_scales,
            inflation,
            state["rest"] and chain.state[0]["smooth"] > 0,
            stride,
        )
        least, margin_lost = math.inf, 0.0
        if obstacles:
            slack_variance = (
                _OBSTACLE_SLACK * prior_variance * (len(chain.knots) - 1) / penalty[_COLLISION]
            )
            least, margin_lost = linearize_obstacles(
                chain,
                samples,
                obstacle_samples,
                state["start"],
                state["duration"],
                state["margin"],
                _ACTIVATION_DISTANCE,
                slack_variance,
                inflation,
            )
        slack_variance = _RATE_SLACK / penalty[_TORQUE]
        add_linear_constraints(
            chain, torques, (slack_variance * prior_variance, 0.0, slack_variance * step_variance)
        )
        if mode == LINEARIZE:
            return CONVERGED, count
        chain.state[0]["step_damping"], rest = (
            state["step_damping"],
            state["rest"] and mode != FULL_STEP,
        )
        summary = _take_step(
            chain, constraints, samples, max_step, _MOST_SWEEPS[mode], count == 0, rest
        )
        count += 1
        if mode < ROUGH:
            return CONVERGED, count
        status = _check_convergence(
            state, summary, task_error, least, margin_lost, min_sigma, mode == ROUGH, penalty
        )
        state["subsampled"] &= summary.size > _SUBSAMPLE_ABOVE
        if stride > 1 and status == CONVERGED:
            status, state["subsampled"] = RUNNING, False
        if status != RUNNING or count == stop:
            return status, count


@kernel
def _take_step(
    chain: FactorChain,
    constraints: LimitConstraints,
    samples: TaskSamples,
    max_step: float,
    sweeps: int,
    first: bool,
    rest: bool,
) -> StepSummary:
    """Solve for the step in at most `sweeps` smoother passes, clip it, and apply it."""
    state, knots, change, last = chain.state[0], chain.knots, chain.change, chain.displacement
    clear_lanes(last, 0, last.size * first)
    solve_active_set(chain, constraints, max_step, sweeps)
    width, stride = knots.shape[2], chain.vector.size
    size, linearization_error = max_abs_change(chain, change), 0.0
    for m in range(len(samples.shares)):
        knot, part = locate_share(samples.shares[m], len(knots) - 1)
        basis, most = basis_weights(0, part, state["step"]), 0.0
        for j in range(state["n"]):
            most = max(most, combine(change[knot], basis, j) ** 2)
        linearization_error = max(linearization_error, most / least_sigma(samples.weights[m]))
    taken = min(1.0, max_step / size) if size > 0.0 else 1.0
    along = before = multiply(0.0, 0.0)
    for k in range(len(knots)):
        for column in range(0, width, LANES):
            displacement = multiply(taken, load(change, k * stride + column))
            old = load(last, k * width + column)
            along, before = multiply_add(displacement, old, along), multiply_add(old, old, before)
            store(last, k * width + column, displacement)
        for at in range(k * stride, k * stride + 2 * width, LANES):
            store(knots, at, multiply_add(taken, load(change, at), load(knots, at)))
    for j in range(width if rest or not state["smooth"] else 0):
        knots[-1, VELOCITY, j] = 0.0
    fit_segments(knots, state["step"], state["smooth"] > 0)
    decrease = prior_inner_product(chain, change, change) / (
        state["step_damping"] * prior_inner_product(chain, knots, knots) + 1e-300
    )
    return StepSummary(
        size,
        linearization_error,
        decrease * (size > 1e-9),
        sum_lanes(along) / (sum_lanes(before) + 1e-300),
    )


@inlined
def _limit_constraints(
    chain: FactorChain,
    state: Any,
    limits: Any,
    metric: Array,
    penalty: Array,
    prior_variance: float,
    min_sigma: float,
) -> tuple[LimitConstraints, float]:
    """Return the limit constraints, and the largest prior variance of one step's noise."""
    h, smooth, noise = chain.state[0]["step"], chain.state[0]["smooth"] > 0, 0.0
    for precision in metric:
        noise = max(noise, 1 / (precision * (h if smooth else h * h)))
    position_slack = _POSITION_SLACK * prior_variance / penalty[_POSITION]
    step_variance = _RATE_SLACK * noise / penalty[_RATE]
    variances = (
        position_slack,
        step_variance * h * state["duration"] if smooth else step_variance,
        step_variance,
    )
    return LimitConstraints(
        limits[0], limits[1], limits[2], limits[3], min(_POSITION_INSET, 0.1 * min_sigma), variances
    ), noise


@inlined
def _check_convergence(
    state: Any,
    summary: StepSummary,
    task_error: float,
    least: float,
    margin_lost: float,
    min_sigma: float,
    rough: bool,
    penalty: Array,
) -> int:
    """Return the status after a step, and adapt the damping to whether steps oscillate."""
    violation = max(-least, task_error * rough)  # A rough solve also stops if tasks stall.
    state["stalled_for"] = (
        0
        if violation < 0.8 * state["least_violation"] or violation <= 0
        else state["stalled_for"] + 1
    )
    if violation > 0:
        state["least_violation"] = min(state["least_violation"], violation)
    if state["stalled_for"] >= _PATIENCE and (least < 0 or (rough and task_error**2 > min_sigma)):
        return STALLED
    stalled = summary.size < _STALL * task_error and not rough
    met, near = (
        stalled or max(summary.linearization_error, task_error**2 / min_sigma) < 0.2,
        least < math.inf,
    )
    if met and summary.decrease < (_ROUGH_GAIN if near or rough else _EXACT_GAIN):
        if not near or (summary.size < _TRUST_RADIUS and margin_lost < 0.8):
            return CONVERGED
        if summary.size < _TRUST_RADIUS:
            penalty[_COLLISION] *= 3.0
    if summary.alignment < -0.3:
        state["step_damping"] *= 0.5 if summary.alignment > -0.8 else 0.25
    elif summary.alignment > 0.3:
        state["step_damping"] = min(1.5 * state["step_damping"], 1.0)
    return RUNNING
