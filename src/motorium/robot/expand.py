"""Turning a description that is spread over files into one text."""

import re
import threading
from collections.abc import Mapping
from pathlib import Path

from motorium.core.errors import MotoriumError
from motorium.robot.packages import find_package
from motorium.robot.source import read_text
from motorium.robot.urdf import parse_xml

MAX_INCLUDES = 500

# Comments are matched too, so that what they hold is passed over.
_INCLUDE = re.compile(r"<!--.*?-->|(<include\b[^>]*?(?:/>|>\s*</include\s*>))", re.DOTALL)
_TAG = re.compile(r"""<!--.*?-->|(</?\w(?:[^>"']|"[^"]*"|'[^']*')*>)""", re.DOTALL)

# xacro keeps its state in module variables.
_XACRO_LOCK = threading.Lock()


def expand_xacro(path: Path, arguments: Mapping[str, object]) -> str:
    """Return a xacro file's text with its macros and includes expanded."""
    import xacro
    from xacro import substitution_args

    mappings = {name: str(value) for name, value in arguments.items()}
    with _XACRO_LOCK:
        # xacro has no public way to find packages without ROS.
        ros_finder = substitution_args._eval_find
        substitution_args._eval_find = lambda name: find_package(name, path.parent).as_posix()
        try:
            document = xacro.process_file(str(path.absolute()), mappings=mappings, verbosity=0)
            return document.toprettyxml(indent="  ")
        except Exception as error:  # An expression in the file can raise anything.
            cause = " ".join(str(error).split())
            remedy = "; give it in xacro_args=" if "substitution argument" in cause else ""
            raise MotoriumError(f"xacro failed: {cause}{remedy}") from None
        finally:
            substitution_args._eval_find = ros_finder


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
