import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import motorium as mt
from experiments.closed_loop import Loop, gains
from experiments.common import papers_path
from motorium.control.controller import Controller
from tests.simulated import model, recording, robot

DT = 0.004
KP, KD = np.array([100.0, 30.0, 5.0]), np.array([15.0, 4.0, 0.6])
ZERO = np.zeros(3)


def controller(start, robot_adds="nothing", **options):
    return Controller(start, **{"dt": DT, "kp": KP, "kd": KD} | options, robot_adds=robot_adds)


def path(seed=5, **options):
    return mt.Sinusoids.random(robot(), seed=seed, **options)


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("robot_adds", ["nothing", "gravity"])
def test_the_first_step_is_computed_torque_in_full(learn, robot_adds):
    q, dq, ddq = np.random.default_rng(0).normal(size=(3, 3))
    expected = robot().inverse_dynamics(q, dq, ddq) + 0.01 * KP - 0.1 * KD
    expected -= (robot_adds == "gravity") * robot().inverse_dynamics(q, ZERO, ZERO)
    tau = controller(robot(), robot_adds, learn=learn).step(q - 0.01, dq + 0.1, q, dq, ddq)
    assert_allclose(tau, expected, atol=1e-9)


@pytest.mark.parametrize("robot_adds", ["nothing", "gravity", "gravity+friction"])
@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("start", [model, robot, lambda: None], ids=["fit", "file", "nothing"])
def test_any_start_learns_to_track_on_any_robot(start, measured, robot_adds):
    plant = mt.Plant(robot(), dt=DT, robot_adds=robot_adds)
    learner = controller(start(), robot_adds, learn=True)
    loop = Loop(plant, learner, path(period=10.0), measured=measured)
    loop.run(20.0)
    last = loop.run(5.0)
    assert last.tracking_error < 0.005
    assert not last.contact.any()
    assert_array_equal(learner.kp, KP)


def test_what_the_robot_adds_is_restored_for_learning():
    learner = controller(model(), "gravity+friction", learn=True)
    plant, log = mt.Plant(robot(), dt=DT, robot_adds="gravity+friction"), recording(motion=4)
    Loop(plant, learner, path(), measured=False).run(15.0)
    assert np.std(learner.model.predict(log).mean - log.tau) < 0.02 * np.std(log.tau)


def test_from_nothing_feedback_fades_while_gains_fall():
    plant = mt.Plant(robot(), dt=0.01)
    learner = controller(None, dt=0.01, **gains(plant, 20.0), learn=True)
    loop, learner.assist = Loop(plant, learner, papers_path(robot(), 0)), 0.0
    alone = loop.run(40.0)
    learner.assist, (learner.kp, learner.kd) = 1.0, gains(plant, 10.0).values()
    helped = loop.run(40.0)
    assert alone.feedback_share > 0.99 and helped.feedback_share < 0.05
    assert helped.tracking_error < 0.2 * alone.tracking_error


def test_tracking_recovers_from_a_rise_in_friction():
    plant = mt.Plant(robot(), dt=DT)
    loop = Loop(plant, controller(model(), learn=True), path(period=5.0))
    loop.run(5.0)
    before, plant.friction_scale = loop.run(5.0).tracking_error, 1.3
    assert loop.run(5.0).tracking_error > 2 * before
    assert loop.run(5.0).tracking_error < 1.5 * before


@pytest.mark.parametrize("with_robot", [True, False])
@pytest.mark.parametrize("limits", [{}, {"effort_limit": [40, 5, 2], "rate_limit": 50.0}])
def test_wild_targets_stay_within_the_limits(with_robot, limits):
    control = controller(model(with_robot=with_robot), learn=True, **limits)
    targets = np.repeat(np.random.default_rng(0).normal(size=(20, 5, 3)), 300, axis=0)
    tau = np.array([control.step(*(1e3 * rows)) for rows in targets])
    effort = limits.get(
        "effort_limit", robot().limits.effort if with_robot else control.effort_limit
    )
    assert_allclose(np.abs(tau).max(axis=0), effort)
    rate = limits.get("rate_limit", 10 * control.effort_limit)
    assert_allclose(np.abs(np.diff(tau, axis=0)).max(axis=0), DT * rate)


def test_a_posture_far_from_the_data_gets_its_weight_held():
    plant, far = mt.Plant(robot(), dt=DT), np.array([-1.5, 2.0, -2.0])
    learner = controller(robot(), learn=True)
    Loop(plant, learner, path(centre=[0.5, -0.5, 0.5], reach=0.3)).run(20.0)
    learner.reset()
    weight = plant.true_robot.inverse_dynamics(far, ZERO, ZERO)
    assert_allclose(learner.step(far, ZERO, far, ZERO, ZERO), weight, atol=2.0)


@pytest.mark.parametrize("position", range(6))
@pytest.mark.parametrize(
    "bad", [[0, np.nan, 0], [0, 0], 0.0, [1e30, 0, 0], "abc", np.zeros((1, 3))]
)
def test_a_refused_step_changes_nothing(position, bad):
    clean, log = controller(model(), learn=True), recording()[1000:1030]
    disturbed = copy.deepcopy(clean)
    for q, dq, tau in zip(log.q, log.dq, log.tau, strict=True):
        signals = [q, dq, q, dq, ZERO, tau]
        name = ("q", "dq", "q_des", "dq_des", "ddq_des", "tau_measured")[position]
        with pytest.raises(mt.MotoriumError, match=f"^{name}\\b"):
            disturbed.step(*signals[:position], bad, *signals[position + 1 :])
        assert_array_equal(disturbed.step(*map(list, signals)), clean.step(*signals))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"robot_adds": "Gravity "}, "the choices are"),
        ({"kp": -1.0}, "negative gain"),
        ({"kd": [1.0, 2.0]}, "kd has shape"),
        ({"rate_limit": [1, 0, 1]}, "rate_limit above zero for the joints joint2"),
    ],
)
def test_a_bad_set_up_is_named(options, message):
    with pytest.raises(mt.MotoriumError, match=message):
        controller(robot(), **options)
