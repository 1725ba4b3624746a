import mujoco
import numpy as np
import pytest

from benchmarks.recordings import DATA
from motorium.robot.robot import Robot
from motorium.sim.plant import Plant
from motorium.sim.record import record
from motorium.sim.sinusoids import Sinusoids
from tests.robot.trees import assert_matches_mujoco

pytestmark = pytest.mark.real

ARMS = {
    "kuka_lwr_demos/kuka_lwr4_centroepiaggio.urdf": 7,
    "mbm/panda_spherized.urdf": 7,
    "openmanipulator_objects/open_manipulator_x.urdf": 5,
    "ros2_bags/ur10_robot.urdf": 6,
    "staubli_tx40/tx40_mdh_modified.urdf": 6,
    "ur10e_payloads/ur10e.urdf": 6,
}


@pytest.mark.parametrize("file", ARMS)
def test_real_urdfs_match_mujoco(file, rng):
    robot = Robot.load(DATA / file)
    assert robot.nv == ARMS[file]
    followers = {link.joint.name for link in robot.links if link.joint and link.joint.mimics}
    robot = robot.select([name for name in robot.joint_names if "gripper" not in name])
    spec = mujoco.MjSpec.from_string(robot.source.text)
    spec.compiler.fusestatic = False
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-12
    for item in (*spec.geoms, *spec.meshes, *spec.equalities):
        spec.delete(item)
    for name in (*followers, *robot.locked):
        spec.delete(spec.joint(name))
    assert_matches_mujoco(robot, spec.compile(), rng, tolerance=1e-6)


@pytest.mark.parametrize("dt", [0.001, 0.01])
@pytest.mark.parametrize("file", ARMS)
def test_real_arms_can_be_simulated(file, dt):
    robot = Robot.load(DATA / file)
    motion = Sinusoids.random(robot)
    log = record(Plant(robot, dt=dt), motion, 5.0)
    assert np.sqrt(np.mean((log.q - motion(log.time).q) ** 2)) < 0.02
