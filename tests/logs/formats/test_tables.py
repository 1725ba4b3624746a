import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.reading import EPOCH
from motorium.core.errors import MotoriumError
from motorium.logs.formats import parquet, text
from motorium.logs.read import read_log
from motorium.logs.write import log_columns
from tests.logs.samples import (
    ARM,
    NAMES,
    arm_log,
    assert_same,
    codes,
    save_table,
    saved,
    some_joints,
)

LOG = arm_log()
COLUMNS = log_columns(LOG, q=LOG.q, dq=LOG.dq, tau=LOG.tau)


def each_line(change):
    return lambda content: "".join(change(line) + "\n" for line in content.splitlines())


SAVINGS = {
    "windows": lambda s: "\ufeff" + s.replace("\n", "\r\n"),
    "old mac": lambda s: s.replace("\n", "\r"),
    "semicolons": lambda s: s.replace(",", ";"),
    "decimal comma": lambda s: s.replace(",", ";").replace(".", ","),
    "tabs": lambda s: s.replace(",", "\t"),
    "spaces": lambda s: s.replace(",", " "),
    "aligned": each_line(lambda line: "".join(f"{cell:>26}" for cell in line.split(","))),
    "padded": lambda s: s.replace(",", " , "),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "title": lambda s: "Run 7 of the arm\nExported,2024\n\n" + s,
    "comment header": lambda s: "# " + s,
    "units row": lambda s: s.replace("\n", "\ns" + ",rad" * 6 + ",N m" * 3 + "\n", 1),
    "units in header": lambda s: s.replace("time", "Time [s]", 1),
    "capitals": lambda s: s.upper(),
    "blank lines": lambda s: s.replace("\n0.5,", "\n\n  \n0.5,") + "\n\n",
    "bare separators": lambda s: s + ",,,,,,,,,\n" * 3,
    "trailing separator": each_line(lambda line: line + ","),
    "no last line end": lambda s: s.rstrip(),
    "reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "a column of words": each_line(lambda line: line + ",remark"),
}


def rewritten(tmp_path, change):
    path = saved(LOG, tmp_path / "run.csv")
    path.write_bytes(change(path.read_text()).encode())
    return path


def with_cell(row, column, value):
    def change(content):
        table = [line.split(",") for line in content.splitlines()]
        for index in np.atleast_1d(row):
            table[index][column] = value
        return "".join(",".join(cells) + "\n" for cells in table)

    return change


@pytest.mark.parametrize("block", [4000, 1 << 24])
@pytest.mark.parametrize("saving", SAVINGS)
def test_every_way_of_saving_gives_the_same_log(tmp_path, monkeypatch, saving, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    log = read_log(rewritten(tmp_path, SAVINGS[saving]), robot=ARM)
    assert_same(log, LOG)
    assert not log.findings


def test_rows_with_empty_cells_or_cut_off_are_counted_aloud(tmp_path, caplog):
    path = rewritten(tmp_path, lambda s: with_cell([5, 6, 7], 8, "")(s)[:-50])
    assert_same(read_log(path), LOG[np.delete(np.arange(599), [4, 5, 6])])
    assert "Skipped 4 of 600 rows" in caplog.text


def test_a_cut_number_is_not_read_even_if_later_columns_are_unused(tmp_path):
    path = rewritten(tmp_path, lambda s: SAVINGS["a column of words"](s)[: -len("55,remark\n")])
    assert_same(read_log(path), LOG[:-1])


@pytest.mark.parametrize("cut", range(2, 22))
def test_a_last_row_cut_anywhere_is_skipped(tmp_path, cut):
    rows = "".join(f"{row / 100:.2f},{row / 100:.4f},{-row:.4f}\n" for row in range(100))
    (tmp_path / "run.csv").write_text("time,q_a,tau_a\n" + rows[:-cut])
    log = read_log(tmp_path / "run.csv")
    assert (len(log), codes(log)) == (99, ["skipped-rows"] * (cut < 21))


@pytest.mark.parametrize("value", ["nan", "-inf", "#DIV/0!", "1 234", "1,5"])
def test_a_bad_cell_is_named_and_can_be_skipped(tmp_path, monkeypatch, value):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4000)
    path = rewritten(tmp_path, with_cell(300, 2, value))
    where = "has more" if "," in value else f"column q_{NAMES[1]}"
    with pytest.raises(MotoriumError, match=f"row 301,? {where}.*skip_invalid = true"):
        read_log(path)
    assert_same(read_log(path, layout={"skip_invalid": True}), LOG[np.arange(600) != 299])


