"""The design criterion: I-optimality under the fit's own prior, regressor and initial noise.

With the covariance S of the parameters after the motion, and W the mean outer product of a joint's
regressor over some states, the mean variance of its torque there is tr(W S). One more sample with
regressor r and noise variance v lowers that by about r' S W S r / v. The criterion is the sum of
the logarithms of such variances, so that it does not depend on the joints' torque scales.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from motorium.core import Array, Indices
from motorium.dynamics import CORRELATION_TIME, batches, joint_rows, noise_model, unfitted_equation
from motorium.motion.planning.problem import Bounds
from motorium.numerics import InformationForm
from motorium.robot import Robot

# A joint's parameters, their regressor, and the noise variance.
Block = tuple[Indices, Array, Array]

# What a model has wrong about friction repeats for as long as a joint keeps its speed, so a steady
# stretch is worth fewer samples. Speeds are alike within so many rad/s plus a share of themselves.
_ALIKE_SPEED, _ALIKE_SHARE = 0.05, 0.5
_LONGEST_STAY = 1.0  # s


def random_states(postures: Array, bounds: Bounds, random: np.random.Generator) -> Array:
    """Return states (3, m, n) at postures (m, n), with rates uniform within the bounds."""
    dq, ddq = random.uniform(-1.0, 1.0, (2, *postures.shape))
    return np.array([postures, dq * bounds.velocity, ddq * bounds.acceleration])


class InformationCriterion:
    """Scores motions that are run forwards and then backwards.

    Args:
        uses: sets of states (3, m, n) at which torque is to be predicted.

    Attributes:
        prior: the precision of the parameters before any motion.
    """

    def __init__(self, robot: Robot, uses: Sequence[Array]) -> None:
        from scipy.sparse.csgraph import connected_components  # `motorium plan` need not load it

        self._equation = equation = unfitted_equation(robot)
        self.prior = InformationForm.of(equation.belief).precision
        self._uses = [
            [(np.ix_(at, at), rows.T @ rows) for at, rows, _ in self._blocks(x[:, :, None], np.inf)]
            for x in uses
        ]
        # Going backwards turns friction round and leaves every other feature as it was.
        turned = equation.layout.mask(equation.layout.friction)
        self._both_ways = 2.0 * (turned[:, None] == turned)
        # So the precision is block diagonal, and each block can be inverted by itself.
        coupled = np.zeros(self.prior.shape, bool)
        for block, _ in self._uses[0]:
            coupled[block] = self._both_ways[block] > 0
        count, labels = connected_components(coupled | (self.prior != 0), directed=False)
        self._diagonal_blocks = [np.ix_(labels == k, labels == k) for k in range(count)]

    def precision(self, states: Array, dt: float) -> Array:
        """Return what motions (3, count, samples, n), with `dt` [s] to a sample, add to `prior`."""
        total = np.zeros(self.prior.shape)
        for columns, rows, variance in self._blocks(states, dt):
            total[np.ix_(columns, columns)] += rows.T @ (rows / variance[:, None])
        return total * self._both_ways * (dt / CORRELATION_TIME)

    def sensitivities(self, precision: Array) -> list[Array]:
        """Return each joint's block of S W S, once the parameters have that precision."""
        covariance, wanted, whole = np.zeros((3, *precision.shape))
        for block in self._diagonal_blocks:
            covariance[block] = _inverse(precision[block])
        for use in self._uses:
            for block, outer in use:
                wanted[block] += outer / np.vdot(outer, covariance[block])
        for block in self._diagonal_blocks:
            part = covariance[block]
            whole[block] = part @ wanted[block] @ part * self._both_ways[block]
        return [whole[block] for block, _ in self._uses[0]]

    def gains(self, sensitivities: list[Array], states: Array, dt: float) -> Array:
        """Return how much each motion (3, count, samples, n) lowers the criterion, (count,)."""
        total = np.zeros(states.shape[1:3])
        for sensitivity, (_, rows, variance) in zip(
            sensitivities, self._blocks(states, dt), strict=True
        ):
            total += (np.einsum("rk,rk->r", rows @ sensitivity, rows) / variance).reshape(
                total.shape
            )
        return total.sum(axis=1)

    def sd_left(self, precision: Array) -> Array:
        """Return the share (n,) of each joint's prior s.d. that would be left in the first use."""
        after, before = _inverse(precision), self._equation.belief.covariance
        return np.sqrt([np.vdot(x, after[at]) / np.vdot(x, before[at]) for at, x in self._uses[0]])

    def _blocks(self, states: Array, dt: float) -> Iterator[Block]:
        equation, (_, count, samples, n) = self._equation, states.shape
        q, dq, ddq = np.ascontiguousarray(states).reshape(3, -1, 1, n)
        elapsed = np.tile(np.r_[np.inf, np.full(samples - 1, dt)], count)
        friction_state = batches.friction_states(equation.to_motors, dq[:, 0], elapsed, None)[
            :, None
        ]
        features = batches.average_features(equation, batches.Motion(q, dq, ddq, friction_state))
        variance = noise_model.variance(
            features.variance_features, equation.noise[noise_model.AVERAGED]
        )
        stay = (_ALIKE_SPEED + _ALIKE_SHARE * np.abs(dq[:, 0])) / (np.abs(ddq[:, 0]) + 1e-9)
        variance *= 1 + np.minimum(stay, _LONGEST_STAY) / CORRELATION_TIME
        for joint in range(n):
            yield *joint_rows(equation, features, joint), variance[:, joint]


def _inverse(precision: Array) -> Array:
    return InformationForm(precision, np.zeros(len(precision))).belief().covariance
