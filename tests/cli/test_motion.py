import json

import numpy as np
import pytest

import motorium as mt
from benchmarks.recordings import ROOT
from tests.cli.shell import motorium

EXAMPLES = ROOT / "examples" / "problems"
PROBLEM = """start = [0.1, 0.6, 0.3, 1.2, -0.2, 0.8, 0.4]
[robot]
bundled = "arm7"
[[task]]
type = "position"
frame = "tool0"
position = [0.3, 0.3, 0.4]
"""


@pytest.fixture
def solve(tmp_path):
    def solve(text, *options):
        (tmp_path / "problem.toml").write_bytes(text.encode())
        return motorium("ik", tmp_path / "problem.toml", *options)

    return solve


@pytest.mark.parametrize("name", ["reach", "balance"])
def test_the_examples_are_solved_and_reported(name, tmp_path):
    facts = motorium(
        "ik", EXAMPLES / f"{name}.toml", "--json", "--report", tmp_path / "r.html"
    ).json
    assert facts["converged"] and facts["clearance"] > 0
    assert "From above" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_file_as_people_save_it_gives_the_same_posture(solve):
    q = solve(PROBLEM, "--json").json["q"]
    reached = mt.Robot.bundled("arm7").pose(q, "tool0")[:3, 3]
    np.testing.assert_allclose(reached, [0.3, 0.3, 0.4], atol=1e-4)
    typed = PROBLEM.replace('type = "position"', 'Type = "Position"').replace("[robot", "[Robot")
    assert solve("\ufeff" + typed.replace("\n", "\r\n\r\n"), "--json").json["q"] == q


def test_every_kind_of_table_is_read(solve):
    more = """
task = [
  {type = "look_at", frame = "tool0", target = [1, 0, 0], required = true},
  {type = "align", frame = "link2", target = [0, 0, 1], sigma = 1},
  {type = "coupling", coefficients = {joint1 = 1, joint3 = -1}, required = true},
  {type = "posture", target = {joint4 = 0}, lower = 1, upper = inf, sigma = 1e-3, required = true},
  {type = "support", points = [[-1, -1], [1, -1], [0, 1]]},
  {type = "manipulability", frame = "tool0", target = 0.01},
]
obstacle = [
  {type = "half_space", position = [0, 0, -0.1]},
  {type = "capsule", position = [-1, 0, 0], radius = 0.1, length = 1},
  {type = "sphere", position = [0, 0, 0.05], radius = 0.02, held_by = "tool0"},
]
start = {joint2 = 0.5}
"""
    robot = f"robot = {json.dumps(str(mt.Robot.bundled_path('arm7')))}"
    q = solve(robot + more, "--json").json["q"]
    assert q[0] == pytest.approx(q[2], abs=1e-4) and q[3] > 0.999


def test_an_unreachable_target_fails_with_its_reason(solve):
    result = solve(PROBLEM.replace("[0.3, 0.3, 0.4]", "[3, 0, 0]"))
    assert result.status == 2 and "No solution: Position of tool0 is off by" in result.out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("frame =", "frme =", "task 1 position frme: there is no such key"),
        ('"tool0"', '"tol0"', "task 1: no frame 'tol0'"),
        ('"position"', '"place"', "task 1: Input tag 'place'"),
        ("0.3, 0.4]", "0.3, nan]", "finite"),
        ("0.3, 0.4]", "0.3, 0.4]\nsigma = 0", "above zero"),
        ("0.3, 0.4]", "0.3, 0.4]\nself_collision = true", "goes above the first"),
        ("0.3, 0.4]", "0.3, 0.4]\nquaternion = [0, 0, 0, 0]", "length 1"),
        ("0.1, 0.6,", "", "start: the list of joints has shape (5,)"),
        ("bundled", "file", "robot: "),
        ("[robot]", "[robot", "not valid TOML"),
    ],
)
def test_bad_files_name_the_key(solve, old, new, message):
    result = solve(PROBLEM.replace(old, new))
    assert result.status == 2 and "problem.toml" in result.err and message in result.err
