from dataclasses import replace

import numpy as np
import pytest

import motorium as mt
from experiments.demonstrations import SINUSOID, demonstrate, reach
from tests.cli.shell import motorium


def written(logs, folder):
    paths = [folder / f"demo{k}.csv" for k in range(len(logs))]
    for log, path in zip(logs, paths, strict=True):
        mt.write_log(log, path)
    return paths


@pytest.mark.parametrize("without", [{}, {"dq": None}])
def test_imitate_saves_the_potential_and_reports_on_it(without, tmp_path):
    logs = [replace(log, **without) for log in demonstrate(SINUSOID, 30, 40, 0).logs()]
    paths = written([replace(log, joint_names=("a<b>", "c")) for log in logs], tmp_path)
    saved, report = tmp_path / "it.npz", tmp_path / "it.html"
    facts = motorium("imitate", *paths, "-o", saved, "--report", report, "--json").json
    assert facts["method"] == "direct" and facts["held_out_error"] < 1e-3
    assert len(facts["error_per_demonstration"]) == 30
    q = np.array([[0.5, -0.5]])
    np.testing.assert_allclose(mt.load(saved).gradient(q), SINUSOID.gradient(q), atol=1e-3)
    page = report.read_text(encoding="utf-8")
    assert all(text in page for text in ("Slices", "Held-out error", "What is not identified"))
    assert "a<b>" not in page


@pytest.mark.parametrize("method", ["auto", "held", "alignment"])
def test_imitate_takes_out_task_motion(method, tmp_path):
    logs = reach(mt.Robot.bundled("arm7"), "tool0", 3, np.full(7, 0.6), 6, 0)[0]
    robot = ("--robot", mt.Robot.bundled_path("arm7"), "--frame", "tool0", "--task", "position")
    files = (*written(logs, tmp_path), "-o", tmp_path / "it.npz", "--report", tmp_path / "it.html")
    result = motorium("imitate", *files, *robot, "--method", method, "--width", "wide")
    assert result.status == 0, result.err
    assert "position" in result.out


def test_one_demonstration_is_refused_and_nothing_is_written(tmp_path):
    paths = written(demonstrate(SINUSOID, 1, 40, 0).logs(), tmp_path)
    result = motorium("imitate", *paths, "-o", tmp_path / "it.npz")
    assert result.status == 2 and "at least two" in result.err
    assert not (tmp_path / "it.npz").exists()
