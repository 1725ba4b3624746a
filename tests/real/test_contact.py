"""The contact alarm on a UR10e, fitted on its four training logs."""

from functools import cache

import numpy as np
import pytest

from benchmarks.payload_data import switching
from benchmarks.recordings import UR10E_TRAINING, ur10e, ur10e_log, ur10e_model
from motorium.context.discrete.fit import fit_contexts
from motorium.control.monitor import Monitor

pytestmark = pytest.mark.real

any_way = pytest.mark.parametrize(
    "way", ["plain", "learning", "no velocity", "payload", "bank", "bank and payload"]
)

UNTOUCHED = (
    "20_02_19_14harm50sec",
    "20_01_17-ptp_10_points",
    "19_12_23_free",
    "20_01_17-p1",
    "20_01_17-p2",
)
# Seconds into the log, read off the motor currents.
PUSHES = [(1.8, 2.8), (4.6, 5.9), (8.3, 9.5), (11.8, 13.2)]


@cache
def bank():
    logs = {"empty": map(ur10e_log, UR10E_TRAINING), "loaded": [ur10e_log("20_01_13-load_2600")]}
    return fit_contexts(logs, robot=ur10e())


def onsets(name, way):
    """Return when each alarm starts. Rows go in as logged, though their spacing is uneven."""
    log, model = ur10e_log(name), bank() if "bank" in way else ur10e_model()
    frame = "tool0" if "payload" in way else None
    monitor = Monitor(model, dt=0.01, payload_frame=frame, learn=way == "learning")
    dq = [None] * len(log) if way == "no velocity" else log.dq
    contact = [monitor.update(*row).contact for row in zip(log.q, dq, log.tau, strict=True)]
    return log.time[np.diff(contact, prepend=0) > 0] - log.time[0]


@any_way
def test_each_push_raises_the_alarm(way):
    times = onsets("20_01_22-push_pose_1", way)
    counts = [np.sum((start < times) & (times < stop)) for start, stop in PUSHES]
    assert min(counts) > 0
    # A push that passes for a known load can sound again as it ends.
    assert all(any(start < time < stop + 0.1 for start, stop in PUSHES) for time in times)


@any_way
@pytest.mark.parametrize("name", UNTOUCHED)
def test_an_untouched_arm_raises_none(name, way):
    assert len(onsets(name, way)) == 0


def test_a_pick_is_a_brief_contact_and_then_a_load():
    log, mass = switching(10.0)
    monitor = Monitor(ur10e_model(), dt=0.01, payload_frame="tool0", learn=True)
    found = [monitor.update(*row) for row in zip(log.q, log.dq, log.tau, strict=True)]
    assert (log.time[[status.contact for status in found]] % 10).max() < 0.5
    assert [status.load.mass for status in found[900::1000]] == pytest.approx(
        mass[900::1000], abs=0.15
    )
