"""What a motion would teach a fit, under the fit's own prior, features and first guess of noise.

With the covariance S of the weights after the motion, and W the mean outer product of the features
over the workspace, the mean variance of a prediction is tr(W S). One more sample with features r
and noise variance v lowers it by about r' S W S r / v.
"""

from collections.abc import Iterator

import numpy as np

from motorium.core.arrays import Array, Indices
from motorium.dynamics import batches, drives, noise
from motorium.dynamics.evidence import joint_rows
from motorium.dynamics.unfitted import ERROR_MEMORY, unfitted_equation
from motorium.learn.linear import Evidence
from motorium.motion.planning.problem import Bounds
from motorium.robot.robot import Robot

Block = tuple[Indices, Array, Array]  # a joint's weights, their features, and the noise variance


def usual_states(postures: Array, bounds: Bounds, random: np.random.Generator) -> Array:
    """Return states (3, m, n) at postures (m, n), with rates from rest up to the bounds."""
    pace = random.random((len(postures), 1))
    dq, ddq = pace * random.uniform(-1.0, 1.0, (2, *postures.shape))
    return np.array([postures, dq * bounds.velocity, ddq * bounds.acceleration])


class Information:
    """Weighs motions that are run forwards and then backwards.

    Args:
        workspace: (3, m, n) the states at which torque is to be predicted.

    Attributes:
        prior: the precision of the weights before any motion.
    """

    def __init__(self, robot: Robot, workspace: Array) -> None:
        self._equation = equation = unfitted_equation(robot)
        self.prior = Evidence.of(equation.belief).precision
        self._workspace = list(self._blocks(workspace[:, :, None], np.inf))
        self._wanted = np.zeros(self.prior.shape)
        for (columns, rows, _), usual in zip(self._workspace, equation.usual_torque, strict=True):
            self._wanted[np.ix_(columns, columns)] += rows.T @ rows / (len(rows) * usual**2)
        # Going backwards turns friction round and leaves every other feature as it was.
        turned = np.zeros(len(self.prior), bool)
        of_drives = turned[robot.parameters.size :].reshape(robot.nv, -1)
        of_drives[:, drives.VISCOUS : drives.RIPPLE] = True
        self._both_ways = 2.0 * (turned[:, None] == turned)

    def precision(self, states: Array, dt: float) -> Array:
        """Return what motions (3, count, samples, n), with `dt` [s] to a sample, add to `prior`."""
        total = np.zeros(self.prior.shape)
        for columns, rows, variance in self._blocks(states, dt):
            total[np.ix_(columns, columns)] += rows.T @ (rows / variance[:, None])
        return total * self._both_ways * (dt / ERROR_MEMORY)

    def needs(self, precision: Array) -> list[Array]:
        """Return each joint's part of S W S, once the weights have that precision."""
        covariance = np.linalg.inv(precision)
        whole = covariance @ self._wanted @ covariance * self._both_ways
        return [whole[np.ix_(columns, columns)] for columns, _, _ in self._workspace]

    def gains(self, needs: list[Array], states: Array, dt: float) -> Array:
        """Return how well each of the motions (3, count, samples, n) meets the needs, (count,)."""
        total = np.zeros(states.shape[1:3])
        for need, (_, rows, variance) in zip(needs, self._blocks(states, dt), strict=True):
            total += (np.einsum("rk,rk->r", rows @ need, rows) / variance).reshape(total.shape)
        return total.sum(axis=1)

    def left(self, precision: Array) -> Array:
        """Return the share (n,) of each joint's prior s.d. over the workspace that would be left."""
        covariances = np.array([np.linalg.inv(precision), self._equation.belief.covariance])
        after, before = np.transpose(
            [
                np.sum(covariances[:, columns][:, :, columns] * (rows.T @ rows), axis=(1, 2))
                for columns, rows, _ in self._workspace
            ]
        )
        return np.sqrt(after / before)

    def _blocks(self, states: Array, dt: float) -> Iterator[Block]:
        equation, (_, count, samples, n) = self._equation, states.shape
        q, dq, ddq = np.ascontiguousarray(states).reshape(3, -1, 1, n)
        elapsed = np.tile(np.r_[np.inf, np.full(samples - 1, dt)], count)
        memory = batches.remember(equation.to_motors, dq[:, 0], elapsed, None)[:, None]
        features = batches.average_features(equation, batches.Motion(q, dq, ddq, memory))
        variance = noise.variance(features.causes, equation.noise[noise.LASTING])
        for joint in range(n):
            yield *joint_rows(equation, features, joint), variance[:, joint]
