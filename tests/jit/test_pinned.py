import copy

import numpy as np
from numba import njit, typeof

from motorium.jit.decorators import numba_type
from motorium.jit.pinned import Pinned, unpin


@njit
def add_up(block):
    (values, factor), negate, total = unpin(block)
    for value in values.flat:
        total[0] += -factor * value if negate else factor * value


def test_a_kernel_shares_the_arrays_and_a_copy_has_its_own():
    pinned = Pinned(((np.arange(6.0).reshape(2, 3), 2.0), True, np.zeros(1)))
    twin = copy.deepcopy(pinned)
    twin.value[0][0][0, 0] = 100.0
    add_up(pinned.block)
    add_up(twin.block)
    assert (pinned.value[2][0], twin.value[2][0]) == (-30.0, -230.0)


def test_a_remembered_type_is_numbas_own():
    grid, frozen = np.zeros((3, 4)), np.zeros((3, 4))
    frozen.flags.writeable = False
    records = [np.zeros(2, np.dtype([("a", float)], align=align)) for align in (False, True)]
    arrays = [grid, grid.T, grid[:, ::2], grid[0], frozen, grid.astype(int), *records]
    values = [*arrays, 1, 1.0, True, *((x, (1.0, x)) for x in arrays)]
    assert [numba_type(x) for x in values * 2] == [typeof(x) for x in values * 2]
