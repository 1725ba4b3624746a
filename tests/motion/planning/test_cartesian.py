"""Cartesian moves and followed paths, judged at 1 kHz against geometry that is worked out here."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import motorium as mt
from benchmarks.durations import limits, limits_used

ARMS = {factor: mt.Robot.bundled("arm7", limits=limits(factor)) for factor in (np.inf, 500, 20)}
ARM, START = ARMS[500], np.array([-0.5, 0.6, 0, 1.4, 0, 0.9, 0])
POSE = ARM.pose(START, "tool0")
P, (X, Y, Z) = POSE[:3, 3], np.eye(3)
each_arm = pytest.mark.parametrize("robot", ARMS.values(), ids=ARMS)


def along(moves, robot=ARM, start=START, plan=None, **options):
    return mt.plan(robot, start, [mt.CartesianPath("tool0", moves, **options)], **plan or {})


def run(path):
    """Return the tool's poses and speeds at 1 kHz, after checking the joints' limits."""
    assert path.converged, path.reason
    assert max(limits_used(path, path.limits)) <= 1
    poses = path.robot.pose(path(np.arange(0, path.duration + 0.001, 0.001)).q, "tool0")
    return poses, 1000 * np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)


def off_polyline(points, corners):
    corners = np.array(corners)
    a, way = corners[:-1, None], np.diff(corners, axis=0)[:, None]
    share = (((points - a) * way).sum(axis=2) / (way**2).sum(axis=2)).clip(0, 1)
    return np.linalg.norm(a + share[..., None] * way - points, axis=2).min(axis=0)


@each_arm
@pytest.mark.parametrize("seed", range(3))
def test_lines_stay_straight_and_stop_at_each_corner(robot, seed):
    corners = P + np.random.default_rng(seed).uniform(-0.1, 0.1, (3, 3))
    poses, speeds = run(along(map(mt.Line, corners), robot, max_speed=0.2))
    points = poses[:, :3, 3]
    assert off_polyline(points, [P, *corners]).max() <= 1e-4
    assert np.linalg.norm(points[:, None] - corners, axis=2).min(axis=0).max() <= 1e-4
    assert Rotation.from_matrix(POSE[:3, :3].T @ poses[:, :3, :3]).magnitude().max() <= 1e-4
    assert 0.19 < speeds.max() <= 0.2


@each_arm
def test_a_seam_keeps_its_speed(robot):
    path = along([mt.Line(P + 0.2 * Y)], robot, speed=0.05)
    speeds = run(path)[1]
    assert speeds.max() <= 0.05 and speeds[150:-150].min() >= 0.049 and path.duration < 4.15


def test_with_little_jerk_a_quicker_speed_is_kept_on_the_line_and_arrives_sooner():
    robot = mt.Robot.bundled("arm7", limits={"acceleration": 5.0, "jerk": 50.0})
    durations = []
    for speed in np.arange(0.3, 0.56, 0.05):
        path = along([mt.Line(P + 0.3 * Y)], robot, speed=speed)
        poses, speeds = run(path)
        assert off_polyline(poses[:, :3, 3], [P, P + 0.3 * Y]).max() <= 1e-4
        assert 0.98 * speed <= speeds.max() <= speed
        durations.append(path.duration)
    assert (np.diff(durations) < 0).all()


def test_a_blend_rounds_a_corner_without_slowing_and_a_slower_move_is_entered_slowly():
    corner, end = P + 0.2 * Y, P + 0.2 * Y - 0.1 * Z
    moves = [mt.Line(corner, blend=0.03), mt.Line(end), mt.Line(end - 0.05 * Z, speed=0.04)]
    poses, speeds = run(along(moves, speed=0.1))
    points = poses[1:, :3, 3]
    gap, depth = np.linalg.norm(points - corner, axis=1), corner[2] - points[:, 2]
    assert off_polyline(points[gap > 0.03], [P, corner, end - Z]).max() <= 1e-4
    assert 0.007 < gap.min() < 0.011 and speeds[gap < 0.05].min() >= 0.098
    assert speeds[depth > 0.1].max() <= 0.04 and speeds[np.abs(depth - 0.1) < 0.02].min() > 0.039


@each_arm
def test_two_arcs_make_a_circle_with_no_stop(robot):
    centre = P + 0.08 * Y
    moves = [mt.Arc(centre + 0.08 * X, centre + 0.08 * Y), mt.Arc(centre - 0.08 * X, P)]
    poses, speeds = run(along(moves, robot, speed=0.1))
    offsets = poses[:, :3, 3] - centre
    assert np.hypot(np.hypot(*offsets.T[:2]) - 0.08, offsets[:, 2]).max() <= 1e-4
    assert_allclose(speeds.sum() / 1000, 2 * np.pi * 0.08, rtol=1e-3)
    assert speeds[200:-200].min() >= 0.098


def test_a_turn_on_the_spot_keeps_under_its_cap():
    end = POSE.copy()
    end[:3, :3] = Rotation.from_rotvec(0.8 * Z).as_matrix() @ POSE[:3, :3]
    poses = run(along([mt.Line(end)], max_turn_speed=0.5))[0]
    turns = Rotation.from_matrix(poses[:, :3, :3] @ POSE[:3, :3].T).as_rotvec()
    assert_allclose(poses[:, :3, 3] - P, 0, atol=1e-4)
    assert_allclose(turns[-1], 0.8 * Z, atol=1e-4)
    assert 0.49 < 1000 * np.diff(turns[:, 2]).max() <= 0.5


def test_a_duration_slows_a_path_or_is_named_as_too_short():
    assert along([mt.Line(P + 0.2 * Y)], plan={"duration": 3.0}).duration == 3.0
    assert "too short" in along([mt.Line(P + 0.2 * Y)], plan={"duration": 0.1}).reason


def test_a_path_serves_until_something_is_put_on_it():
    scene = mt.Scene([mt.Sphere(P + 2 * Z, 0.02, name="ball")])
    path = along([mt.Line(P + 0.3 * Y)], max_speed=0.2, plan={"scene": scene})
    assert path.replan(time=0.3) is path
    scene["ball"].pose = mt.Sphere(P + 0.28 * Y, 0.02).pose
    assert not path.replan(time=0.3, time_limit=0.3)


def test_a_line_through_a_straight_wrist_names_the_singularity():
    robot = mt.Robot.bundled("arm7", locked={"joint3": 0.0})
    start, end = np.array([[0, 0.6, 1.2, 0, 0.4, 0], [0, 0.6, 1.2, 0, -0.4, 0]])
    reason = along([mt.Line(robot.pose(end, "tool0"))], robot, start).reason
    assert re.search(r"singularity [45]\d% along move 1", reason)


@pytest.mark.parametrize(
    ("moves", "options", "reason"),
    [
        ([mt.Line(P + 0.1 * Y), mt.Line(P + 2 * X)], {}, r"singularity.* move 2|move 2.*singular"),
        ([mt.Line(P + 0.3 * Y)], {"speed": 3.0}, r"3 m/s cannot be kept .*joint\d would need"),
        ([mt.Line(P + 0.002 * Y)], {"speed": 0.3}, "cannot be reached"),
        (
            [mt.Line(P + 0.2 * Y, blend=0.005), mt.Line(P + 0.2 * Y - 0.2 * Z)],
            {"speed": 0.4},
            "cannot be kept .* wider blend",
        ),
        (
            [mt.Line(P + 0.3 * Y)],
            {
                "robot": mt.Robot.bundled(
                    "arm7", locked={"joint3": 0}, limits={"upper": {"joint1": -0.3}}
                ),
                "start": np.delete(START, 2),
            },
            r"joint1 past its position limit of -0.3 \d+% along move 1, at \(",
        ),
        (
            [mt.Line(P + 0.3 * Y)],
            {"plan": {"scene": mt.Scene([mt.Sphere(P + 0.2 * Y, 0.03, name="ball")])}},
            r"overlaps ball .* along move 1",
        ),
    ],
)
def test_a_failure_names_the_place_and_the_cause(moves, options, reason):
    path = along(moves, **options)
    assert not path and re.search(reason, path.reason), path.reason


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mt.Line((0, np.nan, 0)), "end of a move"),
        (lambda: mt.Line(P, blend=-1), "zero or more"),
        (lambda: along([]), "from 1 to 500"),
        (lambda: along([P]), "give a Line or an Arc"),
        (lambda: along([mt.Line(P, speed=1)], max_speed=0.5), "over max_speed"),
        (lambda: along([mt.Arc(P + 0.1 * Y, P + 0.2 * Y)]), "lie on one line"),
        (lambda: along([mt.Line(P + Y / 9)], speed=0.1, plan={"duration": 9}), "one or the other"),
        (lambda: along([mt.Line(P + Y / 9)], plan={"dq0": np.ones(7)}), "rest to rest"),
    ],
)
def test_bad_moves_are_refused(call, message):
    with pytest.raises(mt.MotoriumError, match=message):
        call()


@pytest.mark.parametrize("robot", [ARMS[np.inf], ARM], ids=["no jerk limit", "jerk limit"])
@pytest.mark.parametrize("timed", [True, False])
def test_a_followed_zigzag_holds_between_the_knots(robot, timed):
    corners = P + np.array([(0.01 * (k % 2), 0.005 * k, 0) for k in range(31)])
    times = np.linspace(0, 15, len(corners)) if timed else None
    task = mt.Position("tool0", P).follow(corners, times)
    path = mt.plan(robot, START, [task], duration=15.0 if timed else None, time_limit=120)
    points = run(path)[0][:, :3, 3]
    assert off_polyline(points, corners).max() <= 1e-4
    assert (
        off_polyline(corners, points[np.append(True, np.diff(points, axis=0).any(axis=1))]).max()
        <= 1e-4
    )


def test_a_followed_line_with_no_times_is_as_quick_as_a_cartesian_one():
    end = POSE.copy()
    end[:3, 3] += 0.3 * Y
    path = mt.plan(ARM, START, [mt.Pose("tool0", POSE).follow([POSE, end])])
    assert off_polyline(run(path)[0][:, :3, 3], [P, end[:3, 3]]).max() <= 1e-4
    assert path.duration < 1.05 * along([mt.Line(end)]).duration
