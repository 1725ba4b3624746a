"""The collision geometry of a MuJoCo model."""

import mujoco
import numpy as np

from motorium.core.errors import MotoriumError
from motorium.robot.mjcf_couplings import label
from motorium.robot.poses import pose_from_quaternion
from motorium.robot.solids import Solid
from motorium.robot.source import LinkPairs

# Each kind of geom that can be part of a robot, and which entries of its size are half extents.
_KINDS = {
    int(mujoco.mjtGeom.mjGEOM_SPHERE): ("sphere", [0, 0, 0]),
    int(mujoco.mjtGeom.mjGEOM_CAPSULE): ("capsule", [0, 0, 1]),
    int(mujoco.mjtGeom.mjGEOM_ELLIPSOID): ("ellipsoid", [0, 1, 2]),
    int(mujoco.mjtGeom.mjGEOM_CYLINDER): ("cylinder", [0, 0, 1]),
    int(mujoco.mjtGeom.mjGEOM_BOX): ("box", [0, 1, 2]),
}


def compile_with_meshes(text: str, folder: str) -> mujoco.MjModel:
    """Return the model in `text`, with the meshes that collide and none that are only seen."""
    from motorium.robot.mjcf import drop_looks

    try:
        spec = mujoco.MjSpec.from_string(text)
        spec.modelfiledir = folder
        paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
        drop_looks(spec, lambda geom: geom.contype or geom.conaffinity or geom.name in paired)
        return spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        cause = " ".join(str(error).split())
        raise MotoriumError(f"collision needs the robot's meshes: {cause}") from None


def model_solids(model: mujoco.MjModel) -> list[tuple[str, Solid]]:
    """Return each geom that can collide, with its body's name. Planes and terrain are left out."""
    paired, found = {*model.pair_geom1, *model.pair_geom2}, []
    for geom in map(model.geom, range(model.ngeom)):
        if not (geom.contype[0] or geom.conaffinity[0] or geom.id in paired):
            continue
        body = label(model.body(geom.bodyid[0]), "body")
        pose = pose_from_quaternion(geom.pos, geom.quat)
        if geom.type[0] in _KINDS:
            kind, entries = _KINDS[geom.type[0]]
            found.append((body, Solid(kind, pose, geom.size[entries])))
        elif geom.type[0] in (int(mujoco.mjtGeom.mjGEOM_MESH), int(mujoco.mjtGeom.mjGEOM_SDF)):
            mesh = model.mesh(geom.dataid[0])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(np.float64)
            faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]].astype(np.int64)
            found.append((body, Solid("mesh", pose, np.ones(3), vertices, faces)))
    return found


def excluded_pairs(model: mujoco.MjModel) -> LinkPairs:
    """Return the bodies named by each <exclude>."""
    bodies = (divmod(int(signature), 2**16) for signature in model.exclude_signature)
    return tuple((label(model.body(a), "body"), label(model.body(b), "body")) for a, b in bodies)
