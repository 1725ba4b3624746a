import numpy as np
import pytest

import motorium as mt
from benchmarks import payload_data as data
from benchmarks.payload_data import DT, UR10E_LOADS, moving
from benchmarks.recordings import ur10e_log, ur10e_model
from experiments.loads import trace
from motorium.payload.filter import PayloadFilter
from motorium.payload.weighing import weigh, weigh_intervals

pytestmark = pytest.mark.real


def causal(log):
    return trace(PayloadFilter(ur10e_model(), frame="tool0", dt=DT), log)


@pytest.mark.parametrize(("name", "mass"), UR10E_LOADS.items())
def test_each_log_is_weighed_whole_and_causally(name, mass):
    log = ur10e_log(name)
    load, run = weigh(ur10e_model(), log, frame="tool0"), causal(log)
    assert load.steady and load.interval[0] < mass < load.interval[1]
    assert np.mean(np.abs(run.parameters[:, 0] - mass) < 1.96 * run.sd[:, 0]) > 0.85
    assert run.n_changes <= 1
    assert {"Ixx", "Iyy", "Izz"} <= set(load.undetermined)
    if moving(log).any():
        assert abs(load.mass - mass) < (0.025 * mass or 0.05)
        assert 1.96 * np.median(run.sd[moving(log), 0]) < 0.18


def test_switching_between_the_twin_logs():
    log, mass = data.switching(10.0)
    assert np.median(np.abs(causal(log).parameters[:, 0] - mass)[log.time % 10 > 2]) < 0.06
    loads = weigh_intervals(ur10e_model(), log, frame="tool0")
    assert [load.mass for load in loads] == pytest.approx(mass[500::1000], abs=0.1)


@pytest.mark.parametrize("period", [5.0, 7.0])
def test_the_interval_holds_after_small_steps(period):
    log, mass = data.switching(period, 0.5 / 2.805)
    run = causal(log)
    covered = np.abs(run.parameters[:, 0] - mass) < 1.96 * run.sd[:, 0]
    assert covered[log.time % period > 2].mean() > 0.9


def test_a_push_is_forgotten():
    log = ur10e_log(data.PUSHED)
    run = causal(log)
    pushed = np.abs(log.tau - log.tau[0]).max(axis=1) > 20.0
    calm = np.convolve(pushed, np.ones(200))[: len(log)] == 0
    assert pushed.any() and calm[-1]
    assert (np.abs(run.parameters[:, 0]) < 1.96 * run.sd[:, 0])[calm].all()


@pytest.mark.parametrize("name", ["white", "black"])
def test_small_servos_weigh_from_static_poses(name):
    robot, logs = data.open_manipulator()
    model = mt.fit_dynamics(logs["cube"][300:], robot=robot)
    load = weigh(model, logs[name][:300], frame="end_effector_link")
    assert load.mass == pytest.approx(data.OBJECTS[name] - data.OBJECTS["cube"], abs=0.015)


@pytest.mark.parametrize("seed", [2, 9])
def test_an_object_held_off_centre_is_no_wrong_zero_of_the_wrist(seed):
    robot, logs = data.open_manipulator()
    poses = logs["cube"][np.random.default_rng(seed).permutation(len(logs["cube"]))[300:]]
    assert mt.fit_dynamics(poses, robot=robot).verdict.grade == "pass"
