import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

import motorium as mt
from motorium.learn.basis import Basis
from motorium.robot.poses import make_pose

ARM, Q = mt.Robot.bundled("arm7"), np.array([0.1, 0.6, 0.3, 1.2, -0.2, 0.8, 0.4])
DT = 0.01


def near(frame, rng, size=2e-3):
    return ARM.pose(Q + size * rng.normal(size=7), frame)


def random_metric(rng):
    root = rng.normal(size=(7, 7))
    return root @ root.T / 7 + np.eye(7)


def follow(ik, q, n_steps, move=lambda t: None):
    path = [q]
    for k in range(n_steps):
        move(DT * (k + 1))
        path.append(ik.step(path[-1], DT))
    return np.array(path)


@pytest.mark.parametrize("sigma", [1e-6, 1e-9, 1e-12])
def test_a_tight_task_gives_the_weighted_pseudo_inverse_and_descends_in_its_null_space(sigma, rng):
    metric, slope = random_metric(rng), rng.normal(size=7)
    hand = mt.Pose("tool0", near("tool0", rng), sigma)
    ik = mt.IK(ARM, [hand], metric=metric, potential=Basis(Q, linear=slope))
    error, jacobian = mt.linearize(ARM, hand, Q)
    spread = np.linalg.inv(metric)
    inverse = spread @ jacobian.T @ np.linalg.inv(jacobian @ spread @ jacobian.T)
    expected = -inverse @ error - (np.eye(7) - inverse @ jacobian) @ spread @ slope * DT
    assert_allclose(ik.step(Q, DT) - Q, expected, atol=1e-11)


