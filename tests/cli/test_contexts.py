import csv
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import motorium as mt
from tests.cli.shell import motorium
from tests.simulated import model, recording, robot

URDF = mt.Robot.bundled_path("arm7")


@cache
def holding(since):
    """Return 30 s in which the arm picks up 1.5 kg at `since` seconds."""
    plant, motion = mt.Plant(robot("arm7"), dt=0.004), mt.Sinusoids.random(robot("arm7"), seed=7)
    pick = since, lambda plant: plant.attach("tool0", 1.5, (0.02, 0.0, 0.08))
    return mt.record(plant, motion, 30.0, events=[pick])


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mt.write_log(holding(0.0), "loaded.csv")
    mt.write_log(holding(15.0), "mixed.csv")
    model("arm7").save("arm.npz")


def test_separate_names_the_contexts_and_other_commands_take_the_bank():
    arguments = "--robot", URDF, "--name", "empty", "--name", "=drill", "--report", "r.html"
    found = motorium("separate", "mixed.csv", "-o", "bank.npz", *arguments, "--json").json
    first, second = found["logs"][0]["segments"]
    assert (first["context"], second["context"]) == ("empty", "=drill")
    assert second["start"] == pytest.approx(15.0, abs=0.1)

    assert motorium("recognise", "bank.npz", "loaded.csv", "-o", "out.csv").status == 0
    rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8").splitlines()))
    assert len(rows) == len(holding(0.0))
    assert np.mean([row["context"] == "'=drill" for row in rows]) > 0.99

    Path("tables").mkdir()
    motorium("recognise", "bank.npz", "mixed.csv", "loaded.csv", "-o", "tables", "--jobs", 2)
    tables = "tables/loaded-contexts.csv", "out.csv"
    spread, alone = (np.loadtxt(x, delimiter=",", skiprows=1, usecols=(0, 2, 3)) for x in tables)
    assert spread == pytest.approx(alone)

    assert "--context" in motorium("predict", "bank.npz", "loaded.csv", "-o", "out.csv").err
    options = "--frame", "tool0", "--context", "empty", "--json"
    mass = motorium("weigh", "bank.npz", "loaded.csv", *options).json["mass"]
    assert mass == pytest.approx(1.5, rel=0.03)


def test_weigh_splits_a_log_whose_load_changes():
    arguments = "arm.npz", "loaded.csv", "mixed.csv", "--frame", "tool0", "--json"
    whole, mixed = motorium("weigh", *arguments, "--report", "r.html").json["logs"]
    assert whole["mass"] == pytest.approx(1.5, rel=0.02)
    assert whole["com"] == pytest.approx([0.02, 0.0, 0.08], abs=0.005)
    assert [part["mass"] for part in mixed["intervals"]] == pytest.approx([0.0, 1.5], abs=0.04)
    spread = motorium("weigh", *arguments, "--jobs", 2).json["logs"]
    assert [log["mass"] for log in spread] == pytest.approx([whole["mass"], mixed["mass"]], 1e-9)


def test_the_ur_setting_is_the_total_and_needs_the_tool():
    arguments = "weigh", "arm.npz", "loaded.csv", "--frame", "tool0", "--setting", "ur"
    assert "--tool-mass" in motorium(*arguments).err
    facts = motorium(*arguments, "--tool-mass", 1, "--tool-com", 0, 0, 0.05, "--json").json
    assert facts["settings"][0].startswith(f"set_target_payload({facts['mass'] + 1:.4f}")


def test_calibrate_scales_the_gains_to_the_known_mass():
    arguments = "arm.npz", "loaded.csv", "--frame", "tool0", "--mass", 1.8, "--json"
    assert motorium("calibrate", *arguments).json["factor"][1] == pytest.approx(1.2, rel=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("weigh arm.npz loaded.csv --frame hand", "tool0"),
        ("weigh arm.npz loaded.csv", "tool0"),
        ("weigh arm.npz other.csv --frame tool0", "joint"),
        ("recognise arm.npz loaded.csv -o out.csv", "motorium separate"),
        ("recognise arm.npz loaded.csv mixed.csv -o out.csv", "folder"),
    ],
)
def test_bad_input_names_the_remedy(arguments, message):
    mt.write_log(recording("arm3"), "other.csv")
    result = motorium(*arguments.split())
    assert result.status == 2
    assert message in result.err.splitlines()[-1]
