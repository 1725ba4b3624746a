"""Scoring torque predictions in a way that does not depend on how a model filters."""

import numpy as np
from scipy.signal import butter, sosfiltfilt

from motorium.core.arrays import Array


def on_even_grid(time: Array, signal: Array) -> tuple[Array, float]:
    """Return a signal (n_rows, k) interpolated to its median step, and that step's rate [Hz]."""
    step = np.median(np.diff(time))
    grid = np.arange(time[0], time[-1], step)
    return np.column_stack([np.interp(grid, time, column) for column in signal.T]), 1 / step


def low_pass(signal: Array, rate: float, cutoff: float = 5.0) -> Array:
    """Return an even signal through a fourth-order Butterworth filter, run both ways."""
    return sosfiltfilt(butter(4, cutoff, fs=rate, output="sos"), signal, axis=0)


def torque_error(time: Array, dq: Array, error: Array) -> float:
    """Return the RMS of `error` below 5 Hz, from the first to the last row that moves."""
    even, rate = on_even_grid(time, error)
    moving = np.flatnonzero(np.abs(on_even_grid(time, dq)[0]).max(axis=1) > 0.02)
    return float(np.sqrt(np.mean(low_pass(even, rate)[moving[0] : moving[-1] + 1] ** 2)))