@pytest.mark.parametrize("sigma", [1e-4, 1.0])
def test_priorities_give_the_classical_hierarchy(sigma, rng):
    tasks = [
        mt.Position("tool0", near("tool0", rng), sigma, priority=1),
        mt.Orientation("link6", near("link6", rng), sigma, priority=2),
        mt.Posture(Q + 1e-3, 1e-6),
    ]
    step, free = np.zeros(7), np.eye(7)
    for task in tasks:
        error, jacobian = mt.linearize(ARM, task, Q)
        inverse = np.linalg.pinv(jacobian @ free, rcond=1e-9)
        step, free = step - inverse @ (error + jacobian @ step), free - inverse @ jacobian @ free
    assert_allclose(mt.IK(ARM, tasks[::-1]).step(Q, 1.0) - Q, step, atol=1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_a_later_task_never_disturbs_an_earlier_one_even_at_limits(seed):
    rng = np.random.default_rng(seed)
    first = mt.Position("tool0", near("tool0", rng, 0.02), priority=1)
    rival = mt.Pose("link6", near("link6", rng, 1.0), 1e-6)
    alone, both = (mt.IK(ARM, [first, x]).step(Q, DT) for x in (mt.Posture(Q), rival))
    assert_allclose(mt.linearize(ARM, first, Q)[1] @ (both - alone), 0, atol=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_bounded_steps_match_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    q, limits = np.clip(Q + rng.normal(size=7), *ARM.limits[:2]), ARM.limits
    tasks = [mt.Pose("tool0", ARM.pose(q + rng.normal(0, 0.03, 7), "tool0"), 1e-3), mt.Posture(Q)]
    (e1, j1), (e2, j2) = (mt.linearize(ARM, task, q) for task in tasks)
    low = np.maximum(limits.lower - q, -limits.velocity * DT)
    high = np.minimum(limits.upper - q, limits.velocity * DT)
    rows, wanted = np.vstack([1e3 * j1, j2, np.eye(7)]), -np.concatenate([1e3 * e1, e2, 0 * q])
    expected = lsq_linear(rows, wanted, (low, high), method="bvls", tol=1e-14).x
    assert_allclose(mt.IK(ARM, tasks, damping=0).step(q, DT) - q, expected, atol=1e-9)


def test_soft_tasks_compromise_by_their_precisions():
    ik = mt.IK(ARM, [mt.Posture(Q, 0.1), mt.Posture(Q + 0.5, 0.2)])
    assert_allclose(follow(ik, Q, 50)[-1], Q + 0.1)
    ik.tasks[1].sigma = 0.1
    assert_allclose(follow(ik, Q, 50)[-1], Q + 0.25)


def test_every_limit_holds_while_targets_jump(rng):
    robot, hand = (
        mt.Robot.bundled("arm7", limits={"acceleration": 8.0}),
        mt.Position("tool0", Q[:3]),
    )

    def jump(t):
        if round(t / DT) % 150 == 0:
            hand.target, posture.target = rng.normal(size=3), rng.normal(0, 4, 7)

    posture, limits = mt.Posture(Q + 5), robot.limits
    path = follow(mt.IK(robot, [hand, posture]), Q, 3000, jump)
    assert (path >= limits.lower).all() and (path <= limits.upper).all()
    assert (path == limits.upper).any()
    assert (np.abs(np.diff(path, axis=0)) <= limits.velocity * DT + 1e-12).all()
    assert np.abs(np.diff(path, 2, axis=0)).max() <= 8.0 * DT**2 + 1e-12


def test_limited_acceleration_neither_overshoots_nor_lags():
    robot = mt.Robot.bundled("arm7", limits={"acceleration": 5.0})
    goal = mt.Posture(Q + 0.5, 1e-4)
    ik = mt.IK(robot, [goal])
    path = follow(ik, Q, 100)
    assert_allclose(path[-1], Q + 0.5)
    assert (path - Q).max() < 0.5 + 1e-6
    path = follow(ik, path[-1], 100, lambda t: setattr(goal, "target", Q + 0.5 - t))
    assert_allclose(path[-1], goal.target, atol=1e-6)


@pytest.mark.parametrize("priority", [None, 1])
def test_it_comes_to_rest_stretched_toward_an_unreachable_target(priority):
    hand = mt.Position("tool0", (2.0, 0.5, 0.6), priority=priority)
    ik = mt.IK(ARM, [hand, mt.Posture(Q)])
    path = follow(ik, Q, 300)
    assert np.abs(np.diff(path[-20:], axis=0)).max() < 1e-4
    assert np.abs(np.diff(path[100:], 2, axis=0)).max() < 1e-3
    assert "Position of tool0 is off by" in str(ik.status)
    assert_allclose(ik.status.residuals[0], ik.solve(Q).residuals[0], atol=1e-3)


def test_the_null_space_keeps_moving_while_a_task_tracks():
    start = ARM.pose(Q, "tool0")[:3, 3]
    hand = mt.Position("tool0", start)
    ik = mt.IK(ARM, [hand, mt.Posture({"joint3": 1.0})])
    path = follow(ik, Q, 80, lambda t: setattr(hand, "target", start + np.array([0, 0.2 * t, 0])))
    assert path[-1, 2] == pytest.approx(1.0, abs=0.03)
    assert np.linalg.norm(ik.status.residuals[0]) < 1e-4


def test_a_range_is_silent_inside_and_firm_at_its_edge():
    start = ARM.pose(Q, "tool0")[:3, 3]
    above = mt.Position("tool0", start, axes="z", priority=1).within(lower=-0.1)
    hand = mt.Position("tool0", start - (0, 0, 0.3))
    heights = ARM.pose(follow(mt.IK(ARM, [above, hand]), Q, 100), "tool0")[:, 2, 3] - start[2]
    assert heights.min() > -0.101 and heights[-1] == pytest.approx(-0.1, abs=1e-6)


def test_a_start_past_a_limit_recovers():
    q = Q.copy()
    q[1], q[3] = 2.0001, 2.4
    ik = mt.IK(ARM, [mt.Posture(q)])
    path = follow(ik, q, 10)
    assert path[1, 1] == 2.0 and path[1, 3] == pytest.approx(2.4 - 2.2 * DT) and path[-1, 3] == 2.3
    assert ik.status.limits == {"joint2": "position", "joint4": "position"}


@pytest.mark.parametrize("dt", [DT, 1.0])
def test_steps_stop_at_a_thin_wall_and_back_off_when_it_moves(dt):
    start = ARM.pose(Q, "tool0")[:3, 3]
    wall = mt.Box(make_pose((0, start[1] + 0.2, 0.5)), (2, 0.001, 2), name="wall")
    scene, q = mt.Scene([wall]), Q
    ik = mt.IK(ARM, [mt.Position("tool0", start + np.array([-0.2, 0.6, 0]))], scene=scene)
    for _ in range(200):
        q = ik.step(q, dt)
        assert scene.clearance(ARM, q) > 0
    assert scene.clearance(ARM, q) < 0.003 and "is kept from wall" in str(ik.status)
    wall.pose = wall.pose[:3, 3] - (0, 0.01, 0)
    assert scene.clearance(ARM, q) < 0 < scene.clearance(ARM, follow(ik, q, 20)[-1])


@pytest.mark.parametrize(
    ("q", "dt", "message"),
    [(Q[:6], DT, "shape"), (Q * np.nan, DT, "nan"), (Q, 0.0, "above zero"), (Q, np.inf, "finite")],
)
def test_bad_steps_are_named(q, dt, message):
    with pytest.raises(mt.MotoriumError, match=message):
        mt.IK(ARM, [mt.Posture(Q)]).step(q, dt)


def test_a_floating_base_keeps_its_speed_limit():
    robot = mt.Robot.bundled("humanoid", floating_base=True)
    ik = mt.IK(robot, [mt.Pose("pelvis", make_pose((1, 0, 0), (0, 0, 1)))], base_speed=(0.2, 0.5))
    ik.step(np.eye(robot.nq)[3], DT)
    assert_allclose(ik.velocity[:6], [0.2, 0, 0, 0, 0, 0.5], atol=1e-12)


@pytest.mark.parametrize("limits", [None, {"acceleration": 10.0}])
def test_a_long_rest_does_not_slow_the_next_motion(limits, rng):
    robot = mt.Robot.bundled("arm7", limits=limits)
    for _ in range(10):
        tasks = [mt.Pose("tool0", near("tool0", rng, 0.3)), mt.Posture(Q)]
        rested, fresh = mt.IK(robot, tasks), mt.IK(robot, tasks)
        q = follow(rested, Q, 500)[-1]
        tasks[0].target = ARM.pose(Q, "tool0")
        assert_allclose(follow(rested, q, 20), follow(fresh, q, 20), atol=1e-4)


@pytest.mark.parametrize("acceleration", [4.0, 20.0])
def test_among_obstacles_it_brakes_within_the_acceleration_limit(acceleration, rng):
    robot = mt.Robot.bundled("arm7", limits={"acceleration": acceleration})
    lower, upper = robot.limits[:2]
    for _ in range(40):
        places = rng.uniform((-0.7, -0.7, 0.1), (0.7, 0.7, 1.0), (6, 3))
        scene = mt.Scene([mt.HalfSpace(), *(mt.Box(x, rng.uniform(0.02, 0.15, 3)) for x in places)])
        starts, goal = rng.uniform(lower, upper, (20, 7)), rng.uniform(lower, upper)
        for q in starts[scene.clearance(robot, starts) > 0.01][:1]:
            ik = mt.IK(robot, [mt.Pose("tool0", robot.pose(goal, "tool0"))], scene=scene)
            path = np.vstack([q, follow(ik, q, 300)])
            assert np.abs(np.diff(path, 2, axis=0)).max() <= acceleration * DT**2 + 1e-12
            assert scene.clearance(robot, path).min() > 5e-4
            assert (path >= lower).all() and (path <= upper).all()


@pytest.mark.parametrize("name", ["scene", "tasks"])
def test_what_would_be_ignored_cannot_be_assigned(name):
    with pytest.raises(AttributeError, match=name):
        setattr(mt.IK(ARM, [mt.Posture(Q)]), name, mt.Scene())


@pytest.mark.parametrize("damping", [None, np.ones(3), -1.0, np.nan])
def test_damping_must_be_a_number_from_zero_up(damping):
    with pytest.raises(mt.MotoriumError, match="damping"):
        mt.IK(ARM, [mt.Posture(Q)], damping=damping)