@pytest.mark.parametrize("value", ["", "nan", "0"])
def test_effort_that_is_missing_throughout_is_absent(tmp_path, value):
    def change(content):
        for column in (7, 8, 9):
            content = with_cell(np.arange(1, 601), column, value)(content)
        return content

    log = read_log(rewritten(tmp_path, change))
    assert_same(log, replace(LOG, tau=None))
    assert codes(log) == ["effort-absent"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows of numbers"),
        (b"time,q_a\n", "no rows of numbers"),
        ("time,q_a\n0,1\n".encode("utf-16"), "UTF-8"),
        (b"1,2,3\n4,5,6\n", "3 without a header.*columns = "),
        (b"q_a,q_b\n1,2\n", "rate = "),
        (b"time,q_a,q_a\n0,1,2\n", "two columns are called 'q_a'"),
        (b"time,q_a,tau_b\n0,1,2\n", "b has tau but no position"),
        (b"time,q_a,q_b\n0,1,\n1,2,\n", "no number in q_b"),
        (b"PAR1 and then nothing", "damaged"),
        (b"PK\x03\x04 and then nothing", "damaged"),
    ],
)
def test_unusable_files_are_refused_by_cause(tmp_path, content, message):
    (tmp_path / "run.csv").write_bytes(content)
    with pytest.raises(MotoriumError, match=f"run.csv: .*{message}"):
        read_log(tmp_path / "run.csv")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(MotoriumError, match=r"cannot read .*gone\.csv"):
        read_log(tmp_path / "gone.csv")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("unit", ["ms", "us", "ns", "date"])
def test_stamps_since_1970_keep_their_precision(tmp_path, kind, unit):
    ticks = pl.Series(EPOCH + np.round(LOG.time * 1e9).astype(np.int64))
    per_tick = {"ms": 10**6, "us": 10**3, "ns": 1}
    time = ticks.cast(pl.Datetime("ns")) if unit == "date" else ticks // per_tick[unit]
    getattr(pl.DataFrame(COLUMNS | {"time": time}), f"write_{kind}")(tmp_path / "run")
    log = read_log(tmp_path / "run")
    assert_same(log, LOG)
    assert log_columns(log)["time"][0] == EPOCH / 1e9


