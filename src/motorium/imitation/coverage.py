"""Where the demonstrations went, and in which directions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from motorium.core.archive import State
from motorium.core.arrays import Array, as_finite, as_positive, as_sample
from motorium.core.blocks import blocks
from motorium.imitation.distances import farthest_points, squared_distances
from motorium.imitation.features import Quadratic
from motorium.imitation.samples import Samples

_LANDMARKS, _ROWS = 250, 2000
_LEAST_REACH = 0.02  # rad or m


@dataclass(frozen=True)
class Coverage:
    """A summary of the demonstrations.

    Attributes:
        landmarks: (k, n) demonstrated postures, spread over all of them.
        reach: how far from the others one more demonstration can be expected to pass.
        unseen: (any, n) orthonormal directions in which none moved.
        speed: their typical speed.
    """

    landmarks: Array
    reach: float
    unseen: Array
    speed: float

    @classmethod
    def of(cls, samples: Samples) -> Self:
        """Return the coverage of samples from two or more demonstrations."""
        some = samples.thinned(_ROWS)
        rows, gaps = farthest_points(some.q, _LANDMARKS)
        marks, bowl = some[rows], Quadratic.around(some.q[rows])
        squares = squared_distances(marks.q - bowl.origin, marks.q - bowl.origin)
        squares[marks.demo[:, None] == marks.demo] = bowl.radius**2
        reach = max(np.sqrt(np.quantile(squares.min(axis=1), 0.9)), gaps[-1], _LEAST_REACH)
        return cls(marks.q, float(reach), samples.unseen_directions(), samples.typical_speed)

    def strangeness(self, q: Array) -> Array:
        """Return (n_rows,): 0 within reach of a landmark, rising to 1 at twice that distance."""
        marks = self.landmarks - self.landmarks[0]
        squares = np.empty(len(q))
        for rows in blocks(len(q)):
            squares[rows] = squared_distances(q[rows] - self.landmarks[0], marks).min(axis=1)
        return np.clip(np.sqrt(squares) / self.reach - 1, 0.0, 1.0)

    @classmethod
    def from_state(cls, state: State, n_joints: int) -> Self:
        """Return the coverage whose attributes are `state`."""
        (speed,) = as_sample("speed", [state["speed"]], (1,))
        return cls(
            as_finite("landmarks", state["landmarks"], (None, n_joints)),
            as_positive("reach", state["reach"]),
            as_finite("unseen", state["unseen"], (None, n_joints)),
            float(speed),
        )
