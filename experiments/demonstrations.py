"""Simulated demonstrations: the systems of the chapter's section 4.3, and how a fit is scored.

Starts are uniform in [-2, 2] for each joint, and steps are Euler steps of one second.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

import motorium as mt
from motorium.core.arrays import Array

# From postures (n_demos, n) and each one's random draw of normal values to rows A with A dq = 0.
Constraint = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class System:
    """A potential, and the constraints under which it is descended, drawn `n_draws` times."""

    n_joints: int
    value: Callable[[Array], Array]
    gradient: Callable[[Array], Array]
    constraint: Constraint
    n_draws: int = 1


class Runs(NamedTuple):
    """Trajectories: `q` and `dq` (n_demos, n_steps, n), and the projector `free` at each row."""

    q: Array
    dq: Array
    free: Array

    def logs(self, noise: float = 0.0, seed: int = 0) -> list[mt.Log]:
        """Return them as logs, with noise on velocity as a share of its RMS."""
        scale = noise * np.sqrt(np.mean(self.dq**2))
        dq = self.dq + np.random.default_rng(seed).normal(0.0, scale, self.dq.shape)
        time = np.arange(self.q.shape[1], dtype=float)
        return [mt.Log.from_arrays(time=time, q=q, dq=u) for q, u in zip(self.q, dq, strict=True)]


class Errors(NamedTuple):
    """Normalised squared errors: of the potential, and of the free and the constrained policy."""

    potential: float
    unconstrained: float
    constrained: float


def projector(rows: Array) -> Array:
    """Return the projector on what each set of constraint rows (..., k, n) leaves free."""
    return np.eye(rows.shape[-1]) - np.linalg.pinv(rows, rcond=1e-9) @ rows


def demonstrate(system: System, n_demos: int, n_steps: int, seed: int) -> Runs:
    """Return trajectories that descend the potential as far as their constraints let them."""
    rng = np.random.default_rng(seed)
    q, steps = rng.uniform(-2.0, 2.0, (n_demos, system.n_joints)), []
    draws = rng.normal(size=(system.n_draws, n_demos, 8 + 2 * system.n_joints))
    for step in range(n_steps):
        free = projector(system.constraint(q, draws[step * system.n_draws // n_steps]))
        steps.append((q, -np.einsum("kij,kj->ki", free, system.gradient(q)), free))
        q = q + steps[-1][1]
    return Runs(*(np.stack(part, axis=1) for part in zip(*steps, strict=True)))


def reach(
    robot: "mt.Robot", frame: str, n_rows: int, home: Array, n_demos: int, seed: int
) -> tuple[list[mt.Log], Array]:
    """Return descents of a bowl at `home` while the frame moves as fast, and all their postures.

    The task sets the first `n_rows` of the frame's velocity: 3 for its position, 6 for its pose.
    """
    rng = np.random.default_rng(seed)
    q, wander = home + rng.uniform(-1, 1, (n_demos, robot.nq)), rng.normal(size=(n_demos, robot.nq))
    steps = []
    for _ in range(60):
        free = projector(robot.jacobian(q, frame)[:, :n_rows])
        own, task = np.einsum("kij,pkj->pki", free, np.stack([0.1 * (home - q), wander]))
        task = wander - task
        task *= np.linalg.norm(own, axis=1, keepdims=True) / np.linalg.norm(task, axis=1)[:, None]
        steps.append((q, own + task, free))
        q = q + own + task
    runs = Runs(*(np.stack(part, axis=1) for part in zip(*steps, strict=True)))
    return runs.logs(), runs.q.reshape(-1, robot.nq)


def score(potential: "mt.Potential", system: System, q: Array, free: Array) -> Errors:
    """Return the errors at postures (..., n) with their projectors (..., n, n)."""
    q = q.reshape(-1, system.n_joints)
    free = free.reshape(len(q), system.n_joints, system.n_joints)
    policies = np.stack([potential.gradient(q), system.gradient(q)])
    return Errors(
        float(np.var(potential.value(q) - system.value(q)) / np.var(system.value(q))),
        policy_error(*policies),
        policy_error(*np.einsum("kij,pkj->pki", free, policies)),
    )


def policy_error(learned: Array, true: Array) -> float:
    """Return the mean squared error of vectors over the summed variance of the true ones."""
    return float(np.mean(np.sum((learned - true) ** 2, axis=1)) / true.var(axis=0).sum())


def _bowl(n_joints: int, constraint: Constraint, n_draws: int = 1) -> System:
    """Return the chapter's eq 61."""
    return System(n_joints, lambda q: 0.05 * (q**2).sum(-1), lambda q: 0.1 * q, constraint, n_draws)


def _random_rows(count: int) -> Constraint:
    return lambda q, draw: draw[:, : count * q.shape[1]].reshape(len(q), count, -1)


def _sinusoid_gradient(q: Array) -> Array:
    (sin1, sin2), (cos1, cos2) = np.sin(q).T, np.cos(q).T
    return 0.1 * np.column_stack([cos1 * cos2, -sin1 * sin2])


def hand_plane(q: Array, draw: Array) -> Array:
    """Keep the hand of a planar arm with unit links on a line: the chapter's eq 64."""
    angles = np.cumsum(q, axis=1)
    along = draw[:, 1:2] * np.cos(angles) - draw[:, :1] * np.sin(angles)
    return np.cumsum(along[:, ::-1], axis=1)[:, None, ::-1]


def hand_orientation(q: Array, draw: Array) -> Array:
    """Keep the orientation of a planar arm's hand."""
    return np.ones((len(q), 1, q.shape[1]))


@cache
def _humanoid() -> "mt.Robot":
    return mt.Robot.bundled("humanoid")


def _both_hands(q: Array, draw: Array) -> Array:
    """Fix each of the humanoid's hands, or as often keep it on a plane."""
    rows = []
    for hand, own in (("left_hand", draw[:, :4]), ("right_hand", draw[:, 4:8])):
        on_plane = own[:, None, :3] * np.eye(3)[:, :1]
        kept = np.where(own[:, 3, None, None] > 0, np.eye(3), on_plane)
        rows.append(kept @ _humanoid().jacobian(q, hand)[:, :3])
    return np.concatenate(rows, axis=1)


PARABOLA = _bowl(2, _random_rows(1), 3)
SINUSOID = System(
    2, lambda q: 0.1 * np.sin(q[:, 0]) * np.cos(q[:, 1]), _sinusoid_gradient, _random_rows(1), 3
)
ARM = _bowl(3, hand_plane)
HUMANOID = _bowl(27, _both_hands)
WELL = System(
    7,
    lambda q: 0.2 * np.sqrt(1 + (q**2).sum(-1)),
    lambda q: 0.2 * q / np.sqrt(1 + (q**2).sum(-1, keepdims=True)),
    _random_rows(2),
    3,
)
