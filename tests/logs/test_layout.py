import tomllib
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.recordings import LAYOUTS
from motorium.core.errors import MotoriumError
from motorium.logs.layout import layout_line, load_layout
from motorium.logs.read import read_log
from tests.logs.samples import (
    ARM,
    NAMES,
    arm_log,
    assert_same,
    codes,
    save_table,
    saved,
    some_joints,
)

LOG = arm_log()


def test_motor_side_degrees_and_signed_gains_in_another_order(tmp_path):
    gear = np.array([[30.0, 0, 0], [0, -50, 0], [0, 20, 20]])
    gains, offsets = np.array([2.0, -0.5, 3.0]), np.array([0.0, 90, -45])
    logged = some_joints(LOG, [2, 0, 1])
    q, dq = (np.degrees(logged.q) - offsets) @ gear.T, np.degrees(logged.dq) @ gear.T
    current = np.linalg.solve(gear.T, logged.tau.T).T / gains
    layout = {
        "joints": logged.joint_names,
        "columns": {"time": 9, "q": "0-2", "dq": range(3, 6), "tau": [6, 7, 8]},
        "time_unit": "ms",
        "angle_unit": "deg",
        "gear": gear,
        "gains": gains,
        "offsets": offsets,
    }
    path = save_table(tmp_path / "run.csv", [], q, dq, current, 1000 * LOG.time)
    log = read_log(path, robot=ARM, layout=layout)
    assert_same(log, LOG, atol=1e-12)
    assert_array_equal(log.coupling, gear[np.ix_([1, 2, 0], [1, 2, 0])])
    assert not log.findings


def test_compensated_effort_gets_the_weight_back_under_the_stated_gravity(tmp_path):
    layout = {"gravity_compensated": True, "gravity": [0, 9.81, 0]}
    weight = ARM.with_gravity(layout["gravity"]).inverse_dynamics(LOG.q, 0 * LOG.q, 0 * LOG.q)
    path = saved(LOG, tmp_path / "run.csv")
    assert_allclose(read_log(path, robot=ARM, layout=layout).tau, LOG.tau + weight)
    assert codes(read_log(path, layout=layout)) == ["effort-incomplete"]


def test_a_layout_applies_to_arrays_without_changing_them():
    tau = LOG.tau.copy()
    log = read_log(replace(LOG, tau=tau), layout={"gains": {NAMES[1]: -2}})
    assert_array_equal(log.tau, LOG.tau * [1, -2, 1])
    assert_array_equal(tau, LOG.tau)


def test_a_list_is_not_guessed_to_follow_the_file_or_the_robot(tmp_path):
    path = saved(some_joints(LOG, [2, 0, 1]), tmp_path / "run.csv")
    with pytest.raises(MotoriumError, match="joints = "):
        read_log(path, robot=ARM, layout={"gains": [1, 2, 3]})
    log = read_log(path, robot=ARM, layout={"gains": [1, 2, 3], "joints": NAMES})
    assert_array_equal(log.tau, LOG.tau * [1, 2, 3])


def test_ways_of_typing_a_layout_agree(tmp_path):
    typed = (
        '\ufeffAngle-Unit = "Degrees"\r\nrate = "100"\r\n[Columns]\r\nQ = "1-3"\r\ngains = 2\r\n'
    )
    (tmp_path / "arm.toml").write_bytes(typed.encode())
    plain = {"angle_unit": "deg", "rate": 100.0, "columns": {"q": "1-3"}, "gains": 2.0}
    assert load_layout(tmp_path / "arm.toml") == load_layout(plain)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"gians": 2}, "no layout key 'gians'; the choices are .*gains"),
        ({"columns": {"torque": 1}}, "columns cannot hold 'torque'.*'tau'"),
        ({"angle_unit": "grad"}, "angle_unit cannot hold 'grad'.*'rad' or 'deg'"),
        ({"gains": [1, float("nan"), 1]}, "gains cannot hold"),
        ({"gains": [1, 2]}, "2 values for 3 joints"),
        ({"gains": 0}, "must not be zero"),
        ({"gains": {"knee": 2}}, "no joint 'knee'"),
        ({"gear": [[1, 1, 0], [1, 1, 0], [0, 0, 1]]}, "singular"),
        ({"gear": [[1, 0], [0, 1]]}, "3 rows of 3"),
        ({"rate": 0}, "above zero"),
        ({"rate": 10, "static": True}, "only one of"),
        ({"columns": {"q": "pos_*"}}, "no column 'pos_\\*'; the choices are time"),
        ({"columns": {"q": "8-10"}}, "count from 0 to 9"),
        ({"columns": {"q": "1-3", "tau": "7-8"}}, "tau has 2 columns, but q has 3"),
        ({"columns": {"q": "1-3", "tau": "3-5"}}, "column 3 .*twice"),
        ({"ignore": ["knee"]}, "no logged joint 'knee'"),
        ("missing.toml", "cannot read missing.toml"),
    ],
)
def test_mistakes_are_named(tmp_path, layout, message):
    with pytest.raises(MotoriumError, match=message):
        read_log(saved(LOG, tmp_path / "run.csv"), layout=layout)


def test_printed_lines_are_toml():
    value = {"arm/1": -2.5, 'a "b"': 1e-7, "é": [True, "x"]}
    assert tomllib.loads(layout_line("key", value)) == {"key": value}


@pytest.mark.parametrize("path", sorted(LAYOUTS.glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert load_layout(path) != load_layout(None)
