import numpy as np
import pytest
from numpy.testing import assert_allclose

import motorium as mt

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
    b = 100 * 0.0002 - 20 * a @ dq - (ahead - behind) @ dq / 2e-6
    mass, force = ARM.mass_matrix(Q) + 1e-4 * np.eye(7), -ARM.inverse_dynamics(Q, dq, 0 * dq)
    j, spread = a @ np.linalg.inv(mass), np.linalg.matrix_power(mass, -power)
    inverse = spread @ j.T @ np.linalg.inv(j @ spread @ j.T)
    u = inverse @ (b - j @ force) + (np.eye(7) - inverse @ j) @ (-force - 20 * mass @ dq)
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
