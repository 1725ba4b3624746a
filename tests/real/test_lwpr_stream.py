import numpy as np
import pytest

from benchmarks.lwpr_problems import RATE, ordered_ratios, ur10e_tasks

pytestmark = pytest.mark.real


@pytest.mark.parametrize("rate", [None, RATE])
@pytest.mark.parametrize(("order", "most_forgotten"), [(1, 1.1), (-1, 1.3)])
def test_a_real_arm_streamed_from_rest_is_nearly_as_good_as_shuffled(rate, order, most_forgotten):
    """Latest log first, the earlier motions lose a little more than the 10% that is aimed at."""
    tasks = ur10e_tasks(rate)[::order]
    to_shuffled, to_earlier = np.transpose([ordered_ratios(tasks, seed) for seed in range(5)])
    assert to_shuffled.max() < 1.5
    assert np.median(to_earlier) < most_forgotten
