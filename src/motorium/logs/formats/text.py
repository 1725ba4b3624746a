"""Tables in text files, parsed block by block with Polars."""

import re
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from motorium.core import Indices, MotoriumError
from motorium.logs.formats.cells import list_widths, pack_lists, unpack_lists, with_quotes_closed
from motorium.logs.formats.dialect import sniff, split
from motorium.logs.formats.preamble import MARK, Preamble
from motorium.logs.formats.raw_log import MAX_VALUES, SKIP_HINT, Groups, RawLog, require_value_limit
from motorium.logs.formats.table import BLOCK_BYTES, NO_VALUE, Table, gather, used_columns
from motorium.logs.units import split_brackets

MAX_LINE_BYTES = 128 * 1024

_HEAD_BYTES = 2 * MAX_LINE_BYTES  # a header and a row
_HEAD_LINES = 60
_MIN_FIXED_FORMAT_ROWS = 30  # rows with as many decimals, to show that the format is fixed
_UNFINISHED = ("-", "+", "e", "E")
_LINE_END = re.compile(rb"\r\n?|\n")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]")
_LONG_INTEGER = re.compile(r"\d{12,19}")  # a stamp since 1970, in ms or finer
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d*)?$"
_CLOCK = re.compile(r"\d:\d\d")
_NOT_UTF8 = "\N{REPLACEMENT CHARACTER}"


