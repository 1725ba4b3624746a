"""Logs and robots that the tests of reading share."""

import tomllib
from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from benchmarks.reading import waves
from motorium.logs.write import write_log
from motorium.robot.robot import Robot

ARM = Robot.bundled("arm3")
NAMES = ARM.joint_names


def arm_log(n_rows=600, rate=100.0):
    return replace(waves(n_rows, 3, rate), joint_names=NAMES)


def saved(log, path):
    write_log(log, path)
    return path


def save_table(path, header, *columns, separator=","):
    header = separator.join(header)
    np.savetxt(path, np.column_stack(columns), "%.17g", separator, header=header, comments="")
    return path


def codes(log):
    return [finding.code for finding in log.findings]


def remedy(log, code):
    """Return the layout that a finding proposes."""
    return tomllib.loads(next(found.remedy for found in log.findings if found.code == code))


def assert_same(log, expected, atol=0.0):
    assert log.joint_names == expected.joint_names
    assert_allclose(log.time - log.time[0], expected.time - expected.time[0], rtol=0, atol=1e-12)
    for signal in ("q", "dq", "tau"):
        if getattr(expected, signal) is None:
            assert getattr(log, signal) is None
        else:
            assert_allclose(getattr(log, signal), getattr(expected, signal), rtol=0, atol=atol)


def some_joints(log, columns, names=None):
    signals = {signal: getattr(log, signal)[:, columns] for signal in ("q", "dq", "tau")}
    return replace(log, joint_names=names or tuple(log.joint_names[i] for i in columns), **signals)
