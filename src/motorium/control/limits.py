"""Keeping a command within effort and rate limits.

A joint's effort limit is the one given, or else its robot's. With neither, it is `HEADROOM` times
the most that the model was fitted on, or what the gain gives for an error of `LARGEST_ERROR` if
that is more.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motorium.core.arrays import Array, as_each
from motorium.core.errors import MotoriumError, listing
from motorium.core.jit import inlined
from motorium.dynamics.model import Dynamics

HEADROOM = 3.0
LARGEST_ERROR = 1.0  # rad or m
RISE_TIME = 0.1  # s in which a command may by default go from zero to the effort limit


class Bounds(NamedTuple):
    """Each is (n,), in N m or N."""

    effort: Array
    change: Array  # in one cycle


def new_bounds(
    model: Dynamics, dt: float, kp: Array, effort: ArrayLike | None, rate: ArrayLike | None
) -> Bounds:
    """Return the bounds, with defaults for an `effort` or `rate` limit that is None."""
    effort = _default_effort(model, kp) if effort is None else effort
    effort = _positive("effort_limit", effort, model)
    rate = _positive("rate_limit", effort / RISE_TIME if rate is None else rate, model)
    return Bounds(effort, rate * dt)


def _default_effort(model: Dynamics, kp: Array) -> Array:
    assert model.examples.tau is not None
    guess = np.maximum(HEADROOM * np.abs(model.examples.tau).max(axis=0), LARGEST_ERROR * kp)
    if model.nominal is None:
        return guess
    stated = model.nominal.limits.effort
    guess = np.maximum(guess, 2 * HEADROOM * model.equation.usual_torque)
    return np.where(np.isfinite(stated) & (stated > 0), stated, guess)


def _positive(name: str, value: ArrayLike, model: Dynamics) -> Array:
    limit = as_each(name, value, model.n_joints)
    if (limit <= 0).any():
        joints = listing(np.array(model.joint_names)[limit <= 0])
        raise MotoriumError(f"give a {name} above zero for the joints {joints}")
    return limit


@inlined
def restrain(b: Bounds, added: Array, started: bool, last: Array, command: Array) -> None:
    """Bring `command` within the bounds, and keep it in `last`.

    Its sum with what the robot has `added` is limited too, as far as the rate allows.
    """
    for j in range(len(command)):
        effort = b.effort[j]
        tau = min(max(command[j], -effort - added[j]), effort - added[j])
        if started:
            tau = min(max(tau, last[j] - b.change[j]), last[j] + b.change[j])
        command[j] = last[j] = min(max(tau, -effort), effort)
