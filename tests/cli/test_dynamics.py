import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import motorium as mt
from tests.cli.shell import motorium
from tests.simulated import model, recording

URDF = mt.Robot.bundled_path("arm3")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mt.write_log(recording(), "run.csv")
    model().save("arm.npz")


@pytest.mark.parametrize("robot", [("--robot", URDF), ()])
def test_fit_saves_what_the_library_fits(robot):
    result = motorium("fit", "run.csv", *robot, "-o", "new.npz", "--json", "--report", "r.html")
    assert result.json["joints"] == ["joint1", "joint2", "joint3"]
    assert "Reading log 1 of 1" in result.err
    expected = mt.fit_dynamics(recording(), robot=mt.Robot.load(URDF) if robot else None)
    assert_allclose(mt.load("new.npz").predict(recording()), expected.predict(recording()))


def test_the_report_names_a_joint_that_never_moved():
    motion = mt.Sinusoids.random(mt.Robot.load(URDF))
    motion.amplitude[2] = 0.0
    mt.write_log(mt.record(mt.Plant(mt.Robot.load(URDF), dt=0.004), motion, 15.0), "run.csv")
    advice = motorium("fit", "run.csv", "--robot", URDF, "-o", "m", "--json").json["unexcited"]
    assert "joint3" in advice[0]
    assert "joint2" not in advice[0]


@pytest.mark.parametrize("with_torque", [True, False])
def test_predict_writes_one_row_per_row(with_torque):
    mt.write_log(recording() if with_torque else replace(recording(), tau=None), "run.csv")
    result = motorium("predict", "arm.npz", "run.csv", "-o", "out.csv", "--report", "r.html")
    assert ("RMS error" in result.out) == with_torque
    table, predicted = (
        np.genfromtxt("out.csv", delimiter=",", names=True),
        model().predict(recording()),
    )
    assert_allclose(table["time"], recording().time)
    assert_allclose(table["tau_joint2"], predicted.mean[:, 1], atol=1e-9)
    assert_allclose(table["sd_joint3"], predicted.sd[:, 2], atol=1e-9)


def test_inspect_finds_nothing_in_a_clean_log_and_the_remedy_in_a_bad_one():
    assert "No findings" in motorium("inspect", "run.csv", "--robot", URDF).out
    log = recording()
    mt.write_log(replace(log, q=np.degrees(log.q), dq=np.degrees(log.dq)), "run.csv")
    assert not motorium("inspect", "run.csv", "--robot", URDF, "--json").json["usable"]
    refused = motorium("fit", "run.csv", "--robot", URDF, "-o", "new.npz")
    assert refused.status == 2
    assert 'angle_unit = "deg"' in refused.err


@pytest.mark.parametrize("name", ["better.urdf", "better.xml", "better.mjcf"])
def test_export_writes_a_robot_and_says_what_it_loses(name):
    facts = motorium("export", "arm.npz", "-o", name, "--json").json
    assert facts["model_error"] < facts["file_error"]
    assert_allclose(mt.Robot.load(name).friction, [x["friction"] for x in facts["joints"]], 1e-5)


def test_joint_names_stay_text():
    names = ("<script>alert(1)</script>", "=1+1", "[bold]{{ 7 * 7 }}")
    mt.write_log(replace(recording(), joint_names=names), "run.csv")
    assert names[2] in motorium("fit", "run.csv", "-o", "new.npz", "--report", "r.html").out
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "\\u003cscript" not in page
    assert "&lt;script&gt;alert(1)" in page
    motorium("predict", "new.npz", "run.csv", "-o", "out.csv")
    header = next(csv.reader(Path("out.csv").read_text(encoding="utf-8").splitlines()))
    assert "tau_=1+1" in header


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit missing.csv -o arm.npz", "missing.csv"),
        ("fit run.csv --robot run.csv -o arm.npz", "run.csv"),
        ("fit run.csv -o run.csv", "would replace"),
        ("fit run.csv -o arm.npz --report arm.npz", "would replace"),
        ("fit run.csv -o arm.npz --report nowhere/r.html", "no folder"),
        ("fit run.csv -o .", "folder"),
        ("predict run.csv run.csv -o out.csv", "damaged"),
        ("predict arm.npz run.csv -o out.csv --context drill", "single model"),
        ("export arm.npz -o arm.txt", "urdf"),
        ("demo --out run.csv", "run.csv"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = motorium(*arguments.split(), "--json")
    assert (result.status, result.out) == (2, "")
    assert result.err.splitlines()[-1].startswith("error: ")
    assert message in result.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_no_numerics():
    command = [sys.executable, "-X", "importtime", "-m", "motorium", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    assert "numpy" not in result.stderr