def test_parquet_with_a_list_per_row(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_BYTES", 4000)
    frame = pl.DataFrame({"time": LOG.time, "q": LOG.q, "dq": LOG.dq.tolist(), "tau": LOG.tau})
    frame.write_parquet(tmp_path / "run[1].parquet")
    assert_same(read_log(tmp_path / "run[1].parquet", robot=ARM), LOG)


def test_numpy_archives(tmp_path):
    signals = {"q": LOG.q[:, ::-1], "dq": LOG.dq[:, ::-1], "tau": LOG.tau[:, ::-1]}
    np.savez(tmp_path / "arrays.npz", time=LOG.time, joint_names=NAMES[::-1], **signals)
    np.savez_compressed(tmp_path / "columns.npz", **COLUMNS)
    np.save(tmp_path / "table.npy", np.column_stack(list(COLUMNS.values())))
    columns = {"time": 0, "q": "1-3", "dq": [4, 5, 6], "tau": "7..9"}
    assert_same(read_log(tmp_path / "arrays.npz", robot=ARM), LOG)
    assert_same(read_log(tmp_path / "columns.npz"), LOG)
    assert_same(read_log(tmp_path / "table.npy", robot=ARM, layout={"columns": columns}), LOG)


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.savez(tmp_path / "run.npz", time=LOG.time, q=LOG.q.astype(object))
    with pytest.raises(MotoriumError, match="allow_pickle"):
        read_log(tmp_path / "run.npz")


def test_static_poses_in_a_deep_array(tmp_path):
    np.savez(tmp_path / "poses.npz", data=np.stack([LOG.q, LOG.tau, LOG.dq], axis=1))
    columns = {"q": "data_0_*", "tau": "data_1", "approach": "data_2_*"}
    log = read_log(tmp_path / "poses.npz", layout={"static": True, "columns": columns})
    assert log.time is None
    assert_array_equal(log.tau, LOG.tau)
    assert_array_equal(log.approach, np.sign(LOG.dq))


def test_rtde_opens_and_its_currents_need_gains(tmp_path):
    kinds = ("target_q", "actual_q", "actual_qd", "actual_current")
    header = ["timestamp", *(f"{kind}_{joint}" for kind in kinds for joint in range(3))]
    columns = LOG.time, -LOG.q, LOG.q, LOG.dq, LOG.tau / 8
    path = save_table(tmp_path / "robot_data.csv", header, *columns, separator=" ")
    assert codes(read_log(path)) == ["effort-units"]
    log = read_log(path, robot=ARM, layout={"gains": 8})
    assert_same(log, LOG)
    assert not log.findings


def test_one_file_per_signal(tmp_path):
    save_table(tmp_path / "pos.txt", NAMES, LOG.q)
    save_table(tmp_path / "torque.txt", NAMES[::-1], LOG.tau[:, ::-1])
    layout = {"files": {"q": "pos.txt", "tau": "torque.txt"}, "rate": 100}
    for path in (tmp_path, tmp_path / "pos.txt", tmp_path / "torque.txt"):
        assert_same(read_log(path, layout=layout), replace(LOG, dq=None))
    save_table(tmp_path / "torque.txt", NAMES, LOG.tau[:500])
    with pytest.raises(MotoriumError, match=re.escape("pos.txt has 600, torque.txt has 500")):
        read_log(tmp_path, layout=layout)


def test_signal_files_with_stamps_must_agree(tmp_path):
    save_table(tmp_path / "pos.csv", ["time", *NAMES], LOG.time, LOG.q)
    save_table(tmp_path / "tau.csv", ["time", *NAMES], LOG.time, LOG.tau)
    layout = {"files": {"q": "pos.csv", "tau": "tau.csv"}}
    assert_same(read_log(tmp_path, layout=layout), replace(LOG, dq=None))
    save_table(tmp_path / "tau.csv", ["time", *NAMES], LOG.time + 1, LOG.tau)
    with pytest.raises(MotoriumError, match="stamps"):
        read_log(tmp_path, layout=layout)


def test_a_skipped_row_keeps_its_place_at_a_fixed_rate(tmp_path):
    (tmp_path / "run.csv").write_text("q_a,q_b\n0,1\n\n0,1\n,\n0,1\n")
    assert_allclose(read_log(tmp_path / "run.csv", layout={"rate": 10}).time, [0, 0.1, 0.3])


def rostopic_rows(log):
    for row, time in enumerate(log.time):
        stamp = EPOCH + round(time * 1e9)
        values = np.r_[log.q[row], log.dq[row], log.tau[row]].tolist()
        yield ",".join(map(str, [stamp + 999 * row, row, stamp, "", *log.joint_names, *values]))


def test_rostopic_with_two_publishers_and_a_cut_row(tmp_path):
    fields = [f"{name}{i}" for name in ("name", "position", "velocity", "effort") for i in range(2)]
    header = ["header.seq", "header.stamp", "header.frame_id", *fields]
    pairs = zip(*(rostopic_rows(some_joints(LOG, j)) for j in ([2, 0], [1])), strict=True)
    lines = ["%time," + ",".join(f"field.{name}" for name in header), *np.ravel(list(pairs))]
    (tmp_path / "echo.csv").write_text("\n".join([*lines, lines[-2][:-30]]))
    log = read_log(tmp_path / "echo.csv", robot=ARM)
    assert_same(log, LOG)
    assert (log.format, codes(log)) == ("rostopic CSV", ["broken-rows"])


@pytest.mark.parametrize("pattern", ["{joint}/{field}", "{field}[{index}]", "{field}.{index}"])
def test_plotjuggler_with_other_topics_between(tmp_path, pattern):
    stamps = 1.7e9 + LOG.time
    columns = {"__time": stamps + 0.002, "/arm/joint_states/header/stamp": stamps}
    for field, signal in (("effort", LOG.tau), ("position", LOG.q), ("velocity", LOG.dq)):
        for index, joint in enumerate(NAMES):
            name = pattern.format(joint=joint, field=field, index=index)
            columns[f"/arm/joint_states/{name}"] = signal[:, index]
    other = pl.DataFrame({"__time": stamps + 0.005, "/tool/pose/position/x": LOG.time})
    frame = pl.concat([pl.DataFrame(columns), other], how="diagonal").sort("__time")
    frame.write_csv(tmp_path / "export.csv")
    log = read_log(tmp_path / "export.csv", robot=ARM)
    assert_same(log, LOG)
    assert (log.format, log.findings) == ("PlotJuggler CSV", ())


def typed(tmp_path, head, row, encoding="utf-8"):
    lines = [head, *map(row, range(100))]
    (tmp_path / "run.csv").write_text("\n".join(lines) + "\n", encoding=encoding)
    return tmp_path / "run.csv"


def european(number):
    return number.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("time [ms];q_a", lambda k: f"{10 * k};{'1,099' if k > 80 else 0}"),
        ("time [ms]\tq_a", lambda k: f"{10 * k}\t{0 if 20 < k < 80 else '1,099'}"),
        ("time [ms];q_a", lambda k: f"{10 * k};{'1.099' if k > 80 else 0}"),
        ("time;q_a;q_b", lambda k: f"0.{k:02};1,{k:03};0,5"),
        ("time;q_a", lambda k: f"2024-03-01 14:03:00,{k:02}0;1,{k:03}"),
        ("kp,50,60\ntime,q_a,q_b", lambda k: f"0.{k:02},1.{k:03},0.5"),
        ("2024,03,01\n\ntime,q_a,q_b,q_c", lambda k: f"0.{k:02},1.{k:03},0.5,0.5"),
    ],
)
def test_the_first_lines_do_not_mislead(tmp_path, head, row):
    log = read_log(typed(tmp_path, head, row))
    assert len(log) == 100
    assert_allclose([log.time[-1], log.q[-1, 0]], [0.99, 1.099])


