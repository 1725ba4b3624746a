"""Limits on the continuous motion, the shortest duration, and failures with their causes."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import motorium as mt
from motorium.motion.planning.torque import Torques
from motorium.motion.planning.trajectory import Trajectory
from tests import simulated
from tests.motion.planning.common import (
    ARM,
    GOAL,
    START,
    assert_runnable,
    hand,
    joint_goal,
    moments,
)


def bang_bang(distance):
    """The least time in which each joint can travel from rest to rest, and the slowest's."""
    v, a = ARM.limits.velocity, ARM.limits.acceleration
    return np.where(distance > v * v / a, distance / v + v / a, 2 * np.sqrt(distance / a)).max()


@pytest.mark.parametrize("seed", range(8))
def test_the_shortest_duration_is_nearly_bang_bang(seed):
    random = np.random.default_rng(seed)
    goal = START + 0.5**seed * (random.uniform(ARM.limits.lower, ARM.limits.upper) - START)
    path = mt.plan(ARM, START, [joint_goal(goal)])
    assert_runnable(path)
    assert 0.999 <= path.duration / bang_bang(np.abs(goal - START)) < 1.07
    assert not path.dq[[0, -1]].any()


@pytest.mark.parametrize("spare", [1.02, 1.1, 1.3])
def test_a_tight_duration_leans_on_the_limits(spare):
    duration = spare * bang_bang(np.abs(GOAL - START))
    path = mt.plan(ARM, START, [joint_goal()], duration=duration)
    assert_runnable(path)
    assert path.duration == pytest.approx(duration)


def test_a_soft_task_cannot_pull_a_joint_past_its_limit():
    beyond = mt.Posture({"joint2": 3.0}, sigma=1e-2)
    path = mt.plan(ARM, START, [beyond], duration=2.0, steps=30)
    assert_runnable(path)
    assert path.q[-1, 1] == pytest.approx(ARM.limits.upper[1], abs=1e-3)


def test_starts_and_goals_may_be_on_a_limit_or_a_hair_past():
    start = ARM.limits.lower - 1e-4
    path = mt.plan(ARM, start, [joint_goal(ARM.limits.upper)])
    assert path.converged and (path(moments(path)).q >= start - 1e-9).all()


def test_a_moving_start_brakes_before_a_limit():
    start, dq0 = np.r_[2.6, START[1:]], 2 * np.eye(7)[0]
    for duration in (None, 3.0):
        path = mt.plan(ARM, start, [joint_goal()], dq0=dq0, duration=duration)
        assert_runnable(path)
        assert_allclose(path.dq[0], dq0, atol=1e-12)


def test_a_required_interval_holds_between_steps():
    axis = ARM.pose(START, "tool0")[:3, 2]
    level = mt.Align("tool0", axis, sigma=1e-4, required=True)
    goal = mt.Position("tool0", ARM.pose(START, "tool0")[:3, 3] + (0, 0.5, 0.1))
    for options in ({}, {"duration": 2.0, "steps": 8}):
        path = mt.plan(ARM, START, [level, goal.at_end()], **options)
        assert_runnable(path)
        axes = ARM.pose(path(moments(path)).q, "tool0")[:, :3, 2]
        assert np.linalg.norm(axes - axis, axis=1).max() <= 1e-4


def test_with_a_timed_waypoint_the_rest_is_as_short_as_can_be():
    halt = mt.Posture(START, sigma=1e-4)
    path = mt.plan(ARM, START, [halt.at(0.5), halt.at(0.55), joint_goal()], steps=50)
    assert_runnable(path)
    assert path.duration == pytest.approx(0.55 + bang_bang(np.abs(GOAL - START)), rel=0.06)


def test_standing_still_is_a_plan():
    path = mt.plan(ARM, START, [joint_goal(START)])
    assert path.converged and not path.dq.any()
    assert_allclose(path([-1.0, 5.0]).q, [START, START])


