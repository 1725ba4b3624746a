"""The MotionBenchMaker problems for the Panda, and a checker that shares no code with ours.

The problems are those of Chamzas et al., "MotionBenchMaker: A tool to generate and benchmark motion
planning datasets", with the spheres of Thomason et al., "Motions in Microseconds via Vectorized
Sampling-Based Planning".
"""

import json
import tempfile
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import motorium as mt
from benchmarks.recordings import DATA
from motorium.robot.poses import pose_from_quaternion

FOLDER = DATA / "mbm"
URDF = FOLDER / "panda_spherized.urdf"
SCENES = (
    "bookshelf_small",
    "bookshelf_tall",
    "bookshelf_thin",
    "box",
    "cage",
    "table_pick",
    "table_under_pick",
)
GOAL_FRAME = "panda_hand"
# Its goal is in collision, which leaves 699.
INVALID = "table_pick/41"


class Problem(NamedTuple):
    """One problem; `goal_pose` is that of `GOAL_FRAME`, and `entry` is the file's own record."""

    name: str
    start: np.ndarray
    goal: np.ndarray
    goal_pose: np.ndarray
    entry: dict

    def scene(self):
        """Return a new scene of its obstacles."""
        boxes = [mt.Box(_pose(x), x["half_extents"], name=x["name"]) for x in self.entry["boxes"]]
        cylinders = [
            mt.Cylinder(_pose(x), x["radius"], x["length"], name=x["name"])
            for x in self.entry["cylinders"]
        ]
        return mt.Scene(boxes + cylinders)


def problems(scenes=SCENES):
    """Return the valid problems of these scenes."""
    found = [
        Problem(
            f"{scene}/{x['index']}", *np.array([x["start"], x["goal"]]), _pose(x["goal_pose"]), x
        )
        for scene in scenes
        for x in json.loads((FOLDER / f"{scene}.json").read_text())["problems"]
    ]
    return [problem for problem in found if problem.name != INVALID]


def panda(**options):
    """Return the Panda made of spheres, with the set's ignored pairs as its SRDF."""
    entries = (f'<disable_collisions link1="{a}" link2="{b}"/>' for a, b in _ignored())
    with tempfile.TemporaryDirectory() as folder:
        srdf = Path(folder, "panda.srdf")
        srdf.write_text(f'<robot name="panda">{"".join(entries)}</robot>')
        return mt.Robot.load(URDF, srdf=srdf, **options)


class Checker:
    """Checks postures of one problem with Pinocchio's kinematics and coal's collision tests."""

    def __init__(self, problem):
        import coal
        import pinocchio as pin

        self._pin, (self._model, spheres) = pin, _pinocchio_panda()
        self._geometry = spheres.copy()
        moving = [i for i, x in enumerate(spheres.geometryObjects) if x.parentJoint]
        shapes = [(x, coal.Box(*2 * np.array(x["half_extents"]))) for x in problem.entry["boxes"]]
        shapes += [(x, coal.Cylinder(x["radius"], x["length"])) for x in problem.entry["cylinders"]]
        for x, shape in shapes:
            pose = pin.XYZQUATToSE3(np.r_[x["position"], x["quat_xyzw"]])
            added = self._geometry.addGeometryObject(pin.GeometryObject(x["name"], 0, pose, shape))
            for i in moving:
                self._geometry.addCollisionPair(pin.CollisionPair(i, added))
        self._state = self._model, self._model.createData(), self._geometry
        self._results = self._geometry.createData()

    def collides(self, q):
        """Return whether one posture is in collision."""
        return self._pin.computeCollisions(*self._state, self._results, q, True)

    def clearance(self, q):
        """Return the least signed distance [m] at one posture."""
        nearest = self._pin.computeDistances(*self._state, self._results, q)
        return self._results.distanceResults[nearest].min_distance

    def path_is_free(self, waypoints, resolution=0.001):
        """Return whether the polyline is free at postures at most `resolution` [rad] apart."""
        return not any(
            self.collides(q)
            for a, b in pairwise(waypoints)
            for q in np.linspace(a, b, int(np.linalg.norm(b - a) / resolution) + 2)
        )


def _pose(entry):
    return pose_from_quaternion(entry["position"], np.roll(entry["quat_xyzw"], 1))


def _ignored():
    return json.loads((FOLDER / "panda_spheres.json").read_text())["ignore_pairs"]


@cache
def _pinocchio_panda():
    import pinocchio as pin

    model = pin.buildModelFromUrdf(str(URDF))
    spheres = pin.buildGeomFromUrdf(model, str(URDF), pin.GeometryType.COLLISION)
    links = [model.frames[x.parentFrame].name for x in spheres.geometryObjects]
    ignored = {frozenset(pair) for pair in _ignored()}
    for j, b in enumerate(links):
        for i, a in enumerate(links[:j]):
            if a != b and frozenset((a, b)) not in ignored:
                spheres.addCollisionPair(pin.CollisionPair(i, j))
    return model, spheres
