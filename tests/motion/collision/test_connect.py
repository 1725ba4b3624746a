from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import motorium as mt
from motorium.motion.collision.connect import connect

START, GOAL = (-0.5, 0.0, 0.0), (0.5, 0.0, 0.0)


def wall(window):
    """A thin wall across x = 0 with a square window of this half width about y = z = 0.5."""
    sides = [(0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]
    centres = (0, 0.5, 0.5) + (2 + window) * np.array(sides)
    return mt.Scene([mt.Box(centre, (0.001, 2, 2)) for centre in centres])


def least_clearance(collider, waypoints):
    robot, shares = collider.robot, np.linspace(0, 1, 2000)[:, None]
    along = [robot.integrate(a, shares * robot.difference(a, b)) for a, b in pairwise(waypoints)]
    return collider.clearance(np.vstack(along)).min()


@pytest.mark.parametrize("seed", range(5))
def test_a_route_goes_through_the_window_of_a_thin_wall(probe, seed):
    collider = wall(0.15).collider(probe)
    route = connect(collider, START, GOAL, margin=0.002, seed=seed)
    assert_array_equal(route.waypoints[[0, -1]], (START, GOAL))
    assert least_clearance(collider, route.waypoints) >= 0.002
    assert np.abs(route.waypoints).max() <= 1
    assert np.linalg.norm(np.diff(route.waypoints, axis=0), axis=1).sum() < 2.1
    again = connect(collider, START, GOAL, margin=0.002, seed=seed)
    assert_array_equal(again.waypoints, route.waypoints)


def test_goals_that_cannot_be_reached_are_passed_over(probe):
    scene = wall(0.001)
    scene.add(mt.Sphere((-0.5, 0.4, 0), 0.2))
    route = connect(scene.collider(probe), START, [(0, 0, 0), (0.1, 0, 0), (-0.5, 0.9, 0)])
    assert (route.goal, route.reason) == (2, "")


def test_failures_say_why(probe):
    collider = wall(0.001).collider(probe)
    for start, goal, reason in [
        ((0, 0, 0), GOAL, "at the start, z is -11.0 mm from box"),
        (START, (0, 0, 0), "at the goal"),
        (START, GOAL, "no route was found in 3000 samples"),
    ]:
        route = connect(collider, start, goal, iterations=3000)
        assert (len(route.waypoints), route.goal) == (0, -1)
        assert reason in route.reason


def test_a_floating_humanoid_goes_round_a_pillar():
    robot = mt.Robot.bundled("humanoid", floating_base=True)
    collider = mt.Scene([mt.Cylinder(np.eye(4), 0.1, 9.0)]).collider(robot)
    ends = np.zeros((2, robot.nq))
    ends[:, 0], ends[:, 3] = (-0.6, 0.6), (1, -1)
    route = connect(collider, *ends)
    assert len(route.waypoints) > 2
    assert least_clearance(collider, route.waypoints) >= 0
    assert np.abs(robot.difference(route.waypoints[-1], ends[1])).max() < 1e-12
