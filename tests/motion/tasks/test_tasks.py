import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import motorium as mt
from motorium.motion.tasks.stack import Stack
from motorium.robot.poses import make_pose
from tests.robot.trees import random_mjcf, random_state

ARM, Q = mt.Robot.bundled("arm7"), np.linspace(0.2, 0.8, 7)


def tree(seed, floating):
    model = mujoco.MjModel.from_xml_string(random_mjcf(seed, floating))
    return mt.Robot.load(model), model


def every_task(robot, rng):
    pose, point = make_pose(*rng.normal(size=(2, 3))), rng.normal(size=3)
    first, *_, last = robot.joint_names
    for reference in (None, "s3", "s5"):
        yield mt.Pose("s6", pose, relative_to=reference)
        yield mt.Pose("s2", pose, relative_to=reference, axes="y rx rz", local=True)
        yield mt.Position("s6", point, relative_to=reference)
        yield mt.Orientation("s6", pose[:3, :3], relative_to=reference)
        yield mt.LookAt("s6", point, axis=(1, 2, 3), relative_to=reference)
        yield mt.Align("s6", point, axis=(0, -1, 0), relative_to=reference)
    yield mt.Posture(random_state(robot, rng)[0])
    yield mt.Posture({last: 0.3})
    yield mt.Coupling({first: 2, last: -1}, 0.1)
    yield mt.CenterOfMass(point, axes="xz")
    yield mt.Support(rng.normal(size=(7, 2)))