class TextTable(Table):
    """A CSV file, or one with another separator."""

    kind = "CSV"

    def __init__(self, path: Path, skip_invalid: bool) -> None:
        self._path, self._skip_invalid = path, skip_invalid
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        lines = head.splitlines(keepends=True)
        _require_short(max(lines, key=len, default=b""))
        lines = lines[: -1 if len(head) == _HEAD_BYTES else None][:_HEAD_LINES]
        texts = [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in lines]
        self.preamble = next(map(Preamble.parse, filter(MARK.match, texts)), Preamble())
        plain = "\n".join("" if MARK.match(text) else text for text in texts).encode()
        self.dialect = sniff(pack_lists(plain).decode().split("\n"))
        self.joints = self.preamble.joints or ()
        self._cell_names = self.dialect.header or [""] * self.dialect.width
        self._list_widths = list_widths(self.dialect.rows)
        # Each column's cell, and its place in that cell's list if it holds one.
        self._columns: list[tuple[int, int | None]] = [
            (cell, item)
            for cell in range(len(self._cell_names))
            for item in (range(self._list_widths[cell]) if cell in self._list_widths else [None])
        ]
        self.names = [_item_name(self._cell_names[cell], item) for cell, item in self._columns]
        units = dict(enumerate(self.dialect.units))
        self.units = [units.get(cell, "") for cell, _ in self._columns]
        self._has_cr_line_ends = any(line.endswith(b"\r") for line in lines)
        self._start = sum(map(len, lines[: self.dialect.skip])) or 3 * head.startswith(
            b"\xef\xbb\xbf"
        )
        self._expected_rows = int(1.2 * path.stat().st_size * len(lines) / sum(map(len, lines)))

    def read(self, groups: Groups) -> RawLog:
        """Return the wanted columns as signals."""
        types: dict[int, pl.DataType] = dict.fromkeys(used_columns(groups), pl.Float64())
        for index in types:
            name = self.names[index]
            if _NOT_UTF8 in self.units[index] + split_brackets(name)[1] + name[-1:]:
                raise MotoriumError(
                    f"the heading of column {name or index} is not in UTF-8, so its unit cannot "
                    'be read. Save the file as UTF-8, which Excel calls "CSV UTF-8"'
                )
        if "time" in groups and (column := groups["time"][0]) is not None:
            types[column] = self._time_type(column)
        n_rows = self._expected_rows
        if n_rows * len(types) > MAX_VALUES:  # the first lines may be shorter than the rest
            n_rows = 1
            for text in self._texts():
                n_rows += text.count(b"\n")
                require_value_limit(n_rows * len(types))
        return gather(self._blocks(types), groups, n_rows)

    def text_blocks(self, width: int) -> Iterator[tuple[pl.DataFrame, Indices]]:
        """Yield blocks of `width` unparsed columns with their line numbers."""
        line = self.dialect.skip + 1
        for text in self._texts():
            frame = self._parse(text, dict.fromkeys(range(width), pl.String()), width)
            require_value_limit((line + len(frame)) * width)
            yield frame, np.arange(line, line + len(frame))
            line += len(frame)

    def _time_type(self, column: int) -> pl.DataType:
        column = self._columns[column][0]
        stamps = [row[column] for row in self.dialect.rows if len(row) > column and row[column]]
        if stamps and _DATE.match(stamps[0]):
            return pl.Datetime("ns", "UTC")
        return pl.Int64() if stamps and _LONG_INTEGER.fullmatch(stamps[0]) else pl.Float64()

    def _texts(self) -> Iterator[bytes]:
        """Yield the rows in blocks of whole lines, with plain line ends and single spaces."""
        with self._path.open("rb") as file:
            file.seek(self._start)
            while text := _whole_lines(file):
                if self._list_widths:
                    text = pack_lists(text + _rest_of_list(file, text))
                if self._has_cr_line_ends:
                    text = _LINE_END.sub(b"\n", text)
                text = with_quotes_closed(text, self.dialect.separator, len(self._cell_names))
                if self.dialect.separator == " " and (
                    text.startswith(b" ") or any(run in text for run in (b"  ", b"\n ", b"\t"))
                ):
                    text = b"\n".join(b" ".join(line.split()) for line in text.split(b"\n"))
                yield text

    def _blocks(self, types: dict[int, pl.DataType]) -> Iterator[tuple[pl.DataFrame, Indices]]:
        line = self.dialect.skip + 1
        for text in self._texts():
            text = self._without_cut_cell(text)
            frame = self._without_overlong_rows(self._numbers(text, types, line), line)
            rows = np.arange(line, line + len(frame))
            line += len(frame)
            if all(column.has_nulls() for column in frame):
                filled = np.array([bool(row.strip()) for row in text.split(b"\n")[: len(frame)]])
                frame, rows = frame.filter(filled), rows[filled]
            yield frame, rows

    def _numbers(self, text: bytes, types: dict[int, pl.DataType], line: int) -> pl.DataFrame:
        """Return the wanted columns, and then the spare one into which overlong rows spill."""
        width = len(self._cell_names)
        both_marks = self.dialect.decimal_comma and b"." in text and b"," in text
        if not (self._list_widths or both_marks):
            with suppress(pl.exceptions.ComputeError):
                return self._parse(text, types | {width: pl.String()}, width + 1)
        wanted = {index: self._columns[index] for index in types} | {len(self.names): (width, None)}
        strings: dict[int, pl.DataType] = {cell: pl.String() for cell, _ in wanted.values()}
        cells = unpack_lists(self._parse(text, strings, width + 1), wanted, self._list_widths)
        return cells.with_columns(
            self._convert(cells[str(index)], dtype, line, both_marks)
            for index, dtype in types.items()
        )

    def _parse(self, text: bytes, types: dict[int, pl.DataType], width: int) -> pl.DataFrame:
        return pl.read_csv(
            text,
            has_header=False,
            separator=self.dialect.separator,
            decimal_comma=self.dialect.decimal_comma,
            schema={str(index): types.get(index, pl.String()) for index in range(width)},
            columns=sorted(types),
            missing_columns="insert",
            extra_columns="ignore",
            encoding="utf8-lossy",
        )

    def _without_cut_cell(self, text: bytes) -> bytes:
        """Return the text without its last cell if the file ends in the middle of a row."""
        start = text.rfind(b"\n") + 1
        cells = split(text[start:].decode(errors="replace"), self.dialect.separator)
        if len(cells) == len(self._cell_names):
            # A last line may just lack its line end; a number that is shorter than usual was cut.
            usual = {_decimals(row[-1]) for row in self.dialect.rows[:-1]}
            fixed = len(usual) == 1 and len(self.dialect.rows) >= _MIN_FIXED_FORMAT_ROWS
            if not (
                cells[-1].endswith(_UNFINISHED) or (fixed and _decimals(cells[-1]) < min(usual))
            ):
                return text
        elif not cells or len(cells) > len(self._cell_names):
            return text
        end = text.rfind(self.dialect.separator.encode(), start)
        return text[:end] if end >= 0 else text.rstrip("".join(_UNFINISHED).encode())

    def _convert(
        self, cells: pl.Series, dtype: pl.DataType, line: int, both_marks: bool
    ) -> pl.Series:
        """Return padded or partly wordy cells as numbers, or say which one is not a number.

        With `both_marks` in the file, 1.048 is refused unless its column has a point like 0.048's.
        """
        text = cells.str.strip_chars().str.strip_chars('"').str.replace("\u2212", "-", literal=True)
        digits = text.str.replace(",", ".", literal=True) if self.dialect.decimal_comma else text
        if dtype.is_temporal():
            values = digits.str.to_datetime(time_unit="ns", time_zone="UTC", strict=False)
        else:
            values = digits.cast(dtype, strict=False)
            pointed = text.str.contains(".", literal=True)
            if both_marks and text.filter(pointed).str.contains(_THOUSANDS).all():
                values = values.set(pointed.fill_null(False), None)
        wrong = values.is_null() & ~text.str.to_lowercase().is_in(NO_VALUE).fill_null(True)
        if wrong.any() and not (self._skip_invalid and values.is_not_null().any()):
            row = wrong.arg_true()[0]
            name = self.names[int(cells.name)] or cells.name
            raise MotoriumError(
                f"row {line + row}, column {name} holds {reprlib.repr(cells[row])}, which is not "
                f"a plain number. {_remedy(text[row], values)}"
            )
        return values

    def _without_overlong_rows(self, frame: pl.DataFrame, line: int) -> pl.DataFrame:
        """Return the frame less its spare column, emptying rows that spill into it."""
        spare = str(len(self.names))
        if not frame[spare].count():
            return frame[:, :-1]
        overlong = frame[spare].str.strip_chars(' \t"').ne("").fill_null(False)
        if not overlong.any():
            return frame.drop(spare)
        if not self._skip_invalid:
            raise MotoriumError(
                f"row {line + overlong.arg_true()[0]} has more than the table's "
                f"{len(self._cell_names)} columns; do its numbers contain the separator? "
                + SKIP_HINT
            )
        return frame.select(pl.when(~overlong).then(pl.exclude(spare)))


