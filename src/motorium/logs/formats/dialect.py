"""How a text table is written: its separator, its decimal mark and where its rows begin."""

import csv
import re
from dataclasses import dataclass
from statistics import mode

from motorium.core.errors import MotoriumError

_SEPARATORS = (";", "\t", ",", " ")  # ties go to the earlier: "1,5;2,5" has two numbers
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_SAMPLE_LINES = 20


@dataclass(frozen=True)
class Dialect:
    """What the first lines of a file show.

    Attributes:
        separator: a space stands for any run of spaces and tabs.
        header: the column names, or None if there are none.
        skip: the number of lines above the first row.
        rows: the cells of the first rows.
    """

    separator: str
    decimal_comma: bool
    header: list[str] | None
    skip: int
    rows: list[list[str]]

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header) if self.header else mode(map(_filled_width, self.rows))


def sniff(lines: list[str]) -> Dialect:
    """Return the dialect under which the first `lines` of a file hold the most numbers."""
    sample = [line for line in lines if re.search(r"\d", line)][-_SAMPLE_LINES:]
    separator = max(_SEPARATORS, key=lambda s: sum(_numbers(split(line, s)) for line in sample))
    table = [split(line, separator) for line in lines]
    numeric = [cells for cells in table if _numbers(cells)]
    if not numeric:
        raise MotoriumError("found no rows of numbers; a text table must be saved as UTF-8")
    header_at = _header_line(table, numeric)
    if header_at is None:
        header, skip = None, next(i for i, cells in enumerate(table) if _is_data(cells, numeric))
    else:
        header = table[header_at][: _filled_width(table[header_at])]
        skip = next((i for i in range(header_at + 1, len(table)) if _numbers(table[i])), len(table))
    rows = [cells for cells in table[skip:] if any(cells)]
    numbers = "".join(cell for cells in rows for cell in cells if _NUMBER.fullmatch(cell))
    return Dialect(
        separator, separator != "," and numbers.count(",") > numbers.count("."), header, skip, rows
    )


def split(line: str, separator: str) -> list[str]:
    """Return the cells of one line, without quotes or padding."""
    if separator == " ":
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _header_line(table: list[list[str]], numeric: list[list[str]]) -> int | None:
    """Return the line that names the most columns, which a title or a row of units does not."""
    width = mode(map(len, numeric))
    first = next(i for i, cells in enumerate(table) if _is_data(cells, numeric))
    counting = [cell for cell in table[first] if cell]
    if len(counting) > 2 and counting == list(map(str, range(len(counting)))):
        return first
    names = {
        index: len(set(cells) - {""})
        for index, cells in enumerate(table[:first])
        if not _numbers(cells)
        and 2 * len(set(cells) - {""}) > min(width, _filled_width(table[first]))
    }
    if not names:
        return None
    index = max(names, key=lambda i: (len(table[i]) == width, names[i]))
    table[index][0] = table[index][0].lstrip("# ")
    if len(table[index]) > width and not table[index][0]:
        del table[index][0]
    return index


def _is_data(cells: list[str], numeric: list[list[str]]) -> bool:
    """Return whether a line is a row, unlike "Exported,2024" above the table."""
    most = max(map(_numbers, numeric[-_SAMPLE_LINES:]))
    count = _numbers(cells)
    return 2 * count > most or (count > 0 and bool(_NUMBER.fullmatch(cells[0])) and len(cells) > 2)


def _numbers(cells: list[str]) -> int:
    return sum(1 for cell in cells if _NUMBER.fullmatch(cell))


def _filled_width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
