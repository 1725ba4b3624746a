"""One step in time, within the limits of position, velocity and acceleration."""

import math
from typing import Any

from motorium.core.arrays import LARGEST_READING, Array
from motorium.core.jit import inlined, kernel
from motorium.dynamics.pinned import unpin
from motorium.motion.ik.posterior import CAREFUL, infer_step, linearize
from motorium.motion.ik.solver import Solver
from motorium.robot.batches import QUATERNION_SLACK
from motorium.robot.kinematics import integrate


@kernel
def take_step(block: Any, q: Array, dt: float, out: Array) -> bool:
    """Write the posture `dt` seconds after `q` to `out`; return False if either is unusable."""
    s = unpin(block)
    if not (0.0 < dt < math.inf and is_posture(q, len(s.step))):
        return False
    for k in range(len(q)):
        s.q[k] = q[k]
    linearize(block)
    sluggish = bound_positions(s)
    if sluggish:
        infer_step(block, 1.0, dt, CAREFUL, 1.0)
    for j in range(len(s.joints)):
        _bound_rates(s.joints[j], dt)
        if sluggish:
            _brake_for_goal(s.joints[j], s.step[j], dt)
    infer_step(block, 1.0, dt, CAREFUL, 1.0)
    for j in range(len(s.joints)):
        s.joints[j]["speed"] = s.step[j] / dt
        s.joints[j]["behind"] -= s.step[j] * sluggish
    advance(s, out)
    return is_posture(out, len(s.step))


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
    early = behind - _stoppable(behind, joint["acceleration"] * dt * dt)
    most = _clip(wanted - early, joint["low"], joint["high"])
    if early > 0:
        joint["high"] = most
    elif early < 0:
        joint["low"] = most
    joint["behind"] = wanted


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