def _remedy(cell: str, column: pl.Series) -> str:
    """Return what to do about a cell that is no number. Skipping suits only a stray one."""
    if re.match(_THOUSANDS, cell) and column.null_count() > 1:
        return "Save the file with one kind of decimal mark, and no thousands separators"
    if column.is_not_null().any():
        return SKIP_HINT
    if _CLOCK.search(cell):
        return (
            "Write time in seconds or as 2024-03-01 14:03:00.250, or delete the column and give "
            "rate in a layout"
        )
    return "Nor is the rest of that column"


def _item_name(cell: str, item: int | None) -> str:
    """Return "q_2 [deg]" for the third item of the lists under "q [deg]"."""
    if item is None or not cell:
        return cell
    bare, unit = split_brackets(cell)
    return f"{bare}_{item} [{unit}]" if unit else f"{bare}_{item}"


def _rest_of_list(file: BinaryIO, text: bytes) -> bytes:
    """Read on to the end of the row if a block ends inside a list that runs over several lines."""
    rest = b""
    while (tail := text[-MAX_LINE_BYTES:] + rest).rfind(b"[") > tail.rfind(b"]"):
        if len(rest) > MAX_LINE_BYTES or not (line := file.readline(MAX_LINE_BYTES)):
            break
        rest += line
    return rest


def _decimals(cell: str) -> int:
    return len(re.sub(r"^[^.,]*", "", cell))


def _whole_lines(file: BinaryIO) -> bytes:
    """Read a block up to the end of a line, which is found first so that nothing is copied."""
    start = file.tell()
    file.seek(start + BLOCK_BYTES)
    rest = file.read(_HEAD_BYTES)
    if end := _LINE_END.search(rest):
        rest = rest[: end.end()]
    _require_short(rest)
    file.seek(start)
    return file.read(BLOCK_BYTES + len(rest))


def _require_short(line: bytes) -> None:
    if len(line) > MAX_LINE_BYTES:
        raise MotoriumError(
            f"a line is over {MAX_LINE_BYTES >> 10} KiB, the limit: the file is damaged, is not a "
            "table, or has time running across it in place of down"
        )
