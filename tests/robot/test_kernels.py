from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motorium import MotoriumError
from motorium.robot.inertia import RigidBody
from motorium.robot.robot import Robot
from tests.robot.trees import (
    assert_matches_mujoco,
    random_inertia,
    random_mjcf,
    random_state,
    random_urdf,
)

# MuJoCo finds principal axes of inertia only to about this.
PRINCIPAL_AXES = 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_urdf_trees_match_mujoco(load, rng, seed):
    text = random_urdf(seed)
    assert_matches_mujoco(load(text), mujoco.MjModel.from_xml_string(text), rng, PRINCIPAL_AXES)


@pytest.mark.parametrize("floating", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_mjcf_trees_match_mujoco(load, rng, seed, floating):
    text = random_mjcf(seed, floating)
    model = mujoco.MjModel.from_xml_string(text)
    for robot in (load(text, "robot.xml"), Robot.load(model)):
        assert robot.floating_base == floating
        assert_matches_mujoco(robot, model, rng)


def test_floating_urdf_under_tilted_gravity_matches_mujoco(load, rng):
    text = random_urdf(1)
    spec = mujoco.MjSpec.from_string(text)
    spec.body("l0").add_freejoint()
    spec.option.gravity = 3, 4, -5
    robot = load(text, floating_base=True, gravity=(3, 4, -5))
    assert_matches_mujoco(robot, spec.compile(), rng, PRINCIPAL_AXES)


@pytest.mark.parametrize("name", ["arm3", "arm7"])
def test_bundled_arms_match_mujoco(rng, name):
    spec = mujoco.MjSpec.from_file(str(Robot.bundled_path(name)))
    spec.compiler.fusestatic = False
    assert_matches_mujoco(Robot.bundled(name), spec.compile(), rng)


@pytest.mark.parametrize("floating", [False, True])
def test_regressors_hold_for_any_parameters(load, rng, floating):
    robot = load(random_urdf(2), floating_base=floating)
    state, parameters = random_state(robot, rng, 4), rng.normal(size=robot.parameters.shape)
    tau = robot.with_parameters(parameters).inverse_dynamics(*state)
    assert_allclose(robot.regressor(*state) @ parameters.ravel(), tau, atol=1e-10)
    for frame in robot.frame_names:
        body = RigidBody(frame, 2.0, rng.normal(size=3), random_inertia(rng))
        added = robot.with_payload(**vars(body)).inverse_dynamics(*state)
        added -= robot.inverse_dynamics(*state)
        assert_allclose(robot.payload_regressor(*state, frame) @ body.parameters, added, atol=1e-10)


def test_mimic_joints_are_the_free_robot_on_a_constraint(load, rng):
    text = random_urdf(3)
    free = load(text)
    first, second, third = free.joint_names[:3]
    for name, leader in ((first, second), (second, third)):
        mimic = f'<mimic joint="{leader}" multiplier="-2" offset="0.3"/>'
        end = text.index(">", text.index(f'<joint name="{name}"')) + 1
        text = text[:end] + mimic + text[end:]
    robot = load(text)
    assert (robot.joint_names, robot.body_names) == (free.joint_names[2:], free.body_names)
    spread, shift = np.eye(free.nv, robot.nv, -2), np.zeros(free.nv)
    spread[:2, 0], shift[:2] = (4, -2), (-0.3, 0.3)
    q, dq, ddq = random_state(robot, rng)
    full = spread @ q + shift, spread @ dq, spread @ ddq
    assert_allclose(robot.inverse_dynamics(q, dq, ddq), free.inverse_dynamics(*full) @ spread)
    assert_allclose(robot.regressor(q, dq, ddq), spread.T @ free.regressor(*full), atol=1e-10)
    assert_allclose(robot.mass_matrix(q), spread.T @ free.mass_matrix(full[0]) @ spread)
    locked = robot.select(None, {third: q[0]})
    for frame in robot.frame_names:
        assert_allclose(
            robot.jacobian(q, frame), free.jacobian(full[0], frame) @ spread, atol=1e-12
        )
        assert_allclose(locked.pose(q[1:], frame), free.pose(full[0], frame), atol=1e-12)


@pytest.mark.parametrize("floating", [False, True])
def test_integrate_matches_mujoco_and_difference_undoes_it(rng, floating):
    model = mujoco.MjModel.from_xml_string(random_mjcf(0, floating))
    robot = Robot.load(model)
    for size in (0.0, 1e-9, 0.7):
        q, step, _ = random_state(robot, rng)
        expected = q.copy()
        mujoco.mj_integratePos(model, expected, step, size)
        assert_allclose(robot.integrate(q, size * step), expected, atol=1e-12)
        expected[3:7] *= -1 if floating else 1  # The same turn.
        assert_allclose(robot.difference(q, expected), size * step, atol=1e-12)


def test_angles_of_any_size_are_exact_to_their_own_rounding():
    angles = np.concatenate([np.linspace(-50, 50, 2001), np.pi / 4 * np.arange(9), [1e5, -1e9]])
    x_axes = Robot.bundled("arm3").pose(np.outer(angles, [1, 0, 0]), "link1")[:, :3, 0]
    errors = np.abs(x_axes[:, ::2].T - [np.cos(angles), np.sin(angles)])
    assert (errors < 1e-15 * (1 + np.abs(angles))).all()


def test_many_rows_equal_one_at_a_time(arm, rng):
    q, dq, ddq = random_state(arm, rng, 5)
    methods = [
        lambda q, dq, ddq: arm.pose(q, "tool0"),
        lambda q, dq, ddq: arm.jacobian(q, "tool0"),
        lambda q, dq, ddq: arm.mass_matrix(q),
        lambda q, dq, ddq: arm.payload_regressor(q, dq, ddq, "tool0"),
        lambda q, dq, ddq: arm.integrate(q, dq),
        arm.inverse_dynamics,
        arm.regressor,
    ]
    for method in methods:
        expected = [method(*row) for row in zip(q, dq, ddq, strict=True)]
        assert_array_equal(method(q, dq, ddq), expected)
        assert_array_equal(method(np.asfortranarray(q), dq.tolist(), ddq), expected)
        assert_array_equal(method(q, dq[0], ddq[0]), method(q, dq[[0] * 5], ddq[[0] * 5]))
        assert len(method(q[:0], dq[:0], ddq[:0])) == 0


def test_threads_can_share_a_robot(arm, rng):
    states = [random_state(arm, rng, 3000) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda state: arm.inverse_dynamics(*state), states))
    assert_array_equal(results, [arm.inverse_dynamics(*state) for state in states])


@pytest.mark.parametrize(
    ("dq", "message"),
    [
        (np.zeros(6), r"dq has shape \(6,\), expected \(7,\)"),
        (np.zeros((2, 3, 7)), "dq has shape"),
        (0.0, "dq has shape"),
        (np.zeros((2, 7)), "rows differ"),
        ([0, 0, np.nan, 0, 0, 0, 0], r"dq\[2\] is nan"),
        (np.full((3, 7), -np.inf), r"dq\[0, 0\] is -inf"),
        ("fast", "dq must be an array"),
    ],
)
def test_bad_rows_are_refused(arm, dq, message):
    for method in (arm.inverse_dynamics, arm.regressor):
        with pytest.raises(MotoriumError, match=message):
            method(np.zeros((3, 7)), dq, np.zeros(7))


def test_a_posture_without_a_quaternion_is_refused():
    with pytest.raises(MotoriumError, match="quaternion"):
        Robot.bundled("arm3", floating_base=True).pose(np.zeros(10), "tool0")
