import numpy as np
from numpy.testing import assert_allclose

from motorium.dynamics import waves
from tests.simulated import robot


def test_the_simplest_waves_reproduce_a_three_joint_arm(rng):
    q, dq, ddq = rng.uniform(-3, 3, (3, 400, 3))
    rows = waves.wave_features(waves.simplest(3), q, dq, ddq).reshape(1200, -1)
    tau = robot("arm3").inverse_dynamics(q, dq, ddq).ravel()
    assert_allclose(rows @ np.linalg.lstsq(rows, tau)[0], tau, atol=1e-8)


def test_each_wave_follows_lagranges_equation(rng):
    some = waves.as_array([(-1, -1, 1, 0, -1), (0, 2, 0, 2, 1), (1, 1, 1, -1, 0)], 3)
    q, dq, ddq = rng.normal(size=(3, 3))

    def lagrangian(q, dq):
        factor = np.where(some[:, 0] < 0, -1.0, dq[some[:, 0]] * dq[some[:, 1]])
        angle = some[:, 2:] @ q
        return (factor * [np.cos(angle), np.sin(angle)]).T.ravel()

    h, steps = 1e-4, 1e-4 * np.eye(3)

    def momentum(q, dq):
        return np.array([lagrangian(q, dq + d) - lagrangian(q, dq - d) for d in steps]) / (2 * h)

    change = (momentum(q + h * dq, dq + h * ddq) - momentum(q - h * dq, dq - h * ddq)) / (2 * h)
    force = np.array([lagrangian(q + d, dq) - lagrangian(q - d, dq) for d in steps]) / (2 * h)
    found = waves.wave_features(some, q[None], dq[None], ddq[None])[0]
    assert_allclose(found, change - force, atol=1e-5)
