import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space

import motorium as mt
from motorium.learn.basis import Basis

ARM, Q = mt.Robot.bundled("arm7"), np.array([0.1, 0.6, 0.3, 1.2, -0.2, 0.8, 0.4])
START, DT = ARM.pose(Q, "tool0")[:3, 3], 0.001


@pytest.mark.parametrize(
    ("metric", "power"), [("inertia", -1), ("torque", 0), ("acceleration", -2)]
)
def test_the_acceleration_is_that_of_eq_6(metric, power, rng):
    dq, hand = rng.normal(0, 0.01, 7), mt.Position("tool0", START + 0.0002, sigma=1e-7)
    control = mt.TaskController(ARM, [hand], dt=DT, metric=metric, robot_adds="nothing")
    control.step(Q, dq)
    a, ahead, behind = (ARM.jacobian(Q + t * dq, "tool0")[:3] for t in (0, 1e-6, -1e-6))
    b = 400 * 0.0002 - 40 * a @ dq - (ahead - behind) @ dq / 2e-6
    mass, force = ARM.mass_matrix(Q) + 1e-4 * np.eye(7), -ARM.inverse_dynamics(Q, dq, 0 * dq)
    j, spread = a @ np.linalg.inv(mass), np.linalg.matrix_power(mass, -power)
    inverse = spread @ j.T @ np.linalg.inv(j @ spread @ j.T)
    u = inverse @ (b - j @ force) + (np.eye(7) - inverse @ j) @ (-force - 40 * mass @ dq)
    assert_allclose(control.ddq, np.linalg.solve(mass, u + force), atol=1e-6)


def simulate(control, robot, seconds, before=lambda t: {}):
    q, dq, path = Q.copy(), np.zeros(7), []
    for t in np.arange(0, seconds, DT):
        tau = control.step(q, dq, **before(t))
        bias = robot.inverse_dynamics(q, dq, 0 * dq)
        dq += DT * np.linalg.solve(robot.mass_matrix(q), tau - bias)
        q += DT * dq
        path.append(q.copy())
    return np.array(path)


@pytest.mark.parametrize(("size", "seconds"), [(0.05, 0.5), (0.3, 1.1)])
def test_by_default_a_pose_is_reached_promptly(size, seconds):
    hand = mt.Pose("tool0", ARM.pose(Q + size * np.random.default_rng(2).normal(size=7), "tool0"))
    control = mt.TaskController(ARM, [hand, mt.Posture(Q)], dt=DT, robot_adds="nothing")
    end = simulate(control, ARM, seconds)[-1]
    assert_allclose(ARM.pose(end, "tool0"), hand.target, atol=2e-4)


def test_a_slow_loop_gets_a_softer_default():
    gains = [mt.TaskController(ARM, mt.Posture(Q), dt=x, robot_adds="nothing") for x in (DT, 0.05)]
    assert_allclose([(x.kp, x.kd) for x in gains], [(400, 40), (16, 8)])


def test_a_moving_target_is_tracked_without_lag():
    hand, velocity = mt.Position("tool0", START), np.array([-0.1, 0.1, 0.0])

    def move(t):
        hand.target = START + t * velocity
        return {"velocities": {hand: velocity}}

    control = mt.TaskController(ARM, [hand, mt.Posture(Q)], dt=DT, robot_adds="nothing")
    end = simulate(control, ARM, 1.2, move)[-1]
    assert_allclose(ARM.pose(end, "tool0")[:3, 3], hand.target, atol=3e-4)


def test_it_rests_at_a_joint_limit_and_toward_an_unreachable_target():
    tasks = [mt.Position("tool0", (2, 0, 0.5)), mt.Posture({"joint7": 4.0}, 0.01)]
    path = simulate(mt.TaskController(ARM, tasks, dt=DT, robot_adds="nothing"), ARM, 3.0)
    assert path[:, 6].max() == pytest.approx(2.9, abs=2e-3)
    assert np.abs(path[-1] - path[-100]).max() < 0.01


