"""Mistakes put into the log of a UR5 in Pinocchio, and what a fit says of each."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import motorium as mt
from benchmarks import mistakes
from motorium.identify import check_effort, guard
from motorium.identify.checks.evidence import Evidence
from motorium.identify.checks.reading import Kind, Reading, candidates
from motorium.identify.checks.sample import Sample
from motorium.identify.checks.screening import expected_gains
from motorium.logs import check_log, robot_for
from tests.geared_arm import exercise, geared_arm, name_of
from tests.identify.elastic_arm import CENTRE, elastic_log
from tests.logs.samples import codes, remedy
from tests.mujoco_arm import load_robot
from tests.simulated import rms

UR5, RIGID, ELBOW = load_robot("ur5"), 1e9, 2


def clean(seed=0):
    return elastic_log(RIGID, seed)


@cache
def fitted():
    return mt.fit_dynamics(clean(), robot=UR5)


def found_in(log):
    return check_effort(check_log(log, UR5), UR5)


@pytest.mark.parametrize("kind", mistakes.MISTAKES)
def test_each_mistake_is_named(kind):
    make, words = mistakes.MISTAKES[kind]
    words = words.format(UR5.joint_names[ELBOW]).split()
    outcome, said = mistakes.outcome(UR5, make(UR5, clean(), ELBOW), words, clean(), 0.0)
    assert outcome == "named", said


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (mistakes.wrong_zero, "effort-zero"),
        (mistakes.wrong_direction, "effort-direction"),
        (mistakes.exchanged_columns, "effort-order"),
    ],
)
def test_the_layout_line_restores_the_log(make, code):
    faulty = replace(make(UR5, clean(), ELBOW), joint_names=None)
    layout = remedy(found_in(mt.read_log(faulty, robot=UR5)), code)
    log = guard(mt.read_log(faulty, robot=UR5, layout=layout), UR5)
    assert_allclose(log.q, clean().q, atol=1e-4)
    assert_allclose(log.tau, clean().tau)


@pytest.mark.parametrize("share", [0.12, 0.43, 0.88])
def test_a_load_is_found_whenever_it_is_picked_up(share):
    log, loaded = clean(), UR5.with_payload(UR5.body_names[-1], 1.0)
    later = np.arange(len(log))[:, None] > share * len(log)
    (found,) = found_in(mistakes.with_torque_of(loaded, UR5, log, later)).findings
    mass, when = map(float, re.search(r"about (\S+) kg near (\S+) s", found.message).groups())
    assert mass == pytest.approx(1.0, abs=0.15)
    assert when / np.ptp(log.time) == pytest.approx(share, abs=0.03)


def test_the_score_test_ranks_the_true_mistake_first():
    evidence = Evidence(Sample.of(mistakes.wrong_zero(UR5, clean(), ELBOW)), UR5)
    stated, changes = Reading.of(UR5, ()), list(candidates(UR5, evidence.sample))
    readings = [Reading.of(UR5, (change,)) for change in changes]
    gains = expected_gains(evidence, stated, evidence.explain(stated), readings)
    assert changes[gains.sum(axis=0).argmax()] == (Kind.ZERO, (ELBOW,), (-np.pi / 2,))


def test_a_delay_is_repaired_unless_the_layout_forbids_it():
    late = mistakes.late_effort(UR5, clean(), ELBOW)
    assert rms(guard(late, UR5).tau - clean().tau) < 0.5 * rms(late.tau - clean().tau)
    assert not guard(mt.read_log(late, robot=UR5, layout={"effort_delay": 0}), UR5).findings


def test_a_lead_is_repaired_but_joints_that_stick_are_no_lead():
    assert codes(found_in(mistakes.late_effort(UR5, clean(), ELBOW, -0.05))) == ["effort-delay"]
    for seed in (1003, 1023):
        robot, log = robot_for(load_robot(name_of(seed)), exercise(geared_arm(seed), seed, 0, 40.0))
        assert not check_effort(log, robot).findings


def test_stamps_in_milliseconds_stop_arrays_too():
    with pytest.raises(mt.MotoriumError, match="time_unit"):
        mt.fit_dynamics(replace(clean(), time=1000 * clean().time, dq=None), robot=UR5)


def test_a_sound_log_passes():
    assert fitted().verdict.grade == "pass"
    assert fitted().compliance is None


def test_a_failed_fit_leaves_the_earlier_file(tmp_path, rng):
    fitted().save(path := tmp_path / "ur5.npz")
    before = path.read_bytes()
    model = mt.fit_dynamics(replace(clean(), tau=rng.normal(0, 10, clean().q.shape))[:1500])
    assert model.verdict.grade == "fail"
    with pytest.raises(mt.MotoriumError, match="not saved"):
        model.save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("links", "factors"),
    [(slice(1, 4), 10.0), (slice(None), [1] * 4 + [100] * 6), (slice(2, 3), 0.01)],
    ids=["three heavy links", "large inertias", "a light link"],
)
def test_the_data_prevail_over_a_wrong_file(links, factors):
    parameters = UR5.parameters.copy()
    parameters[links] *= factors
    model, test = mt.fit_dynamics(clean(), robot=UR5.with_parameters(parameters)), clean(1)
    errors = [rms(x.predict(test).mean - test.tau) for x in (model, fitted())]
    assert errors[0] < 1.2 * errors[1]


def test_guessed_gains_widen_a_payload_and_other_gains_are_noticed():
    def read(log, layout):
        return mt.read_log(replace(log, tau=log.tau / 10), robot=UR5, layout=layout)

    layout = remedy(found_in(read(clean(), None)), "effort-units")
    model, loaded = mt.fit_dynamics(read(clean(), layout), robot=UR5), elastic_log(RIGID, 5, 3.0)
    load = mt.weigh(model, read(loaded, layout), frame="wrist_3_link")
    assert model.verdict.grade == "doubtful"
    assert load.mass_sd > layout["gains_sd"] * load.mass
    assert load.interval[0] < 3.0 < load.interval[1]
    other = read(loaded, {"gains": 1.1 * layout["gains"]})
    assert codes(model.align(other)) == ["effort-other-gains"]
    with pytest.raises(mt.MotoriumError, match="the model's gains"):
        mt.weigh(model, other, frame="wrist_3_link")


def test_elastic_joints_are_reported_and_widen_a_payload():
    model = mt.fit_dynamics(elastic_log(1000.0, 0), robot=UR5).copy()
    assert "elastic: shoulder_lift_joint" in str(model.verdict)
    assert 1 / model.compliance[1] == pytest.approx(1000.0, rel=0.3)
    log = elastic_log(1000.0, 5, 3.0, 15.0)
    load, as_rigid = (
        mt.weigh(x, log, frame="wrist_3_link") for x in (model, replace(model, compliance=None))
    )
    assert load.mass_sd > 1.2 * as_rigid.mass_sd
    assert (np.abs(load.com - CENTRE) < 2 * load.com_sd).all()


def test_a_robot_that_weighs_far_more_than_its_file_is_doubted():
    robot = mt.Robot.bundled("arm3")
    log = mt.record(mt.Plant(robot, dt=0.004), mt.Sinusoids.random(robot), 20.0)
    assert mt.fit_dynamics(log, robot=robot).verdict.grade == "pass"
    verdict = mt.fit_dynamics(log, robot=robot.with_parameters(robot.parameters / 2.2)).verdict
    assert "the file is this robot's" in " ".join(verdict.reasons)