@pytest.mark.parametrize("floating", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_jacobians_match_finite_differences(seed, floating, rng):
    robot = tree(seed, floating)[0]
    for task in every_task(robot, rng):
        assert mt.check_jacobian(robot, task, random_state(robot, rng, 2)[0]) < 1e-7


@pytest.mark.parametrize("angle", [0.0, 1e-9, 0.05, 2.0, np.pi - 1e-7])
def test_a_pose_error_is_the_offset_and_the_rotation_vector(angle, rng):
    for axis in (*np.eye(3), Rotation.random(rng=rng).as_matrix()[0]):
        target = ARM.pose(Q, "tool0")
        target[:3, :3] = Rotation.from_rotvec(-angle * axis).as_matrix() @ target[:3, :3]
        target[:3, 3] -= 1, 2, 3
        error = mt.linearize(ARM, mt.Pose("tool0", target), Q)[0]
        assert_allclose(error, [1, 2, 3, *(angle * axis)], atol=1e-12)


def test_local_axes_leave_the_tool_free_to_spin():
    target = ARM.pose(Q, "tool0") @ make_pose((0, 0, 0.1), (0, 0, 1.0))
    task = mt.Pose("tool0", target, axes="x y rx ry", local=True)
    assert_allclose(mt.linearize(ARM, task, Q)[0], 0, atol=1e-12)


def test_a_relative_target_is_given_in_the_other_frame():
    target = np.linalg.inv(ARM.pose(Q, "link2")) @ ARM.pose(Q, "tool0")
    error, jacobian = mt.linearize(ARM, mt.Pose("tool0", target, relative_to="link2"), Q)
    assert_allclose(error, 0, atol=1e-12)
    assert not jacobian[:, :2].any()


def test_aiming_errors_are_the_angle_to_turn_through():
    pose, point = ARM.pose(Q, "tool0"), np.array([-1.0, 0.5, 0.2])
    for kind, direction in ((mt.LookAt, point - pose[:3, 3]), (mt.Align, point)):
        error = mt.linearize(ARM, kind("tool0", point, axis=(2, 0, 0)), Q)[0]
        cosine = pose[:3, 0] @ direction / np.linalg.norm(direction)
        assert np.linalg.norm(error) == pytest.approx(np.arccos(cosine))


def test_the_centre_of_mass_matches_mujoco(rng):
    robot, model = tree(0, True)
    data = mujoco.MjData(model)
    data.qpos = random_state(robot, rng)[0]
    mujoco.mj_forward(model, data)
    x, y, _ = centre = data.subtree_com[0]
    assert_allclose(mt.linearize(robot, mt.CenterOfMass(centre), data.qpos)[0], 0, atol=1e-12)
    square = np.array([(0, 0), (1, 1), (0.5, 0.5), (0, 1), (1, 0)]) + (x + 0.2, y - 0.5)  # noqa: RUF005
    error = mt.linearize(robot, mt.Support(square, margin=0.1), data.qpos)[0]
    assert_allclose(error[error > 0], [0.3])


def test_manipulability():
    task, jacobian = mt.Manipulability("tool0", 0.01), ARM.jacobian(Q, "tool0")
    volume = np.linalg.svd(jacobian)[1].prod()
    assert mt.linearize(ARM, task, Q)[0] == pytest.approx(volume - 0.01)
    assert mt.check_jacobian(ARM, task, Q, tolerance=1e-3) < 1e-3


def test_each_step_has_its_own_targets_and_weights(rng):
    hand, posture = mt.Position("tool0", (0, 0, 0)), mt.Posture(Q)
    stack = Stack(ARM, [hand, mt.Custom(lambda q: (q[0], np.eye(7)[0]), 1.0), posture])
    q, points = rng.normal(size=(4, 7)), rng.normal(size=(4, 3))
    weights = np.tile(stack.weights, (4, 1))
    weights[1, :4] = 0
    error = stack.linearize(q, stack.values_for({hand: points}), weights)[0]
    expected = np.hstack([ARM.pose(q, "tool0")[:, :3, 3] - points, q[:, :1], q - Q])
    assert_allclose(error, expected * (weights > 0), atol=1e-12)


def test_the_checker_names_a_wrong_entry():
    task = mt.Custom(lambda q: (np.sin(q[:2]), np.eye(2, 7)), 0.1)
    with pytest.raises(mt.MotoriumError, match=r"is 1 in row 1, column 1, where .* give 0\.955"):
        mt.check_jacobian(ARM, task, Q)


def test_a_target_is_copied_and_a_bad_one_changes_nothing():
    pose = np.eye(4)
    task = mt.Pose("tool0", pose)
    pose[0, 3] = np.nan
    with pytest.raises(mt.MotoriumError, match="nan"):
        task.target = pose
    with pytest.raises(ValueError, match="read-only"):
        task.target[0, 3] = 1.0
    assert_allclose(task.target, np.eye(4))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mt.Pose("tol0", np.eye(4)), "no frame 'tol0'.*tool0"),
        (lambda: mt.Pose("tool0", 2 * np.eye(4)), "not a pose"),
        (lambda: mt.Pose("tool0", np.diag([1.0, 1, -1, 1])), "not a pose"),
        (lambda: mt.Pose("tool0", make_pose((1, 2, 3)).T), "not a pose"),
        (lambda: mt.Pose("tool0", np.eye(4), sigma=0), "above zero"),
        (lambda: mt.Pose("tool0", np.eye(4), sigma=(1, np.nan)), "above zero"),
        (lambda: mt.Pose("tool0", np.eye(4), sigma=(1, 1, 1)), "3 values, expected one or 6"),
        (lambda: mt.Position("tool0", (0, 0, 0), axes="rx"), "one or more of x y z"),
        (lambda: mt.Position("tool0", (0, 0, np.inf)), "finite"),
        (lambda: mt.Position("tool0", (0, 0, 0)).within(1, 0), "holds no value"),
        (lambda: mt.Align("tool0", (0, 0, 0)), "no direction"),
        (lambda: mt.Posture(np.zeros(6)), "6 values"),
        (lambda: mt.Posture({"elbow": 0}), "no independent joint 'elbow'"),
        (lambda: mt.Support([(0, 0), (1, 1), (2, 2)]), "enclose an area"),
        (lambda: mt.Custom(lambda q: q, 1), "its error and its Jacobian"),
        (lambda: mt.Custom(lambda q: (q[:2], np.eye(2)), 1), "shapes"),
        (lambda: mt.Custom(lambda q: (q * np.nan, np.eye(7)), 1), "not finite"),
        (lambda: "tool0", "is no task"),
    ],
)
def test_bad_tasks_are_named(make, message):
    with pytest.raises(mt.MotoriumError, match=message):
        mt.linearize(ARM, make(), Q)