@pytest.mark.parametrize("duration", [None, 1.5])
def test_torque_limits_hold_with_a_payload(duration):
    robot = mt.Robot.bundled("arm7", limits={"effort": {"joint1": 20.0}})
    load = mt.RigidBody("tool0", 4.0, com=(0, 0, 0.05))
    heavy = robot.with_payload("tool0", 4.0, (0, 0, 0.05))
    heedless = mt.plan(robot, START, [joint_goal()], duration=duration)
    path = mt.plan(robot, START, [joint_goal()], duration=duration, payload=load)
    assert_runnable(path)
    used, before = (
        (np.abs(heavy.inverse_dynamics(*x(moments(x)))) / robot.limits.effort).max()
        for x in (path, heedless)
    )
    assert 0.85 < used <= 1 < before
    assert np.abs(path.tau[:, 0]).max() <= 20.0


@pytest.mark.parametrize("options", [{}, {"duration": 3.0}, {"dq0": 0.3 * np.eye(7)[0]}])
def test_a_joint_whose_limits_are_equal_stays_there(options):
    robot = mt.Robot.bundled("arm7", limits={"lower": {"joint3": 0.0}, "upper": {"joint3": 0.0}})
    path = mt.plan(robot, START, [hand().at_end()], **options)
    assert_runnable(path)
    assert np.abs(path.sample(2)[..., 2]).max() < 1e-7


def test_a_path_bends_round_postures_that_cannot_be_held():
    start, goal = np.array([[0, 0.3, 0, 0, 0, 0, 0], [0, 1.2, 0, 2.0, 0, 0, 0]], float)
    still = np.zeros(7)
    straight = np.abs(ARM.inverse_dynamics(np.linspace(start, goal), still, still)[:, 1])
    limit = (straight.max() + 1.1 * straight[[0, -1]].max()) / 2
    robot = mt.Robot.bundled("arm7", limits={"effort": {"joint2": limit}})
    path = mt.plan(robot, start, [joint_goal(goal)], model=robot)
    assert_runnable(path)
    assert (
        np.abs(robot.inverse_dynamics(*path(moments(path)))[:, 1]).max() <= limit < straight.max()
    )


@pytest.mark.parametrize(
    ("start", "task", "options", "words"),
    [
        (START, joint_goal(), {"duration": 0.8}, "too short.*joint1 needs .* velocity limit"),
        (START, hand().at(0.2), {"duration": 2.0}, "needs .* velocity limit"),
        (START, mt.Position("tool0", (2, 0, 0)).at_end(), {}, "out of reach: Position of tool0"),
        (START, mt.Position("tool0", (300, 0, 0)).at_end(), {}, "^the goal is out of reach"),
        (START, joint_goal(GOAL + 2), {}, "position limit: .*joint2"),
        (START - 2, joint_goal(), {}, "start is past a position limit: joint1"),
        (START, joint_goal(), {"dq0": np.full(7, 3.0)}, "start is over a velocity limit: joint1"),
        (START, joint_goal(), {"payload": mt.RigidBody("tool0", 50.0)}, "cannot be held"),
        (0 * START, joint_goal(), {"payload": mt.RigidBody("tool0", 30.0)}, "torque"),
        (START, joint_goal(), {"prior": "velocity", "duration": 1.5, "sweeps": 2}, "acceleration"),
    ],
)
def test_a_failure_names_its_cause(start, task, options, words):
    path = mt.plan(ARM, start, [task], steps=30, time_limit=3.0, **options)
    assert not path.converged
    assert re.search(words, path.reason), path.reason
    assert np.isfinite(path.attempt.q).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"q0": START[:6]}, "q0 has shape"),
        ({"q0": START * np.nan}, "must be finite"),
        ({"tasks": []}, "no task"),
        ({"tasks": [GOAL]}, "is no task"),
        ({"tasks": [hand().at(3.0)], "duration": 2.0}, "after the plan ends"),
        ({"duration": -1.0}, "above zero"),
        ({"steps": 10**6}, "the most is"),
        ({"steps": 2.5}, "whole number"),
        ({"prior": "jerk"}, "no prior 'jerk'"),
        ({"metric": 0.0}, "above zero"),
        ({"sweeps": 1}, "needs a duration"),
        ({"scene": [mt.Sphere((1, 1, 1), 0.1)]}, "in a Scene"),
        ({"payload": 2.0}, "RigidBody"),
        ({"payload": mt.RigidBody("hand", 1.0)}, "no frame 'hand'"),
        ({"model": mt.Robot.bundled("arm3")}, "the model has the joints"),
        ({"model": ARM, "prior": "velocity"}, "need prior='acceleration'"),
    ],
)
def test_bad_input_is_refused(options, words):
    with pytest.raises(mt.MotoriumError, match=words):
        mt.plan(ARM, **{"q0": START, "tasks": [joint_goal()]} | options)


