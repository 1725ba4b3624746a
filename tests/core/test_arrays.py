import numpy as np
import pytest

from motorium import MotoriumError
from motorium.core.arrays import as_count, as_finite, as_positive, as_rows, as_sample


@pytest.mark.parametrize(
    "value",
    [[[1, 2], [3, 4]], np.eye(2, dtype="f4"), np.eye(2, order="F"), np.broadcast_to(1.0, (2, 2))],
)
def test_every_layout_becomes_the_one_that_kernels_take(value):
    array = as_finite("x", value, (2, None))
    assert (array.dtype, array.flags.c_contiguous, array.flags.writeable) == (float, True, True)
    assert (array == value).all()


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda: as_finite("q", [[0, 1], [np.nan, 0]], (None, 2)), r"q\[1, 0\] is nan"),
        (lambda: as_rows("q", np.zeros(6), 7), r"q has shape \(6,\), expected \(7,\)"),
        (lambda: as_rows("q", [[1], [2, 3]], 1), "real numbers"),
        (lambda: as_rows("q", [1j], 1), "real numbers"),
        (lambda: as_sample("q", [1e12], (1,)), "no robot reports"),
        (lambda: as_positive("dt", 0), "above zero"),
        (lambda: as_count("steps", 2.5), "whole number"),
    ],
)
def test_errors_name_the_argument_and_the_fault(check, message):
    with pytest.raises(MotoriumError, match=message):
        check()
