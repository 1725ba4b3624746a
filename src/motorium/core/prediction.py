"""A Gaussian belief about an output."""

from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array


class Prediction(NamedTuple):
    """The mean and variance of a measurement, noise included; both have the output's shape."""

    mean: Array
    variance: Array

    @property
    def sd(self) -> Array:
        """The standard deviation, in the output's units."""
        return np.sqrt(self.variance)
