"""The regression problems on which LWPR is measured."""

import copy
from typing import NamedTuple

import numpy as np

from benchmarks.recordings import DATA
from motorium.learn.lwpr import LWPR

SARCOS = DATA / "sarcos" / "sarcos_4449.npz"
RATE = 500  # of the arm's stream [Hz]


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    def error(self, learner):
        """Return the learner's nMSE on the test rows."""
        return nmse(learner.predict(self.x_test).mean, self.y_test)

    def coverage(self, learner):
        """Return the share of test targets inside the learner's 95% band."""
        prediction = learner.predict(self.x_test)
        return float(np.mean(np.abs(self.y_test - prediction.mean) < 1.96 * prediction.sd))


def nmse(predicted, y):
    """Return the mean over outputs of the squared error divided by the output's variance."""
    return float(np.mean(np.mean((predicted - y) ** 2, axis=0) / np.var(y, axis=0)))


def sarcos(split):
    """Return the SARCOS arm's rows, tested on every fifth "block" of 50 or on the "tail"."""
    with np.load(SARCOS) as file:
        x, y = file["x"].astype(float), file["y"].astype(float)
    row = np.arange(len(x))
    if split == "block":
        test = row // 50 % 5 == 4
        train = np.convolve(test, np.ones(5), "same") == 0
    else:
        train, test = row < 3558, row >= 3560
    return Problem(x[train], y[train], x[test], y[test])


def cross(n_in, n_rows=20_000, seed=0):
    """Return the cross function in 2, 10 or 20 dimensions, tested on a grid without noise.

    The plane is rotated into ten dimensions, and ten columns of noise make twenty.
    """
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(10, 10)))[0][:2] if n_in > 2 else np.eye(2)

    def sample(plane):
        a, b = plane.T**2
        y = np.max([np.exp(-10 * a), np.exp(-50 * b), 1.25 * np.exp(-5 * (a + b))], axis=0)
        noise = rng.normal(0, 0.05, (len(plane), max(n_in - 10, 0)))
        return np.hstack([plane @ rotation, noise]), y[:, None]

    x, y = sample(rng.uniform(-1, 1, (n_rows, 2)))
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 2), axis=-1).reshape(-1, 2)
    return Problem(x, y + rng.normal(0, 0.1, y.shape), *sample(grid))


def arm_torque(x, friction=1.0):
    """Return the torques of a vertical planar chain of unit point masses, for rows (q, dq, ddq)."""
    q, dq, ddq = np.split(x, 3, axis=1)
    angle, rate, acceleration = (np.cumsum(part, axis=1) for part in (q, dq, ddq))
    link = np.exp(1j * angle) / q.shape[1]
    force = np.cumsum(link * (1j * acceleration - rate**2), axis=1) + 9.81j
    carried = np.cumsum(force[:, ::-1], axis=1)[:, ::-1]
    torque = np.cumsum((link.conj() * carried).imag[:, ::-1], axis=1)[:, ::-1]
    return torque + friction * (0.5 * dq + np.tanh(dq / 0.1))


def arm_motion(n_joints, task, seconds, seed=0, period=4.0, wander=0.03):
    """Return rows (q, dq, ddq) at `RATE` of a cyclic task, of which no two cycles are the same."""
    rng = np.random.default_rng([seed, task])
    time = np.arange(round(seconds * RATE))[:, None, None] / RATE
    frequency = 2 * np.pi / period * np.array([1, 2, 3, 0.377, 1.618])[:, None]
    amplitude = (
        rng.uniform(0.3, 1, (5, n_joints)) * np.array([0.6, 0.25, 0.1, wander, wander])[:, None]
    )
    wave = amplitude * np.exp(1j * (frequency * time + rng.uniform(0, 2 * np.pi, (5, n_joints))))
    q, dq, ddq = ((wave * (1j * frequency) ** order).real.sum(axis=1) for order in range(3))
    return np.hstack([q + rng.uniform(-0.5, 0.5, n_joints), dq, ddq])


def arm_task(n_joints, task, seconds=20, seed=0, noise=0.05):
    """Return a task's stream, tested without noise on the eight seconds that follow it."""
    x = arm_motion(n_joints, task, seconds + 8, seed)
    y, end = arm_torque(x), seconds * RATE
    measured = y[:end] + np.random.default_rng([seed, task]).normal(0, noise, y[:end].shape)
    return Problem(x[:end], measured, x[end::5], y[end::5])


def ordered_ratios(n_joints, seed):
    """Stream four tasks, one after another, into an empty learner, and return two ratios of nMSE.

    The first is to that of a fit on the same rows. The second is for the first three tasks, at the
    end over just after each was learned.
    """
    tasks = [arm_task(n_joints, task, seed=seed) for task in range(4)]
    learner, fresh = LWPR(), []
    for task in tasks:
        learner.update(task.x, task.y)
        fresh.append(task.error(learner))
    fit = LWPR().fit(np.vstack([task.x for task in tasks]), np.vstack([task.y for task in tasks]))
    final = [task.error(learner) for task in tasks]
    return sum(final) / sum(task.error(fit) for task in tasks), sum(final[:3]) / sum(fresh[:3])


def drift_ratios(n_joints, seed, noise=0.05):
    """Return the RMS error 10 s after a rise of 30%, over that before it: in torque, in friction.

    Errors are on the next cycle's measurements, before any of them is learned.
    """
    x = arm_motion(n_joints, 0, 44, seed)
    errors = np.random.default_rng(seed).normal(0, noise, (len(x), n_joints))
    change, end = 30 * RATE, 40 * RATE

    def next_cycle(learner, y, start):
        rows = slice(start, start + 4 * RATE)
        return np.sqrt(np.mean((learner.predict(x[rows]).mean - (y + errors)[rows]) ** 2))

    settled, y, ratios = LWPR(), arm_torque(x), []
    settled.update(x[:change], (y + errors)[:change])
    for changed in (1.3 * y, arm_torque(x, friction=1.3)):
        learner = copy.deepcopy(settled)
        learner.update(x[change:end], (changed + errors)[change:end])
        ratios.append(next_cycle(learner, changed, end) / next_cycle(settled, y, change))
    return ratios
