import numpy as np
import pytest

from benchmarks.lwpr_problems import sarcos, streamed_shuffled
from motorium.learn.lwpr import LWPR

pytestmark = pytest.mark.real


@pytest.mark.parametrize(("split", "target"), [("block", 0.025), ("tail", 0.15)])
def test_one_pass_meets_its_target_with_an_honest_band(split, target):
    problem = sarcos(split)
    fits = [LWPR(seed=seed).fit(problem.x, problem.y) for seed in range(5)]
    assert np.mean([problem.error(fit) for fit in fits]) < target
    assert 0.9 < np.mean([problem.coverage(fit) for fit in fits]) < 0.99


def test_update_alone_meets_the_target_on_shuffled_rows():
    problem = sarcos("block")
    assert np.mean([problem.error(streamed_shuffled(problem, seed)) for seed in range(5)]) < 0.025
