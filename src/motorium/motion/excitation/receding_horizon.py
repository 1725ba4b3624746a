"""Receding-horizon random search for the control points of an exciting motion.

The horizon always holds a certified motion that ends at rest. A random change is kept if it is more
informative and is certified too. Then the first steps are fixed, so the search stays feasible.
"""

import numpy as np

from motorium.core import Array
from motorium.motion.excitation.bspline import states_of, steer
from motorium.motion.excitation.envelope import Envelope
from motorium.motion.excitation.information import InformationCriterion, random_states

_HORIZON, _STRIDE = 14, 3  # steps that are looked ahead, and that are then fixed
_ROUNDS, _VARIANTS, _CHANGES = 6, 24, 3
_MOST_PROOFS = 3  # in a round
# A change asks for top speed, but in this share of its steps for less, down to a reversal.
_SLOW_SHARE, _SLOWEST = 0.5, -0.5
# The rest of the motion counts as this share of one that is spread over the workspace.
_FUTURE_SHARE = 0.3
_POSTURES = 200
_GAUSS_POINTS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)  # of a step, by Gauss's rule


def design_points(
    envelope: Envelope,
    information: InformationCriterion,
    count: int,
    step: float,
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """Return control points (count + 5, n) from rest to rest, and the precision that they give."""
    dt = step / len(_GAUSS_POINTS)
    states_anywhere = random_states(envelope.postures(_POSTURES, random), envelope.bounds, random)
    expected = (
        _FUTURE_SHARE
        * len(_GAUSS_POINTS)
        / _POSTURES
        * information.precision(states_anywhere[:, :, None], dt)
    )
    points, precision = np.tile(envelope.start, (count + 5, 1)), information.prior

    def precision_of(piece: Array) -> Array:
        return information.precision(states_of(piece[None], step, _GAUSS_POINTS), dt)

    for first in range(0, count, _STRIDE):
        ahead = points[first : first + _HORIZON + 5]
        later = precision + (count + 5 - first - len(ahead)) * expected
        for turn in range(_ROUNDS):
            if turn % 2 == 0:
                sensitivities = information.sensitivities(later + precision_of(ahead))
            variants = _variants(ahead, step, envelope, random)
            states = states_of(variants, step, _GAUSS_POINTS)
            gains = information.gains(sensitivities, states, dt)
            better = np.argsort(-gains)[: np.count_nonzero(gains > gains[0])]
            candidates = (
                better[envelope.safe_at_samples(states[:, better])] if len(better) else better
            )
            for k in candidates[:_MOST_PROOFS]:
                if envelope.is_safe(variants[k], step):
                    ahead[:] = variants[k]
                    break
        points[first + len(ahead) :] = ahead[-1]
        precision = precision + precision_of(ahead[: _STRIDE + 3])
    return points, precision


def _variants(points: Array, step: float, envelope: Envelope, random: np.random.Generator) -> Array:
    """Return the points themselves, and then others in which some joints move differently."""
    velocities = np.diff(points[2:-2], axis=0) / step
    (m, n), top = velocities.shape, envelope.bounds.velocity
    desired, steps = np.tile(velocities, (_VARIANTS, 1, 1)), np.arange(m)[:, None]
    each = _VARIANTS, 1, n
    for _ in range(_CHANGES):
        chosen = random.random(each) < random.random((_VARIANTS, 1, 1)) ** 2
        first = random.integers(-1, m, each)
        changed = chosen & (steps >= first) & (steps < first + m ** random.random(each))
        slow = random.random(desired.shape) < _SLOW_SHARE
        speed_share = np.where(slow, random.uniform(_SLOWEST, 1.0, desired.shape), 1.0)
        desired = np.where(changed, random.choice([-1.0, 1.0], each) * speed_share * top, desired)
    variants = steer(points[:3], desired, step, envelope.bounds)
    variants[0] = points
    return variants
