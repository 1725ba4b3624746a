"""Reading a robot's collision geometry, which happens only when collision needs it."""

from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from motorium.core.arrays import as_finite
from motorium.core.errors import MotoriumError, listing, unknown_name
from motorium.robot.packages import resolve
from motorium.robot.poses import as_pose
from motorium.robot.solids import Solid, as_mesh, read_mesh
from motorium.robot.source import LinkPairs, Source
from motorium.robot.urdf import parse_xml, read_numbers, read_origin

Geometry = dict[str, tuple[Solid, ...]]

_URDF_KINDS = ("box", "cylinder", "capsule", "sphere", "mesh")


def read_geometry(source: Source) -> tuple[Geometry, LinkPairs]:
    """Return the solids of each link that has any, and the pairs that the file lets touch."""
    if source.text is None:
        found = [(link, _checked(*fields)) for link, *fields in source.solids]
        excluded = source.excluded
    elif source.format == "mjcf":
        from motorium.robot.mjcf_geometry import compile_with_meshes, excluded_pairs, model_solids

        model = compile_with_meshes(source.text, source.folder or "")
        found, excluded = model_solids(model), excluded_pairs(model)
    else:
        found, excluded = _urdf_solids(parse_xml(source.text), Path(source.folder or "")), ()
    geometry: Geometry = {}
    for link, solid in found:
        geometry[link] = (*geometry.get(link, ()), solid)
    return geometry, excluded


def _checked(kind: str, *arrays: np.ndarray) -> Solid:
    """Return a solid that may have come from a saved file."""
    pose, size, *mesh = arrays
    fields = as_pose("a solid's pose", pose), as_finite("a solid's size", size, (3,))
    return Solid(kind, *fields, *(as_mesh("a mesh", *mesh) if kind == "mesh" else ()))


def _urdf_solids(root: Element, folder: Path) -> list[tuple[str, Solid]]:
    mesh_in = cache(lambda reference: read_mesh(resolve(reference, folder)))

    def solid(collision: Element, what: str) -> Solid:
        shapes = collision.findall("geometry/*")
        if len(shapes) != 1:
            tags = listing(shape.tag for shape in shapes)
            raise MotoriumError(f"a <geometry> needs one shape, and has {tags}")
        shape, pose = shapes[0], read_origin(collision, what)
        kind = shape.tag.rpartition(":")[2]
        if kind not in _URDF_KINDS:
            raise unknown_name("shape", shape.tag, _URDF_KINDS)
        if kind == "mesh":
            scale = read_numbers(shape, "scale", what, 3) if "scale" in shape.attrib else (1, 1, 1)
            return Solid(kind, pose, np.array(scale, float), *mesh_in(shape.get("filename", "")))
        if kind == "box":
            size = np.array(read_numbers(shape, "size", what, 3)) / 2
        else:
            size = np.repeat(read_numbers(shape, "radius", what, 1), 3)
            if kind != "sphere":
                size[2] = read_numbers(shape, "length", what, 1)[0] / 2
        if size.min() < 0:
            raise MotoriumError(f"a <{shape.tag}> has a negative size")
        return Solid(kind, pose, size)

    found = []
    for link in root.findall("link"):
        name = link.attrib["name"]
        try:
            found += [(name, solid(x, f"link {name!r}")) for x in link.findall("collision")]
        except MotoriumError as error:
            raise MotoriumError(f"collision needs the shape of link {name!r}: {error}") from None
    return found
