"""A Gaussian belief about an output."""

from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array, Mask

BAND_SDS = 1.96  # standard deviations either side of the mean that hold 95%


class Prediction(NamedTuple):
    """The mean and variance of a measurement, noise included; both have the output's shape."""

    mean: Array
    variance: Array

    @property
    def sd(self) -> Array:
        """The standard deviation, in the output's units."""
        return np.sqrt(self.variance)

    def covers(self, measured: Array) -> Mask:
        """Return whether each measurement lies inside the 95% band."""
        return (measured - self.mean) ** 2 <= BAND_SDS**2 * self.variance
