"""Logs in tables: one file of a known form or with a layout, or one file per signal."""

from pathlib import Path

import numpy as np

from motorium.core.errors import MotoriumError, listing
from motorium.logs.finding import Finding
from motorium.logs.formats.binary import NumpyTable, ParquetTable
from motorium.logs.formats.columns import PLAIN, RTDE, Selection, align, select
from motorium.logs.formats.exports import read_plotjuggler, read_rostopic
from motorium.logs.formats.recording import Contents, Recording
from motorium.logs.formats.table import Table
from motorium.logs.formats.text import TextTable
from motorium.logs.layout import Layout, Selector
from motorium.logs.names import numbered


def read_table(path: Path, layout: Layout) -> Contents:
    """Return the joints in one table."""
    table = _open(path, layout)
    given = {str(signal): picked for signal, picked in layout.columns.items()}
    if "q" in given:
        return Contents(table.kind, [_read(table, _with_time(table, given))])
    if isinstance(table, TextTable) and "%time" in table.names[:1]:
        return read_rostopic(table)
    if isinstance(table, TextTable) and "__time" in table.names:
        return read_plotjuggler(table, layout.topic)
    is_rtde = "actual_q_0" in table.names
    form = {
        signal: selector
        for signal, selector in (RTDE if is_rtde else PLAIN).items()
        if select(table.names, {signal: selector}, strict=False).groups
    }
    if "q" not in form:
        found = listing(table.names) if any(table.names) else f"{len(table.names)} without a header"
        raise MotoriumError(
            f"found no columns q_<joint>; the columns are {found}. Say in a layout which hold "
            'what, counting from 0, such as: columns = { time = 0, q = "1-6", tau = "7-12" }'
        )
    contents = Contents("UR RTDE CSV" if is_rtde else table.kind, [])
    contents.recordings.append(_read(table, _with_time(table, form | given)))
    if is_rtde and "tau" in form and "tau" not in given and layout.gains is None:
        message = (
            "Effort is motor current in amperes. Set gains in a layout to each joint's N m per "
            "ampere, which is target_moment over target_current while the joint holds a load."
        )
        contents.findings.append(Finding("effort-units", "stop", message))
    return contents


def read_signal_files(path: Path, layout: Layout) -> Contents:
    """Return the joints in one table per signal, which lie in or beside `path`."""
    folder = path if path.is_dir() else path.parent
    files: dict[str, Path] = {signal: folder / name for signal, name in layout.files.items()}
    files = {"q": path} | files
    if path not in files.values() and path != folder:
        raise MotoriumError(f"it is not among the layout's files: {listing(layout.files.values())}")
    parts = {signal: _read_signal(file, signal, layout) for signal, file in files.items()}
    lengths = [len(part) for part in parts.values()]
    if max(lengths) - min(lengths) > 1:  # one file's last row may not have been written
        counts = listing(f"{files[signal].name} has {len(part)}" for signal, part in parts.items())
        raise MotoriumError(f"the files must have the same rows, but {counts}")
    whole = parts["q"]
    for part in parts.values():
        part.keep_rows(slice(min(lengths)))
    for signal, part in parts.items():
        if not _same_stamps(whole, part):
            raise MotoriumError(f"{files[signal].name} and {files['q'].name} have different stamps")
        if signal != "time":
            order = align(signal, {name: i for i, name in enumerate(part.names)}, whole.names)
            if None in order:
                raise MotoriumError(f"{files[signal].name} has only {listing(part.names)}")
            part.keep_joints([part.names[index] for index in order if index is not None])
        else:
            whole.time_unit = part.time_unit
        whole.signals[signal], whole.labels[signal] = part.signals[signal], part.labels[signal]
        if signal in part.blank:
            whole.blank[signal] = part.blank[signal]
    contents = Contents("one table per signal", [whole])
    if max(lengths) > min(lengths):
        message = "Skipped the last row, which is not in every file."
        contents.findings.append(Finding("last-row", "repaired", message))
    return contents


def _same_stamps(one: Recording, other: Recording) -> bool:
    """Return whether rows were taken within a step of each other, as far as both files say."""
    if "time" not in one.signals or "time" not in other.signals:
        return True
    mine, theirs = one.signals["time"], other.signals["time"]
    return not np.nanmedian(np.abs(mine - theirs)) > (np.nanmax(mine) - np.nanmin(mine)) / len(mine)


def _read_signal(path: Path, signal: str, layout: Layout) -> Recording:
    """Return one file's signal: the layout's columns, or else all but that of time."""
    table = _open(path, layout)
    given: dict[str, Selector] = {key: x for key, x in layout.columns.items() if key == signal}
    if "time" in layout.columns and "time" not in layout.files:
        given["time"] = layout.columns["time"]
    if signal == "time":
        selection = select(table.names, {"time": 0} | given, strict=True)
    else:
        selection = _with_time(table, given)
    if signal not in selection.groups:
        rest = [i for i in range(len(table.names)) if i not in selection.groups.get("time", [])]
        names = [table.names[index] for index in rest]
        named = all(names) and len(set(names)) == len(names) and layout.joints is None
        selection = Selection(
            names if named else numbered(len(rest)), {**selection.groups, signal: [*rest]}
        )
    return _read(table, selection)


def _open(path: Path, layout: Layout) -> Table:
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PAR1"):
        return ParquetTable(path)
    if magic.startswith((b"PK\x03\x04", b"\x93NUMPY")):
        return NumpyTable(path)
    return TextTable(path, layout.skip_invalid)


def _with_time(table: Table, selectors: dict[str, Selector]) -> Selection:
    """Return the selection, with a column called "time" if the layout names no other."""
    if "time" not in selectors and select(table.names, {"time": "time"}, strict=False).groups:
        selectors = {"time": "time"} | selectors
    return select(table.names, selectors, strict=True)


def _read(table: Table, selection: Selection) -> Recording:
    recording = table.read(selection.groups)
    if not len(recording):
        raise MotoriumError("the table has no rows")
    recording.names = selection.names
    recording.labels = {
        signal: [signal if i is None else table.names[i] or str(i) for i in group]
        for signal, group in selection.groups.items()
    }
    if recording.blank.keys() == recording.signals.keys():
        # Spreadsheets leave rows of bare separators below the data.
        filled = ~np.all([holes.all(axis=1) for holes in recording.blank.values()], axis=0)
        recording.keep_rows(slice(len(filled) - int(filled[::-1].argmax())))
    return recording
