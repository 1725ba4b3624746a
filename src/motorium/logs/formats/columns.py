"""Finding each signal's columns in a table, by a layout or by a known form of header."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from motorium.core.errors import MotoriumError, listing, unknown_name
from motorium.logs.formats.recording import require_few_joints
from motorium.logs.formats.table import Groups
from motorium.logs.layout import Selector
from motorium.logs.names import are_numbered, numbered

PLAIN = {"time": "time"} | {name: f"{name}_*" for name in ("q", "dq", "ddq", "tau", "approach")}
RTDE = {"time": "timestamp", "q": "actual_q_*", "dq": "actual_qd_*", "tau": "actual_current_*"}

_SI_UNIT = re.compile(r"\s*[(\[](s|sec|(rad|m)(/s(\^?2|²)?)?|N[ *·.]?m|N)[)\]]$", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,9})\s*(?:-|\u2013|\.\.)\s*(\d{1,9})")


class Selection(NamedTuple):
    """The joints of a table, and each signal's columns in their order."""

    names: list[str]
    groups: Groups


def select(header: Sequence[str], selectors: Mapping[str, Selector], *, strict: bool) -> Selection:
    """Return the columns that `selectors` pick. Unless `strict`, a signal may be missing."""
    header = [_SI_UNIT.sub("", name) for name in header]
    found = {signal: _pick(header, selector) for signal, selector in selectors.items()}
    for signal, selector in selectors.items():
        if not found[signal]:
            if strict:
                raise _no_column(header, selector)
            del found[signal]
    require_few_joints(max(map(len, found.values()), default=0))
    time = list(found.pop("time", {}).values())
    if len(time) > 1:
        raise MotoriumError(f"columns.time picks {len(time)} columns; it must pick one")
    names = list(next(iter(found.values()), {}))
    names = list(found.get("q", names))
    groups = {signal: align(signal, columns, names) for signal, columns in found.items()}
    if time:
        groups["time"] = [*time]
    used = [index for group in groups.values() for index in group if index is not None]
    if twice := [index for index, count in Counter(used).items() if count > 1]:
        raise MotoriumError(f"column {twice[0]} is picked twice; a range includes both its ends")
    return Selection(names, groups)


def align(signal: str, columns: Mapping[str, int], names: Sequence[str]) -> list[int | None]:
    """Return a signal's column for each joint: by name if both have names, else by order."""
    if are_numbered(list(columns)) or are_numbered(names):
        if len(columns) != len(names):
            raise MotoriumError(f"{signal} has {len(columns)} columns, but q has {len(names)}")
        return list(columns.values())
    by_name = {name.lower(): index for name, index in columns.items()} | dict(columns)
    if unknown := [name for name in columns if name.lower() not in map(str.lower, names)]:
        raise MotoriumError(
            f"{listing(unknown)} has {signal} but no position; the joints with one are "
            f"{listing(names)}"
        )
    return [by_name.get(name, by_name.get(name.lower())) for name in names]


def _pick(header: list[str], selector: Selector) -> dict[str, int]:
    """Return the picked columns by joint name, or by number if the selector gives no names."""
    if selector == "":
        return {}
    if isinstance(selector, str) and "*" in selector:
        return _matching(header, selector)
    if isinstance(selector, list):
        indices: list[int] = []
        for item in selector:
            if not (picked := _pick(header, item)):
                raise _no_column(header, item)
            indices += picked.values()
    elif isinstance(selector, str) and not selector.strip().isdecimal():
        word = _SI_UNIT.sub("", selector.strip())
        indices = [i for i, name in enumerate(header) if name == word] or [
            i for i, name in enumerate(header) if name.lower() == word.lower()
        ]
        if len(indices) > 1:
            raise MotoriumError(f"{len(indices)} columns are called {word!r}")
        if not indices:
            span = _RANGE.fullmatch(word)
            if not span:
                return _matching(header, f"{word}_*")
            if int(span[2]) < len(header):
                indices = list(range(int(span[1]), int(span[2]) + 1))
    else:
        indices = [int(selector)] if 0 <= int(selector) < len(header) else []
    return dict(zip(numbered(len(indices)), indices, strict=True))


def _matching(header: list[str], pattern: str) -> dict[str, int]:
    before, _, after = pattern.partition("*")
    regex = re.compile(f"{re.escape(before)}(.+){re.escape(after)}", re.IGNORECASE)
    columns: dict[str, int] = {}
    for index, name in enumerate(header):
        if (match := regex.fullmatch(name)) and columns.setdefault(match[1], index) != index:
            raise MotoriumError(f"two columns are called {name!r}")
    if columns and are_numbered(list(columns)):
        return {name: columns[name] for name in sorted(columns, key=int)}
    return columns


def _no_column(header: list[str], selector: Selector) -> MotoriumError:
    if any(header) and not re.fullmatch(r"[\d\s.-]+", str(selector)):
        return unknown_name("column", selector, header)
    return MotoriumError(f"no column {selector!r}; the columns count from 0 to {len(header) - 1}")
