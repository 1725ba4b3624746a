"""What every kind of table offers, and the gathering of its blocks into arrays."""

from collections.abc import Iterable, Mapping
from typing import Protocol

import numpy as np
import polars as pl

from motorium.core.arrays import Indices, Mask
from motorium.logs.formats.recording import Recording

Groups = Mapping[str, list[int | None]]  # each signal's columns; None where a joint has none
BLOCK_BYTES = 16 * 1024**2  # tables are read piecewise, so that memory holds only the result


class Table(Protocol):
    """Named columns. Those of a file without a header are named by `""`."""

    kind: str
    names: list[str]

    def read(self, groups: Groups) -> Recording:
        """Return the wanted columns as signals, for the caller to name the joints."""


def used_columns(groups: Groups) -> list[int]:
    """Return the columns that any signal needs, in the file's order."""
    return sorted({index for group in groups.values() for index in group if index is not None})


def gather(
    blocks: Iterable[tuple[pl.DataFrame, Indices]], groups: Groups, expected_rows: int
) -> Recording:
    """Return the signals in blocks of rows, each with its row numbers and columns named by index."""
    signals: dict[str, np.ndarray] = {}
    blank: dict[str, Mask] = {}
    numbers, time_unit, stop = [np.zeros(0, dtype=np.int64)], None, 0
    for frame, rows in blocks:
        start, stop = stop, stop + len(frame)
        numbers.append(rows)
        if stop > expected_rows:
            expected_rows = stop + stop // 4
            _resize(expected_rows, signals, blank)
        for signal, group in groups.items():
            cells = frame.with_columns(none=pl.lit(None, pl.Float64)).select(
                pl.col("none" if index is None else str(index)).alias(str(place))
                for place, index in enumerate(group)
            )
            if signal == "time" and cells.dtypes[0].is_temporal():
                cells, time_unit = _nanoseconds(cells), "ns"
            whole = signal == "time" and cells.dtypes[0].is_integer()
            cells = cells.cast(pl.Int64 if whole else pl.Float64)
            shape = (expected_rows, len(group))
            if signal not in signals:
                signals[signal] = np.empty(shape, dtype=np.int64 if whole else np.float64)
            if any(cells.null_count().row(0)):
                holes = blank.setdefault(signal, np.zeros(shape, dtype=bool))
                holes[start:stop] = cells.select(pl.all().is_null()).to_numpy()
                cells = cells.fill_null(0 if whole else np.nan)
            signals[signal][start:stop] = cells.to_numpy(order="c")
    _resize(stop, signals, blank)
    return Recording([], signals, blank, np.concatenate(numbers), time_unit=time_unit)


def _resize(n_rows: int, *collections: Mapping[str, np.ndarray]) -> None:
    for arrays in collections:
        for array in arrays.values():
            array.resize((n_rows, array.shape[1]), refcheck=False)


def _nanoseconds(cells: pl.DataFrame) -> pl.DataFrame:
    stamps = cells.to_series()
    is_span = stamps.dtype == pl.Duration
    return (stamps.dt.total_nanoseconds() if is_span else stamps.dt.epoch("ns")).to_frame()