def test_bad_times_are_refused():
    task = mt.Posture(GOAL)
    for bad in (
        lambda: task.at(-1.0),
        lambda: task.at(np.nan),
        lambda: task.during(2.0, 1.0),
        lambda: task.follow([GOAL, GOAL], times=[1.0, 1.0]),
        lambda: task.follow([GOAL, GOAL], sigma=[1.0, 1.0, 1.0]),
        lambda: task.follow([GOAL, GOAL], sigma=[1.0, 0.0]),
    ):
        with pytest.raises(mt.MotoriumError):
            bad()


def test_torque_limits_hold_under_a_fitted_model_and_a_weighed_load():
    limits = {"acceleration": 50.0, "effort": 60.0}
    robot, model = mt.Robot.bundled("arm3", limits=limits), simulated.model()
    heavy = simulated.robot().with_payload("tool0", 1.0)
    log = mt.record(mt.Plant(heavy, dt=0.004), mt.Sinusoids.random(heavy, seed=2), 8.0)
    load = mt.weigh(model, log, frame="tool0")
    path = mt.plan(robot, [-1, 0.3, 0.3], [joint_goal([1, 0.8, 0.8])], model=model, payload=load)
    assert_runnable(path)
    times = moments(path)
    q, dq, ddq = path(times)
    bare = model.predict(mt.Log.from_arrays(time=times, q=q, dq=dq, ddq=ddq)).mean
    needed = bare + robot.payload_regressor(q, dq, ddq, "tool0") @ load.body.parameters
    assert 0.85 * 60 < np.abs(needed).max() <= 60


@pytest.mark.parametrize("seed", range(12))
def test_no_torque_near_a_limit_hides_between_samples(seed):
    random, steps = np.random.default_rng(seed), (3, 30, 150)[seed % 3]
    duration = random.uniform(1.0, 4.0) * 10 ** (seed % 2)
    x, v = START + random.normal(0, 0.6, (6, 7)), random.normal(0, 2 / duration, (6, 7))
    x, v, _ = Trajectory.through(x, v, 0.0, duration, True).sample(np.linspace(0, 1, steps + 1))
    curve, torques = Trajectory.through(x, v, 0.0, duration, True), Torques(ARM, None, None)
    dense = np.linspace(0, 1, 20_001)
    elapsed = duration * np.diff(dense, prepend=-np.inf)
    most = np.abs(torques.at(curve.sample(dense), elapsed)).max(axis=0)
    for joint in range(7):
        limit = np.where(np.arange(7) == joint, most, np.inf)
        assert 0.995 < torques.peaks(curve, limit)[1][:, joint].max() / most[joint] < 1.2


def test_editing_the_limits_of_one_plan_leaves_later_plans_alone():
    with pytest.raises(ValueError, match="read-only"):
        mt.plan(ARM, START, [joint_goal()]).limits.acceleration[:] *= 4
    assert_runnable(mt.plan(ARM, START, [joint_goal()]))


def test_a_posture_is_no_goal_until_it_has_a_tolerance():
    with pytest.raises(mt.MotoriumError, match="sigma=1e-4"):
        mt.Posture(START).at_end()
    assert not mt.Posture(START, required=False).at_end().required
