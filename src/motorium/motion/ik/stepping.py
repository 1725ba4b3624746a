"""One step in time, within the limits of position, velocity and acceleration."""

import math
from typing import Any

from motorium.core.arrays import LARGEST_READING, Array
from motorium.core.jit import inlined, kernel
from motorium.core.pinned import unpin
from motorium.motion.ik.posterior import CAREFUL, infer_step, linearize, persistence
from motorium.motion.ik.solver import Solver
from motorium.robot.batches import QUATERNION_SLACK
from motorium.robot.kinematics import integrate

# Damping doubles when a step undoes this much of the one before, and otherwise fades back.
_REVERSAL, _CALMING, _MOST_CAUTION = -0.7, 0.95, 1000.0
_ROUNDING = 1e-9  # steps this short turn back at random while the robot rests [rad or m]
_BRAKING = 0.7  # the share of a joint's acceleration that it counts on to stop at a goal


@kernel
def take_step(block: Any, q: Array, dt: float) -> bool:
    """Move `q` on by `dt` seconds; return False if it is no posture, before or after."""
    s = unpin(block)
    if not is_posture(q, len(s.step)):
        return False
    for k in range(len(q)):
        s.q[k] = q[k]
    sluggish, caution = bound_positions(s), s.settings[0]["caution"]
    if sluggish:
        _find_goal(block, dt, caution)
    else:
        linearize(block)
    for j in range(len(s.joints)):
        _bound_rates(s.joints[j], dt)
        if sluggish:
            _brake_for_goal(s.joints[j], s.step[j], dt)
    infer_step(block, 1.0, dt, CAREFUL, caution)
    moving = False
    for j in range(len(s.joints)):
        s.joints[j]["speed"] = s.step[j] / dt
        moving |= abs(s.step[j]) > _ROUNDING
    caution *= 2.0 if persistence(s) < _REVERSAL else _CALMING
    for j in range(0 if moving else len(s.joints)):
        s.joints[j]["last"] = 0.0
    s.settings[0]["caution"] = _clip(caution, 1.0, _MOST_CAUTION)
    advance(s, q)
    return is_posture(q, len(s.step))


@kernel
def is_posture(q: Array, nv: int) -> bool:
    """Return whether `q` is finite and of sane size, with a unit quaternion if it has one."""
    sane = True
    for k in range(len(q)):
        sane &= abs(q[k]) <= LARGEST_READING
    if len(q) > nv:
        length = math.sqrt(q[3] * q[3] + q[4] * q[4] + q[5] * q[5] + q[6] * q[6])
        sane &= abs(length - 1) <= QUATERNION_SLACK
    return sane


@inlined
def bound_positions(s: Solver) -> bool:
    """Bound the step by position limits alone; return whether any joint's acceleration is too."""
    positions, sluggish = s.q[len(s.q) - len(s.joints) :], False
    for j in range(len(s.joints)):
        joint = s.joints[j]
        joint["low"] = joint["floor"] = joint["lower"] - positions[j]
        joint["high"] = joint["ceiling"] = joint["upper"] - positions[j]
        sluggish |= joint["acceleration"] < math.inf
    return sluggish


@inlined
def advance(s: Solver, out: Array) -> None:
    """Write `q` plus `step` to `out`, which may be `q`, with no rounding past a limit."""
    integrate(s.q, s.step, out)
    positions = out[len(out) - len(s.joints) :]
    for j in range(len(s.joints)):
        joint = s.joints[j]
        if joint["floor"] <= s.step[j] <= joint["ceiling"]:
            positions[j] = min(max(positions[j], joint["lower"]), joint["upper"])


@inlined
def _find_goal(block: Any, dt: float, caution: float) -> None:
    """Write the step that the tasks want to `step`, and that for their last targets to `behind`."""
    s = unpin(block)
    for present in range(2):
        moved = False
        for k in range(len(s.values)):
            moved |= s.values[k] != s.last_values[k]
            s.values[k], s.last_values[k] = s.last_values[k], s.values[k]
        if moved or not present:
            linearize(block)
            infer_step(block, 1.0, dt, CAREFUL, caution)
        for j in range(0 if present else len(s.joints)):
            s.joints[j]["behind"] = s.step[j]
    for k in range(len(s.values)):
        s.last_values[k] = s.values[k]


@inlined
def _bound_rates(joint: Any, dt: float) -> None:
    """Narrow `low` and `high`. A joint past a limit returns as fast as the other limits allow."""
    most, change = joint["velocity"] * dt, joint["acceleration"] * dt * dt
    slowest, fastest = joint["speed"] * dt - change, joint["speed"] * dt + change
    low, high = _stoppable(joint["floor"], change), _stoppable(joint["ceiling"], change)
    low, high = min(low, max(fastest, 0.0)), max(high, min(slowest, 0.0))
    low, high = _clip(low, -most, most), _clip(high, -most, most)
    joint["low"], joint["high"] = _clip(slowest, low, high), _clip(fastest, low, high)


@inlined
def _brake_for_goal(joint: Any, wanted: float, dt: float) -> None:
    """Let a joint follow its goal's motion, but catch up only as fast as it can stop."""
    behind = joint["behind"]
    early = behind - _stoppable(behind, _BRAKING * joint["acceleration"] * dt * dt)
    most = _clip(wanted - early, joint["low"], joint["high"])
    if early > 0:
        joint["high"] = most
    elif early < 0:
        joint["low"] = most


@inlined
def _stoppable(distance: float, change: float) -> float:
    """Return the longest step after which ones that each shrink by `change` stay in `distance`."""
    if not change < abs(distance) < math.inf:
        return distance
    more = math.floor((math.sqrt(1 + 8 * abs(distance) / change) - 1) / 2)
    return math.copysign(abs(distance) / (more + 1) + more * change / 2, distance)


@inlined
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
