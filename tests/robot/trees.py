"""Seeded random robots as text, and MuJoCo's answers for them."""

import mujoco
import numpy as np


def words(numbers):
    return " ".join(map(repr, np.asarray(numbers, dtype=float).tolist()))


def random_inertia(rng):
    points = rng.normal(scale=0.1, size=(8, 3))
    return np.sum(points**2) * np.eye(3) - points.T @ points


def random_urdf(seed, n_links=10):
    """A branching tree with every kind of joint, its elements in no useful order."""
    rng = np.random.default_rng(seed)
    kinds = ["revolute", *rng.choice(["revolute", "continuous", "prismatic", "fixed"], n_links)]
    parts = []

    def origin():
        return f'<origin xyz="{words(rng.normal(0, 0.2, 3))}" rpy="{words(rng.normal(size=3))}"/>'

    for i in range(n_links):
        matrix = random_inertia(rng)
        entries = " ".join(
            f'i{"xyz"[a]}{"xyz"[b]}="{matrix[a, b]:.17g}"' for a in range(3) for b in range(a, 3)
        )
        mass = f'<mass value="{rng.uniform(0.5, 3)}"/>'
        parts.append(
            f'<link name="l{i}"><inertial>{origin()}{mass}<inertia {entries}/></inertial></link>'
        )
        if i:
            parts.append(
                f'<joint name="j{i}" type="{kinds[i - 1]}">{origin()}<child link="l{i}"/>'
                f'<parent link="l{rng.integers(max(0, i - 3), i)}"/>'
                f'<axis xyz="{words(rng.normal(size=3))}"/>'
                '<limit lower="-9" upper="9" effort="900" velocity="2"/></joint>'
            )
    rng.shuffle(parts)
    keep_links = '<mujoco><compiler fusestatic="false"/></mujoco>'
    return f'<robot name="tree">{keep_links}{"".join(parts)}</robot>'


def random_mjcf(seed, floating=False, n_bodies=7):
    """A tree whose bodies have up to three joints, off their origins and with `ref`."""
    rng = np.random.default_rng(seed)
    parents = [None, *(rng.integers(max(0, i - 2), i) for i in range(1, n_bodies))]

    def place():
        return f'pos="{words(rng.normal(0, 0.2, 3))}" quat="{words(rng.normal(size=4))}"'

    def body(i):
        joints = "".join(
            f'<joint name="j{i}_{k}" type="{rng.choice(["hinge", "hinge", "slide"])}" '
            f'axis="{words(rng.normal(size=3))}" pos="{words(rng.normal(0, 0.1, 3))}" '
            f'ref="{rng.normal()}"/>'
            for k in range(rng.integers(i == 1, 4))
        )
        return (
            f'<body name="b{i}" {place()}>{"<freejoint/>" if floating and i == 0 else joints}'
            f'<geom type="box" size="{words(rng.uniform(0.03, 0.1, 3))}" {place()}/>'
            f'<site name="s{i}" {place()}/>'
            f"{''.join(body(k) for k, parent in enumerate(parents) if parent == i)}</body>"
        )

    return (
        f'<mujoco model="tree"><compiler angle="radian"/><option gravity="1 -2 -9"/>'
        f"<worldbody>{body(0)}</worldbody></mujoco>"
    )


def random_state(robot, rng, *rows):
    q = rng.normal(size=(*rows, robot.nq))
    if robot.floating_base:
        q[..., 3:7] /= np.linalg.norm(q[..., 3:7], axis=-1, keepdims=True)
    return q, *rng.normal(size=(2, *rows, robot.nv))


def assert_matches_mujoco(robot, model, rng, tolerance=1e-9):
    """Check every frame's pose and Jacobian, the torques, the mass matrix and the regressor."""
    data, (q, dq, ddq) = mujoco.MjData(model), random_state(robot, rng)
    joints = [model.joint(name) for name in robot.joint_names]
    positions = [*range(7 * robot.floating_base), *(joint.qposadr[0] for joint in joints)]
    dofs = [*range(6 * robot.floating_base), *(joint.dofadr[0] for joint in joints)]
    data.qpos[positions], data.qvel[dofs] = q, dq
    model.dof_armature[:] = 0
    mujoco.mj_setConst(model, mujoco.MjData(model))
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    mujoco.mj_forward(model, data)

    def check(ours, theirs):
        np.testing.assert_allclose(ours, theirs, atol=tolerance * max(1, np.abs(theirs).max()))

    frames = [(data.body(i), i) for i in range(1, model.nbody)]
    frames += [(data.site(i), model.site_bodyid[i]) for i in range(model.nsite)]
    for frame, body in frames:
        jacobian = np.empty((6, model.nv))
        mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], frame.xpos, body)
        check(
            robot.pose(q, frame.name)[:3], np.column_stack([frame.xmat.reshape(3, 3), frame.xpos])
        )
        check(robot.jacobian(q, frame.name), jacobian[:, dofs])
    tau, columns = np.empty(model.nv), np.empty((model.nv, model.nv))
    data.qacc[dofs] = ddq
    mujoco.mj_rne(model, data, 1, tau)
    check(robot.inverse_dynamics(q, dq, ddq), tau[dofs])
    check(robot.regressor(q, dq, ddq) @ robot.parameters.ravel(), tau[dofs])
    for column, unit in zip(columns, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, column, unit)
    check(robot.mass_matrix(q), columns[np.ix_(dofs, dofs)])
