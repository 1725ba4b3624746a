import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import motorium as mt
from motorium.workflows.demo import teacher, world
from tests.cli.shell import motorium


def test_the_demo_meets_its_targets_and_every_command_takes_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    facts = motorium("demo", "--json").json
    errors, carries = facts["tracking_error"], facts["carries"]
    assert 5 * errors["motorium"] < errors["computed_torque"] < errors["pd"]
    assert facts["clearance"] > 0
    assert 0.7 < max(facts["limits_used"].values()) < 1
    assert [x["mass"] for x in carries] == pytest.approx([x["true_mass"] for x in carries], 0.03)
    assert [x["name"] for x in carries] == [f"can {x['can'] + 1}" for x in carries]
    assert [x["new"] for x in carries] == [True, True, False, True, False, False]

    monkeypatch.chdir("motorium-demo")
    assert "Computed torque from the URDF" in Path("report.html").read_text(encoding="utf-8")
    q = mt.read_log("taught/01.csv").q
    assert np.abs(mt.load("posture.npz").gradient(q) + teacher.preference(q)).max() < 0.05
    commands = re.search(r"```sh\n(.*?)```", Path("about-the-demo.md").read_text(), re.DOTALL)[1]
    for command in commands.replace("taught/*.csv", "taught/01.csv taught/02.csv").splitlines():
        result = motorium(*shlex.split(command)[1:])
        assert result.status == 0, result.err

    # The ball is in the way: the same plan without it would hit it.
    text = Path("carry.toml").read_text()
    Path("clear.toml").write_text(text.replace("[0.56,", "[5.6,"))
    assert motorium("plan", "clear.toml", "-o", "clear.csv").status == 0
    path, robot = mt.read_log("clear.csv"), mt.Robot.load("arm7.urdf")
    scene = mt.Scene([mt.Sphere((0.56, 0.0, 0.33), 0.07)])
    assert scene.clearance(robot, path.q).min() < 0


def test_the_demo_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "carry.toml").write_text("mine")
    result = motorium("demo", "--out", tmp_path)
    assert (result.status, "new folder" in result.err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("seed", range(5))
def test_the_ball_stays_within_three_sigmas_of_each_forecast(seed):
    random = np.random.default_rng(seed)
    corners = random.normal(size=(3, 3))[[0, 1, 2, 0]]
    ball = world.Ball.random(np.array([0.0, 1.0, 2.5, 4.0]), corners, random)
    for now in random.uniform(0, 30, 10):
        times, positions, sigma = ball.forecast(now, 6.0)
        moments = np.linspace(now, now + 6.0, 200)
        expected = np.column_stack([np.interp(moments, times, x) for x in positions.T])
        missed = np.linalg.norm(ball.at(moments) - expected, axis=1)
        assert (missed <= 3 * np.interp(moments, times, sigma) + 1e-9).all()
