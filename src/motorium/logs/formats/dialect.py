"""How a text table is written: its separator, its decimal mark and where its rows begin."""

import csv
import re
from dataclasses import dataclass
from itertools import chain

from motorium.core import MotoriumError
from motorium.logs.formats.cells import items_of
from motorium.logs.units import is_unit

_SEPARATORS = (";", "\t", ",", " ")  # ties go to the earlier: "1,5;2,5" has two numbers
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_BRACKETED = re.compile(r"[(\[][^()\[\]]*[)\]]")
_SAMPLE_LINES = 8


@dataclass(frozen=True)
class Dialect:
    """What the first lines of a file show.

    Attributes:
        separator: a space stands for any run of spaces and tabs.
        header: the column names, or None if there are none.
        skip: the number of lines above the first row.
        rows: the cells of the first rows.
        units: the cells of a row of units below the header, if there is one.
    """

    separator: str
    decimal_comma: bool
    header: list[str] | None
    skip: int
    rows: list[list[str]]
    units: list[str]

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header) if self.header else max(map(_filled_width, self.rows), default=0)


def sniff(lines: list[str]) -> Dialect:
    """Return the dialect under which the first `lines` of a file hold the most numbers."""
    sample = [line for line in lines if re.search(r"\d", line)][-_SAMPLE_LINES:]
    separators = [mark for mark in _SEPARATORS if any(mark in line for line in sample)] or [","]
    separator = max(separators, key=lambda s: sum(_numbers(split(line, s)) for line in sample))
    table = [split(line, separator) for line in lines]
    most = max(map(_numbers, (split(line, separator) for line in sample)), default=0)
    if not most:
        cause = "the file is empty, or is not a table in UTF-8"
        if sample and sample[-1].isascii() and sample[-1].isprintable():
            cause = (
                f"a line begins {sample[-1][:40]!r}, and not with plain numbers between commas, "
                "semicolons, tabs or spaces"
            )
        raise MotoriumError(f"found no rows of numbers: {cause}")
    skip = _first_row(table, most)
    if separator == " ":
        table[:skip] = [split(_with_units_joined(line), " ") for line in lines[:skip]]
    header = _header(table[:skip], table[skip])
    units = _units(table[:skip], header, _filled_width(table[skip]))
    if header is None and _counts_columns(table[skip]):
        skip, header = skip + 1, table[skip]
    rows = [cells for cells in table[skip:] if any(cells)]
    digits = "".join(filter(_NUMBER.fullmatch, chain(*rows)))
    commas, points = digits.count(","), digits.count(".")
    # A spreadsheet writes a robot at rest as 0;0;0, and its commas come later.
    decimal_comma = separator != "," and (commas > points or (separator == ";" and not points))
    header = header and header[: _filled_width(header)]
    return Dialect(separator, decimal_comma, header, skip, rows, units)


def split(line: str, separator: str) -> list[str]:
    """Return the cells of one line, without quotes or padding."""
    if separator == " ":
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _first_row(table: list[list[str]], most: int) -> int:
    """Return where the rows begin: below any settings, such as "kp,50,50", above the header."""
    rows = [index for index, cells in enumerate(table) if _is_row(cells, most)]
    full = next(index for index in rows if _numbers(table[index]) >= most)
    if header := _header(table[rows[0] : full], table[full]):
        return next(index for index in rows if index > table.index(header, rows[0]))
    return rows[0]


def _is_row(cells: list[str], most: int) -> bool:
    """Return whether a line belongs to a table of `most` numbers, unlike "Exported,2024"."""
    return 2 * _numbers(cells) > most or (len(cells) > 2 and bool(_NUMBER.fullmatch(cells[0])))


def _counts_columns(cells: list[str]) -> bool:
    """Return whether a line is 0,1,2..., the header that pandas gives to unnamed columns."""
    filled = list(filter(None, cells))
    return len(filled) > 2 and filled == list(map(str, range(len(filled))))


def _header(above: list[list[str]], row: list[str]) -> list[str] | None:
    """Return the line that names the most columns, which a title or a row of units does not."""
    for cells in above:
        if cells and cells[0].startswith("#"):  # as numpy.savetxt writes it
            cells[:1] = filter(None, [cells[0].lstrip("# ")])
    named = [cells for cells in above if 2 * len(set(cells) - {""}) > _filled_width(row)]
    return max(
        (cells for cells in named if not _numbers(cells)),
        key=lambda cells: (_filled_width(cells) in (len(row), _filled_width(row)), len(set(cells))),
        default=None,
    )


def _with_units_joined(line: str) -> str:
    """Return a line with no space inside brackets, nor between a name and its "[unit]"."""
    line = _BRACKETED.sub(lambda unit: "".join(unit[0].split()), line)
    is_units_row = _BRACKETED.match(line.lstrip("# "))
    return line if is_units_row else re.sub(r"\s+(?=[(\[])", "", line)


def _units(above: list[list[str]], header: list[str] | None, width: int) -> list[str]:
    """Return the row of units, if any. Above the header, it must hold nothing else."""
    below_header = False
    for cells in above:
        count = sum(bool(_BRACKETED.fullmatch(cell)) or is_unit(cell) for cell in cells)
        if cells is header:
            below_header = True
        elif below_header and count and 2 * len(cells) > width:
            if 3 * count >= len(set(cells) - {""}):
                return cells
        elif len(cells) >= width and count == len(list(filter(None, cells))) > width / 2:
            return cells
    return []


def _numbers(cells: list[str]) -> int:
    items = (item for cell in cells for item in items_of(cell))
    return sum(1 for item in items if _NUMBER.fullmatch(item))


def _filled_width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
