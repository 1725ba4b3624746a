import csv
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from motorium.core.errors import MotoriumError
from motorium.logs import write
from motorium.logs.read import read_log
from motorium.logs.write import write_csv
from tests.logs.samples import arm_log, assert_same, saved


def test_numbers_are_exact_and_text_stays_text(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(write, "_BLOCK_CELLS", 6)
    numbers = rng.normal(size=5) * 10.0 ** rng.integers(-300, 300, 5)
    words = ["=1+1", "@SUM(A1)", 'a "b", c', "<script>", "line\nbreak"]
    write_csv(tmp_path / "out.csv", {"=x": numbers, "a,b": words, "n": range(5)})
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=x", "a,b", "n"]
    assert [float(row[0]) for row in rows] == numbers.tolist()
    assert [row[1] for row in rows] == ["'=1+1", "'@SUM(A1)", *words[2:]]


def test_a_refused_table_leaves_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(MotoriumError, match="one length"):
        write_csv(tmp_path / "out.csv", {"a": [1, 2], "b": [1]})
    assert (tmp_path / "out.csv").read_text() == "old"


@pytest.mark.parametrize("names", [None, ("=1+1", "<script>", 'a, "b"')])
def test_a_log_reads_back(tmp_path, names):
    log = replace(arm_log(), joint_names=names)
    assert_same(read_log(saved(log, tmp_path / "run.csv")), log)


def test_static_poses_read_back(tmp_path):
    log = read_log(saved(replace(arm_log(), time=None, dq=None), tmp_path / "poses.csv"))
    assert log.time is None
    assert_array_equal(log.approach, np.zeros_like(log.q))