def test_an_identified_model_holds_a_load_that_the_file_lacks():
    loaded = ARM.with_payload("tool0", 2.0)
    log = mt.record(mt.Plant(loaded, dt=0.005), mt.Sinusoids.random(loaded), 20.0)
    errors = []
    for model in (ARM, mt.fit_dynamics([log], robot=ARM)):
        tasks = [mt.Position("tool0", START), mt.Posture(Q)]
        control = mt.TaskController(model, tasks, dt=DT, robot_adds="nothing")
        errors.append(
            np.linalg.norm(ARM.pose(simulate(control, loaded, 0.6)[-1], "tool0")[:3, 3] - START)
        )
    assert errors[1] < 0.1 * errors[0]


@pytest.mark.parametrize("kp", [100, 400, 1600])
def test_torque_limits_neither_fling_the_joints_nor_let_it_hit_a_wall(kp):
    scene = mt.Scene([mt.Box((0, START[1] + 0.5, 0.5), (2, 0.01, 2))])
    tasks = [mt.Position("tool0", START + np.array([-0.4, 1.0, 0])), mt.Posture(Q)]
    control = mt.TaskController(ARM, tasks, dt=DT, kp=kp, scene=scene, robot_adds="nothing")
    path = simulate(control, ARM, 2.0)
    assert (np.abs(np.diff(path, axis=0)) < 1.2 * ARM.limits.velocity * DT).all()
    assert 0.015 < scene.clearance(ARM, path).min() < 0.025


def test_a_stiff_controller_stops_at_a_joint_limit():
    tasks = [mt.Posture({"joint1": 4.0}, 0.01), mt.Posture(Q)]
    path = simulate(mt.TaskController(ARM, tasks, dt=DT, kp=1600, robot_adds="nothing"), ARM, 3.0)
    assert 2.85 < path[:, 0].max() < 2.901


def test_a_stiff_controller_holds_a_heavy_load_that_the_model_lacks():
    control = mt.TaskController(ARM, [mt.Posture(Q, 1e-4)], dt=DT, kp=1600, robot_adds="nothing")
    loaded, rest = ARM.with_payload("link4", 10.0), np.zeros(7)
    end = simulate(control, loaded, 1.0)[-1]
    load = loaded.inverse_dynamics(end, rest, rest) - ARM.inverse_dynamics(end, rest, rest)
    assert_allclose(1600 * ARM.mass_matrix(end) @ (Q - end), load, atol=0.05)


def test_it_gives_way_to_an_obstacle_that_follows_a_path():
    ball = mt.Sphere(START + np.array([0, 0.3, 0]), 0.05)
    ball.follow([0.0, 1.5], [ball.pose[:3, 3], START], 0.001)
    scene = mt.Scene([ball])
    control = mt.TaskController(ARM, [mt.Posture(Q)], dt=DT, scene=scene, robot_adds="nothing")
    end = simulate(control, ARM, 2.5, lambda t: {"time": t})[-1]
    assert scene.clearance(ARM, Q, time=2.5) < 0 < scene.clearance(ARM, end, time=2.5)


@pytest.mark.parametrize("metric", ["inertia", "torque"])
def test_it_rests_where_the_potential_is_least_among_postures_that_meet_the_task(metric):
    potential, hand = Basis(Q + 0.3, quadratic=np.eye(7)), mt.Position("tool0", START)
    control = mt.TaskController(
        ARM, [hand], dt=DT, metric=metric, potential=potential, robot_adds="nothing"
    )
    end = simulate(control, ARM, 2.0)[-1]
    free = null_space(ARM.jacobian(end, "tool0")[:3])
    assert_allclose(free.T @ (end - Q - 0.3), 0, atol=0.01)
    assert_allclose(ARM.pose(end, "tool0")[:3, 3], START, atol=1e-4)


def test_rates_must_be_given_by_task():
    control = mt.TaskController(ARM, [mt.Posture(Q)], dt=DT, robot_adds="nothing")
    with pytest.raises(mt.MotoriumError, match="dicts from task"):
        control.step(Q, 0 * Q, velocities=np.zeros(7))
