import numpy as np
import pytest

import motorium as mt
from motorium.robot.poses import make_pose
from tests.robot.trees import words


@pytest.fixture
def arm():
    return mt.Robot.bundled("arm7")


@pytest.fixture
def load(tmp_path):
    def load(text, name="robot.urdf", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return mt.Robot.load(tmp_path / name, **options)

    return load


@pytest.fixture
def probe(load):
    """A ball of radius 0.01 whose posture is its position."""
    links, parent = '<link name="base"/><link name="x"/><link name="y"/>', "base"
    links += '<link name="z"><collision><geometry><sphere radius="0.01"/></geometry></collision>'
    links += "</link>"
    for name, axis in zip("xyz", np.eye(3), strict=True):
        links += (
            f'<joint name="{name}" type="prismatic"><parent link="{parent}"/><child link="{name}"/>'
            f'<axis xyz="{words(axis)}"/><limit lower="-1" upper="1"/></joint>'
        )
        parent = name
    return load(f'<robot name="probe">{links}</robot>')


@pytest.fixture(params=[False, True], ids=["fixed", "floating"])
def tree(request, load):
    """A branching robot of spheres, with a slide and a mimic joint."""
    rng, parts = np.random.default_rng(3), []
    for i, parent in enumerate([None, 0, 1, 2, 1, 4, 5]):
        spheres = "".join(
            f'<collision><origin xyz="{words(rng.normal(0, 0.07, 3))}"/>'
            f'<geometry><sphere radius="{rng.uniform(0.01, 0.03)}"/></geometry></collision>'
            for _ in range(7)
        )
        parts.append(f'<link name="l{i}">{spheres}</link>')
        if i:
            mimic = '<mimic joint="j2" multiplier="-1.5" offset="0.2"/>' if i == 5 else ""
            parts.append(
                f'<joint name="j{i}" type="{"prismatic" if i == 3 else "revolute"}">{mimic}'
                f'<parent link="l{parent}"/><child link="l{i}"/><limit lower="-2" upper="2"/>'
                f'<origin xyz="{words(rng.normal(0, 0.2, 3))}"/>'
                f'<axis xyz="{words(rng.normal(size=3))}"/></joint>'
            )
    return load(f'<robot name="tree">{"".join(parts)}</robot>', floating_base=request.param)


@pytest.fixture
def clutter(rng):
    def pose():
        return make_pose(rng.normal(0, 0.5, 3), rng.normal(size=3))

    return mt.Scene(
        [
            mt.Box(pose(), (0.1, 0.2, 0.02)),
            mt.Cylinder(pose(), 0.05, 0.4),
            mt.Capsule(pose(), 0.03, 0.3),
            mt.Sphere(pose(), 0.1).follow([0, 1, 2], rng.normal(0, 0.5, (3, 3)), [0, 0.01, 0.03]),
            mt.HalfSpace((0, 0, -1)),
            mt.PointCloud(pose(), rng.normal(0, 0.05, (50, 3)), 0.005),
            mt.Mesh(pose(), 0.2 * np.eye(4, 3), [(0, 1, 2), (0, 3, 1), (1, 3, 2), (2, 3, 0)]),
        ]
    )
