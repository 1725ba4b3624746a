from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import motorium as mt
from experiments.switching import noisy, record_labels
from motorium.context.discrete.confirmation import agree, confirm
from motorium.context.discrete.fit import read_windows
from motorium.context.discrete.separation import separate

TRUTH = np.arange(8000) // 900 % 2


@cache
def seven_joints(n_contexts):
    return noisy(record_labels(mt.Robot.bundled("arm7"), TRUTH % n_contexts, 5), 5)


def test_regions_of_the_motion_are_joined_and_loads_are_not():
    windows = read_windows(seven_joints(2), None, 0)[2]
    truth, first = TRUTH[np.round(windows.time[:, 2] * 100).astype(int)], windows.q[:, 0, 0]
    labels = 2 * truth + (first > np.median(first))
    labels[:5] = truth[:5] = -1
    assert_array_equal(confirm(windows, labels).labels, truth)


def test_agreement_ignores_numbering_but_not_content():
    labels = np.repeat([0, 1, 2, -1], 30)
    assert agree(labels, np.repeat([2, 0, 1, 1], 30))
    assert not agree(labels, np.repeat([0, 1, 1, 1], 30))
    assert not agree(labels, np.roll(labels, 10))


@pytest.mark.parametrize("n_contexts", [1, 2])
def test_errors_of_the_waves_are_never_returned_as_contexts(n_contexts):
    try:
        outcome = separate(seven_joints(n_contexts)).n_contexts
    except mt.MotoriumError as error:
        outcome = str(error)
    assert outcome == n_contexts or "do not settle" in str(outcome)
