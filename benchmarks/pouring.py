"""Pouring taught by hand on a KUKA LWR (Shavit, Figueroa, Mirrazavi Salehian and Billard, EPFL).

A potential is scored by sliding from each true posture, along the self-motion that keeps the hand's
pose, to the potential's minimum.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

import motorium as mt
from benchmarks.recordings import DATA
from motorium.core.arrays import Array

FOLDER = DATA / "kuka_lwr_demos"
URDF, HAND = FOLDER / "kuka_lwr4_centroepiaggio.urdf", "lwr_7_link"
_STEP, _N_STEPS, _N_POSTURES = 0.02, 120, 60

Cost = Callable[[Array], Array]


@cache
def kuka() -> "mt.Robot":
    return mt.Robot.load(URDF)


@cache
def demos(style: str) -> list["mt.Log"]:
    return [mt.read_log(path, robot=kuka()) for path in sorted((FOLDER / style).glob("*.bag"))]


def self_motions(log: "mt.Log") -> Array:
    """Return curves (n_postures, n_points, 7), each with a posture of the log in its middle."""
    robot, start = kuka(), log.q[np.linspace(0, len(log) - 1, _N_POSTURES).astype(int)]
    wanted, sides = robot.pose(start, HAND), []
    for sign in (-1, 1):
        q, heading, side = start, sign * _null(start), []
        for _ in range(_N_STEPS):
            null = _null(q)
            heading = null * np.sign(np.sum(null * heading, axis=1, keepdims=True))
            q = q + _STEP * heading
            pose = robot.pose(q, HAND)
            turn = np.cross(pose[:, :3, :3], wanted[:, :3, :3], axis=1).sum(axis=2) / 2
            error = np.hstack([wanted[:, :3, 3] - pose[:, :3, 3], turn])[:, :, None]
            q = q + (np.linalg.pinv(robot.jacobian(q, HAND), 1e-4) @ error)[:, :, 0]
            side.append(q)
        sides.append(side)
    return np.stack([*sides[0][::-1], start, *sides[1]], axis=1)


def _null(q: Array) -> Array:
    return np.linalg.svd(kuka().jacobian(q, HAND))[2][:, -1]


def slide(cost: Cost, curves: Array) -> float:
    """Return the mean joint distance [rad] to each curve's lowest point; a flat cost cannot win."""
    lowest = cost(curves.reshape(-1, 7)).reshape(curves.shape[:2]).argmin(axis=1)
    ends = curves[np.arange(len(curves)), lowest]
    return float(np.linalg.norm(ends - curves[:, _N_STEPS], axis=1).mean())


def leave_one_out(style: str) -> dict[str, float]:
    """Return the mean slide of motorium's potential and of the usual alternatives."""
    logs, slides = demos(style), []
    for k, left_out in enumerate(logs):
        others, curves = logs[:k] + logs[k + 1 :], self_motions(left_out)
        q = np.concatenate([log.q for log in others])
        costs = {
            "joint centres": _bowl(np.zeros(7), np.eye(7)),
            "mean posture": _bowl(q.mean(axis=0), np.eye(7)),
            "Gaussian": _bowl(q.mean(axis=0), np.linalg.inv(np.cov(q.T))),
            "motorium": mt.learn_potential(others, robot=kuka(), frame=HAND).value,
        }
        slides.append([slide(cost, curves) for cost in costs.values()])
    return dict(zip(costs, np.mean(slides, axis=0).tolist(), strict=True))


def _bowl(centre: Array, precision: Array) -> Cost:
    return lambda q: np.sum((q - centre) @ precision * (q - centre), axis=1)
