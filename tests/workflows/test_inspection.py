import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from motorium.workflows.inspection import inspect_log
from tests.logs.samples import ARM, NAMES, arm_log, codes, saved, some_joints

LOG = arm_log()
LOG = replace(LOG, tau=ARM.inverse_dynamics(LOG.q, LOG.dq, 0 * LOG.q) + LOG.dq)


def test_a_clean_log_is_described(tmp_path):
    found = inspect_log(saved(LOG, tmp_path / "run.csv"), ARM)
    assert (found.name, found.format, found.rows) == ("run.csv", "CSV", 600)
    assert (found.rate, found.duration) == pytest.approx((100, 5.99))
    assert found.signals == ("time", "q", "dq", "tau")
    assert found.joints[1].tau == (LOG.tau[:, 1].min(), LOG.tau[:, 1].max())
    assert found.usable and not found.findings
    assert json.loads(json.dumps(asdict(found), allow_nan=False))["joints"][0]["name"] == NAMES[0]


def test_the_match_and_locked_joints_are_shown(tmp_path):
    log = some_joints(LOG, [1, 0], (f"r_{NAMES[1]}", f"r_{NAMES[0]}"))
    found = inspect_log(saved(replace(log, tau=None), tmp_path / "run.csv"), ARM)
    assert [(j.name, j.logged_as) for j in found.joints] == [(n, f"r_{n}") for n in NAMES[:2]]
    assert found.locked == {NAMES[2]: 0.0}
    assert codes(found) == ["joint-names", "effort-absent"]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"q": np.degrees(LOG.q), "dq": None}, "degrees"),
        ({"time": 0 * LOG.time}, "no-time"),
        ({"tau": LOG.tau / 12}, "effort-units"),
    ],
)
def test_stops_are_returned_not_raised(tmp_path, changes, code):
    found = inspect_log(saved(replace(LOG, **changes), tmp_path / "run.csv"), ARM)
    assert codes(found) == [code]
    assert not found.usable
