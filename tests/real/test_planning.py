"""MotionBenchMaker problems, rechecked by another collision library."""

import numpy as np
import pytest

import motorium as mt
from benchmarks import mbm

pytestmark = pytest.mark.real


@pytest.mark.parametrize("kind", ["joint", "pose"])
def test_motion_bench_maker_is_solved_by_short_free_motions(kind):
    pytest.importorskip("coal")
    robot, lengths = mbm.panda(), []
    for k, problem in enumerate(mbm.problems()):
        goal = mt.Posture(problem.goal, 1e-4)
        if kind == "pose":
            goal = mt.Pose(mbm.GOAL_FRAME, problem.goal_pose)
        path = mt.plan(robot, problem.start, [goal.at_end()], scene=problem.scene())
        assert path.converged, (problem.name, path.reason)
        reached = robot.pose(path.q[-1], mbm.GOAL_FRAME)
        np.testing.assert_allclose(reached, problem.goal_pose, atol=3e-4)
        lengths.append(path.length)
        if k % 48 == 0:
            assert mbm.Checker(problem).path_is_free(
                path(np.linspace(0, path.duration, 2000)).q, 1.0
            )
    assert np.median(lengths) < 4.45
