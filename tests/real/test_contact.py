"""The contact alarm on a UR10e, fitted on its four training logs."""

import numpy as np
import pytest

from benchmarks.recordings import ur10e_log, ur10e_model
from motorium.control.monitor import Monitor

pytestmark = pytest.mark.real

any_way = pytest.mark.parametrize("way", ["plain", "learning", "no velocity"])

UNTOUCHED = (
    "20_02_19_14harm50sec",
    "20_01_17-ptp_10_points",
    "19_12_23_free",
    "20_01_17-p1",
    "20_01_17-p2",
)
# Seconds into the log, read off the motor currents.
PUSHES = [(1.8, 2.8), (4.6, 5.9), (8.3, 9.5), (11.8, 13.2)]


def onsets(name, way):
    """Return when each alarm starts. Rows go in as logged, though their spacing is uneven."""
    log, monitor = ur10e_log(name), Monitor(ur10e_model(), dt=0.01, learn=way == "learning")
    dq = [None] * len(log) if way == "no velocity" else log.dq
    contact = [monitor.update(*row).contact for row in zip(log.q, dq, log.tau, strict=True)]
    return log.time[np.diff(contact, prepend=0) > 0] - log.time[0]


@any_way
def test_each_push_raises_the_alarm(way):
    times = onsets("20_01_22-push_pose_1", way)
    counts = [np.sum((start < times) & (times < stop)) for start, stop in PUSHES]
    assert min(counts) > 0
    assert sum(counts) == len(times)


@any_way
@pytest.mark.parametrize("name", UNTOUCHED)
def test_an_untouched_arm_raises_none(name, way):
    assert len(onsets(name, way)) == 0
