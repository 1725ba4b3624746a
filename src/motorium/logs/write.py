"""Writing tables, and logs in the plain form."""

import csv
import io
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from motorium.core.arrays import Array
from motorium.core.errors import MotoriumError, listing
from motorium.core.files import PathLike, atomic_write
from motorium.logs.layout import DescribedLog
from motorium.logs.log import Log
from motorium.logs.match import names_of

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_BLOCK_CELLS = 2_000_000


def write_csv(path: PathLike, columns: Mapping[str, ArrayLike]) -> None:
    """Write named columns of numbers or text, each of shape (n_rows,), replacing `path` atomically.

    Numbers read back exactly. Text that a spreadsheet would run as a formula gets an apostrophe.
    """
    import polars as pl

    arrays = [np.asarray(column) for column in columns.values()]
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        shapes = listing(f"{name} {x.shape}" for name, x in zip(columns, arrays, strict=True))
        raise MotoriumError(f"a table needs columns of one length, got {shapes}")
    header = io.StringIO()
    csv.writer(header).writerow(map(_as_text, columns))
    length = max(_BLOCK_CELLS // len(arrays), 1)
    with atomic_write(path) as file:
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        for start in range(0, len(arrays[0]), length):
            cells = [array[start : start + length] for array in arrays]
            frame = pl.DataFrame(
                {
                    str(index): x if x.dtype.kind in "biuf" else list(map(_as_text, x.tolist()))
                    for index, x in enumerate(cells)
                }
            )
            block = io.BytesIO()
            frame.write_csv(block, include_header=False)
            file.write(block.getbuffer())


def write_log(log: Log, path: PathLike) -> None:
    """Write a log as the plain CSV, which holds no coupling, gravity or locked joints."""
    signals = {name: getattr(log, name) for name in ("q", "dq", "ddq", "tau", "approach")}
    if log.time is None and log.approach is None:
        signals["approach"] = np.zeros_like(log.q)  # marks the rows as static poses
    write_csv(path, log_columns(log, **{name: x for name, x in signals.items() if x is not None}))


def log_columns(log: Log, **signals: Array) -> dict[str, Array]:
    """Return the file's own `time`, and `<signal>_<joint>` for each (n_rows, n_joints) signal."""
    origin = log.time_origin if isinstance(log, DescribedLog) else 0
    columns = {} if log.time is None else {"time": log.time + origin}
    for signal, values in signals.items():
        columns |= {f"{signal}_{name}": x for name, x in zip(names_of(log), values.T, strict=True)}
    return columns


def _as_text(value: object) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
