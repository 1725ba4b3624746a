from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motorium.core.errors import MotoriumError
from motorium.dynamics.model import Dynamics
from motorium.identify.checks.effort import check_effort, guard, guard_comparison
from motorium.logs.log import Log
from motorium.logs.match import robot_for
from motorium.logs.read import read_log
from motorium.robot.robot import Robot
from motorium.sim.imperfections import Imperfections
from motorium.sim.plant import Plant
from motorium.sim.record import record
from motorium.sim.sinusoids import Sinusoids
from tests.logs.samples import assert_same, codes, remedy

ARM = Robot.bundled("arm7")


@cache
def recorded(gravity=(0.0, 0.0, -9.81), payload=0.0, speed=0.9, **flaws):
    plant = Plant(ARM.with_gravity(gravity), dt=0.004, imperfections=Imperfections(**flaws))
    events = [(0.0, lambda plant: plant.attach("tool0", payload))] if payload else []
    return record(plant, Sinusoids.random(ARM, speed=speed), 10.0, events=events)


def weight(log, robot=ARM):
    return robot.inverse_dynamics(log.q, 0 * log.q, 0 * log.q)


def settled(log, code):
    """Check that the guard stops at `code` alone, and return the log read with its remedy."""
    found = check_effort(log, ARM)
    assert codes(found) == [code]
    with pytest.raises(MotoriumError) as caught:
        guard(log, ARM)
    assert str(caught.value).endswith(found.findings[0].remedy)
    robot, log = robot_for(ARM, read_log(log, robot=ARM, layout=remedy(found, code)))
    log = guard(log, robot)
    assert not log.findings
    return log


@pytest.mark.parametrize(
    "options",
    [{}, {"payload": 4.0}, {"friction": 0.5, "viscous": 0.3}, {"mass_error": 0.7}, {"speed": 0.05}],
    ids=str,
)
def test_clean_logs_pass_whatever_the_files_masses(options, rng):
    log = recorded(**options)
    assert guard(log, ARM) is log
    for factors in (10.0, 0.1, *10 ** rng.uniform(-1, 1, (4, len(ARM.parameters), 1))):
        passed = guard(log, ARM.with_parameters(factors * ARM.parameters))
        assert set(codes(passed)) <= {"inertias"}
        assert passed.tau is log.tau


@pytest.mark.parametrize("factor", [10.0, 0.1, 0.0, [1, 1, 1, 1, -1, 1, 1, 1, 1, 1]])
def test_implausible_inertias_are_noted(factor):
    robot = ARM.with_parameters(np.multiply(factor, ARM.parameters))
    assert codes(guard(recorded(), robot)) == ["inertias"]


def test_reversed_effort_is_repaired_aloud_and_once(caplog):
    log = guard(replace(recorded(), tau=-recorded().tau), ARM)
    assert_array_equal(log.tau, recorded().tau)
    assert "opposite sign" in caplog.text
    assert guard(log, ARM) is log


@pytest.mark.parametrize("joint", [0, 1, 5])
def test_one_reversed_joint_stops(joint):
    signs = np.where(np.arange(7) == joint, -1, 1)
    log = settled(replace(recorded(), tau=recorded().tau * signs), "effort-sign")
    assert_array_equal(log.tau, recorded().tau)


@pytest.mark.parametrize("gain", [11.0, -11.0, 0.01])
def test_other_units_stop_with_about_the_gain(gain):
    found = check_effort(replace(recorded(), tau=recorded().tau / gain), ARM)
    assert remedy(found, "effort-units")["gains"] == pytest.approx(gain, rel=0.15)


@pytest.mark.parametrize(
    ("factor", "layout"), [(1 / 11, {"gains": 1}), ([-1, 1, 1, 1, 1, 1, 1], {"effort_signs": 1})]
)
def test_stated_gains_and_signs_are_believed(factor, layout):
    log = read_log(replace(recorded(), tau=recorded().tau * factor), robot=ARM, layout=layout)
    assert guard(log, ARM).tau is log.tau


