import numpy as np
import pytest
from numpy.testing import assert_allclose

from motorium import MotoriumError
from motorium.robot.robot import Robot
from motorium.sim.imperfections import Imperfections
from motorium.sim.plant import ROBOT_ADDS, Plant
from motorium.sim.record import record
from motorium.sim.sinusoids import Sinusoids

ARM = Robot.bundled("arm7")


@pytest.mark.parametrize("period", [None, 4.0])
@pytest.mark.parametrize("seed", range(4))
def test_sinusoids_start_at_rest_and_keep_to_the_limits(seed, period):
    limits = {"lower": [0.5, -np.inf, -1], "upper": np.inf, "velocity": [9, 9, 0.2]}
    robot = Robot.bundled("arm3", limits=limits | {"acceleration": [0.5, np.inf, np.inf]})
    motion = Sinusoids.random(robot, seed=seed, period=period, reach=1, speed=1)
    time = np.linspace(0, 60, 6001)
    q, dq, ddq = motion(time)
    assert not np.any([dq[0], ddq[0]])
    assert (q >= robot.limits.lower).all()
    assert (np.abs([dq, ddq]).max(axis=1) <= robot.limits[2:4]).all()
    assert np.ptp(q, axis=0).min() > 0.02
    slopes = (np.array(motion(time + 1e-6)) - motion(time - 1e-6)) / 2e-6
    assert_allclose(slopes[:2], [dq, ddq], atol=1e-6)
    assert np.allclose(motion(20.0), motion(24.0)) == (period == 4.0)


@pytest.mark.parametrize("robot_adds", ROBOT_ADDS)
@pytest.mark.parametrize(("dt", "tolerance"), [(0.001, 0.002), (0.004, 0.004), (0.01, 0.01)])
def test_the_servo_tracks_through_a_payload_change(dt, tolerance, robot_adds):
    plant, motion = Plant(ARM, dt=dt, robot_adds=robot_adds), Sinusoids.random(ARM)
    log = record(plant, motion, 5.0, events=[(2.0, lambda p: p.attach("tool0", 3.0, ramp=0.1))])
    assert (len(log), log.joint_names) == (round(5 / dt), ARM.joint_names)
    assert np.abs(log.q - motion(log.time).q).max() < tolerance


def test_a_flawless_log_holds_the_true_torques_on_both_sides_of_an_event():
    plant, motion = Plant(ARM, imperfections=Imperfections.none()), Sinusoids.random(ARM)
    log = record(plant, motion, 3.0, events=[(2.0, lambda p: p.attach("tool0", 2.0))])
    for robot, part in ((ARM, log[:2000]), (ARM.with_payload("tool0", 2.0), log[2000:])):
        assert_allclose(part.tau, robot.inverse_dynamics(*motion(part.time)), atol=0.15)


def test_bad_requests_are_refused():
    plant, motion = Plant(ARM), Sinusoids.random(ARM)
    with pytest.raises(MotoriumError, match="outside"):
        record(plant, motion, 1.0, events=[(2.0, print)])
    with pytest.raises(MotoriumError, match="trajectory"):
        record(plant, Sinusoids.random(Robot.bundled("arm3")), 1.0)
    with pytest.raises(MotoriumError, match="outside the limits of joint2, joint4, joint6"):
        Sinusoids.random(ARM, centre=2.5)
