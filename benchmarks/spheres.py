"""Automatic spheres against the meshes themselves, on robots of `example-robot-data`.

Random postures are put in MotionBenchMaker's scenes, scaled to each robot's reach, and judged both
by our spheres and by coal on the robot's own collision geometry. coal checks every pair of links
that the SRDF does not rule out or, without one, that no single joint connects; it leaves out only
pairs whose meshes touch in nearly every posture. On both sides, a link with no collision shape has
its visual one.

    python -m benchmarks.spheres [ROBOT ...]

The robots are looked for in the installed package, or in the folder MOTORIUM_ROBOTS names.
"""

import os
import sys
import time
from importlib.metadata import files
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import coal
import numpy as np
import pinocchio as pin

import motorium as mt
from benchmarks import mbm
from motorium.motion.collision.sampling import joint_ranges

# The URDF and, for some, the SRDF; the others have their pairs found by sampling.
# Ten arms come first, and then robots of several limbs.
ROBOTS = {
    "panda": ("panda_description/urdf/panda.urdf", "panda_description/srdf/panda.srdf"),
    "ur3": ("ur_description/urdf/ur3_robot.urdf", None),
    "ur5": ("ur_description/urdf/ur5_robot.urdf", "ur_description/srdf/ur5.srdf"),
    "ur10": ("ur_description/urdf/ur10_robot.urdf", None),
    "xarm7": ("xarm_description/urdf/xarm7.urdf", None),
    "kinova": ("kinova_description/robots/kinova.urdf", None),
    "z1": ("z1_description/urdf/z1.urdf", None),
    "so100": ("so_arm_description/urdf/so100.urdf", None),
    "so101": ("so_arm_description/urdf/so101.urdf", None),
    "talos_arm": ("talos_data/robots/talos_left_arm.urdf", "talos_data/srdf/talos.srdf"),
    "baxter": (
        "baxter_description/urdf/baxter.urdf",
        "baxter_description/srdf/baxter_manipulation.srdf",
    ),
    "a1": ("a1_description/urdf/a1.urdf", "a1_description/srdf/a1.srdf"),
    "solo": ("solo_description/robots/solo12.urdf", None),
    "g1": ("g1_description/urdf/g1_29dof_rev_1_0.urdf", None),
}
PANDA_REACH = 1.2  # the furthest that its links get from the base [m]
ALWAYS = 0.98


class Score(NamedTuple):
    spheres: int
    seconds: float
    colliding: int
    missed: int
    free: int
    rejected: int


def robots_folder():
    if "MOTORIUM_ROBOTS" in os.environ:
        return Path(os.environ["MOTORIUM_ROBOTS"])
    urdf = next(x for x in files("example-robot-data") if x.name == "panda.urdf")
    return Path(urdf.locate()).parents[2]


