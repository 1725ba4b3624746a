"""Opening a robot description of any format."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from motorium.core.errors import MotoriumError
from motorium.robot.links import Joint, Links, floating_link, in_tree_order
from motorium.robot.source import Description, Source, read_text
from motorium.robot.urdf import parse_xml, read_urdf


def describe(source: Any) -> Description:
    """Return what a URDF holds."""
    path = Path(source)
    text = read_text(path)
    try:
        root = parse_xml(text)
        links = in_tree_order(read_urdf(root))
    except MotoriumError as error:
        raise MotoriumError(f"cannot load {path}: {error}") from None
    kept = Source("urdf", text, str(path.resolve().parent))
    return Description(root.get("name") or path.stem, links, kept)


def set_afloat(links: Links) -> Links:
    """Return the links with a floating joint under the base, unless they have one."""
    if floating_link(links):
        return links
    return (replace(links[0], joint=Joint("floating_base", "floating")), *links[1:])
