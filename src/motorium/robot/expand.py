"""Turning a description that is spread over files into one text."""

import dis
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from types import CodeType
from typing import Any

from motorium.core.errors import MotoriumError
from motorium.core.files import read_text
from motorium.robot.packages import find_package
from motorium.robot.urdf import parse_xml

MAX_INCLUDES = 500

# Comments are matched too, so that what they hold is passed over.
_INCLUDE = re.compile(r"<!--.*?-->|(<include\b[^>]*?(?:/>|>\s*</include\s*>))", re.DOTALL)
_TAG = re.compile(r"""<!--.*?-->|(</?\w(?:[^>"']|"[^"]*"|'[^']*')*>)""", re.DOTALL)

# Attributes that lead to the interpreter: private ones, and those of generators and tracebacks.
_INTERNALS = ("_", "gi_", "cr_", "ag_", "tb_")

# xacro keeps its state in module variables.
_XACRO_LOCK = threading.Lock()


def expand_xacro(path: Path, arguments: Mapping[str, object]) -> str:
    """Return a xacro file's text with its macros and includes expanded."""
    from unittest.mock import patch

    import xacro
    from xacro import substitution_args

    def find(name: str) -> str:
        return find_package(name, path.parent).as_posix()

    mappings = {name: str(value) for name, value in arguments.items()}
    # xacro has no public way to find packages without ROS, or to confine its expressions.
    with (
        _XACRO_LOCK,
        patch.object(substitution_args, "_eval_find", find),
        patch.object(substitution_args, "eval", _evaluate, create=True),
        patch.object(xacro, "eval", _evaluate, create=True),
        patch.dict(xacro._global_symbols["python"], vars=None),
    ):
        try:
            document = xacro.process_file(str(path.absolute()), mappings=mappings, verbosity=0)
            return document.toprettyxml(indent="  ")
        except Exception as error:  # An expression in the file can raise anything.
            cause = " ".join(str(error).split())
            remedy = "; give it in xacro_args=" if "substitution argument" in cause else ""
            raise MotoriumError(f"xacro failed: {cause}{remedy}") from None


def _evaluate(expression: str | CodeType, scope: Any, names: Any) -> object:
    """Evaluate for xacro, with no way from an expression to Python's built-ins or modules."""
    code = compile(expression.strip(), "", "eval") if isinstance(expression, str) else expression
    parts = [code]
    for part in parts:
        parts += [inner for inner in part.co_consts if isinstance(inner, CodeType)]
        for instruction in dis.get_instructions(part):
            name = instruction.argval if instruction.opcode in dis.hasname else ""
            is_attribute = "ATTR" in instruction.opname or "METHOD" in instruction.opname
            if name.startswith(_INTERNALS if is_attribute else "__"):
                raise MotoriumError(f"an expression reaches into Python through {name!r}")
    scope.update(__builtins__={})  # assigning the item would make xacro warn
    return eval(code, scope, names)


def expand_includes(text: str, folder: Path) -> str:
    """Return MJCF text with each <include> replaced by its file's content, and no other change."""
    included: list[Path] = []

    def expand(text: str, near: Path) -> str:
        return _INCLUDE.sub(lambda match: content(match[1], near) if match[1] else match[0], text)

    def content(element: str, near: Path) -> str:
        # Like MuJoCo, look beside the main file first and then beside the including one.
        name = parse_xml(element).get("file", "")
        path = (folder / name if (folder / name).exists() else near / name).resolve()
        if path in included or len(included) == MAX_INCLUDES:
            raise MotoriumError(f"it includes {path} twice, or over {MAX_INCLUDES} files")
        included.append(path)
        whole = read_text(path)
        try:
            parse_xml(whole)
        except MotoriumError as error:
            raise MotoriumError(f"it includes {path}, and {error}") from None
        tags = [match for match in _TAG.finditer(whole) if match[1]]
        return expand(whole[tags[0].end() : tags[-1].start()], path.parent)

    return expand(text, folder)