class Meshes:
    """A robot's own collision geometry, in Pinocchio and coal."""

    def __init__(self, robot, urdf, srdf):
        self.robot, self.model = robot, pin.buildModelFromUrdf(str(urdf))
        packages = [str(folder) for folder in urdf.parents[:5]]
        self.geometry, visual = (
            pin.buildGeomFromUrdf(self.model, str(urdf), kind, package_dirs=packages)
            for kind in (pin.GeometryType.COLLISION, pin.GeometryType.VISUAL)
        )
        covered = {part.parentFrame for part in self.geometry.geometryObjects}
        for part in visual.geometryObjects:
            if part.parentFrame not in covered:
                self.geometry.addGeometryObject(part)
        self.parts = list(self.geometry.geometryObjects)
        self.links = [self.model.frames[part.parentFrame].name for part in self.parts]
        solid = {part.parentJoint for part in self.parts}

        def solid_parent(joint):
            parent = self.model.parents[joint]
            return parent if parent in solid or parent == 0 else solid_parent(parent)

        for (i, a), (j, b) in combinations(enumerate(x.parentJoint for x in self.parts), 2):
            if a != b and (srdf or not (solid_parent(a) == b or solid_parent(b) == a)):
                self.geometry.addCollisionPair(pin.CollisionPair(i, j))
        if srdf:
            pin.removeCollisionPairs(self.model, self.geometry, str(srdf))
        self.pairs = [(pair.first, pair.second) for pair in self.geometry.collisionPairs]

    def placed(self, q):
        """Return each part's shape and pose at our posture `q`."""
        poses = {link: pin.SE3(self.robot.pose(q, link)) for link in set(self.links)}
        placed = []
        for part, link in zip(self.parts, self.links, strict=True):
            pose = poses[link] * self.model.frames[part.parentFrame].placement.actInv(
                part.placement
            )
            placed.append((part.geometry, coal.Transform3s(pose.rotation, pose.translation)))
        return placed

    def drop_permanent_contacts(self, postures):
        hits = [[touch(x[i], x[j]) for i, j in self.pairs] for x in map(self.placed, postures)]
        shares = zip(self.pairs, np.mean(hits, axis=0), strict=True)
        always = {(self.links[i], self.links[j]) for (i, j), share in shares if share >= ALWAYS}
        self.pairs = [(i, j) for i, j in self.pairs if (self.links[i], self.links[j]) not in always]

    def contact(self, q, obstacles):
        """Return the names of two things that touch at `q`, or None."""
        placed = self.placed(q)
        for part, link, shape in zip(self.parts, self.links, placed, strict=True):
            if part.parentJoint and any(touch(shape, obstacle) for obstacle in obstacles):
                return link, "obstacle"
        touching = ((i, j) for i, j in self.pairs if touch(placed[i], placed[j]))
        return next(((self.links[i], self.links[j]) for i, j in touching), None)


def touch(a, b):
    return coal.collide(*a, *b, coal.CollisionRequest(), coal.CollisionResult()) > 0


def scaled(problem, factor):
    """Return the problem's obstacles scaled about the base, as our scene and for coal."""
    ours, theirs = [], []
    for shape in problem.scene().obstacles.values():
        pose = shape.pose.copy()
        pose[:3, 3] *= factor
        if isinstance(shape, mt.Box):
            ours.append(mt.Box(pose, factor * shape.half_extents))
            solid = coal.Box(*2 * factor * shape.half_extents)
        else:
            ours.append(mt.Cylinder(pose, factor * shape.radius, factor * shape.length))
            solid = coal.Cylinder(factor * shape.radius, factor * shape.length)
        theirs.append((solid, coal.Transform3s(pose[:3, :3], pose[:3, 3])))
    return mt.Scene(ours), theirs


def score(urdf, srdf=None, n_scenes=70, per_scene=30, seed=1):
    robot, rng = mt.Robot.load(urdf, srdf=srdf), np.random.default_rng(seed)
    began = time.process_time()
    model = mt.Scene().collider(robot).model
    seconds = time.process_time() - began
    postures = rng.uniform(*joint_ranges(robot), (n_scenes, per_scene, robot.nq))
    meshes, flat = Meshes(robot, urdf, srdf), postures.reshape(-1, robot.nq)
    meshes.drop_permanent_contacts(flat[:100])
    reach = max(np.linalg.norm(robot.pose(flat, x)[:, :3, 3], axis=1).max() for x in model.names)
    truth, ours, problems = [], [], mbm.problems()
    for k, q in zip(rng.permutation(len(problems)), postures, strict=False):
        scene, obstacles = scaled(problems[k], reach / PANDA_REACH)
        truth += [meshes.contact(row, obstacles) is not None for row in q]
        ours += list(scene.clearance(robot, q) < 0)
    truth, ours = np.array(truth), np.array(ours)
    counts = (truth, truth & ~ours, ~truth, ours & ~truth)
    return Score(sum(map(len, model.spheres.values())), seconds, *(int(x.sum()) for x in counts))


def main(names):
    folder = robots_folder()
    mt.Scene().collider(mt.Robot.bundled("arm7"))  # Loads the kernels, outside the timing.
    print(f"{'robot':10} spheres  seconds  colliding  called free   free  rejected")
    for name in names:
        x = score(*(file and folder / file for file in ROBOTS[name]))
        print(
            f"{name:10} {x.spheres:7} {x.seconds:8.1f} {x.colliding:10} {x.missed:12} "
            f"{x.free:6} {x.rejected / x.free:9.1%}"
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ROBOTS)