def test_gains_of_the_wrong_sign_do_not_pass():
    log = read_log(recorded(), robot=ARM, layout={"gains": -1})
    assert_array_equal(guard(log, ARM).tau, recorded().tau)
    layout = {"gains": [1, -1, 1, 1, 1, 1, 1]}
    found = check_effort(read_log(recorded(), robot=ARM, layout=layout), ARM)
    assert found.findings[0].severity == "stop"
    log = read_log(recorded(), robot=ARM, layout=layout | remedy(found, "effort-sign"))
    assert_array_equal(guard(log, ARM).tau, recorded().tau)


@pytest.mark.parametrize("limit", [np.inf, 1000.0])
def test_amperes_stop_without_real_effort_limits(limit):
    robot = Robot.bundled("arm7", limits={"effort": limit})
    assert not guard(recorded(), robot).findings
    with pytest.raises(MotoriumError, match="amperes"):
        guard(replace(recorded(), tau=recorded().tau / 11), robot)


@pytest.mark.parametrize("joint", [1, 3])
def test_a_joint_that_counts_the_other_way_stops(joint):
    log, signs = recorded(), np.where(np.arange(7) == joint, -1, 1)
    mirrored = replace(log, q=log.q * signs, dq=log.dq * signs, tau=log.tau * signs)
    assert_same(settled(mirrored, "effort-direction"), log)
    assert not guard(read_log(mirrored, robot=ARM, layout={"directions": 1}), ARM).findings


def test_effort_that_holds_only_a_payload_stops():
    log = recorded(payload=4.0)
    found = settled(replace(log, tau=log.tau - weight(log)), "effort-gravity-free")
    assert_allclose(found.tau, log.tau, atol=1e-12)


def test_bad_torque_does_not_stop_a_prediction_but_a_tilt_does(caplog):
    log = guard_comparison(replace(recorded(), tau=recorded().tau / 11), Dynamics.blank(ARM))
    assert log.tau is None
    assert "not compared" in caplog.text
    assert guard_comparison(recorded(), Dynamics.blank(ARM)).tau is recorded().tau
    with pytest.raises(MotoriumError, match="tilted"):
        guard_comparison(recorded((9.81, 0, 0)), Dynamics.blank(ARM))


def test_effort_free_of_gravity_stops():
    log = settled(
        replace(recorded(), tau=recorded().tau - weight(recorded())), "effort-gravity-free"
    )
    assert_allclose(log.tau, recorded().tau, atol=1e-12)


@pytest.mark.parametrize("gravity", [(9.81, 0, 0), (0, -9.81, 0), (0, 0, 9.81), (3.0, -4.0, -8.44)])
def test_the_direction_of_gravity_is_found(gravity):
    log = settled(recorded(gravity), "effort-tilted-base")
    assert_allclose(log.gravity, gravity, atol=0.15)


def test_poses_without_friction_cannot_tell_a_ceiling_from_a_sign(rng):
    q = rng.uniform(ARM.limits.lower, ARM.limits.upper, (200, 7))
    poses = Log.from_arrays(q=q, joint_names=ARM.joint_names)
    poses = replace(poses, tau=rng.normal(0, 0.1, q.shape) - weight(poses))
    assert "gravity = [0, 0, 9.81]" in check_effort(poses, ARM).findings[0].message
    assert_array_equal(settled(poses, "effort-sign").tau, -poses.tau)


def test_a_still_log_is_not_judged():
    log = recorded()
    still = replace(log, q=0 * log.q + 0.8, dq=0 * log.dq, tau=0 * log.tau + 0.1)
    assert codes(guard(still, ARM)) == ["no-motion"]


@pytest.mark.parametrize("robot", [ARM, None])
def test_no_torque_is_refused(robot):
    with pytest.raises(MotoriumError, match="no torques"):
        guard(replace(recorded(), tau=0 * recorded().tau), robot)
