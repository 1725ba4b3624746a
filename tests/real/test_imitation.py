import numpy as np
import pytest

import motorium as mt
from benchmarks import pouring
from benchmarks.pouring import HAND, demos, kuka

pytestmark = pytest.mark.real


def test_held_out_pouring_postures_are_predicted_better_than_by_a_gaussian():
    slides = pouring.leave_one_out("pour_obst")
    assert slides["motorium"] < 0.85 * slides["Gaussian"]


def test_the_two_pouring_styles_give_different_plans():
    start, end = demos("pour_obst")[0].q[[0, -1]]
    goal, paths = mt.Pose(HAND, kuka().pose(end, HAND)).at_end(), []
    for style in ("pour_obst", "pour_no_obst"):
        potential = mt.learn_potential(demos(style), robot=kuka(), frame=HAND)
        assert potential.method == "held"
        paths.append(mt.plan(kuka(), start, [goal], duration=4.0, potential=potential))
    assert all(path.converged for path in paths)
    assert np.abs(paths[0].q - paths[1].q).max() > 0.2