@pytest.mark.parametrize("layout", [None, {"gains": 0.01}])
@pytest.mark.parametrize("form", [",d", ",.1f"])
def test_a_thousands_point_is_not_read_as_a_decimal_one(tmp_path, form, layout):
    path = typed(
        tmp_path, "time;q_a;tau_a", lambda k: european(f"0.{k:02};0.{k:02};{910 + k:{form}}")
    )
    with pytest.raises(MotoriumError, match=r"row 92, column tau_a holds '1\.000.*thousands"):
        read_log(path, layout=layout)


@pytest.mark.parametrize(
    ("head", "row", "message"),
    [
        ("time,q_a", "14:03:00.{0:02},0.{0}", "Write time in seconds.*rate"),
        ("time|q_a", "0.{0:02}|0.{0}", r"begins '0.*\|.*between commas"),
        ("time,q_a [°]", "0.{0:02},0.{0}", "not in UTF-8"),
        ("time,q_a °", "0.{0:02},0.{0}", "not in UTF-8"),
        ("time,q_a\nµs,deg", "{0}0000,0.{0}", "not in UTF-8"),
    ],
)
def test_a_whole_column_in_another_form_is_refused_with_its_remedy(tmp_path, head, row, message):
    with pytest.raises(MotoriumError, match=message) as error:
        read_log(typed(tmp_path, head, row.format, "cp1252"))
    assert "skip_invalid" not in str(error.value)
